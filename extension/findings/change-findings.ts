import {
  formatShortValueChange,
  formatValueChange,
  type BehaviorChange,
  type TrialFindings,
  type TrialRecord,
} from "../../engine/api/editor/common.js";

/** Findings are shown by requested upgrade, so a change with another or an unknown cause belongs to the first. */
export function getChangeLibrary({ moves }: TrialRecord, change: BehaviorChange): string | undefined {
  const requestedNames = moves.filter(({ why }) => why === "asked").map(({ name }) => name);
  return requestedNames.find((name) => name === change.package) ?? requestedNames[0];
}

/** Converts the behavior changes that `library` causes in `trial` to findings, also if they held it back. */
export function createChangeFindings(trial: TrialRecord, library: string): TrialFindings["places"] {
  const heldBackChanges = trial.heldBack.find(({ name }) => name === library)?.changes;
  const changes =
    heldBackChanges ?? trial.behaviorChanges.filter((change) => getChangeLibrary(trial, change) === library);
  return changes.map(({ id, path, line, symbol, ...values }) => ({
    ...{ path, line, column: 1, endLine: line, endColumn: 1 },
    library,
    symbol,
    severity: "breaking",
    certainty: "certain",
    message: `The result of ${symbol} changed: ${formatValueChange(values)}`,
    closest: [],
    source: "run",
    outcome: "open",
    ran: true,
    tests: [],
    behaviorChange: {
      trial: trial.id,
      id,
      description: formatShortValueChange(values),
      isHeldBack: heldBackChanges !== undefined,
    },
  }));
}
