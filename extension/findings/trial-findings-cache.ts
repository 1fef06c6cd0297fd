import type { TrialFindings, Upgrade } from "../../engine/api/editor/common.js";
import { loadEngine } from "../load-engine.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import type { TrialHistory } from "../trials/history.js";
import { createChangeFindings } from "./change-findings.js";

/** Caches the findings of past trials, which include runtime information that a static scan lacks. */
export class TrialFindingsCache {
  /** Keyed by project directory and library. A trial record may be large, and its findings never change. */
  private readonly cache = new Map<string, TrialFindings>();

  constructor(private readonly history: TrialHistory) {}

  /** Returns the findings of the latest trial of each of `upgrades`. */
  async getForUpgrades(project: WorkspaceProject, upgrades: readonly Upgrade[]): Promise<TrialFindings[]> {
    const trials = (await this.history.get(project)).filter(({ reason }) => reason !== "cancelled");
    const pendingFindings = upgrades.map(({ name, to }) => {
      const trial = trials.find(({ moves: versionChanges, heldBack }) =>
        [...versionChanges, ...heldBack.filter(({ changes }) => changes)].some(
          (versionChange) => versionChange.name === name && versionChange.to === to,
        ),
      );
      return this.loadFindings(project, name, trial?.id);
    });
    return (await Promise.all(pendingFindings)).filter((trialFindings) => trialFindings !== undefined);
  }

  private async loadFindings(
    { directory }: WorkspaceProject,
    library: string,
    id: string | undefined,
  ): Promise<TrialFindings | undefined> {
    const key = `${directory}\0${library}`;
    if (id === undefined) return undefined;
    if (this.cache.get(key)?.id === id) return this.cache.get(key);
    const trial = await (await loadEngine()).readTrial(directory, id).catch(() => undefined);
    if (!trial) return undefined;
    const places = trial.places.filter((finding) => finding.library === library && finding.path.endsWith(".py"));
    this.cache.set(key, {
      id,
      startedAt: trial.startedAt,
      isWorkingTreeTrial: trial.request.rev === undefined,
      places: [...places, ...createChangeFindings(trial, library)],
    });
    return this.cache.get(key);
  }
}
