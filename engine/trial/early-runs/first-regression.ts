import type { ScanFinding } from "../../scan/types.js";
import { getFirstLine, truncateText } from "../../system/text-format.js";
import { getEnclosingScopeIds } from "../../test-runs/test-ids.js";
import type { TestResult, TestRun } from "../../test-runs/types.js";
import { toOriginalPosition, type EditSet } from "../edits/edit-set.js";
import type { EventReporter } from "../event-reporter.js";

/** Below this duration of the baseline, the full run shows a regression almost as early as a separate run would. */
const MIN_BASELINE_SECONDS = 8;
const MAX_EARLY_TEST_COUNT = 5;
const MAX_ERROR_LENGTH = 200;

/** Returns a predicate for a test, or a module that did not load, that passed in `baseline`. */
export function createPassedBeforeMatcher(baseline: TestRun): (test: TestResult) => boolean {
  const passedIds = baseline.tests.filter(({ outcome }) => outcome === "passed").map(({ id }) => id);
  const ids = new Set([...passedIds, ...passedIds.flatMap(getEnclosingScopeIds)]);
  return ({ id }) => ids.has(id);
}

/** Reports the first regression of an attempt while its tests still run. This is progress, and never a verdict. */
export class FirstRegressionReporter {
  private hasReported = false;
  private hasPassedBefore: ((test: TestResult) => boolean) | undefined;

  constructor(
    private readonly reporter: EventReporter,
    private readonly baseline: TestRun,
  ) {}

  readonly handleFailure = (test: TestResult): void => {
    this.hasPassedBefore ??= createPassedBeforeMatcher(this.baseline);
    if (this.hasReported || !this.hasPassedBefore(test)) return;
    this.hasReported = true;
    const error = truncateText(getFirstLine(test.error ?? test.outcome), MAX_ERROR_LENGTH);
    this.reporter.reportStatus(`First regression: ${test.id.replace(/^::/, "")}: ${error}`);
  };
}

/**
 * The tests to run before the first full run of a slow suite: `suspectedIds`, then those that ran the breaking
 * `findings`. The full run keeps the suite's own order, because results can depend on it.
 */
export function selectEarlyTests(
  baseline: TestRun,
  editSet: EditSet,
  findings: readonly ScanFinding[],
  suspectedIds: readonly string[],
): string[] {
  if (baseline.seconds < MIN_BASELINE_SECONDS) return [];
  const coveringIds = findings
    .filter(({ severity, ignored }) => severity === "breaking" && !ignored)
    .toSorted((a, b) => Number(b.certainty === "certain") - Number(a.certainty === "certain"))
    .map((finding) => toOriginalPosition(editSet, finding))
    .flatMap(({ path, line, endLine }) => {
      const linesByTest = Object.entries(baseline.firstCoveringTests?.[path] ?? {});
      return linesByTest.find(([, lines]) => lines.some((hit) => hit >= line && hit <= endLine))?.[0] ?? [];
    });
  return [...new Set([...suspectedIds, ...coveringIds])].slice(0, MAX_EARLY_TEST_COUNT);
}
