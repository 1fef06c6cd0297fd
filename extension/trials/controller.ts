import * as vscode from "vscode";
import { formatTrialTitle, type TrialRecord, type TrialRequest } from "../../engine/api/editor/common.js";
import type { HostMessage } from "../../webview/protocol.js";
import { chooseAgent } from "../agent/backend-picker.js";
import { ContinuationController } from "../continuation/controller.js";
import { requireTrust, type JobOptions } from "../worker/client.js";
import { loadEngine } from "../load-engine.js";
import { showInformation } from "../notifications.js";
import { ErrorPage, RunningPage } from "../panel/status-pages.js";
import type { Page } from "../panel/panel.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import type { Services } from "../services.js";
import { escapeLinks } from "../message-format.js";
import { TrialPage } from "./page.js";
import { prepareTrialRequest, type PreparedTrialRequest } from "./trial-request.js";
import { createRetryActions } from "./retries.js";

/** Starts trials and shows them. A project has one trial at a time, since its tests share ports and databases. */
export class TrialController {
  private readonly changeEmitter = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changeEmitter.event;
  readonly runningPages = new Map<string, RunningPage>();
  readonly continuation: ContinuationController;

  constructor(private readonly services: Services) {
    this.continuation = new ContinuationController(services);
  }

  /** Asks for consent, runs the trial in the panel, and returns it. Returns undefined if it ended without a verdict. */
  async start(
    project: WorkspaceProject,
    initialRequest: TrialRequest,
    signal?: AbortSignal,
  ): Promise<TrialRecord | undefined> {
    const { panel, notifier } = this.services;
    await requireTrust();
    this.requireIdle(project);
    const header = { title: formatTrialTitle({ moves: [], request: initialRequest }), metadata: [project.name] };
    let page: RunningPage | undefined;
    try {
      const preparedRequest = await prepareTrialRequest(this.services, project, initialRequest);
      const agent = initialRequest.agent && (await chooseAgent(this.services));
      this.requireIdle(project);
      const summary = "The upgrade is being tried in a temporary copy.";
      const next = "Your files are not modified, so you can continue working.";
      page = new RunningPage(
        panel,
        { ...header, metadata: [project.name, preparedRequest.pythonLabel], summary, next },
        { hasStages: true },
      );
      signal?.addEventListener("abort", () => page?.cancel());
      const request = { ...preparedRequest.request, ...agent?.request };
      const trial = await this.runTrialJob(
        project,
        { ...preparedRequest, request, recipient: agent?.recipient },
        page,
        agent?.options,
      );
      this.showResult(page, new TrialPage(this.services, this, project, trial), trial.summary);
      return trial;
    } catch (error) {
      if (!page && error instanceof vscode.CancellationError) throw error;
      const displayError = await notifier.toDisplayError(error);
      const errorPage = new ErrorPage(
        header,
        displayError,
        createRetryActions(this.services, this, project, initialRequest),
      );
      if (page) this.showResult(page, errorPage, displayError.message);
      else panel.show(errorPage);
      return undefined;
    }
  }

  /** Reruns `testIds` of `trial`: by default the regressions that still fail, or all of them if none does. */
  async rerunTests(project: WorkspaceProject, trial: TrialRecord, testIds?: string[]): Promise<void> {
    this.requireIdle(project);
    const { reruns } = this.continuation;
    const failingIds = reruns.listFailingIds(trial);
    const selectedIds = testIds ?? (failingIds.length > 0 ? failingIds : trial.tests.broken.map(({ id }) => id));
    if (selectedIds.length === 0) return showInformation("The branch's last trial has no failing test.");
    await reruns.rerunTests(project, trial, selectedIds);
  }

  /** Shows the trial `id`, or by default the running or latest trial. */
  async show(project: WorkspaceProject, id?: string, followUpMessage?: HostMessage): Promise<void> {
    const { panel } = this.services;
    const runningPage = id === undefined && this.runningPages.get(project.directory);
    if (runningPage) return panel.show(runningPage);
    if (panel.page instanceof TrialPage && panel.page.trial.id === id) return panel.show(panel.page, followUpMessage);
    panel.show(await this.loadPage(project, id), followUpMessage);
  }

  async loadPage(project: WorkspaceProject, id?: string): Promise<TrialPage> {
    await requireTrust();
    const { readAcceptances, readRejections, readTrial } = await loadEngine();
    const trial = await readTrial(project.directory, id);
    const rejected = await readRejections(project, trial.id);
    return new TrialPage(this.services, this, project, trial, rejected, await readAcceptances(project, trial.id));
  }

  private async runTrialJob(
    project: WorkspaceProject,
    { request, recipient }: PreparedTrialRequest & { recipient?: string },
    page: RunningPage,
    options: JobOptions = {},
  ): Promise<TrialRecord> {
    const { worker, panel, history, upgradeSelection } = this.services;
    const { directory } = project;
    this.continuation.reruns.stopWorker(project);
    this.runningPages.set(directory, page);
    this.changeEmitter.fire();
    panel.show(page);
    try {
      const onEvent: JobOptions["onEvent"] = (event) => page.handleEvent(event);
      const id = await worker.run(
        "trial",
        { directory, request, recipient },
        { ...options, signal: page.signal, onEvent },
      );
      const trial = await (await loadEngine()).readTrial(directory, id);
      await upgradeSelection.addFromTrial(project, trial);
      return trial;
    } finally {
      this.runningPages.delete(directory);
      history.invalidate(project);
      this.changeEmitter.fire();
    }
  }

  /** Replaces `runningPage` with `resultPage`. If the user is viewing something else, shows a notification instead. */
  private showResult(runningPage: RunningPage, resultPage: Page, summary: string): void {
    const { panel } = this.services;
    if (panel.page === runningPage) panel.setPage(resultPage);
    if ((panel.page === resultPage && panel.isVisible) || runningPage.signal.aborted) return;
    void vscode.window
      .showInformationMessage(escapeLinks(summary), "Show the trial")
      .then((choice) => choice && panel.show(resultPage));
  }

  private requireIdle(project: WorkspaceProject): void {
    const runningPage = this.runningPages.get(project.directory);
    if (!runningPage) return;
    this.services.panel.show(runningPage);
    void vscode.window.showInformationMessage("A trial of this project is running. Wait for it, or cancel it first.");
    throw new vscode.CancellationError();
  }
}
