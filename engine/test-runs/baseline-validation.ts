import { truncateText, formatCount, getFirstLine } from "../system/text-format.js";
import { countTests, describeCause, findLargestCause, CONNECTION_ERROR, type FailureCause } from "./failure-causes.js";
import { isFailing } from "./test-ids.js";
import type { TestRun, TestResult } from "./types.js";
import type { NextStep } from "../system/next-actions.js";

const MAX_TOLERATED_TEST_COUNT = 5;
const MAX_TOLERATED_TEST_RATIO = 1 / 5;
const MAX_CAUSE_LENGTH = 200;

const NOT_RUNNABLE_ERROR = /^(?:ImportError|ModuleNotFoundError)\b|async def function/;

export interface BaselineIssue {
  description: string;
  nextStep: NextStep;
}

/** Why the baseline `run` is too unreliable to support a passing verdict; undefined if it is reliable. */
export function describeBaselineIssue(run: TestRun): string | undefined {
  return findBaselineIssue(run)?.description;
}

/** Like `describeBaselineIssue`, with the action that removes the cause. `timePhrase` says when the run took place. */
export function findBaselineIssue(
  { tests, ending: termination }: TestRun,
  timePhrase = "before the upgrade",
): BaselineIssue | undefined {
  const nextStep: NextStep = { code: "excludeAbortingTest" };
  const unreachedCount = tests.filter((test) => test.outcome === "missing").length;
  if (unreachedCount > 0 && (termination !== "finished" || unreachedCount > MAX_TOLERATED_TEST_COUNT)) {
    const abortedTest = tests.find(({ outcome }) => outcome === "crashed" || outcome === "timed_out");
    const description = `the run ended ${abortedTest ? `in ${abortedTest.id}` : "early"}, and ${formatCount(unreachedCount, "test")} never ran.`;
    return { description, nextStep };
  }
  // Not every runner reports its tests before it runs them.
  const lastTest = tests.at(-1);
  if (lastTest?.outcome === "crashed") return { description: `the run ended in ${lastTest.id}.`, nextStep };

  const totalTestCount = countTests(tests);
  const cause = [findUnrunnableTests(tests), findLargestCause(tests)].find(
    (candidate) =>
      candidate &&
      candidate.testCount > MAX_TOLERATED_TEST_COUNT &&
      candidate.testCount > totalTestCount * MAX_TOLERATED_TEST_RATIO,
  );
  if (!cause) return undefined;
  const description = `${cause.testCount} of ${formatCount(totalTestCount, "test")} could not run ${timePhrase} (${truncateText(cause.description, MAX_CAUSE_LENGTH)}).`;
  return { description, nextStep: cause.nextStep };
}

/** Import, setup and connection errors count together, and are described by the most frequent. */
function findUnrunnableTests(tests: readonly TestResult[]): FailureCause | undefined {
  const unrunnableTests = tests.filter(isUnrunnable);
  const groups = Map.groupBy(unrunnableTests, ({ error = "", missingPath }) =>
    missingPath ? "missing path" : getFirstLine(error),
  );
  const [largestGroup] = [...groups.values()].sort((a, b) => countTests(b) - countTests(a));
  return largestGroup && { ...describeCause(largestGroup), testCount: countTests(unrunnableTests) };
}

/** Whether a test could not connect to a service, which may be available in the next run. */
export function hasConnectionError({ outcome, error = "" }: TestResult): boolean {
  return outcome !== "xfailed" && CONNECTION_ERROR.test(error);
}

function isUnrunnable(test: TestResult): boolean {
  const { outcome, error = "" } = test;
  const wasAttempted = isFailing(outcome) || (outcome === "skipped" && error.includes("async def"));
  return outcome === "errored" || hasConnectionError(test) || (wasAttempted && NOT_RUNNABLE_ERROR.test(error));
}
