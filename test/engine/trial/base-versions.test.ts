import assert from "node:assert/strict";
import { execa } from "execa";
import { requirePython } from "../../support/prerequisites.js";
import type { Files } from "../../support/repository.js";
import {
  FIXABLE_PROJECT_FILES,
  PASSING_TEST_FILES,
  REGRESSING_TEST_FILES,
  startSampleIndex,
} from "../../support/sample-library.js";

describe("the versions of a base, without a lockfile", () => {
  let tally: Awaited<ReturnType<typeof startSampleIndex>>;
  before(async () => {
    tally = await startSampleIndex();
    tally.index.release("client", "1.0", { "client.py": "" }, { requires: ["tally"] });
    tally.index.release("client", "2.0", { "client.py": "" }, { requires: ["tally>=2"], date: "2024-09-01" });
    for (const version of ["1.0", "2.0"]) tally.index.release("other", version, { "other.py": "VALUE = 1" });
  });
  after(() => tally.index.stop());

  type Project = ReturnType<typeof tally.project>;
  const createProject = (files: Files) =>
    tally.project({ ".gitignore": ".venv\n", ...PASSING_TEST_FILES, ...REGRESSING_TEST_FILES, ...files });

  async function installVenv({ root }: Project, requirements: string[], venvOptions: string[] = []) {
    const runUv = execa({ cwd: root, env: { ...tally.env, VIRTUAL_ENV: undefined } });
    await runUv("uv", ["venv", "--clear", ...venvOptions]);
    await runUv("uv", ["pip", "install", "pytest", ...requirements]);
  }

  async function assertRegression(project: Project, trialArguments: string[], expectedId = "test_half::test_half") {
    const results = [
      await project.trial(...trialArguments),
      await project.run("gate", "--base", "main", "-y", "--json"),
    ];
    assert.deepEqual(
      results.map(({ exit, json }) => [exit, json.tests?.broken.map(({ id }: { id: string }) => id)]),
      results.map(() => [3, [expectedId]]),
    );
  }

  it("ignores the new versions in the user's environment, including transitive ones", async () => {
    const project = createProject({
      "requirements.txt": "client>=1\nother==1.0\n",
      "test_other.py": "import other\n\ndef test_value():\n    assert other.VALUE == 1\n",
    });
    project.git("switch", "-qc", "bump");
    Object.assign(project, { date: "2024-10-01" }).commit({ "requirements.txt": "client>=2\nother==2.0\n" });
    await installVenv(project, ["client==2.0"]);
    await assertRegression(project, ["--base", "main"]);
  });

  it("uses the old version in the user's environment, and then the one that an unverified commit records @slow", async () => {
    const project = createProject(FIXABLE_PROJECT_FILES);
    Object.assign(project, { date: "2024-10-01" }).commit({ "requirements.txt": "tally>=1\n" });
    await installVenv(project, ["tally==1.0"]);
    project.write({ "requirements.txt": "tally>=2\n", "sums.py": project.read("sums.py").replace("twice", "double") });
    await assertRegression(project, ["--base", "main"]);

    project.git("restore", ".");
    await project.run("land", (await project.trial("tally==2.0")).json.id, "--unverified", "--branch", "upgrade");
    project.git("switch", "-q", "upgrade");
    await installVenv(project, ["tally==2.0"]);
    await assertRegression(project, []);
  });

  it("runs each side on the Python that it declares, whichever the user's environment has", async function () {
    await requirePython(this, "3.12");
    const { version } = await requirePython(this, "3.13");
    const project = tally.project({
      ...PASSING_TEST_FILES,
      ".gitignore": ".venv\n",
      ".python-version": "3.12\n",
      "test_python.py": "import sys\n\ndef test_version():\n    assert sys.version_info < (3, 13)\n",
    });
    project.write({ ".python-version": "3.13\n" });
    await installVenv(project, ["tally==1.0"], ["--python", version]);
    await assertRegression(project, ["--base", "main"], "test_python::test_version");
  });
});
