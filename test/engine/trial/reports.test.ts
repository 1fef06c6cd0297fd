import assert from "node:assert/strict";
import {
  FIXABLE_PROJECT_FILES,
  PASSING_TEST_FILES,
  REGRESSING_TEST_FILES,
  startSampleIndex,
} from "../../support/sample-library.js";

describe("the reports of a trial", () => {
  let tally: Awaited<ReturnType<typeof startSampleIndex>>;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  /** Returns the terminal output, the Markdown report without its escapes, and the stored record. */
  async function runTrial(project: ReturnType<typeof tally.project>, ...args: string[]) {
    const { stdout, stderr } = await project.run("try", ...args, "--yes");
    const directory = /\.uptrial.*(?=report\.md)/.exec(stdout)?.[0] ?? assert.fail(stdout + stderr);
    const markdown = project.read(`${directory}report.md`).replaceAll("\\", "");
    return { stdout, stderr, markdown, trial: JSON.parse(project.read(`${directory}trial.json`)) };
  }

  it("name the chain of a transitive upgrade, each file's own changes, and every test of a held-back package", async () => {
    for (const [name, dependency] of [
      ["client", "adapter"],
      ["adapter", "tally"],
    ]) {
      const files = { [`${name}.py`]: "VALUE = 1" };
      tally.index.release(name, "1.0", files, { requires: [dependency] });
      tally.index.release(name, "2.0", files, { requires: [`${dependency}>=2`], date: "2024-09-01" });
    }
    const project = tally.project({
      "requirements.txt": "client==1.0\n",
      "requirements-dev.txt": "# For client.\nadapter==1.0\n",
      "test_client.py": "import client\n\ndef test_value():\n    assert client.VALUE == 1\n",
      "test_half.py": `${REGRESSING_TEST_FILES["test_half.py"]}\ndef test_five():\n    assert tally.half(5) == 2\n`,
    });
    const { stdout, markdown, trial } = await runTrial(project, "client==2.0");
    for (const text of [stdout, markdown]) assert.match(text, /aused by client → adapter → tally/);
    assert.deepEqual(
      trial.edits.map(({ path, why }: Record<string, string>) => `${path}: ${why}`),
      ["requirements-dev.txt: adapter 1.0 → 2.0", "requirements.txt: client 1.0 → 2.0"],
    );

    project.commit({ "requirements-dev.txt": null });
    const allResult = await runTrial(project, "--all");
    for (const text of [allResult.stdout, allResult.markdown]) {
      assert.match(text, /client 2\.0 also installs tally 2\.0 \(client → adapter → tally\)/);
      for (const id of ["test_half::test_half", "test_half::test_five"]) assert.ok(text.includes(id), text);
    }
  });

  it("number the lines as in the edited file", async () => {
    tally.index.release("shapes", "1.0", {
      "shapes/__init__.py": "",
      "shapes/compat.py": "from math import floor\ndef audit(): pass\ndef get_one(): return 1\n",
    });
    tally.index.release(
      "shapes",
      "2.0",
      { "shapes/__init__.py": "", "shapes/compat.py": "def get_one(): return 1\n" },
      { date: "2024-09-01" },
    );
    const project = tally.project({
      "requirements.txt": "shapes==1.0\n",
      "app.py":
        "from shapes import compat\n\ndef run():\n    return compat.floor(1.5) * compat.get_one()\n\ndef check():\n    compat.audit()\n",
      "test_app.py": "import app\n\ndef test_run():\n    assert app.run() == 1\n",
    });
    const { stdout, markdown, trial } = await runTrial(project, "shapes==2.0");
    await project.run("land", trial.id, "--unverified", "--branch", "upgrade");
    const editedLine = project.git("show", "upgrade:app.py").split("\n").indexOf("    compat.audit()") + 1;
    assert.ok(editedLine > 7, stdout);
    assert.equal(trial.places.at(-1).line, 7);
    for (const text of [stdout, markdown, trial.summary, project.git("log", "-1", "upgrade")]) {
      assert.ok(text.includes(`app.py:${editedLine}`), text);
      assert.doesNotMatch(text, /app\.py:7/);
    }
  });

  it("mark a crashed run as failed", async () => {
    const project = tally.project({
      "test_exit.py": "import os, tally\n\ndef test_exit():\n    if tally.half(3) != 1:\n        os._exit(9)\n",
    });
    const { stderr } = await runTrial(project, "tally==2.0");
    assert.match(stderr, /✗ Run the tests after: crashed/);
    assert.doesNotMatch(stderr, /✓ (Run the tests after|Confirm)/);
  });

  it("give the version and the cause of a build failure", async () => {
    const compilerError = "fatal error: ffi.h: No such file or directory";
    tally.index.release("native", "1.0", { "native.py": "" });
    const sourceFiles = {
      "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
      "backend.py": `import sys\nsys.exit("native.c:1:10: ${compilerError}\\nerror: command 'gcc' failed with exit code 1")\n`,
    };
    tally.index.release("native", "2.0", sourceFiles, { isSource: true, date: "2024-09-01" });
    const project = tally.project({ ...PASSING_TEST_FILES, "requirements.txt": "native==1.0\ntally==1.0\n" });
    const { stdout, stderr, markdown, trial } = await runTrial(project, "native==2.0");
    assert.match(stderr, /✗ Install the upgrade: install failed, for native 2\.0/);
    assert.ok(trial.summary.includes(compilerError), trial.summary);
    for (const text of [stdout, markdown]) assert.ok(text.includes(trial.summary), text);
  });

  it("say that a scan of the version in use compared nothing", async () => {
    const project = tally.project(FIXABLE_PROJECT_FILES);
    for (const options of [[], ["--json"], ["--diff"]]) {
      const { text } = await project.run("scan", "tally==1.0", ...options);
      assert.match(text, /already uses tally 1\.0, so nothing was compared/);
      assert.doesNotMatch(text, /no findings/);
    }
    assert.doesNotMatch((await project.run("scan", "tally==2.0")).text, /nothing was compared/);
  });
});
