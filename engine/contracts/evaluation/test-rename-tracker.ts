import { getTestFunctionId } from "../../test-runs/test-ids.js";
import type { TestResult } from "../../test-runs/types.js";
import type { TestFileIndex } from "./test-file-index.js";
import type { WeakeningAnalysis } from "./weakening-analysis.js";

/** Maps the tests of a baseline to their counterparts in a run of the current suite. */
export class TestRenameTracker {
  readonly #ids: Set<string>;
  readonly #byKey: Map<string, TestResult[]>;

  constructor(
    private readonly lockedIndex: TestFileIndex,
    currentIndex: TestFileIndex,
    private readonly analysis: WeakeningAnalysis,
    results: readonly TestResult[],
  ) {
    this.#ids = new Set(results.map(({ id }) => id));
    this.#byKey = Map.groupBy(results, ({ id }) => currentIndex.findTestKey(id) ?? "");
  }

  getTestKey(id: string): string {
    return this.lockedIndex.findTestKey(id) ?? id;
  }

  /** Returns the keys of the tests that now contain the assertions of the locked test `id`. */
  getRenamedKeys(id: string): string[] {
    return this.analysis.replacementKeys.get(this.getTestKey(id)) ?? [this.getTestKey(id)];
  }

  /**
   * Returns the tests that the current suite must run. A renamed test is required under its new name, a test covered by
   * a finding is not required, and a test that merely stopped running is still required.
   */
  listRequiredTests(baseline: readonly TestResult[]): TestResult[] {
    const keysWithFindings = new Set(this.analysis.findings.flatMap(({ tests }) => tests));
    const filterPassed = (tests: readonly TestResult[]): TestResult[] =>
      tests.filter(({ outcome }) => outcome === "passed");
    const passedBefore = Map.groupBy(filterPassed(baseline), ({ id }) => this.getTestKey(id));
    return baseline.flatMap((test) => {
      const key = this.getTestKey(test.id);
      if (test.outcome === "passed" && keysWithFindings.has(key)) return [];
      if (this.#ids.has(test.id)) return [test];
      const renamedKeys = this.getRenamedKeys(test.id);
      const replacementTests = renamedKeys.flatMap((renamedKey) => this.#byKey.get(renamedKey) ?? []);
      const getParameterSuffix = (id: string): string => id.slice(getTestFunctionId(id).length);
      if (test.outcome !== "passed") {
        return replacementTests
          .filter(({ id }) => getParameterSuffix(id) === getParameterSuffix(test.id))
          .map(({ id }) => ({ ...test, id }));
      }
      const requiredPassCount = renamedKeys.length === 1 ? (passedBefore.get(key)?.length ?? 1) : 1;
      const hasEnoughPasses =
        filterPassed(replacementTests).length >= (renamedKeys.includes(key) ? requiredPassCount : 1);
      const isEveryRenamedTestPassing = renamedKeys.every(
        (renamedKey) => filterPassed(this.#byKey.get(renamedKey) ?? []).length > 0,
      );
      return this.analysis.replacementKeys.has(key) && hasEnoughPasses && isEveryRenamedTestPassing ? [] : [test];
    });
  }
}
