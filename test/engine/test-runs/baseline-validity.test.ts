import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { runBaseline } from "../../../engine/test-runs/baseline.js";
import { runTests } from "../../../engine/test-runs/run.js";
import { parseSetupCommand } from "../../../engine/test-runs/command/setup-command.js";
import { findBaselineIssue } from "../../../engine/test-runs/baseline-validation.js";
import { checkBaselineUsable } from "../../../engine/trial/verdict.js";
import { Repository, createTempDirectory } from "../../support/repository.js";
import { closeCopies, openTestCopy, getOutcomesByName, createRunRequest } from "./support.js";

const UNITTEST_COMMAND = "python -m unittest";

function createSuite(...bodies: string[]): string {
  const methods = bodies.map((body, index) => `    def test_${index}(self): ${body}\n`);
  return `import os, unittest\nclass A(unittest.TestCase):\n${methods.join("")}`;
}

describe("baseline validity", () => {
  afterEach(closeCopies);

  it("invalidates the cache when a test that did not pass in the cached run passes", async () => {
    const markerFile = path.join(createTempDirectory(), "service.pid");
    const suite = createSuite("pass", `assert os.path.exists(${JSON.stringify(markerFile)})`, "self.skipTest('never')");
    const request = await createRunRequest({ "test_a.py": suite }, UNITTEST_COMMAND);
    await runBaseline(request);
    assert.equal((await runBaseline(request)).reused, true);
    writeFileSync(markerFile, "");
    const { run, reused } = await runBaseline(request);
    assert.deepEqual([reused, getOutcomesByName(run).test_1], [false, "passed"]);
  });

  it("suggests the `copy` setting that makes the tests pass", async () => {
    const bodies = [
      ...Array<string>(3).fill("open(os.path.abspath('data/input.txt')).close()"),
      ...Array<string>(3).fill("os.path.exists('data/input.txt') or self.skipTest('needs data/input.txt')"),
    ];
    const repository = new Repository({
      ".gitignore": "data/\n",
      "data/input.txt": "3",
      "test_a.py": createSuite("pass", ...bodies),
    });
    const request = await createRunRequest(repository, UNITTEST_COMMAND);
    assert.match(findBaselineIssue(await runTests(request))!.nextStep, /`copy = \["data"\]`/);
    const run = await runTests({ ...request, copy: await openTestCopy(repository, { copy: ["data"] }) });
    assert.deepEqual(new Set(Object.values(getOutcomesByName(run))), new Set(["passed"]));
  });

  it("includes the setup command in the cache key and reruns it after an edit", async () => {
    const files = {
      "build.py": "open('built', 'w').close()\n",
      "test_a.py": createSuite("pass", "assert os.path.exists('built')"),
    };
    const request = {
      ...(await createRunRequest(files, UNITTEST_COMMAND)),
      setupCommand: parseSetupCommand("python build.py"),
    };
    assert.equal(getOutcomesByName((await runBaseline(request)).run).test_1, "passed");
    assert.equal(getOutcomesByName((await runBaseline({ ...request, setupCommand: undefined })).run).test_1, "failed");

    await request.copy.write("build.py", "raise OSError('no assets')\n");
    const evaluation = checkBaselineUsable(await runTests(request), UNITTEST_COMMAND, 120)!;
    assert.equal(evaluation.verdict, "inconclusive");
    assert.match(evaluation.summary, /`python build.py` exited with code 1: OSError: no assets/);
    assert.match(evaluation.detail!, /Traceback/);
  });
});
