import assert from "node:assert/strict";
import { runUptrial } from "../../support/cli.js";
import { PASSING_TEST_FILES, startSampleIndex } from "../../support/sample-library.js";

describe("a trial with a setup command", () => {
  let tally;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  it("shows the commands as they run, and fails if only the upgraded side's setup fails", async () => {
    const project = tally.project({
      ...PASSING_TEST_FILES,
      "build.py": "import tally\nassert tally.half(3) == 1, 'bad asset'\n",
    });
    const args = ["try", "tally==2.0", "--setup-command", "build.py", "--test-command", ".venv/bin/python3 -m pytest"];
    const runWithoutConsent = await runUptrial(project.root, args, tally.env);
    assert.match(runWithoutConsent.text, /Setup +python build\.py\n +Tests +python -m pytest\n/);

    const { exit, json } = await project.trial("tally==2.0", "--setup-command", "build.py");
    assert.deepEqual([exit, json.verdict], [3, "fail"]);
    assert.match(json.summary, /`python build.py` exited with code 1: AssertionError: bad asset/);
  });
});
