import assert from "node:assert/strict";
import { REGRESSING_TEST_FILES, startSampleIndex } from "../../support/sample-library.js";

describe("uptrial exec", () => {
  it("runs a command on each side of a stored trial", async () => {
    const tally = await startSampleIndex();
    try {
      const project = tally.project(REGRESSING_TEST_FILES);
      const { json: trial } = await project.trial("tally==2.0");
      assert.equal(trial.tests.broken[0].package, "tally");
      project.commit({ "requirements.txt": "tally==2.0\n" });
      const command = ["--", "python", "-c", "import tally; print(tally.half(3)); exit(7)"];

      const before = await project.run("exec", trial.id, "--side", "before", "--yes", ...command);
      assert.deepEqual([before.exit, before.stdout.trim()], [7, "1"]);
      const both = await project.run("exec", "--side", "both", "--yes", ...command);
      assert.equal(both.exit, 3);
      assert.match(both.stdout, /^-1\n\+1\.5$/m);

      assert.match((await project.run("exec", ...command)).stderr, /needs your consent/);
      const deleted = await project.run("exec", "20240101-000000-000000", "--yes", ...command);
      assert.equal(deleted.exit, 2);
      assert.match(deleted.stderr, /has no trial 20240101-000000-000000/);
    } finally {
      await tally.index.stop();
    }
  });
});
