import path from "node:path";
import * as vscode from "vscode";
import {
  formatCount,
  formatList,
  type FixScope,
  type ProjectScanConfig,
  type Upgrade,
} from "../../engine/api/editor/common.js";
import { SOURCE_GLOB } from "../../engine/api/editor/discovery.js";
import { debounce } from "../debounce.js";
import { loadEngine } from "../load-engine.js";
import { showInformation } from "../notifications.js";
import { EXCLUDED_DIRECTORIES_GLOB, type WorkspaceProject } from "../projects/project-registry.js";
import type { FindingCounts, ListedFinding } from "../server/protocol.js";
import type { Services } from "../services.js";
import { escapeLinks } from "../message-format.js";
import { applyFixes, getUnsavedTexts } from "./apply-fixes.js";
import type { Connection } from "./connection.js";
import { ReleaseDownloader } from "./release-downloads.js";
import { toUpgrades } from "./selected-upgrades.js";
import { TrialFindingsCache } from "./trial-findings-cache.js";

const CODE_LENS_SETTING = "uptrial.codeLens.places";

export interface FindingCount {
  total: number;
  /** Whether the APIs of the two versions were compared. Packs alone may miss findings. */
  isComplete: boolean;
  errorMessage?: string;
}

/** Sends the scan configuration to the language server, which starts only when there is an upgrade to scan for. */
export class FindingsClient {
  private readonly changeEmitter = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changeEmitter.event;
  private readonly scheduleSync = debounce(
    100,
    () => void (this.pendingSync = this.pendingSync.then(() => this.sync())),
  );
  private readonly releaseDownloader: ReleaseDownloader;
  private readonly trialFindingsCache: TrialFindingsCache;
  private readonly countedUpgrades = new Map<string, Upgrade[]>();
  private readonly counts = new Map<string, FindingCounts>();
  /** The scan status of each selected upgrade, keyed by project directory and library. */
  private scanStatuses = new Map<string, Omit<FindingCount, "total">>();
  private connection: Connection | undefined;
  private pendingSync = Promise.resolve();

  constructor(private readonly services: Services) {
    const { context, projects, upgradeSelection, history, dependencies } = services;
    this.releaseDownloader = new ReleaseDownloader(services, this.scheduleSync);
    this.trialFindingsCache = new TrialFindingsCache(history);
    context.subscriptions.push(
      ...[projects, upgradeSelection, history, dependencies].map((source) => source.onDidChange(this.scheduleSync)),
      vscode.workspace.onDidChangeConfiguration(
        (event) => event.affectsConfiguration(CODE_LENS_SETTING) && this.scheduleSync(),
      ),
    );
    this.scheduleSync();
  }

  /** Requests finding counts for `outdated`. Only packs are used, so nothing is downloaded. */
  requestCounts({ directory }: WorkspaceProject, outdated: readonly Upgrade[]): void {
    const upgrades = toUpgrades(outdated);
    if (JSON.stringify(this.countedUpgrades.get(directory)) === JSON.stringify(upgrades)) return;
    this.countedUpgrades.set(directory, upgrades);
    this.scheduleSync();
  }

  getCount({ directory }: WorkspaceProject, library: string): FindingCount {
    const amount = this.counts.get(directory)?.byLibrary[library] ?? 0;
    return { total: amount, isComplete: false, ...this.scanStatuses.get(`${directory}\0${library}`) };
  }

  async listFindings({ directory }: WorkspaceProject, library: string): Promise<ListedFinding[]> {
    return (await this.connection?.request("uptrial/places", { directory, library })) ?? [];
  }

  async fix(scope: FixScope): Promise<void> {
    const project = await this.services.projects.choose(scope.directory);
    const isProjectWide = scope.path === undefined;
    const unsavedTexts = getUnsavedTexts();
    const fixes = (await this.connection?.request("uptrial/fix", { ...scope, unsavedTexts })) ?? [];
    if (fixes.length === 0) return showInformation("No rule has a safe fix for that.");
    const skippedFixes = await applyFixes(project, fixes, { unsavedTexts, save: isProjectWide });
    if (skippedFixes.length > 0) {
      const paths = formatList(skippedFixes.map((fix) => fix.path));
      const message = `Skipped ${paths}: the content does not match the declared encoding. Correct the "# coding:" line, or save as UTF-8.`;
      void vscode.window.showWarningMessage(escapeLinks(message));
    }
    const appliedFixes = fixes.filter((fix) => !skippedFixes.includes(fix));
    if (appliedFixes.length === 0) return;
    const findingCount = appliedFixes.reduce((total, fix) => total + fix.findingCount, 0);
    const requiredDependencies = [...new Set(appliedFixes.flatMap((fix) => fix.requiredDependencies))];
    const summary = `Fixed ${formatCount(findingCount, "finding")} in ${formatCount(appliedFixes.length, "file")}.`;
    if (requiredDependencies.length > 0)
      showInformation(`${summary} The new code needs ${formatList(requiredDependencies)}.`);
    else if (isProjectWide)
      showInformation(`${summary} The edits are not tested, and the requirements are not updated.`);
  }

  /** Downloads the releases again, after the cache was cleared or a download failed. */
  resetDownloads(): void {
    this.releaseDownloader.invalidate();
    this.scheduleSync();
  }

  private sync(): Promise<void> {
    return this.services.notifier.runWithErrorHandling(async () => {
      const scanStatuses: FindingsClient["scanStatuses"] = new Map();
      const configs = await Promise.all(
        (await this.services.projects.list()).map((project) => this.createScanConfig(project, scanStatuses)),
      );
      const projects = configs.filter((config) => config !== undefined);
      if (projects.length > 0) {
        const listeners = {
          onCounts: (counts: FindingCounts) => this.handleCounts(counts),
          onOutdated: this.scheduleSync,
        };
        this.connection ??= await (await import("./connection.js")).startLanguageClient(this.services, listeners);
      }
      const lenses = vscode.workspace.getConfiguration().get(CODE_LENS_SETTING, true);
      await this.connection?.request("uptrial/watch", {
        projects,
        preferences: { trusted: vscode.workspace.isTrusted, showCodeLenses: lenses },
      });
      if (JSON.stringify([...scanStatuses]) === JSON.stringify([...this.scanStatuses])) return;
      this.scanStatuses = scanStatuses;
      this.changeEmitter.fire();
    });
  }

  private async createScanConfig(
    project: WorkspaceProject,
    scanStatuses: FindingsClient["scanStatuses"],
  ): Promise<ProjectScanConfig | undefined> {
    const { directory, root, folder } = project;
    const selectedUpgrades = toUpgrades(await this.services.upgradeSelection.get(project));
    const countedUpgrades = (this.countedUpgrades.get(directory) ?? []).filter(
      ({ name }) => !selectedUpgrades.some((upgrade) => upgrade.name === name),
    );
    if (selectedUpgrades.length + countedUpgrades.length === 0) return undefined;
    const downloads = selectedUpgrades.map((selectedUpgrade) =>
      this.releaseDownloader.getDownload(project, selectedUpgrade),
    );
    for (const { upgrade, errorMessage } of downloads) {
      scanStatuses.set(`${directory}\0${upgrade.name}`, {
        isComplete: upgrade.directories !== undefined,
        errorMessage,
      });
    }
    const [files, manifestSummary, trialFindings] = await Promise.all([
      listSourceFiles(project),
      // The Dependencies view reports an unreadable manifest.
      this.services.dependencies.manifestSummaries.get(project).catch(() => undefined),
      this.trialFindingsCache.getForUpgrades(project, selectedUpgrades),
    ]);
    if (!manifestSummary) return undefined;
    const pythonVersion =
      downloads.find((download) => download.pythonVersion)?.pythonVersion ?? manifestSummary.pythonVersion;
    const shownUpgrades = downloads.map(({ upgrade }) => upgrade);
    const { packFiles, packageDirectories } = manifestSummary;
    const nestedDirectories = (await loadEngine()).getNestedDirectories(
      project,
      await this.services.projects.list(),
      packageDirectories,
      files,
    );
    return {
      directory,
      nestedDirectories,
      root,
      projectDirectory: folder,
      files,
      pythonVersion,
      packFiles,
      shownUpgrades,
      countedUpgrades,
      trialFindings,
    };
  }

  private handleCounts(counts: FindingCounts): void {
    const previous = this.counts.get(counts.directory);
    if (JSON.stringify(previous) === JSON.stringify(counts)) return;
    this.counts.set(counts.directory, counts);
    if (counts.errorMessage)
      void vscode.window.showWarningMessage(escapeLinks(`No findings can be shown. ${counts.errorMessage}`));
    this.changeEmitter.fire();
  }
}

async function listSourceFiles({ root, inGit }: WorkspaceProject): Promise<string[]> {
  if (inGit)
    return (await (await loadEngine()).listExistingFiles(root)).filter((file) =>
      /\.(?:py|ipynb)$|pyvenv\.cfg$/.test(file),
    );
  const uris = await vscode.workspace.findFiles(
    new vscode.RelativePattern(root, SOURCE_GLOB),
    EXCLUDED_DIRECTORIES_GLOB,
  );
  return uris.map((file) => path.relative(root, file.fsPath).split(path.sep).join("/")).sort();
}
