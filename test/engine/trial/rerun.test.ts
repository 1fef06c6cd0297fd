import assert from "node:assert/strict";
import { execa } from "execa";
import path from "node:path";
import { planTrialSide } from "../../../engine/trial/continuation/exec.js";
import { RegressionRunner } from "../../../engine/trial/continuation/rerun.js";
import { CLI_PATH } from "../../support/cli.js";
import { startSampleIndex } from "../../support/sample-library.js";

describe("rerunning and debugging regressions", () => {
  let tally;
  before(async () => {
    tally = await startSampleIndex();
    Object.assign(process.env, tally.env);
  });
  after(() => {
    delete process.env.UV_INDEX;
    return tally.index.stop();
  });

  it("continues a trial without edits in a subdirectory, and reruns its regression on each saved change @slow", async () => {
    const testSource = `
      import os, pages, pytest

      @pytest.mark.parametrize("n", [2, 3])
      def test_middle(n):
          if n == 2 and os.path.exists("test_a.py"):
              os._exit(1)
          assert pages.middle(n) == 1
    `;
    const project = tally.project({
      "requirements.txt": null,
      "app/requirements.txt": "tally\n",
      "app/pages.py": "import tally\n\ndef middle(n):\n    return tally.half(n)\n",
      "app/test_pages.py": testSource,
    });
    const { json: trial } = await project.trial("tally==2.0", "--repo", "app");
    assert.deepEqual([trial.verdict, trial.files], ["fail", []]);
    const landing = await project.run("land", trial.id, "--repo", "app", "--unverified", "--branch", "upgrade");
    assert.equal(landing.exit, 0, landing.stderr);
    project.git("switch", "upgrade");

    let planCount = 0;
    const createPlan = () => {
      planCount++;
      return planTrialSide(path.join(project.root, "app"), trial.id, "after", { preferWorkingTree: true });
    };
    await using runner = new RegressionRunner(createPlan, new AbortController().signal);
    const rerunWith = async (files) => {
      project.write(files);
      const [{ isRegression, after }] = await runner.rerunTests(["test_pages::test_middle[3]"]);
      return [isRegression, after];
    };
    assert.deepEqual(await rerunWith({}), [true, "failed"]);
    const fixedFiles = {
      "app/rounding.py": "round_down = int\n",
      "app/pages.py": "import rounding, tally\n\ndef middle(n):\n    return rounding.round_down(tally.half(n))\n",
    };
    // A rerun must not import another test module, nor run another parameter.
    assert.deepEqual(await rerunWith({ ...fixedFiles, "app/test_a.py": "import os\nos._exit(1)\n" }), [
      false,
      "passed",
    ]);
    assert.deepEqual(await rerunWith({ "app/rounding.py": null, "app/test_a.py": null }), [true, "errored"]);
    assert.deepEqual(await rerunWith({ "app/test_pages.py": "" }), [true, "missing"]);
    assert.equal(planCount, 1);
    const restoredFiles = { ...fixedFiles, "app/test_pages.py": testSource, "app/data.txt": "" };
    assert.deepEqual(await rerunWith(restoredFiles), [false, "passed"]);
    assert.equal(planCount, 2);

    const { json: continuedTrial } = await project.trial("--repo", "app");
    assert.deepEqual([continuedTrial.verdict, continuedTrial.moves[0].to], ["pass", "2.0"]);
  });

  it("reviews a bot's branch through the Action, and starts pdb in a unittest method on the old version", async () => {
    const project = tally.project({
      "test_half.py": `
        import unittest, tally

        class HalfTest(unittest.TestCase):
            def test_half(self):
                self.assertEqual(tally.half(3), 1)
      `,
    });
    project.commit({ "pyproject.toml": '[tool.uptrial]\ntest-command = "python -m unittest"\n' });
    project.git("switch", "-c", "dependabot/pip/tally-2.0");
    project.commit({ "requirements.txt": "tally==2.0\n" });
    const env = { INPUT_BASE: "main", INPUT_PROJECT: project.root, GITHUB_STEP_SUMMARY: "", GITHUB_OUTPUT: "" };
    const actionRun = await execa(process.execPath, [path.join(CLI_PATH, "../action.js")], { env, reject: false });
    assert.match(actionRun.stdout, /^fail: With tally 1\.0 → 2\.0/);
    const { json: trial } = await project.run("show", "--json");
    assert.equal(trial.base, project.git("rev-parse", "main"));

    const input = { directory: project.root, id: trial.id, side: "before", testIds: [trial.tests.broken[0].id] };
    const { stdout } = await execa(
      process.execPath,
      [path.join(CLI_PATH, "../chunks/terminal.js"), JSON.stringify(input)],
      {
        input: "p tally.half(85)\nc\n",
        reject: false,
      },
    );
    assert.match(stdout, /test_half\.py\(\d\)test_half\(\)[^]*\(Pdb\) 42$/m);
  });
});
