import assert from "node:assert/strict";
import { findInterpreter } from "../../../engine/environments/interpreters/selection.js";
import { readProject } from "../../../engine/project/project.js";
import { readSourceTree } from "../../../engine/workspace/source-tree.js";
import { requirePython } from "../../support/prerequisites.js";
import { Repository } from "../../support/repository.js";
import { REGRESSING_TEST_FILES, PASSING_TEST_FILES, startSampleIndex } from "../../support/sample-library.js";

const getPythonVersion = async (root: string, baselineVersion?: string): Promise<string> => {
  const hint = baselineVersion ? { python: { version: baselineVersion } } : {};
  return (await findInterpreter(await readProject({ root, folder: "" }), undefined, hint)).version;
};

describe("a continued upgrade", () => {
  it("keeps the interpreter, the resolution date and the upgraded version", async () => {
    const tally = await startSampleIndex();
    try {
      const project = tally.project({
        ...PASSING_TEST_FILES,
        ...REGRESSING_TEST_FILES,
        "requirements.txt": "tally>=1.0,<2\n",
      });
      const location = { root: project.root, folder: "" };
      const { date } = await readSourceTree(location);
      const { json: trial } = await project.trial("tally==2.0");
      await project.run("land", trial.id, "--unverified", "--branch", "upgrade");
      project.git("switch", "-q", "upgrade");
      assert.equal(await getPythonVersion(project.root), trial.python);
      assert.equal((await readSourceTree(location)).date, date);
      const { json } = await project.run("gate", "--base", "main", "--yes", "--json");
      assert.deepEqual([json.verdict, json.moves], ["BLOCKED", [{ name: "tally", from: "1.0", to: "2.0" }]]);

      Object.assign(project, { date: "2030-01-01" }).commit({ "requirements.txt": "tally>=2.0\n" });
      assert.equal(await getPythonVersion(project.root), trial.python);
    } finally {
      await tally.index.stop();
    }
  });

  it("prefers the interpreter of a contract's baseline to the one of the last commit's date", async function () {
    const { version: oldestVersion } = await requirePython(this, "3.8");
    const { root } = new Repository({ "requirements.txt": "tally==1.0\n" }, "2030-01-01");
    assert.equal(await getPythonVersion(root, oldestVersion), oldestVersion);
  });
});
