import assert from "node:assert/strict";
import { closeCopies, getOutcomesByName, runProjectTests } from "./support.js";

describe("a test runner that replaces itself with exec", () => {
  afterEach(closeCopies);

  it("has finished, and not crashed", async function () {
    // On Windows, exec starts a new process.
    if (process.platform === "win32") this.skip();
    const run = await runProjectTests({
      "conftest.py": `
        import os, sys

        def pytest_configure():
            if "RESTARTED" not in os.environ:
                os.execve(sys.executable, [sys.executable, "-m", "pytest"], {**os.environ, "RESTARTED": "1"})
      `,
      "test_app.py": "def test_one():\n    assert 1\n",
    });
    assert.deepEqual([run.ending, getOutcomesByName(run)], ["finished", { test_one: "passed" }]);
  });
});
