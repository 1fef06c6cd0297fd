import { getFirstLine } from "../../system/text-format.js";
import type { TrialOutcome, AttemptResult } from "../run-attempt.js";
import { isBlockingTrialFinding } from "../reports/format.js";
import type { TrialFinding } from "../storage/trial-schema.js";

type BrokenTest = TrialOutcome["tests"]["broken"][number];

/** The failures of an attempt that share one cause. */
export interface FailureGroup {
  /** Identifies the cause across attempts, whichever other packages are upgraded. */
  key: string;
  broken: BrokenTest[];
  /** Definite findings from comparing the two versions, all for one library. */
  findings: TrialFinding[];
  /** The changed result, if that is all that prevents a pass. */
  behaviorChange?: TrialOutcome["behaviorChanges"][number];
}

export function groupFailures({ outcome, editRequiredFindings }: AttemptResult): FailureGroup[] {
  const { places: findings, tests, verdict, reason, summary } = outcome;
  const definiteFindings = findings.filter(
    (finding) =>
      isBlockingTrialFinding(finding) &&
      (reason === "unresolved" ||
        (finding.source !== "run" && (finding.tests.length > 0 || editRequiredFindings.includes(finding)))),
  );
  const failureGroups = new Map<string, FailureGroup>();
  const getOrCreateGroup = (key: string): FailureGroup => {
    const failureGroup = failureGroups.get(key) ?? { key, broken: [], findings: [] };
    failureGroups.set(key, failureGroup);
    return failureGroup;
  };
  for (const finding of definiteFindings) getOrCreateGroup(finding.library).findings.push(finding);
  for (const test of tests.broken) {
    getOrCreateGroup(
      definiteFindings.find((finding) => finding.tests.includes(test.id))?.library ?? getFailureGroupKey(test),
    ).broken.push(test);
  }
  for (const change of reason === "behavior_changed" ? outcome.behaviorChanges : [])
    getOrCreateGroup(`${change.path} ${change.symbol}`).behaviorChange = change;
  const hasInstallFailed = verdict === "conflict" || reason === "install_failed";
  if (failureGroups.size === 0) getOrCreateGroup(hasInstallFailed ? summary : (reason ?? verdict));
  return [...failureGroups.values()].sort((a, b) => b.broken.length - a.broken.length);
}

export function reproducesFailure(attemptResult: AttemptResult, { key }: FailureGroup): boolean {
  return (
    !isAcceptableOutcome(attemptResult.outcome) &&
    groupFailures(attemptResult).some((failureGroup) => failureGroup.key === key)
  );
}

/** Whether the group's failures are definitely fixed in `current`, and not merely masked by another failure. */
export function isFailureFixed({ broken }: FailureGroup, previous: AttemptResult, current: AttemptResult): boolean {
  const passingTestIds = new Set(current.outcome.tests.held);
  if (isAcceptableOutcome(current.outcome)) return true;
  if (broken.length > 0) return broken.every((test) => passingTestIds.has(test.id));
  return !previous.environment && current.environment !== undefined;
}

/** An unreliable baseline is not caused by an upgrade, so it is acceptable too. */
export function isAcceptableOutcome({ verdict, reason }: TrialOutcome): boolean {
  return verdict === "pass" || reason === "weak_baseline";
}

/** Messages may contain random values, so an error is identified by its type and the location that raised it. */
function getFailureGroupKey({ after, error = "", frames = [] }: BrokenTest): string {
  const raisingFrame = frames.at(-1);
  const errorSummary = getFirstLine(error);
  return raisingFrame
    ? `${errorSummary.split(":", 1).join()} ${raisingFrame.path}:${raisingFrame.line}`
    : `${after} ${errorSummary.replace(/\d+/g, "")}`;
}
