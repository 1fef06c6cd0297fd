import * as vscode from "vscode";
import type {
  ManifestSummary,
  TrialRecord,
  Upgrade,
  UpgradeTarget,
  VersionChange,
} from "../../engine/api/editor/common.js";
import type { DependencyStore } from "../dependencies/store.js";
import { loadEngine } from "../load-engine.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import type { TrialHistory } from "../trials/history.js";
import { getChangeLibrary } from "./change-findings.js";

export interface SelectedUpgrade extends Upgrade {
  /** Set if the manifests already give `to` or a later version. The findings since `from` are still shown. */
  versionInUse?: string;
}

/** The upgrades whose findings the editor shows. The selection is stored in the workspace state. */
export class SelectedUpgrades {
  private readonly changeEmitter = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changeEmitter.event;

  constructor(
    private readonly state: vscode.Memento,
    private readonly dependencies: DependencyStore,
    private readonly history: TrialHistory,
  ) {}

  /** Returns the selection, with `from` set to the version that the manifests now give, if that is below `to`. */
  async get(project: WorkspaceProject): Promise<SelectedUpgrade[]> {
    const upgrades = this.state.get<Upgrade[]>(getStateKey(project)) ?? (await this.getDefaults(project));
    if (upgrades.length === 0) return [];
    const [{ compareVersions }, summary] = await Promise.all([loadEngine(), this.getManifestSummary(project)]);
    return upgrades.map((upgrade) => {
      const version = summary?.statedVersions[upgrade.name];
      if (version === undefined) return upgrade;
      return compareVersions(version, upgrade.to) < 0
        ? { ...upgrade, from: version }
        : { ...upgrade, versionInUse: version };
    });
  }

  async set(project: WorkspaceProject, upgrades: readonly Upgrade[]): Promise<void> {
    await this.state.update(getStateKey(project), toUpgrades(upgrades));
    this.changeEmitter.fire();
  }

  /** Selects the `targets` whose current version is known. */
  async addTargets(project: WorkspaceProject, targets: readonly UpgradeTarget[]): Promise<void> {
    const outdated = await this.getOutdated(project);
    const versions = new Map(targets.map(({ name, version }) => [name, version]));
    const requestedUpgrades = outdated.filter(({ name }) => versions.has(name));
    await this.add(
      project,
      requestedUpgrades.map((upgrade) => ({ ...upgrade, to: versions.get(upgrade.name) ?? upgrade.to })),
    );
  }

  /**
   * Selects the upgrades that the trial requested, and any other upgraded package that has findings. Of a trial of all
   * upgrades, it selects only those that change a result.
   */
  async addFromTrial(project: WorkspaceProject, trial: TrialRecord): Promise<void> {
    const { request, moves: versionChanges, places: findings, behaviorChanges } = trial;
    const librariesWithFindings = new Set(findings.map(({ library }) => library));
    const librariesWithChanges = new Set(behaviorChanges.map((change) => getChangeLibrary(trial, change)));
    const shownChanges = versionChanges.filter(({ name, why }) =>
      request.all ? librariesWithChanges.has(name) : why === "asked" || librariesWithFindings.has(name),
    );
    const upgrades = [...toUpgrades(shownChanges), ...listHeldBackWithChanges(trial)];
    if (!request.all || upgrades.length > 0) await this.add(project, upgrades);
  }

  async remove(project: WorkspaceProject, names: readonly string[]): Promise<void> {
    await this.set(project, excludeByName(await this.get(project), names));
  }

  private async add(project: WorkspaceProject, upgrades: readonly Upgrade[]): Promise<void> {
    const names = upgrades.map(({ name }) => name);
    await this.set(project, [...excludeByName(await this.get(project), names), ...upgrades]);
  }

  /**
   * In Restricted Mode, all upgrades that packs cover. Otherwise those of the latest trial unless it was committed, and
   * those that Restricted Mode showed.
   */
  private async getDefaults(project: WorkspaceProject): Promise<Upgrade[]> {
    const restrictedKey = `restricted ${getStateKey(project)}`;
    const restrictedNames = this.state.get<string[]>(restrictedKey, []);
    if (!vscode.workspace.isTrusted) {
      const upgrades = toUpgrades(await this.getOutdated(project));
      const names = upgrades.map(({ name }) => name);
      if (names.join() !== restrictedNames.join()) await this.state.update(restrictedKey, names);
      return upgrades;
    }
    const [lastTrial] = await this.history.get(project);
    const trialUpgrades =
      !lastTrial || lastTrial.branch || lastTrial.request.all
        ? listHeldBackWithChanges(lastTrial ?? { heldBack: [] })
        : toUpgrades(lastTrial.moves.filter(({ why }) => why === "asked"));
    if (restrictedNames.length === 0) return trialUpgrades;
    const [summary, outdated] = await Promise.all([this.getManifestSummary(project), this.getOutdated(project)]);
    const restrictedUpgrades = (summary?.covered ?? [])
      .filter(({ name }) => restrictedNames.includes(name))
      .map((upgrade) => outdated.find(({ name }) => name === upgrade.name) ?? upgrade);
    const trialNames = trialUpgrades.map(({ name }) => name);
    return [...trialUpgrades, ...excludeByName(toUpgrades(restrictedUpgrades), trialNames)];
  }

  private getManifestSummary(project: WorkspaceProject): Promise<ManifestSummary | undefined> {
    return this.dependencies.manifestSummaries.get(project).catch(() => undefined);
  }

  private getOutdated(project: WorkspaceProject): Promise<Upgrade[]> {
    return this.dependencies.get(project).catch(() => []);
  }
}

function listHeldBackWithChanges({ heldBack }: Pick<TrialRecord, "heldBack">): Upgrade[] {
  return heldBack.filter(({ changes }) => changes).map(({ name, from, to }) => ({ name, from, to }));
}

function getStateKey({ directory }: WorkspaceProject): string {
  return `shown ${directory}`;
}

function excludeByName(upgrades: readonly Upgrade[], names: readonly string[]): Upgrade[] {
  return upgrades.filter(({ name }) => !names.includes(name));
}

export function toUpgrades(versionChanges: readonly Omit<VersionChange, "why">[]): Upgrade[] {
  return versionChanges.flatMap(({ name, from, to }) => (from !== null && to !== null ? [{ name, from, to }] : []));
}
