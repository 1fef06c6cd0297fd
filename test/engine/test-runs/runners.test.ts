import assert from "node:assert/strict";
import { compareRuns } from "../../../engine/test-runs/compare.js";
import { runTests } from "../../../engine/test-runs/run.js";
import { closeCopies, getOutcomesByName, createRunRequest, getTestResult, runProjectTests } from "./support.js";

describe("runTests with unittest", () => {
  afterEach(closeCopies);

  const FILES = {
    "shop.py": "def used():\n    return 1\n\ndef unused():\n    return 2\n",
    "test_absent.py": "import os\nimport absent_package\n",
    "test_sums.py": `
      import unittest
      import shop

      class Down(unittest.TestCase):
          @classmethod
          def setUpClass(cls):
              shop.unused()
              raise ConnectionError("no database")

          def test_stored(self): pass

      class Sums(unittest.TestCase):
          def test_fails(self): self.assertEqual(shop.unused(), 1)
          def test_holds(self): self.assertEqual(shop.used(), 1)

          def test_parts(self):
              with self.subTest(1): self.fail()

          @unittest.skip("later")
          def test_skipped(self): pass

          def test_nested(self):
              inner = unittest.TestSuite([Sums("test_parts")])
              self.assertFalse(inner.run(unittest.TestResult()).wasSuccessful())
    `,
  };

  it("reports a result for each test despite --failfast", async () => {
    const request = await createRunRequest(FILES, "python -m unittest --failfast");
    const run = await runTests(request);
    assert.deepEqual(getOutcomesByName(run), {
      test_absent: "errored",
      test_stored: "errored",
      test_fails: "failed",
      test_holds: "passed",
      test_nested: "passed",
      test_parts: "failed",
      test_skipped: "skipped",
    });
    assert.equal(getTestResult(run, "test_stored").error, "ConnectionError: no database");
    assert.equal(getTestResult(run, "test_absent").frames?.at(-1)?.line, 2);
    assert.deepEqual(run.lines?.["shop.py"], [1, 2, 4]);

    const partialRun = await runTests({ ...request, only: ["test_sums.Sums::test_holds"] });
    assert.deepEqual(getOutcomesByName(partialRun), { test_absent: "errored", test_holds: "passed" });
  });

  it("records results under a custom runner that has no unittest suite", async () => {
    const runner =
      "import test_sums, unittest\nfor name in ('test_fails', 'test_holds'):\n    test_sums.Sums(name)(unittest.TestResult())\n";
    const run = await runProjectTests({ ...FILES, "runner.py": runner }, "runner.py");
    assert.deepEqual(getOutcomesByName(run), { test_fails: "failed", test_holds: "passed" });
    assert.deepEqual(run.lines?.["shop.py"], [1, 2, 4]);
  });

  it("uses Django's runner when manage.py exists and reports Django's startup error", async () => {
    const request = await createRunRequest({
      "manage.py": `
        import os, sys
        from django.core.management import execute_from_command_line

        if __name__ == "__main__":
            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
            execute_from_command_line(sys.argv)
      `,
      "settings.py": "SECRET_KEY = 'x'\nINSTALLED_APPS = ['shop']\n",
      "shop/__init__.py": "",
      "shop/models.py": "",
      "shop/tests.py": `
        from django.test import SimpleTestCase

        class Holds(SimpleTestCase):
            def test_holds(self): pass

        class Fails(SimpleTestCase):
            def test_fails(self): self.fail()
      `,
    });
    const run = await runTests(request);
    assert.deepEqual(getOutcomesByName(run), { test_holds: "passed", test_fails: "failed" });

    await request.copy.write("shop/models.py", "from tally import gone\n");
    const [regression] = compareRuns(run, await runTests(request)).broken;
    assert.equal(regression.id, "shop.tests.Holds::test_holds");
    assert.equal(regression.frames?.at(-1)?.path, "shop/models.py");
  });
});

describe("runTests with a custom command", () => {
  afterEach(closeCopies);

  const runWithJunitOutput = (xml: string) =>
    runProjectTests(
      { "check.py": "import shutil, sys\nshutil.copy('junit', sys.argv[1])\n", "shop.py": "", junit: xml },
      "check.py {junit}",
    );

  it("reads the results from the JUnit file", async () => {
    const run = await runWithJunitOutput(`<testsuites><testsuite><testsuite>
      <testcase classname="a" name="holds"><system-out><![CDATA[<!DOCTYPE html>]]></system-out></testcase>
      <testcase classname="a" name="twice"/>
      <testcase classname="a" name="twice">
        <failure message="1 &lt; 2&#10;really">  File "shop.py", line 3, in pay ${"&lt;".repeat(1500)}</failure>
      </testcase>
      <testcase classname="a" name="007"><skipped/></testcase>
      <testcase/>
    </testsuite></testsuite></testsuites>`);
    assert.deepEqual(getOutcomesByName(run), { holds: "passed", twice: "failed", "007": "skipped" }, run.output);
    assert.equal(getTestResult(run, "twice").error, "1 < 2\nreally");
    assert.deepEqual(getTestResult(run, "twice").frames, [
      { path: "shop.py", line: 3, function: "pay", origin: "project" },
    ]);
    assert.deepEqual([run.lines, run.installed], [null, null]);
  });

  for (const [xml, reason] of [
    ['<!DOCTYPE a><testsuite><testcase name="a"/></testsuite>', "document type"],
    ['<testsuite><testcase name="a"/><testca', "not well-formed"],
  ]) {
    it(`reports no results when the JUnit file is rejected: ${reason}`, async () => {
      const run = await runWithJunitOutput(xml);
      assert.deepEqual(run.tests, []);
      assert.match(run.output, new RegExp(`The junit file was rejected: .*${reason}`));
    });
  }

  it("reports a command that cannot start", async () => {
    const run = await runProjectTests({}, "no-such-program");
    assert.deepEqual([run.tests, run.exitCode], [[], 127]);
    assert.match(run.output, /no-such-program could not be started/);
  });
});
