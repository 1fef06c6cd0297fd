import { execaSync } from "execa";
import assert from "node:assert/strict";
import { cp } from "node:fs/promises";
import path from "node:path";
import { compareRuns } from "../../../engine/test-runs/compare.js";
import { runTests, type RunRequest } from "../../../engine/test-runs/run.js";
import { createTempDirectory } from "../../support/repository.js";
import { closeCopies, getOutcomesByName, createRunRequest } from "./support.js";

const UNITTEST_MODULE = `
  import unittest
  from value import VALUE

  class Cases(unittest.TestCase):
      def test_beside_skip(self):
          with self.subTest("optional"): self.skipTest("not here")
          with self.subTest("value"): self.assertEqual(VALUE, 1)

      def test_beside_failure(self):
          with self.subTest(index=0): self.fail("known")
          with self.subTest(index=1): self.assertEqual(VALUE, 1)

      def test_body(self):
          with self.subTest(): self.fail("known")
          self.assertEqual(VALUE, 1)

      def test_unchanged(self):
          with self.subTest(index=0): self.fail("known")
          with self.subTest(index=1): pass
`;
const FIXTURE_MODULE = `
  from value import VALUE

  def test_fixture(subtests):
      with subtests.test("known"): assert False
      with subtests.test("value"): assert VALUE == 1
`;
const EXPECTED_REGRESSIONS = ["test_beside_failure", "test_beside_skip", "test_body"];

async function listRegressions(request: RunRequest): Promise<string[]> {
  const before = await runTests(request);
  assert.deepEqual([getOutcomesByName(before).test_beside_skip, before.exitCode], ["passed", 1], before.output);
  await request.copy.write("value.py", "VALUE = 2\n");
  const { broken } = compareRuns(before, await runTests(request));
  return broken.map(({ id }) => id.split("::")[1]).sort();
}

describe("subtest comparison", () => {
  afterEach(closeCopies);
  const files = { "value.py": "VALUE = 1\n", "test_cases.py": UNITTEST_MODULE };

  it("compares each subtest under unittest", async () => {
    assert.deepEqual(await listRegressions(await createRunRequest(files, "python -m unittest")), EXPECTED_REGRESSIONS);
  });

  it("compares each subtest under pytest 9", async () => {
    const request = await createRunRequest({ ...files, "test_fixture.py": FIXTURE_MODULE });
    assert.deepEqual(await listRegressions(request), [...EXPECTED_REGRESSIONS, "test_fixture"]);
  });

  it("compares each subtest under pytest 8, with and without pytest-subtests", async () => {
    const request = await createRunRequest(files);
    const directory = createTempDirectory();
    const installArgs = [
      "pip",
      "install",
      "-q",
      "--no-config",
      "-p",
      request.environment.python,
      "--target",
      directory,
    ];
    execaSync("uv", [...installArgs, "pytest==8.4.2", "pytest-subtests==0.15.0"]);
    request.environment = { ...request.environment, importPaths: [path.join(request.copy.root, "packages")] };
    await cp(directory, path.join(request.copy.root, "packages"), { recursive: true });
    await request.copy.saveCheckpoint();
    request.command.argv.push("--ignore=packages");
    assert.deepEqual(await listRegressions(request), EXPECTED_REGRESSIONS);

    await request.copy.write("value.py", "VALUE = 1\n");
    await request.copy.write("test_fixture.py", FIXTURE_MODULE.replace(/^ {2}/gm, ""));
    request.command.argv.push("-p", "pytest_subtests.plugin");
    assert.deepEqual(await listRegressions(request), [...EXPECTED_REGRESSIONS, "test_fixture"]);
  });
});
