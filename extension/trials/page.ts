import { readdir } from "node:fs/promises";
import path from "node:path";
import * as vscode from "vscode";
import {
  canContinue,
  withEditedLines,
  type BranchTrial,
  type ErrorInfo,
  type TrialRecord,
  type TrialRequest,
} from "../../engine/api/editor/common.js";
import type { HostMessage, PanelMessage, PastTrial, Screen } from "../../webview/protocol.js";
import { describeModelOutcome } from "../agent/model-outcome.js";
import { isEnvironmentOutdated, updateEnvironment } from "../continuation/environment-update.js";
import { openSideTerminal } from "../continuation/terminal.js";
import {
  getBranchHeader,
  isContinuation,
  toContinuedRequest,
  type BranchProgress,
} from "../continuation/view-model.js";
import { loadEngine } from "../load-engine.js";
import { requireSelection, showInformation } from "../notifications.js";
import type { ActionHandlers } from "../panel/status-pages.js";
import type { Page } from "../panel/panel.js";
import { openFileAtLine, type WorkspaceProject } from "../projects/project-registry.js";
import type { Services } from "../services.js";
import { readEditedTexts, mapLineToWorkingTree, openAllDiffs, openDiff } from "./documents.js";
import { toPastTrial } from "./history.js";
import { commitTrial, type CommitAction } from "./commit-actions.js";
import { createRetryActions } from "./retries.js";
import type { TrialController } from "./controller.js";
import { findTest, createTrialHeader, toRegressionRows } from "./view-model.js";

/** A finished trial in the panel. */
export class TrialPage implements Page {
  /** Set while this trial is the newest one of the checked-out branch. */
  private branchTrial: BranchTrial | undefined;
  private canUpdateEnvironment = false;
  private isEnvironmentUpdated = false;
  /** Serializes access to the stored rejections and acceptances, so that two quick choices are both stored. */
  private pendingUpdate: Promise<unknown> = Promise.resolve();
  private blocker: ErrorInfo | undefined;
  private pastTrials: PastTrial[] = [];
  private isCommitting = false;
  /** Identifies the latest refresh, so that a slower, earlier one is discarded. */
  private refreshCount = 0;

  constructor(
    private readonly services: Services,
    private readonly trials: TrialController,
    private readonly project: WorkspaceProject,
    public trial: TrialRecord,
    private rejected: string[] = [],
    private acceptedIds: string[] = [],
  ) {}

  getScreen(): Screen {
    const { project, rejected, acceptedIds, blocker, pastTrials } = this;
    const header = createTrialHeader(this.trial, { project: project.name, rejected, acceptedIds, blocker });
    header.summary = [header.summary, ...describeModelOutcome(this.trial)].join(" ");
    const progress = this.getBranchProgress();
    if (progress) Object.assign(header, getBranchHeader(header, progress));
    if (this.canUpdateEnvironment && header.level !== "busy") header.actions = [...header.actions, "updateEnvironment"];
    const trial = { ...withEditedLines(this.trial), tests: undefined };
    return {
      kind: "trial",
      header,
      directory: project.directory,
      trial,
      tests: toRegressionRows(this.trial, this.trials.continuation.listRegressions(this.trial)),
      rejected,
      acceptedIds,
      pastTrials,
    };
  }

  async refresh(): Promise<void> {
    const refreshId = ++this.refreshCount;
    const { trial, project } = this;
    const { readAcceptances, readRejections, findApplyBlocker } = await loadEngine();
    // Another window may have rejected a file or accepted a change.
    await this.updateChoices("rejected", () => readRejections(project, trial.id));
    await this.updateChoices("acceptedIds", () => readAcceptances(project, trial.id));
    const history = await this.services.history.get(project);
    // The command line may have committed the trial, or the user may have deleted its branch.
    const { existingBranch: branch = trial.branch } = history.find(({ id }) => id === trial.id) ?? {};
    const canCommit = !branch && canContinue(trial) && !this.isCommitting;
    const blocker = canCommit
      ? await findApplyBlocker(project.directory, trial.id, { to: "checkout", unverified: true })
      : undefined;
    const pastTrials = history.filter(({ id }) => id !== trial.id).map(toPastTrial);
    const branchTrial = await this.findBranchTrial();
    // The manifests have the trial's versions only if its edits are committed, or if it made none.
    const hasTrialVersions = branchTrial !== undefined && (branch !== null || trial.files.length === 0);
    const canUpdateEnvironment =
      hasTrialVersions && !this.isEnvironmentUpdated && (await isEnvironmentOutdated(project, trial));
    if (this.isCommitting || refreshId !== this.refreshCount) return;
    const previousState = this.serializeState();
    this.trial = { ...this.trial, branch };
    this.branchTrial = branchTrial;
    this.canUpdateEnvironment = canUpdateEnvironment;
    this.blocker = blocker;
    this.pastTrials = pastTrials;
    if (this.serializeState() !== previousState) this.services.panel.redraw(this);
  }

  private serializeState(): string {
    const { trial, blocker, pastTrials, branchTrial, canUpdateEnvironment } = this;
    return JSON.stringify([trial.branch, blocker, pastTrials, { ...branchTrial, trial: null }, canUpdateEnvironment]);
  }

  private async findBranchTrial(): Promise<BranchTrial | undefined> {
    const branchTrial = await this.trials.continuation.branchTrials.get(this.project);
    return branchTrial?.trial.id === this.trial.id ? branchTrial : undefined;
  }

  private getBranchProgress(): BranchProgress | undefined {
    const { branchTrial, trial, project, rejected } = this;
    if (!branchTrial || !isContinuation(trial) || rejected.length > 0) return undefined;
    const { reruns } = this.trials.continuation;
    return {
      ...branchTrial,
      trial,
      failingCount: reruns.listFailingIds(trial).length,
      hasRerunResults: reruns.getResults(trial).size > 0,
      isRerunning: reruns.isRunning(project),
    };
  }

  async handleMessage(message: PanelMessage): Promise<HostMessage | void> {
    const { project, trial, trials } = this;
    const { panel } = this.services;
    switch (message.type) {
      case "act":
        this.branchTrial = await this.findBranchTrial();
        return void (await this.getActionHandlers()[message.action]?.());
      case "getTest": {
        const tests = { ...withEditedLines(trial).tests, broken: trials.continuation.listRegressions(trial) };
        return { type: "test", id: message.id, test: findTest(tests, message.id) };
      }
      case "debugTest":
        return trials.continuation.debugRegressions(project, trial, [message.id], message.side);
      case "openTerminal":
        return openSideTerminal(this.services, project, {
          directory: project.directory,
          id: trial.id,
          side: message.side,
        });
      case "getHunks":
        return this.createHunksMessage(message.path);
      case "diff":
        return openDiff(project, trial, message.path);
      case "open": {
        const line = message.edited
          ? await mapLineToWorkingTree(project, trial, message.path, message.line)
          : message.line;
        return openFileAtLine(project, message.path, line, panel.adjacentColumn);
      }
      case "reject": {
        if (this.isCommitting || trial.branch) return;
        const { saveRejection } = await loadEngine();
        await this.updateChoices("rejected", () => saveRejection(project, trial, message.path, message.rejected));
        return this.refresh();
      }
      case "acceptChange": {
        if (this.isCommitting) return;
        const { saveAcceptance } = await loadEngine();
        return this.updateChoices("acceptedIds", () => saveAcceptance(project, trial, message.id, message.isAccepted));
      }
      case "tryAlone": {
        const targets = trial.heldBack
          .filter(({ name }) => name === message.name)
          .map(({ name, to }) => ({ name, version: to }));
        const { python, testCommand, setupCommand, timeout, rejected } = this.getNextRequest();
        const settings = { python, testCommand, setupCommand, timeout, rejected };
        return void (await trials.start(project, { ...settings, targets, bisect: message.bisect }));
      }
      case "showTrial":
        return trials.show(project, message.id);
    }
  }

  private updateChoices(field: "rejected" | "acceptedIds", loadChoices: () => Promise<string[]>): Promise<void> {
    const update = this.pendingUpdate.then(async () => {
      const choices = await loadChoices();
      if (JSON.stringify(choices) === JSON.stringify(this[field])) return;
      this[field] = choices;
      this.services.panel.redraw(this);
    });
    this.pendingUpdate = update.catch(() => undefined);
    return update;
  }

  /** Returns the request for a follow-up trial, which edits no file that was rejected before or after this one. */
  private getNextRequest(): TrialRequest {
    // --accept-changes applied to this trial only: the next one may find other changes.
    const { trial } = this;
    const request =
      this.branchTrial && isContinuation(trial)
        ? toContinuedRequest(trial)
        : { ...trial.request, acceptChanges: undefined };
    return this.rejected.length > 0
      ? { ...request, rejected: [...(request.rejected ?? []), ...this.rejected] }
      : request;
  }

  private getActionHandlers(): ActionHandlers {
    const { services, trials, project, trial } = this;
    const request = this.getNextRequest();
    return {
      ...createRetryActions(services, trials, project, request, trial),
      againWithoutRejected: () => trials.start(project, request),
      rerun: () => trials.rerunTests(project, trial),
      cancel: () => trials.continuation.reruns.stopWorker(project),
      switchBranch: () => vscode.commands.executeCommand("git.checkout", vscode.Uri.file(project.root), trial.branch),
      sourceControl: () => vscode.commands.executeCommand("workbench.view.scm"),
      updateEnvironment: async () => {
        this.isEnvironmentUpdated = await updateEnvironment(services, project, trial);
        await this.refresh();
      },
      accept: () => this.commit("accept"),
      branch: () => this.commit("branch"),
      continue: () => this.commit("continue"),
      changes: () => openAllDiffs(project, trial),
      report: async () => {
        const reportUri = vscode.Uri.file(path.join(await this.getArtifactDirectory(), "report.md"));
        await vscode.commands.executeCommand("markdown.showPreview", reportUri);
      },
      output: () => this.openOutput(),
    };
  }

  private async commit(action: CommitAction): Promise<void> {
    if (this.isCommitting) return;
    this.isCommitting = true;
    try {
      await this.pendingUpdate;
      this.trial = await commitTrial(this.services, this.project, this.trial, action);
    } finally {
      this.isCommitting = false;
      this.services.panel.show(this);
    }
  }

  private async createHunksMessage(file: string): Promise<HostMessage> {
    try {
      const { before, after } = await readEditedTexts(this.project.directory, this.trial.id, file);
      const hunks = (await loadEngine()).computeHunks(before, after);
      return {
        type: "hunks",
        path: file,
        hunks: hunks ?? [],
        errorMessage: hunks ? undefined : "Open the diff to see a change this large.",
      };
    } catch (error) {
      return {
        type: "hunks",
        path: file,
        hunks: [],
        errorMessage: (await this.services.notifier.toDisplayError(error)).message,
      };
    }
  }

  private async openOutput(): Promise<void> {
    const runsDirectory = path.join(await this.getArtifactDirectory(), "runs");
    const logNames = (await readdir(runsDirectory).catch(() => [])).filter((name) => name.endsWith(".log")).sort();
    if (logNames.length === 0) return showInformation("This trial stored no test output.");
    const items = logNames.map((name, index) => ({
      label: `Run ${index + 1}`,
      description: name.includes("before") ? "before the upgrade" : "after the upgrade",
      name,
    }));
    const { name } = requireSelection(
      await vscode.window.showQuickPick(items.reverse(), { placeHolder: "Pick a test run" }),
    );
    await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(path.join(runsDirectory, name)));
  }

  private async getArtifactDirectory(): Promise<string> {
    return (await loadEngine()).getTrialDirectory(this.project, this.trial.id);
  }
}
