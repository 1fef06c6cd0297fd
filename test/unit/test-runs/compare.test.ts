import * as fc from "fast-check";
import assert from "node:assert/strict";
import { compareRuns } from "../../../engine/test-runs/compare.js";
import { confirmRegressions } from "../../../engine/test-runs/flaky-detection.js";
import { getTestFunctionId } from "../../../engine/test-runs/test-ids.js";
import {
  TEST_OUTCOMES,
  type RunComparison,
  type TestOutcome,
  type TestRun,
  type TestResult,
} from "../../../engine/test-runs/types.js";
import { getInstalledVersions } from "../../../engine/test-runs/results/installed-versions.js";
import { describeBaselineIssue } from "../../../engine/test-runs/baseline-validation.js";
import { getPropertyOptions } from "../../support/property.js";

type Results = Record<string, TestOutcome | Omit<TestResult, "id">>;

function createRun(results: Results, overrides: Partial<TestRun> = {}): TestRun {
  const tests = Object.entries(results).map(([name, result]) => ({
    id: name.includes("::") ? name : `m::${name}`,
    ...(typeof result === "string" ? { outcome: result } : result),
  }));
  const defaults = { failures: [], warnings: [], lines: null, modules: null, installed: null, junit: "", output: "" };
  return { tests, ending: "finished", seconds: 1, ...defaults, ...overrides };
}

function summarizeComparison(comparison: RunComparison) {
  const groups = (["held", "broken", "flaky", "fixed", "unblamed"] as const).map((group) => [
    group,
    comparison[group].map((test) => (typeof test === "string" ? test : test.id).split("::")[1]).join(" "),
  ]);
  return Object.fromEntries(groups.filter(([, testNames]) => testNames));
}

const createResults = (testCount: number, result: Results[string], name = "t") =>
  Object.fromEntries(Array.from({ length: testCount }, (_, index) => [`${name}${index}`, result]));

describe("compareRuns", () => {
  it("classifies each test by its outcomes before and after", () => {
    const before = createRun({ a: "passed", b: "passed", c: "passed", d: "failed", e: "skipped" });
    const after = createRun({
      a: "passed",
      b: "xfailed",
      d: "errored",
      e: "passed",
      f: "failed",
      g: "passed",
      h: "skipped",
    });
    assert.deepEqual(summarizeComparison(compareRuns(before, after)), {
      held: "a",
      broken: "b c f",
      fixed: "e",
      unblamed: "d",
    });
  });

  it("classifies a test as still passing only if it passes in both runs", () => {
    const results = fc.dictionary(
      fc.constantFrom("a", "b", "c[x]", "c[y]", "d.e::f"),
      fc.constantFrom(...TEST_OUTCOMES),
    );
    const property = fc.property(results, results, (outcomesBefore, outcomesAfter) => {
      const { held, broken, passedBefore } = compareRuns(createRun(outcomesBefore), createRun(outcomesAfter));
      assert.equal(
        held.length,
        Object.keys(outcomesBefore).filter((id) => outcomesBefore[id] === "passed" && outcomesAfter[id] === "passed")
          .length,
      );
      assert.equal(held.length + broken.filter((test) => test.before === "passed").length, passedBefore);
    });
    fc.assert(property, getPropertyOptions(500));
  });

  it("matches ids one to one when only an address or a version differs", () => {
    const before = createRun({ "a[0x7f01]": "passed", "a[0x7f02]": "passed", "v[1.0]": "passed", "u[feet]": "passed" });
    const after = createRun({ "a[0x7e01]": "passed", "v[2.0rc1]": "passed", "u[foot]": "passed" });
    assert.deepEqual(summarizeComparison(compareRuns(before, after)), {
      held: "a[0x7f01] v[1.0]",
      broken: "a[0x7f02] u[feet]",
    });
  });

  it("attributes a new module load failure to its tests and ignores an existing one", () => {
    const blocked = { outcome: "errored", hides: 1, error: "ImportError" } as const;
    const before = createRun({ "p.m.C::a": "passed", "::never": blocked, "::now": blocked });
    const after = createRun({
      "::p": blocked,
      "::never": blocked,
      "now::b": "failed",
      "now::c": "passed",
      "::new": blocked,
    });
    const comparison = compareRuns(before, after);
    assert.deepEqual(summarizeComparison(comparison), { broken: "a new", fixed: "c", unblamed: "b never" });
    assert.deepEqual(comparison.broken[0], {
      id: "p.m.C::a",
      before: "passed",
      after: "errored",
      error: "ImportError",
    });
  });

  it("does not treat a test that the baseline never reached as new", () => {
    const before = createRun({ a: "passed", b: "crashed", c: "missing" }, { ending: "crashed" });
    assert.deepEqual(summarizeComparison(compareRuns(before, createRun({ a: "passed", b: "passed", c: "failed" }))), {
      held: "a",
      fixed: "b",
      unblamed: "c",
    });
    assert.match(describeBaselineIssue(before)!, /ended in m::b/);
  });
});

describe("confirmRegressions", () => {
  const stableResults = createResults(4, "passed");
  const before = createRun({ x: "passed", ...stableResults });

  /**
   * The arguments are the results of test `x` in the first run and in each rerun. Returns its classification and the
   * test count of each rerun.
   */
  async function runConfirmation(...[firstResult, ...rerunResults]: Results[string][]) {
    const rerunSizes: number[] = [];
    const comparison = await confirmRegressions(
      before,
      createRun({ x: firstResult, ...stableResults }),
      async (only) => {
        const fullRun = createRun({ x: rerunResults[rerunSizes.length], ...stableResults });
        const tests = fullRun.tests.filter((test) => only?.map(getTestFunctionId).includes(test.id) ?? true);
        rerunSizes.push(tests.length);
        return { ...fullRun, tests, only };
      },
    );
    return [comparison.broken.length > 0 ? "broken" : comparison.flaky.length > 0 ? "flaky" : "held", ...rerunSizes];
  }

  it("reruns nothing without a regression, and only the regressed test if it fails identically", async () => {
    assert.deepEqual(await runConfirmation("passed"), ["held"]);
    assert.deepEqual(await runConfirmation("failed", "failed"), ["broken", 1]);
  });

  it("confirms a regression that passes in isolation or in only some of the later runs", async () => {
    assert.deepEqual(await runConfirmation("failed", "passed", "failed"), ["broken", 1, 5]);
    assert.deepEqual(await runConfirmation("failed", "passed", "passed", "passed", "skipped"), ["broken", 1, 5, 1, 1]);
  });

  it("marks a test flaky if it passes in a full run and twice more, even if it fails in isolation", async () => {
    const isolatedFailure = { outcome: "failed", error: "needs an earlier test" } as const;
    assert.deepEqual(await runConfirmation("failed", isolatedFailure, "passed", "passed", "passed"), [
      "flaky",
      1,
      5,
      1,
      1,
    ]);
  });

  it("matches tests by position when their ids change in every run", async () => {
    const [baseline, firstRun, secondRun] = ["kq", "zr", "wm"].map((parameter) =>
      createRun({ [`r[${parameter}]`]: "passed" }),
    );
    assert.deepEqual(summarizeComparison(await confirmRegressions(baseline, firstRun, async () => secondRun)), {
      held: "r[kq]",
    });
    assert.deepEqual(summarizeComparison(await confirmRegressions(baseline, firstRun, async () => firstRun)), {
      broken: "r[kq]",
    });
  });
});

describe("describeBaselineIssue", () => {
  const connectionFailure = {
    outcome: "failed",
    error: "OperationalError: could not connect to server\nIs it running?",
  } as const;

  it("reports an issue when more than five tests and over a fifth of all tests could not run", () => {
    assert.equal(
      describeBaselineIssue(createRun({ ...createResults(6, connectionFailure, "d"), ...createResults(23, "passed") })),
      "6 of 29 tests could not run before the upgrade (OperationalError: could not connect to server).",
    );
    assert.equal(
      describeBaselineIssue(createRun({ ...createResults(6, connectionFailure, "d"), ...createResults(24, "passed") })),
      undefined,
    );
    assert.equal(
      describeBaselineIssue(createRun({ ...createResults(5, connectionFailure, "d"), a: "passed" })),
      undefined,
    );
    assert.equal(
      describeBaselineIssue(
        createRun({ ...createResults(9, "failed"), ...createResults(9, "skipped", "s"), a: "passed" }),
      ),
      undefined,
    );
  });

  it("reports a crash in the last reported test", () => {
    assert.equal(
      describeBaselineIssue(createRun({ a: "passed", b: "crashed" }, { ending: "crashed" })),
      "the run ended in m::b.",
    );
  });

  it("counts the tests in a module that did not load", () => {
    assert.match(
      describeBaselineIssue(createRun({ "::m": { outcome: "errored", hides: 40 }, a: "passed" }))!,
      /^40 of 41 tests/,
    );
  });
});

describe("getInstalledVersions", () => {
  it("returns the first version on the path in the expected format, unless any listing has a different version", () => {
    const listing = ["Py_Tz-2021.01.dist-info", "tally-2.0.dist-info", "tally-0.1-py3.8.egg-info", "shop.egg-info"];
    const expected = { "py-tz": "2021.1", tally: "2.0" };
    assert.deepEqual(getInstalledVersions([listing], expected), expected);
    assert.equal(getInstalledVersions([["tally-1.0.dist-info"], listing], expected).tally, "1.0");
  });
});
