// Builds the panel's view of a trial: its verdict and the actions for the next step.
import {
  canAcceptChanges,
  canContinue,
  formatCount,
  formatTrialTitle,
  groupBrokenTests,
  listUnacceptedIds,
  truncateText,
  type ErrorInfo,
  type InconclusiveReason,
  type RunComparison,
  type TestChange,
  type TrialRecord,
} from "../../engine/api/editor/common.js";
import type { Action, HeaderViewModel, TestRow, TestRows, StatusLevel } from "../../webview/protocol.js";
import type { RegressionState } from "../continuation/controller.js";
import { formatRelativeTime, formatNextStep } from "../message-format.js";
import { canBisect, getPythonUpgradeTargets } from "./planning-actions.js";

interface NextStep {
  actions: Action[];
  /** The wording for a trial that was stored without `nextAction`. */
  next?: string;
}

type HeaderActions = Pick<HeaderViewModel, "actions" | "disabledActions" | "next">;

const NEXT_STEPS: Record<InconclusiveReason | "fail" | "conflict", NextStep> = {
  fail: {
    actions: ["askAgent", "continue", "bisect", "otherRelease", "again"],
    next: "Fix the regressions on a branch, then try again.",
  },
  conflict: {
    actions: ["newerPython", "bisect", "otherRelease", "otherPython", "again"],
    next: "Try another version, or another Python.",
  },
  no_tests: { actions: ["testCommand", "again"], next: "Add tests, or name the command that runs them." },
  no_results: {
    actions: ["testCommand", "again"],
    next: "Name a command that runs pytest or unittest, or that writes junit to {junit}.",
  },
  nothing_passed_before: {
    actions: ["again", "testCommand", "otherPython"],
    next: "Make the tests pass on the current versions, then try again.",
  },
  weak_baseline: { actions: ["again", "testCommand"], next: "Fix the tests that could not run, then try again." },
  not_exercised: {
    actions: ["again", "testCommand", "continue"],
    next: "Add a test that uses the package, then try again.",
  },
  unresolved: {
    actions: ["askAgent", "continue", "again"],
    next: "Fix each finding, or mark its line with `# uptrial: ignore`, then try again.",
  },
  tests_weakened: { actions: ["continue", "again"] },
  behavior_changed: { actions: ["continue", "again"] },
  install_failed: { actions: ["again", "otherPython", "otherRelease"], next: "Fix what the installer reports." },
  same_release: { actions: ["otherRelease"], next: "Pick another version." },
  timeout: {
    actions: ["moreTime", "testCommand"],
    next: "Increase the timeout, or exclude the slow test from the command.",
  },
  cancelled: { actions: ["again"], next: "Try again." },
};

export function getVerdictDisplay({ verdict, reason }: Pick<TrialRecord, "verdict" | "reason">): {
  verdict: string;
  level: StatusLevel;
} {
  if (verdict === "pass") return { verdict: "Pass", level: "good" };
  if (verdict === "inconclusive")
    return { verdict: reason === "cancelled" ? "Cancelled" : "Inconclusive", level: "warning" };
  return { verdict: verdict === "fail" ? "Fail" : "Conflict", level: "bad" };
}

export interface TrialPageState {
  project: string;
  /** Files whose edits the user has rejected since the trial. */
  rejected: readonly string[];
  /** The behavior changes and weakened tests that the user has accepted. */
  acceptedIds?: readonly string[];
  /** The error that currently prevents applying the trial's edits to the working tree. */
  blocker?: ErrorInfo;
}

export function createTrialHeader(trial: TrialRecord, pageState: TrialPageState): HeaderViewModel {
  const rejectedCount = trial.request.rejected?.length ?? 0;
  const hasRuns = trial.tests.passedBefore + trial.tests.unblamed.length > 0;
  const links: (Action | false)[] = [trial.files.length > 0 && "changes", hasRuns && "output", "report"];
  return {
    title: formatTrialTitle(trial),
    metadata: [
      pageState.project,
      `Python ${trial.python}`,
      `took ${formatDuration(trial.seconds)}`,
      formatRelativeTime(new Date(Date.parse(trial.startedAt) + trial.seconds * 1000).toISOString()),
      ...(rejectedCount > 0 ? [`without the edits to ${formatCount(rejectedCount, "file")}`] : []),
    ],
    ...getVerdictDisplay(trial),
    summary: trial.summary,
    ...getNextStep(trial, pageState),
    links: links.filter((link) => link !== false),
  };
}

function getNextStep(trial: TrialRecord, { rejected, acceptedIds = [], blocker }: TrialPageState): HeaderActions {
  const isCommitTrial = trial.request.rev !== undefined;
  if (trial.branch) {
    return trial.verdict === "pass"
      ? { actions: [], next: `Committed on the branch \`${trial.branch}\`. Nothing was pushed.` }
      : {
          actions: ["switchBranch"],
          next: `The edits so far are on the branch \`${trial.branch}\`, marked unverified. Switch to it to finish the upgrade.`,
        };
  }
  if (rejected.length > 0) {
    const next = `You rejected the edits to ${formatCount(rejected.length, "file")}. Only what was tested can be committed, so try again.`;
    return { actions: ["againWithoutRejected"], next };
  }
  if (trial.verdict === "pass") return getNextStepAfterPass(trial, blocker);
  const unacceptedCount = listUnacceptedIds(trial, acceptedIds).length;
  if (canAcceptChanges(trial) && acceptedIds.length > 0 && unacceptedCount === 0) {
    const { actions, next } = getNextStepAfterPass(trial, blocker);
    return { actions, next: `You accepted every change. ${next}` };
  }

  const { actions, next } =
    NEXT_STEPS[trial.verdict === "inconclusive" ? (trial.reason ?? "cancelled") : trial.verdict];
  const isApplicable: Partial<Record<Action, boolean>> = {
    continue: canContinue(trial) && (isCommitTrial || !blocker),
    otherRelease: trial.request.targets.length === 1,
    newerPython: getPythonUpgradeTargets(trial) !== undefined,
    bisect: canBisect(trial),
    askAgent: !trial.request.all && !trial.request.agent,
  };
  const availableActions = actions.filter((action) => isApplicable[action] ?? true);
  if (canAcceptChanges(trial) && trial.files.length > 0) {
    const changeCount = listUnacceptedIds(trial, []).length;
    return {
      actions: ["accept", ...availableActions],
      disabledActions: ["accept"],
      next: `Accept each intended change in the Changes tab, or fix the code and try again. ${changeCount - unacceptedCount} of ${changeCount} accepted.`,
    };
  }
  return {
    actions: availableActions.length > 0 ? availableActions : ["again"],
    next: formatNextStep(trial, next ?? "Fix the cause, then try again."),
  };
}

function getNextStepAfterPass({ files, request }: TrialRecord, blocker: ErrorInfo | undefined): Required<NextStep> {
  if (files.length === 0) return { actions: [], next: "No file had to change, so there is nothing to commit." };
  if (!blocker) {
    const next = `Accept commits the tested edits to ${formatCount(files.length, "file")} on a new branch, and switches to it.`;
    return { actions: ["accept", "branch"], next };
  }
  if (request.rev !== undefined) {
    return {
      actions: ["branch"],
      next: "The working tree differs from the commit that was tried, so the edits can only be committed to a branch.",
    };
  }
  if (blocker.kind === "dirty_tree")
    return { actions: ["lastCommit", "again"], next: `${blocker.message} ${formatNextStep(blocker)}` };
  return {
    actions: ["again"],
    next: "The project has changed since this trial, so it cannot be committed. Try again.",
  };
}

export function toTestRows({ broken, flaky, fixed, unblamed, held }: RunComparison): TestRows {
  const toRows = (tests: TestChange[]): TestRow[] => tests.map(({ id, before, after }) => ({ id, before, after }));
  const causes = groupBrokenTests(broken).map(({ error, at, tests }) => ({
    error: truncateText(error, 300),
    at,
    tests: toRows(tests),
  }));
  return { causes, flaky: toRows(flaky), fixed: toRows(fixed), unblamed: toRows(unblamed), held };
}

/** Like `toTestRows`, with the latest result of each of the trial's `regressions`. */
export function toRegressionRows({ tests }: TrialRecord, regressions: readonly RegressionState[]): TestRows {
  const rerunNumbers = new Map(regressions.map(({ id, rerunNumber }) => [id, rerunNumber]));
  const toRow = ({ id, before, after }: TestRow): TestRow => ({ id, before, after, rerunNumber: rerunNumbers.get(id) });
  const rows = toTestRows({ ...tests, broken: regressions.filter(({ isRegression }) => isRegression) });
  return {
    ...rows,
    causes: rows.causes.map((cause) => ({ ...cause, tests: cause.tests.map(toRow) })),
    recovered: regressions.filter(({ isRegression }) => !isRegression).map(toRow),
  };
}

export function findTest({ broken, flaky, fixed, unblamed }: RunComparison, id: string): TestChange | null {
  return [broken, flaky, fixed, unblamed].flat().find((test) => test.id === id) ?? null;
}

function formatDuration(seconds: number): string {
  return seconds < 120 ? `${Math.max(1, Math.round(seconds))} s` : `${Math.round(seconds / 60)} min`;
}
