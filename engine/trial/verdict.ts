import type { Environment, VersionChange } from "../environments/types.js";
import type { LibraryUsage } from "../scan/types.js";
import { findLargestCause } from "../test-runs/failure-causes.js";
import type { RunComparison, TestRun } from "../test-runs/types.js";
import type { BehaviorChange } from "../test-runs/value-changes.js";
import { findBaselineIssue } from "../test-runs/baseline-validation.js";
import { truncateText, formatCount, getFirstLine, formatList, formatNumber } from "../system/text-format.js";
import { isBlockingTrialFinding, formatVersionChange, formatLocation } from "./reports/format.js";
import type { InconclusiveReason, TrialRecord, TrialFinding, TrialWeakening } from "./storage/trial-schema.js";
import type { PreparationFailure } from "./upgraded-workspace.js";
import { toNextStepFields, type NextStep } from "../system/next-actions.js";

export type VerdictDetails = Pick<TrialRecord, "verdict" | "reason" | "summary" | "next" | "nextAction" | "detail">;

const MAX_DETAIL_CHARACTERS = 4000;

export function createInconclusiveVerdict(
  reason: InconclusiveReason,
  summary: string,
  nextStep: NextStep,
  detail?: string,
): VerdictDetails {
  return {
    verdict: "inconclusive",
    reason,
    summary,
    ...toNextStepFields(nextStep),
    detail: detail?.trim().slice(-MAX_DETAIL_CHARACTERS) || null,
  };
}

export function createPreparationFailureVerdict({
  reason,
  message,
  next: nextStep,
  detail,
}: PreparationFailure): VerdictDetails {
  const verdictDetails = createInconclusiveVerdict(
    reason === "conflict" ? "install_failed" : reason,
    message,
    nextStep,
    detail,
  );
  return reason === "conflict" ? { ...verdictDetails, verdict: "conflict", reason: null } : verdictDetails;
}

/** Returns an inconclusive verdict if `baseline` cannot be used for a comparison, or undefined. */
export function checkBaselineUsable(
  baseline: TestRun,
  command: string,
  timeoutSeconds: number,
): VerdictDetails | undefined {
  if (baseline.setupFailed) {
    const summary = `No test ran before the upgrade. ${describeSetupFailure(baseline)}`;
    const nextStep = "Fix `setup-command` so that it succeeds in a fresh clone of the repository, then try again.";
    return createInconclusiveVerdict(
      baseline.ending === "timed_out" ? "timeout" : "nothing_passed_before",
      summary,
      nextStep,
      baseline.output,
    );
  }
  if (baseline.ending === "timed_out") return createTimeoutVerdict("before the upgrade", baseline, timeoutSeconds);
  if (baseline.tests.some((test) => test.outcome === "passed")) return undefined;
  const error = [...baseline.failures, ...baseline.tests].find((failure) => failure.error)?.error;
  if (baseline.tests.length > 0 || error) {
    const summary = `No test passed before the upgrade${error ? ` (${truncateText(getFirstLine(error), 200)})` : ""}, so there is nothing to compare.`;
    return createInconclusiveVerdict(
      "nothing_passed_before",
      summary,
      findLargestCause(baseline.tests)?.nextStep ?? "Get some tests passing on the current versions, then try again.",
      baseline.output,
    );
  }
  if (baseline.ending === "finished" && baseline.installed !== null) {
    return createInconclusiveVerdict("no_tests", `${command} found no tests.`, { code: "addTests" }, baseline.output);
  }
  const nextStep: NextStep = { code: "useSupportedRunner" };
  return createInconclusiveVerdict("no_results", `${command} reported no test results.`, nextStep, baseline.output);
}

/** Returns an inconclusive verdict if the test process saw other versions than those in `environment`, or undefined. */
export function checkInstalledVersions(
  run: TestRun,
  environment: Environment,
  versionChanges: readonly VersionChange[],
): VerdictDetails | undefined {
  const { installed } = run;
  const mismatch =
    installed &&
    versionChanges.find(({ name }) => name in environment.freeze && installed[name] !== environment.freeze[name]);
  if (!mismatch) return undefined;
  const summary = `The tests ran with ${mismatch.name} ${installed[mismatch.name] ?? "missing"}, not ${environment.freeze[mismatch.name]}.`;
  return createInconclusiveVerdict(
    "install_failed",
    summary,
    "Use a test command that neither installs packages nor picks another interpreter.",
  );
}

export function isLibraryCovered(usage: LibraryUsage, baseline: TestRun): boolean {
  const { lines, modules } = baseline;
  if (!lines || !modules) return true;
  if (!usage.isImported) return usage.modules.some((module) => modules.includes(module));
  return Object.entries(usage.lines).some(([path, lineNumbers]) => {
    const coveredLines = new Set(lines[path]);
    return lineNumbers.some((line) => coveredLines.has(line));
  });
}

export function createNotCoveredVerdict(names: readonly string[]): VerdictDetails {
  const summary = `No passing test runs a line that uses ${formatList(names)}, so the tests cannot verify this upgrade.`;
  return createInconclusiveVerdict(
    "not_exercised",
    summary,
    `Add a test that uses ${names.length > 1 ? "each" : "it"}, then try again.`,
  );
}

export interface VerdictInput {
  versionChanges: VersionChange[];
  baseline: TestRun;
  run: TestRun;
  tests: RunComparison;
  findings: TrialFinding[];
  uncoveredLibraries: string[];
  timeoutSeconds: number;
  behaviorChanges?: BehaviorChange[];
  weakening?: TrialWeakening[];
  /** `request.acceptChanges`. */
  acceptChanges?: boolean;
  /** Whether the tested tree already has the upgrade, so that no new branch is needed to fix it. */
  hasBase?: boolean;
}

export function computeVerdict({
  versionChanges,
  baseline,
  run,
  tests,
  findings,
  uncoveredLibraries,
  timeoutSeconds,
  behaviorChanges = [],
  weakening = [],
  acceptChanges = false,
  hasBase = false,
}: VerdictInput): VerdictDetails {
  const upgradeDescription = describeUpgrade(versionChanges);
  const countsSuffix = formatExcludedTestCounts(tests);
  if (run.setupFailed) {
    return {
      verdict: "fail",
      reason: null,
      summary: `With ${upgradeDescription}, no test ran. ${describeSetupFailure(run)}`,
      ...toNextStepFields("Fix the setup command's error on a branch, then try again."),
      detail: run.output.trim().slice(-MAX_DETAIL_CHARACTERS) || null,
    };
  }
  if (tests.broken.length > 0) {
    const summary = `With ${upgradeDescription}, ${formatCount(tests.broken.length, "test")} regressed; ${formatNumber(tests.passedBefore)} passed before${countsSuffix}.`;
    return {
      verdict: "fail",
      reason: null,
      summary,
      ...toNextStepFields(hasBase ? "Fix the regressions, then try again." : { code: "continueOnBranch" }),
      detail: null,
    };
  }
  if (run.ending === "timed_out") return createTimeoutVerdict("after the upgrade", run, timeoutSeconds);

  const passingSummary = describePassingTests(tests);
  const baselineWarning = findBaselineIssue(baseline);
  if (baselineWarning) {
    const summary = `With ${upgradeDescription}, ${passingSummary}, but too many could not run to trust that: ${baselineWarning.description}`;
    return createInconclusiveVerdict("weak_baseline", summary, baselineWarning.nextStep);
  }
  const blockingFindings = findings.filter(isBlockingTrialFinding);
  if (blockingFindings.length > 0) {
    const summary = `With ${upgradeDescription}, ${passingSummary}, but ${formatCount(blockingFindings.length, "breaking finding is", "breaking findings are")} unresolved: ${formatLocations(blockingFindings)}.`;
    return createInconclusiveVerdict(
      "unresolved",
      summary,
      "Edit each affected line, or mark it with `# uptrial: ignore`, then try again.",
    );
  }
  if (uncoveredLibraries.length > 0) return createNotCoveredVerdict(uncoveredLibraries);
  return computeReviewVerdict({ moves: versionChanges, tests, behaviorChanges, weakening }, acceptChanges);
}

type ReviewInput = Pick<TrialRecord, "moves" | "tests" | "behaviorChanges" | "weakening">;

/**
 * Whether only behavior changes or weakened tests prevent a pass. Accepting them later runs nothing, so every check
 * that a pass needs, such as the obligations, must also run for such a verdict.
 */
export function isAwaitingReview({ reason }: Pick<TrialRecord, "reason">): boolean {
  return reason === "behavior_changed" || reason === "tests_weakened";
}

/** Returns `trial` with its changes accepted. A trial with any other reason is returned unchanged. */
export function acceptTrialChanges(trial: TrialRecord): TrialRecord {
  return isAwaitingReview(trial) ? withUntestedSummary({ ...trial, ...computeReviewVerdict(trial, true) }) : trial;
}

/** Appends the packages in `untested` to the summary of a pass, which would otherwise imply that tests verified them. */
export function withUntestedSummary<T extends Pick<TrialRecord, "verdict" | "summary" | "untested">>(outcome: T): T {
  const { verdict, summary, untested = [] } = outcome;
  if (verdict !== "pass" || untested.length === 0) return outcome;
  const suffix = `No test exercises ${formatList(untested, Infinity)}: included on request, unverified.`;
  return { ...outcome, summary: `${summary} ${suffix}` };
}

/** The verdict of a trial that meets every other condition of a pass. */
function computeReviewVerdict(
  { moves: versionChanges, tests, behaviorChanges, weakening }: ReviewInput,
  isAccepted: boolean,
): VerdictDetails {
  const testSummary = `With ${describeUpgrade(versionChanges)}, ${describePassingTests(tests)}`;
  const protectedFindings = weakening.filter(({ isProtected }) => isProtected);
  if (protectedFindings.length > 0) {
    const summary = `${testSummary}, but tests that a contract protects were weakened: ${formatLocations(protectedFindings)}.`;
    return createInconclusiveVerdict(
      "tests_weakened",
      summary,
      "Restore those tests, or revise the contract, then try again.",
    );
  }
  if (!isAccepted && weakening.length > 0) {
    const summary = `${testSummary}, but tests were weakened since the base: ${formatLocations(weakening)}.`;
    return createInconclusiveVerdict("tests_weakened", summary, { code: "reviewChanges" });
  }
  if (!isAccepted && behaviorChanges.length > 0) {
    const summary = `${testSummary}, but ${formatCount(behaviorChanges.length, "result")} changed: ${formatLocations(behaviorChanges)}.`;
    return createInconclusiveVerdict("behavior_changed", summary, { code: "reviewChanges" });
  }
  const acceptedCounts = [
    behaviorChanges.length > 0 && formatCount(behaviorChanges.length, "behavior change"),
    weakening.length > 0 && formatCount(weakening.length, "weakened test"),
  ].filter((text) => text !== false);
  return {
    verdict: "pass",
    reason: null,
    summary: `${testSummary}.${acceptedCounts.length > 0 ? ` Accepted: ${formatList(acceptedCounts)}.` : ""}`,
    ...toNextStepFields("Review the edits and commit them to a branch."),
    detail: null,
  };
}

function describeUpgrade(versionChanges: readonly VersionChange[]): string {
  const requestedChanges = versionChanges.filter((versionChange) => versionChange.why === "asked");
  return requestedChanges.length > 3
    ? formatCount(requestedChanges.length, "upgrade")
    : formatList(requestedChanges.map(formatVersionChange));
}

function describePassingTests(tests: RunComparison): string {
  const prefix = tests.held.length === tests.passedBefore && tests.held.length > 1 ? "all " : "";
  return `${prefix}${formatCount(tests.held.length, "passing test still passes", "passing tests still pass")}${formatExcludedTestCounts(tests)}`;
}

function formatLocations(locations: readonly { path: string; line: number }[]): string {
  return formatList([...new Set(locations.map(formatLocation))], 3);
}

function describeSetupFailure({ failures }: TestRun): string {
  return `${truncateText(getFirstLine(failures[0]?.error ?? ""), 300).replace(/\.$/, "")}.`;
}

function formatExcludedTestCounts({ flaky, unblamed, fixed }: RunComparison): string {
  const notPassingBeforeCount = unblamed.length + fixed.length;
  const parts = [
    flaky.length > 0 && `${flaky.length} flaky`,
    notPassingBeforeCount > 0 && `${notPassingBeforeCount} did not pass before`,
  ].filter(Boolean);
  return parts.length > 0 ? ` (${parts.join(", ")})` : "";
}

function createTimeoutVerdict(phase: string, run: TestRun, timeoutSeconds: number): VerdictDetails {
  const timedOutTest = run.tests.find((test) => test.outcome === "timed_out");
  const summary = `The tests did not finish within ${timeoutSeconds} s ${phase}${timedOutTest ? `: ${timedOutTest.id} was still running` : ""}.`;
  return createInconclusiveVerdict("timeout", summary, { code: "increaseTimeout" }, run.output);
}
