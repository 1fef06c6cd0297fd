import { getTestFunctionId } from "../test-ids.js";
import type { TestResult, TestRun } from "../types.js";

/** Maps each test id of `after` that another pytest version generated differently to its id in `before`. */
export function findRenamedIds(before: TestRun, after: TestRun): Map<string, string> {
  const [oldVersion, newVersion] = [before.installed?.pytest, after.installed?.pytest];
  if (!oldVersion || !newVersion || oldVersion === newVersion) return new Map();
  const oldTestsByFunction = groupUnmatchedTests(before, after);
  return new Map(
    [...groupUnmatchedTests(after, before)].flatMap(([functionId, newTests]) => {
      const oldTests = oldTestsByFunction.get(functionId) ?? [];
      const pairs = newTests.flatMap((newTest, index): [string, string][] => {
        const oldTest = oldTests[index];
        return oldTest && isSafePair(oldTest, newTest) ? [[newTest.id, oldTest.id]] : [];
      });
      return pairs.length === newTests.length && pairs.length === oldTests.length ? pairs : [];
    }),
  );
}

/** Returns `run` with each test id that is a key of `renamedIds` replaced. */
export function replaceTestIds(run: TestRun, renamedIds: ReadonlyMap<string, string>): TestRun {
  if (renamedIds.size === 0) return run;
  const replaceId = <Test extends { id: string }>(test: Test): Test => ({
    ...test,
    id: renamedIds.get(test.id) ?? test.id,
  });
  const values = run.values && { ...run.values, tests: run.values.tests.map(replaceId) };
  return { ...run, tests: run.tests.map(replaceId), values };
}

/** Groups by function the tests of `run` whose ids `otherRun` lacks, in collection order. */
function groupUnmatchedTests(run: TestRun, otherRun: TestRun): Map<string, TestResult[]> {
  const otherIds = new Set(otherRun.tests.map(({ id }) => id));
  return Map.groupBy(
    run.tests.filter(({ id }) => !otherIds.has(id)),
    ({ id }) => getTestFunctionId(id),
  );
}

/**
 * The order may have changed too. So two tests that do not pass are paired only if they have the same outcome and
 * error: otherwise the new one could be the regression of another test.
 */
function isSafePair(oldTest: TestResult, newTest: TestResult): boolean {
  return (
    [oldTest.outcome, newTest.outcome].includes("passed") ||
    (oldTest.outcome === newTest.outcome && oldTest.error === newTest.error)
  );
}
