import assert from "node:assert/strict";
import type { TestRun } from "../../../engine/test-runs/types.js";
import { runTests } from "../../../engine/test-runs/run.js";
import { dedent } from "../../support/repository.js";
import { closeCopies, createRunRequest } from "./support.js";

/** A `# ran` or `# not` marker specifies whether passing tests are expected to cover the line. */
const PROJECT_FILES = {
  "shop/__init__.py": "NAME = 'shop'  # ran\n",
  "shop/prices.py": `
    """Prices."""
    from __future__ import annotations
    import functools  # ran

    def shared():  # ran
        return 1  # ran

    def only_in_failing_test():
        return 2  # not

    def one_line(): return 3  # not
    def called_line(): return 4  # ran

    @functools.lru_cache(  # ran
        maxsize=None,  # ran
    )  # ran
    def total(items):
        result = sum(  # ran
            [  # ran
                1,  # ran
            ]  # ran
        )  # ran
        for _ in range(items):
            if result < 0:  # ran
                result = 0  # not
            result += 1  # ran
        try:
            return result
        finally:
            del items  # ran

    def halfway():
        int("x")  # ran
        return 5  # not

    def for_fixture():
        return 6  # ran

    def for_child():
        return 7  # ran

    def for_failing_child():
        return 8  # not

    def for_failing_import():
        return 9  # not
  `,
  "shop/constants.py": "RATE = 3  # ran\n",
  "shop/unneeded.py": "from shop import prices\nVALUE = prices.for_failing_import() + prices.shared()  # not\n",
  "shop/compiled.py":
    "# Stands for a module that numba compiles.\ndef fast():\n    return 1  # ran\ndef slow():\n    return 2  # not\n",
  "script.py": "from shop import prices\nprices.for_child()  # ran\n",
  "conftest.py": `
    import pytest
    SETTING = 1  # ran

    @pytest.fixture(scope="session")
    def stock():
        from shop import prices
        return prices.for_fixture()  # ran
  `,
  "test_a_failing.py": `
    import subprocess, sys
    from shop import constants, prices, unneeded  # not

    def test_wrong(stock):
        prices.total(3)  # not
        subprocess.run([sys.executable, "-c", "from shop import prices; prices.for_failing_child()"])
        assert prices.shared() == prices.only_in_failing_test()
  `,
  "test_b_passing.py": `
    import marshal, pickle, subprocess, sys, warnings
    import pytest
    from shop import compiled, prices
    from shop.constants import RATE  # ran

    def test_right(stock):
        assert prices.shared() + prices.called_line() + prices.total(2000) + compiled.fast() == 2007  # ran
        with pytest.raises(ValueError):
            prices.halfway()
        subprocess.run([sys.executable, "script.py"], check=True)

    def test_nothing_shows():
        assert prices.__doc__ == "Prices."
        assert eval(marshal.loads(marshal.dumps(prices.shared.__code__))) == 1
        assert pickle.loads(pickle.dumps(warnings.filters)) == warnings.filters
  `,
};

function assertCoverageMarkers(run: TestRun, files: Record<string, string>) {
  const mismatches = Object.entries(files).flatMap(([path, text]) =>
    dedent(text)
      .split("\n")
      .filter((line, index) => line.endsWith(run.lines?.[path]?.includes(index + 1) ? "# not" : "# ran"))
      .map((line) => `${path}: ${line}`),
  );
  assert.deepEqual(mismatches, [], run.output);
}

describe("line coverage", () => {
  afterEach(closeCopies);

  it("includes the lines of passing tests and of their imports, fixtures and child processes", async () => {
    const request = await createRunRequest(PROJECT_FILES);
    const run = await runTests(request);
    assert.deepEqual(
      run.tests.map((test) => test.outcome),
      ["failed", "passed", "passed"],
      run.output,
    );
    assertCoverageMarkers(run, PROJECT_FILES);
    assert.deepEqual((await runTests(request)).lines, run.lines, "coverage must be the same with cached bytecode");
  });

  it("is unchanged under xdist and pytest-cov", async () => {
    const request = await createRunRequest(
      PROJECT_FILES,
      "python -m pytest -p xdist.plugin -p pytest_cov.plugin -n 2 --cov=shop",
    );
    const run = await runTests({ ...request, command: { ...request.command, keepCoverage: true } });
    assert.match(run.output, /TOTAL[^]*1 failed, 2 passed/);
    // Coverage occupies the only trace function, which files without bytecode instrumentation would need.
    assertCoverageMarkers(run, { ...PROJECT_FILES, "shop/compiled.py": "", "script.py": "" });
  });

  it("includes a passing doctest", async () => {
    const files = { "sums.py": 'def f():\n    """\n    >>> 1 + 1  # ran\n    2\n    """\n    return 0  # not\n' };
    assertCoverageMarkers(await runTests(await createRunRequest(files, "pytest --doctest-modules")), files);
  });
});
