// Builds the panel's view of a trial whose upgrade is on the checked-out branch.
import {
  canAcceptChanges,
  formatCount,
  type BranchTrial,
  type TrialRecord,
  type TrialRequest,
} from "../../engine/api/editor/common.js";
import type { Action, HeaderViewModel } from "../../webview/protocol.js";

export interface BranchProgress extends BranchTrial {
  /** The regressions that did not pass in their latest run. */
  failingCount: number;
  hasRerunResults: boolean;
  isRerunning: boolean;
}

/** False for a trial that passed in one step, which leaves nothing to finish. */
export function isContinuation({ base, verdict }: TrialRecord): boolean {
  return base !== undefined || verdict !== "pass";
}

/** Converts the request of `trial` to one that compares the working tree with the same base. */
export function toContinuedRequest({ request, branch }: TrialRecord): TrialRequest {
  const { base, python, asOf, testCommand, setupCommand, timeout, noFix, rejected, includeUntested } = request;
  // The trial's commit records the requested versions.
  const targets = branch ? [] : request.targets;
  return { targets, base, python, asOf, testCommand, setupCommand, timeout, noFix, rejected, includeUntested };
}

/** Returns the fields that replace those of the trial's own `header`. */
export function getBranchHeader(header: HeaderViewModel, progress: BranchProgress): Partial<HeaderViewModel> {
  const { trial, branch, status, isDirty } = progress;
  const subject = branch ? `The branch \`${branch}\`` : "This commit";
  if (status === "verified") {
    const summary = trial.verdict === "pass" ? header.summary : `${header.summary} You accepted every change.`;
    const verifiedFields: Partial<HeaderViewModel> = {
      level: "good",
      verdict: "Verified",
      summary,
      disabledActions: [],
    };
    return isDirty
      ? {
          ...verifiedFields,
          next: `${subject} is verified with your changes. Commit them.`,
          actions: ["sourceControl"],
        }
      : { ...verifiedFields, next: `${subject} is verified. Nothing was pushed.`, actions: [] };
  }
  if (status === "stale") {
    const next = "The files have changed since this trial passed. Try again to verify them.";
    return { level: "warning", verdict: "Stale", next, actions: ["again"] };
  }
  if (trial.tests.broken.length > 0) return getRegressionHeader(header, progress, subject);
  if (trial.branch) return { next: `${subject} is unverified. Fix the cause, then try again.`, actions: ["again"] };
  if (isDirty && trial.files.length > 0 && (trial.verdict === "pass" || canAcceptChanges(trial))) {
    const next = `The trial also edited ${formatCount(trial.files.length, "file")}. Commit your own changes first, then accept those edits.`;
    return { next, actions: ["sourceControl", "again"] };
  }
  return {};
}

function getRegressionHeader(
  header: HeaderViewModel,
  { trial, failingCount, hasRerunResults, isRerunning }: BranchProgress,
  subject: string,
): Partial<HeaderViewModel> {
  const regressions = formatCount(trial.tests.broken.length, "regressed test");
  if (isRerunning) {
    const summary = "The failing tests are running on your current files.";
    return { level: "busy", verdict: "Running", summary, next: "You can continue working.", actions: ["cancel"] };
  }
  if (failingCount === 0) {
    const summary = `No regressed test fails with your changes (${trial.tests.broken.length} rerun).`;
    const next = "Try again to run all tests and verify the branch.";
    return { level: "warning", verdict: "Unverified", summary, next, actions: ["again", "rerun"] };
  }
  const otherActions: Action[] = header.actions.includes("continue") ? ["askAgent", "continue"] : ["askAgent"];
  return {
    ...(hasRerunResults && {
      summary: `${failingCount} of ${regressions} still ${failingCount === 1 ? "fails" : "fail"}.`,
    }),
    next: `${subject} is unverified. Fix the code and rerun the failing tests, then try again.`,
    actions: ["rerun", "again", ...otherActions],
  };
}
