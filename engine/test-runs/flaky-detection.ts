import { compareRuns } from "./compare.js";
import { getTestFunctionId } from "./test-ids.js";
import type { RunComparison, TestRun, TestChange } from "./types.js";

/** Reruns the tests with the same files and package versions: all of them, or the ids in `only`. */
export type Rerun = (only?: string[]) => Promise<TestRun>;

const CONFIRMATION_RUN_COUNT = 2;

/**
 * Compares two runs and reruns the regressions. A regression is flaky only if it then passes in a full run, and twice
 * more after the tests that precede it. One that fails identically in isolation is confirmed without a full run.
 */
export async function confirmRegressions(before: TestRun, after: TestRun, rerun: Rerun): Promise<RunComparison> {
  const initialComparison = compareRuns(before, after);
  if (initialComparison.broken.length === 0) return initialComparison;
  const usePartialRerun = initialComparison.broken.length * 2 < after.tests.length;
  const secondRun = await rerun(usePartialRerun ? initialComparison.broken.map((test) => test.id) : undefined);
  const unstableFunctions = findUnstableFunctions(after, secondRun);
  const comparison = unstableFunctions.size > 0 ? compareRuns(before, after, unstableFunctions) : initialComparison;

  const flakyTests = new Map<string, TestChange>();
  const filterPassingTests = (run: TestRun, tests: TestChange[]): TestChange[] => {
    const { held, broken } = compareRuns(before, run, unstableFunctions);
    for (const test of broken) if (test.after !== "missing") flakyTests.set(test.id, test);
    const passedIds = new Set([...held, ...run.tests.filter((test) => test.outcome === "passed").map(({ id }) => id)]);
    // A test can pass while one of its subtests regresses to a skip.
    for (const test of broken) passedIds.delete(test.id);
    return tests.filter((test) => passedIds.has(test.id));
  };

  let candidates = comparison.broken;
  if (usePartialRerun) {
    const rerunSignatures = new Map(
      compareRuns(before, secondRun, unstableFunctions).broken.map((test) => [test.id, getFailureSignature(test)]),
    );
    candidates = candidates.filter((test) => rerunSignatures.get(test.id) !== getFailureSignature(test));
  }
  if (candidates.length === 0) return comparison;
  const fullRun = usePartialRerun ? await rerun() : secondRun;
  candidates = filterPassingTests(fullRun, candidates);
  for (let round = 0; round < CONFIRMATION_RUN_COUNT && candidates.length > 0; round++) {
    candidates = filterPassingTests(await rerun(getTestIdsThrough(candidates, fullRun)), candidates);
  }
  return reclassifyFlakyTests(comparison, candidates, flakyTests, after.ending !== "finished");
}

/** The outcome and error of a test, without the numbers that differ between runs. */
function getFailureSignature({ after, error = "" }: TestChange): string {
  return `${after} ${error.replace(/0x[\da-f]+|\d+/gi, "")}`;
}

/** The functions whose test ids differ between two runs of the same code, for example because of random parameters. */
function findUnstableFunctions(firstRun: TestRun, secondRun: TestRun): Set<string> {
  const knownIds = new Set(firstRun.tests.map((test) => test.id));
  const idsByFunction = Map.groupBy(knownIds, getTestFunctionId);
  const groups = [...Map.groupBy(secondRun.tests, (test) => getTestFunctionId(test.id))];
  const unstableGroups = groups.filter(
    ([functionId, tests]) =>
      tests.length === idsByFunction.get(functionId)?.length && tests.some((test) => !knownIds.has(test.id)),
  );
  return new Set(unstableGroups.map(([functionId]) => functionId));
}

/**
 * The test ids up to and including the last of `candidates`, because a test can depend only on earlier ones. Undefined
 * if that is every test.
 */
function getTestIdsThrough(candidates: readonly TestChange[], fullRun: TestRun): string[] | undefined {
  const functionIds = new Set(candidates.map((test) => getTestFunctionId(test.id)));
  const end = fullRun.tests.findLastIndex((test) => functionIds.has(getTestFunctionId(test.id))) + 1;
  return end > 0 && end < fullRun.tests.length ? fullRun.tests.slice(0, end).map((test) => test.id) : undefined;
}

function reclassifyFlakyTests(
  comparison: RunComparison,
  recoveredTests: readonly TestChange[],
  flakyTests: ReadonlyMap<string, TestChange>,
  wasInterrupted: boolean,
): RunComparison {
  const recoveredIds = new Set(recoveredTests.map((test) => test.id));
  const isUnreached = (test: TestChange): boolean => wasInterrupted && test.after === "missing";
  return {
    ...comparison,
    broken: comparison.broken.filter((test) => !recoveredIds.has(test.id)),
    held: [
      ...comparison.held.filter((id) => !flakyTests.has(id)),
      ...recoveredTests.filter(isUnreached).map(({ id }) => id),
    ],
    flaky: [
      ...recoveredTests.filter((test) => !isUnreached(test)),
      ...comparison.held.flatMap((id) => flakyTests.get(id) ?? []),
    ],
  };
}
