// Derives the follow-up requests that change a trial's versions.
import type { TrialRecord, UpgradeTarget } from "../../engine/api/editor/common.js";

/** The targets of the trial that resolves a conflict over the Python version, if `trial` had one. */
export function getPythonUpgradeTargets({ nextAction }: TrialRecord): UpgradeTarget[] | undefined {
  if (nextAction?.code !== "upgradePythonFirst") return undefined;
  return nextAction.targets?.map((target) => {
    const [name = "", version] = target.split("==");
    return { name, version };
  });
}

export function canBisect({ request: { targets, all, base, bisect } }: TrialRecord): boolean {
  return targets.length === 1 && targets[0]?.name !== "python" && !all && !bisect && base === undefined;
}
