import { createBlockerLookup, getTestFunctionId, isFailing, isRegression, getEnclosingScopeIds } from "./test-ids.js";
import type { RunComparison, Failure, TestOutcome, TestRun, TestChange, TestResult } from "./types.js";
import { findRenamedIds, replaceTestIds } from "./results/parameter-ids.js";
import { findSubtestRegression } from "./subtests.js";

const MAX_OUTPUT_LENGTH = 4000;

/**
 * The parts of a test id that may differ between runs: a memory address, a UUID, a timestamp, a long number or a
 * version.
 */
const VOLATILE_PARAMETER = new RegExp(
  [
    /0x[\da-f]{4,}/,
    /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/,
    /\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d+)?)?/,
    /(?<!\d)\d+(?:\.\d+)+(?:(?:a|b|rc|\.post|\.dev)\d+)*/,
    /\d{9,}/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "gi",
);

/**
 * Compares two runs test by test. If `after` is a partial run, only its selected tests are compared. The parameters of
 * `unstableFunctions` change between runs, so their tests are matched by position.
 */
export function compareRuns(
  before: TestRun,
  after: TestRun,
  unstableFunctions: ReadonlySet<string> = new Set(),
): RunComparison {
  const selectedFunctions = after.only && new Set(after.only.map(getTestFunctionId));
  const isInScope = (test: TestResult): boolean => selectedFunctions?.has(getTestFunctionId(test.id)) ?? true;
  const isTest = (test: TestResult): boolean => test.hides === undefined;
  const testsBefore = before.tests.filter((test) => isTest(test) && isInScope(test));
  const testsAfter = replaceTestIds(after, findRenamedIds(before, after)).tests.filter(
    (test) => isTest(test) && isInScope(test),
  );
  const { pairs, added } = pairTests(testsBefore, testsAfter, unstableFunctions);

  const passedBefore = before.tests.filter((test) => test.outcome === "passed").length;
  const comparison: RunComparison = { passedBefore, held: [], broken: [], flaky: [], fixed: [], unblamed: [] };
  const getMissingResult = createMissingResultResolver(after);
  for (const [resultBefore, matchedResult] of pairs) {
    const resultAfter =
      !matchedResult || (matchedResult.outcome === "missing" && !matchedResult.error)
        ? getMissingResult(resultBefore.id)
        : matchedResult;
    const subtestRegression = findSubtestRegression(resultBefore, resultAfter);
    if (subtestRegression) comparison.broken.push(createTestChange(...subtestRegression));
    else if (resultBefore.outcome === "passed" && resultAfter.outcome === "passed")
      comparison.held.push(resultBefore.id);
    else
      comparison[classifyChange(resultBefore.outcome, resultAfter.outcome)].push(
        createTestChange(resultBefore, resultAfter),
      );
  }

  const findBlockerBefore = createBlockerLookup(before.tests);
  for (const resultAfter of added) {
    const blocker = findBlockerBefore(resultAfter.id);
    const resultBefore = { ...blocker, id: resultAfter.id, outcome: blocker?.outcome ?? "missing" };
    if (blocker)
      comparison[classifyChange(resultBefore.outcome, resultAfter.outcome)].push(
        createTestChange(resultBefore, resultAfter),
      );
    else if (isFailing(resultAfter.outcome)) comparison.broken.push(createTestChange(resultBefore, resultAfter));
  }

  const blockedScopes = after.tests.filter((test) => !isTest(test) && isInScope(test));
  const knownScopes = new Set(
    blockedScopes.length > 0 ? before.tests.flatMap((test) => getEnclosingScopeIds(test.id)) : [],
  );
  for (const resultAfter of blockedScopes) {
    const blocker = findBlockerBefore(resultAfter.id);
    if (blocker)
      comparison[classifyChange(blocker.outcome, resultAfter.outcome)].push(
        createTestChange({ ...blocker, id: resultAfter.id }, resultAfter),
      );
    // A module whose tests are in the baseline is evaluated through those tests.
    else if (!knownScopes.has(resultAfter.id) && isFailing(resultAfter.outcome)) {
      comparison.broken.push(createTestChange({ id: resultAfter.id, outcome: "missing" }, resultAfter));
    }
  }
  return comparison;
}

function classifyChange(before: TestOutcome, after: TestOutcome): "broken" | "fixed" | "unblamed" {
  if (isRegression(before, after)) return "broken";
  return after === "passed" ? "fixed" : "unblamed";
}

interface TestPairing {
  pairs: [TestResult, TestResult | undefined][];
  added: TestResult[];
}

function pairTests(
  testsBefore: TestResult[],
  testsAfter: TestResult[],
  unstableFunctions: ReadonlySet<string>,
): TestPairing {
  const resultsById = new Map(testsAfter.map((test) => [test.id, test]));
  const idsBefore = new Set(testsBefore.map((test) => test.id));
  const getNormalizedId = ({ id }: TestResult): string => {
    const name = getTestFunctionId(id);
    return unstableFunctions.has(name) ? name : name + id.slice(name.length).replace(VOLATILE_PARAMETER, "\0");
  };
  const unmatchedTests = testsAfter.filter((test) => !idsBefore.has(test.id));
  const unmatchedByNormalizedId = Map.groupBy(unmatchedTests.toReversed(), getNormalizedId);
  const pairs = testsBefore.map((test): TestPairing["pairs"][number] => [
    test,
    resultsById.get(test.id) ?? unmatchedByNormalizedId.get(getNormalizedId(test))?.pop(),
  ]);
  return { pairs, added: [...unmatchedByNormalizedId.values()].flat().reverse() };
}

/** Returns a function that gives a test with no result in `run` the failure that prevented it from running. */
function createMissingResultResolver(run: TestRun): (id: string) => TestResult {
  const findBlocker = createBlockerLookup(run.tests);
  const cause = findMissingResultCause(run);
  return (id) => findBlocker(id) ?? { id, outcome: "missing", ...cause };
}

function findMissingResultCause({ tests, failures, ending: termination, output }: TestRun): Partial<Failure> {
  const abortedTest = tests.find(({ outcome }) => outcome === "crashed" || outcome === "timed_out");
  if (abortedTest) return { error: `Not reached: the run ended in ${abortedTest.id}` };
  const hasStartedTest = tests.some(({ outcome, hides }) => outcome !== "missing" && hides === undefined);
  if (hasStartedTest && termination === "finished") return { error: "No longer reported" };
  const error =
    termination === "timed_out" ? "Not reached before the timeout" : "The run ended before this test had a result";
  const blockedErrors = new Set(tests.map((test) => test.error));
  const failure = failures.find((candidate) => !blockedErrors.has(candidate.error));
  return failure ?? { error, output: output.slice(-MAX_OUTPUT_LENGTH) };
}

function createTestChange(
  resultBefore: TestResult,
  resultAfter: Partial<Failure> & { outcome: TestOutcome },
): TestChange {
  const { error, frames, output } = resultAfter;
  const outputBefore = resultBefore.output || resultBefore.error;
  return {
    id: resultBefore.id,
    before: resultBefore.outcome,
    after: resultAfter.outcome,
    ...(error !== undefined && { error }),
    ...(frames && { frames }),
    ...(output && { output }),
    ...(outputBefore && { outputBefore }),
  };
}
