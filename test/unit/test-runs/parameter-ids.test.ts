import * as fc from "fast-check";
import assert from "node:assert/strict";
import { compareRuns } from "../../../engine/test-runs/compare.js";
import type { TestOutcome, TestRun } from "../../../engine/test-runs/types.js";
import { getPropertyOptions } from "../../support/property.js";

function createRun(pytestVersion: string, results: [parameterId: string, TestOutcome, error?: string][]): TestRun {
  const tests = results.map(([parameterId, outcome, error]) => ({ id: `m::test[${parameterId}]`, outcome, error }));
  const defaults = { failures: [], warnings: [], lines: null, modules: null, junit: "", output: "", seconds: 1 };
  return { ...defaults, tests, ending: "finished", installed: { pytest: pytestVersion } };
}

describe("parameter ids that a pytest upgrade changes", () => {
  const before = createRun("7.4", [
    ["a10", "passed"],
    ["a11", "passed"],
    ["b", "passed"],
  ]);
  const listRegressions = (after: TestRun) => compareRuns(before, after).broken.map(({ id }) => id.slice(7));

  it("are matched by position", () => {
    assert.deepEqual(
      listRegressions(
        createRun("8.0", [
          ["a1_0", "passed"],
          ["a1_1", "passed"],
          ["b", "passed"],
        ]),
      ),
      [],
    );
    assert.deepEqual(
      listRegressions(
        createRun("8.0", [
          ["a1_0", "passed"],
          ["a1_1", "failed"],
          ["b", "passed"],
        ]),
      ),
      ["[a11]"],
    );
  });

  it("are not matched if pytest is the same, or a test is missing", () => {
    assert.equal(
      listRegressions(
        createRun("7.4", [
          ["a1_0", "passed"],
          ["a1_1", "passed"],
          ["b", "passed"],
        ]),
      ).length,
      2,
    );
    assert.equal(
      listRegressions(
        createRun("8.0", [
          ["a1_0", "passed"],
          ["b", "passed"],
        ]),
      ).length,
      2,
    );
  });

  it("never hide a regression, in any order", () => {
    const outcome = fc.constantFrom<TestOutcome>("passed", "passed", "failed", "skipped");
    const testCases = fc.array(fc.record({ oldOutcome: outcome, newOutcome: outcome, sortKey: fc.nat(9) }), {
      maxLength: 5,
    });
    const property = fc.property(testCases, (generatedCases) => {
      const cases = generatedCases.map((testCase, index) => ({ ...testCase, name: `case${index}` }));
      const oldRun = createRun(
        "7.4",
        cases.map(({ name, oldOutcome }) => [name, oldOutcome, name]),
      );
      const sortedCases = cases.toSorted((a, b) => a.sortKey - b.sortKey);
      const newRun = createRun(
        "8.0",
        sortedCases.map(({ name, newOutcome }) => [`${name}_`, newOutcome, name]),
      );
      const hasRegression = cases.some(
        ({ oldOutcome, newOutcome }) => oldOutcome === "passed" && newOutcome !== "passed",
      );
      return !hasRegression || compareRuns(oldRun, newRun).broken.length > 0;
    });
    fc.assert(property, getPropertyOptions(300));
  });
});
