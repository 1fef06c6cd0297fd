import assert from "node:assert/strict";
import { compareRuns } from "../../../engine/test-runs/compare.js";
import type { TestRun } from "../../../engine/test-runs/types.js";
import { runTests } from "../../../engine/test-runs/run.js";
import { describeBaselineIssue } from "../../../engine/test-runs/baseline-validation.js";
import { closeCopies, getOutcomesByName, createRunRequest, getTestResult, runProjectTests } from "./support.js";

describe("runTests with pytest", () => {
  afterEach(closeCopies);

  describe("with a suite that has every outcome", () => {
    let run: TestRun;
    before(async () => {
      run = await runProjectTests({
        ".gitignore": ".env\n",
        ".env": "ACCOUNT=account-0123456789\nOTHER=account-9876543210\n",
        "pytest.ini": "[pytest]\naddopts = -x --sw -p pytest_rerunfailures\nfilterwarnings = ignore\n",
        "shop.py": "import tally\n\ndef pay():\n    tally.refuse()\n\ndef old():\n    return tally.twice(1)\n",
        "tests/test_absent.py": "import absent_package\n\ndef test_a(): pass\ndef test_b(): pass\n",
        "tests/test_optional.py": "import pytest\npytest.importorskip('absent_package')\n",
        "tests/test_shop.py": `
          import pathlib, subprocess, sys, unittest, warnings
          import pytest
          import shop

          def test_pay():
              print("paying with", pathlib.Path(".env").read_text())
              shop.pay()

          def test_old():
              assert shop.old() == 2

          def test_policy_is_kept():
              with warnings.catch_warnings():
                  warnings.simplefilter("error")
                  with pytest.raises(DeprecationWarning):
                      shop.old()

          @pytest.fixture
          def audit():
              yield
              raise OSError("no audit")

          def test_teardown(audit): pass
          def test_fixture(absent): pass
          def test_skipped(): pytest.skip("not today")

          @pytest.mark.xfail
          def test_expected(): assert False

          @pytest.mark.flaky(reruns=2)
          def test_retried(): assert False

          class Sums(unittest.TestCase):
              def test_parts(self):
                  for n in (1, 2):
                      with self.subTest(n):
                          self.assertEqual(n, 2)

          @pytest.mark.parametrize("value", [__file__, *pathlib.Path(".env").read_text().split()])
          def test_ids(value): pass

          def test_nested(tmp_path):
              (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
              assert subprocess.call([sys.executable, "-m", "pytest"], cwd=tmp_path) == 1
        `,
      });
    });

    it("reports each test's worst outcome and overrides options that stop the run early", () => {
      const outcomeEntries = Object.entries(getOutcomesByName(run)).filter(([name]) => !name.startsWith("test_ids"));
      assert.deepEqual(Object.fromEntries(outcomeEntries), {
        "tests.test_absent": "errored",
        "tests.test_optional": "skipped",
        test_pay: "failed",
        test_old: "passed",
        test_policy_is_kept: "passed",
        test_teardown: "errored",
        test_fixture: "errored",
        test_skipped: "skipped",
        test_expected: "xfailed",
        test_retried: "failed",
        test_parts: "failed",
        test_nested: "passed",
      });
      assert.equal(run.ending, "finished");
      assert.equal(run.installed?.tally, "1.0");
      assert.ok(run.modules?.includes("tally"));
      assert.match(run.junit, /<testcase classname="tests.test_shop" name="test_pay"><failure/);
    });

    it("reports the stack frames down to the root cause", () => {
      const { error, frames, output } = getTestResult(run, "test_pay");
      assert.equal(error, "RuntimeError: refused");
      assert.deepEqual(
        frames?.map(({ origin, path, line }) => `${origin} ${path}:${line}`),
        [
          "project tests/test_shop.py:7",
          "project shop.py:4",
          "library tally/__init__.py:14",
          "library tally/__init__.py:12",
        ],
      );
      assert.doesNotMatch(output!, /pluggy/);
      assert.equal(getTestResult(run, "test_fixture").error, "fixture 'absent' not found");
    });

    it("reports the load error and test count of a module that fails to import", () => {
      const { error, frames, hides: blockedTestCount } = getTestResult(run, "tests.test_absent");
      assert.equal(error, "ModuleNotFoundError: No module named 'absent_package'");
      assert.ok(frames?.some(({ path, line }) => path === "tests/test_absent.py" && line === 1));
      assert.equal(blockedTestCount, 2);
    });

    it("removes secrets and the copy's path from ids and output", () => {
      assert.deepEqual(
        run.tests.map((test) => test.id.replace(/\\+/g, "/")).filter((id) => id.includes("test_ids")),
        ["[<root>/tests/test_shop.py]", "[ACCOUNT=[redacted]]", "[OTHER=[redacted]]"].map(
          (parameters) => `tests.test_shop::test_ids${parameters}`,
        ),
      );
      assert.match(getTestResult(run, "test_pay").output!, /paying with ACCOUNT=\[redacted\]/);
      assert.doesNotMatch(JSON.stringify(run), /account-\d/);
    });

    it("records a deprecation warning that the project's filters ignore", () => {
      assert.deepEqual(run.warnings, [
        {
          category: "DeprecationWarning",
          message: "twice() is deprecated",
          path: "shop.py",
          line: 7,
          issuer: "tally/__init__.py",
          callee: "tally/__init__.py",
        },
      ]);
    });
  });

  it("reports the test that ended the run as crashed and later tests as missing", async () => {
    for (const exitStatement of ["os._exit(0)", "pytest.exit('done', returncode=0)"]) {
      const run = await runProjectTests({
        "test_end.py": `import os, pytest\ndef test_a(): pass\ndef test_b(): ${exitStatement}\ndef test_c(): pass\n`,
      });
      assert.deepEqual(getOutcomesByName(run), { test_a: "passed", test_b: "crashed", test_c: "missing" });
      assert.equal(run.ending, "crashed");
      assert.equal(describeBaselineIssue(run), "the run ended in test_end::test_b, and 1 test never ran.");
    }
  });

  it("attaches the frames of a conftest import error to the blocked tests", async () => {
    const request = await createRunRequest({
      "conftest.py": "import shop\n",
      "shop.py": "",
      "test_a.py": "def test_a(): pass\n",
    });
    const before = await runTests(request);
    await request.copy.write("shop.py", "import os\nfrom tally import gone\n");
    const [regression] = compareRuns(before, await runTests(request)).broken;
    assert.equal(regression.id, "test_a::test_a");
    assert.match(regression.error!, /^ImportError: cannot import name 'gone'/);
    assert.deepEqual(regression.frames?.at(-1), { path: "shop.py", line: 2, function: "<module>", origin: "project" });
  });

  it("runs only the requested functions, ignores an unknown id and isolates runs from each other", async () => {
    const request = await createRunRequest({
      "test_a.py": `
        import os, tempfile, pytest

        @pytest.mark.parametrize("directory", [".", None])
        def test_clean(directory):
            open(os.path.join(directory or tempfile.gettempdir(), "left"), "x").close()

        def test_other(): pass
      `,
    });
    const progress: unknown[] = [];
    await runTests(request);
    const only = ["test_a::test_gone", "test_a::test_clean[.]"];
    const run = await runTests({ ...request, only, onProgress: (...counts) => progress.push(counts) });
    assert.deepEqual(getOutcomesByName(run), { "test_clean[.]": "passed", "test_clean[None]": "passed" });
    assert.deepEqual(progress.at(-1), [2, 2]);
  });

  it("truncates large output to its start and end", async () => {
    const verboseTest = "def test_flood():\n    for _ in range(500): print('noise ' * 20000)\n    assert False\n";
    const run = await runProjectTests({ "test_flood.py": verboseTest }, "pytest -s");
    assert.deepEqual(getOutcomesByName(run), { test_flood: "failed" });
    assert.match(run.output, /bytes omitted\][^]*1 failed/);
    assert.ok(JSON.stringify(run).length < 2_000_000);
  });
});
