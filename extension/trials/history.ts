import { formatTrialTitle, type TrialHistoryEntry, type TrialSummary } from "../../engine/api/editor/common.js";
import type { PastTrial } from "../../webview/protocol.js";
import { loadEngine } from "../load-engine.js";
import { ProjectCache } from "../projects/project-cache.js";
import { formatRelativeTime } from "../message-format.js";
import { getVerdictDisplay } from "./view-model.js";

/** Each project's trials, newest first, including those run from the CLI. */
export class TrialHistory extends ProjectCache<TrialHistoryEntry[]> {
  constructor() {
    super(async ({ directory, inGit }) =>
      inGit ? (await loadEngine()).listTrialHistory(directory).catch(() => []) : [],
    );
  }
}

export function toPastTrial(trial: TrialSummary): PastTrial {
  return {
    id: trial.id,
    title: formatTrialTitle(trial),
    ...getVerdictDisplay(trial),
    summary: trial.summary,
    relativeTime: formatRelativeTime(trial.startedAt),
  };
}

/** Returns the result of the latest trial that requested `version` of `name`. */
export function findLatestTrial(trials: readonly TrialSummary[], name: string, version: string): PastTrial | undefined {
  for (const trial of trials.filter(({ reason }) => reason !== "cancelled")) {
    const heldBackUpgrade = trial.heldBack.find((upgrade) => upgrade.name === name && upgrade.to === version);
    if (heldBackUpgrade)
      return { ...toPastTrial(trial), ...getVerdictDisplay(heldBackUpgrade), summary: heldBackUpgrade.summary };
    // A trial checks that the tests exercise a package only if it was requested, so no other package gets its verdict.
    const wasUpgraded = trial.moves.some(
      (versionChange) => versionChange.why === "asked" && versionChange.name === name && versionChange.to === version,
    );
    const wasRequested = trial.request.targets.some((target) => target.name === name && target.version === version);
    if (wasUpgraded || wasRequested) return toPastTrial(trial);
  }
  return undefined;
}
