import * as vscode from "vscode";
import { isBreakingChange, toPrintableText, type ContractReport } from "../../engine/api/editor/common.js";
import { requireTrust, type JobOptions } from "../worker/client.js";
import { toAbortSignal } from "../worker/protocol.js";
import { loadEngine } from "../load-engine.js";
import { requireSelection, showInformation } from "../notifications.js";
import type { Page } from "../panel/panel.js";
import { formatStep, ErrorPage, RunningPage } from "../panel/status-pages.js";
import { ProjectCache } from "../projects/project-cache.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import { getSelectedInterpreter } from "../projects/python-extension.js";
import type { Services } from "../services.js";
import { ContractPage, LockedPage } from "./page.js";

export class ContractController {
  /** Each project's latest report. It is stale once the working tree or the contract changes. */
  readonly reports = new ProjectCache<ContractReport | undefined>(async ({ directory, inGit }) =>
    inGit ? (await loadEngine()).readLastContractReport(directory) : undefined,
  );

  /** The project directory of each page that shows a lock's result or a verification's error. */
  private readonly pageDirectories = new WeakMap<Page, string>();

  constructor(private readonly services: Services) {}

  /** The directory of the project whose contract the panel shows. */
  get displayedDirectory(): string | undefined {
    const { page } = this.services.panel;
    return page instanceof ContractPage ? page.project.directory : page && this.pageDirectories.get(page);
  }

  async lock(project: WorkspaceProject): Promise<true> {
    const jobInput = { directory: project.directory, selected: await getSelectedInterpreter(project) };
    const consent = this.createConsentHandler(
      project,
      `Lock the test suite of ${project.name}?`,
      "This runs the tests once, in a temporary copy, and records what passes.",
    );
    const options = {
      location: vscode.ProgressLocation.Notification,
      title: "Locking the test suite",
      cancellable: true,
    };
    const { summary, notes } = await vscode.window.withProgress(options, (progress, token) =>
      this.services.worker.run("lock", jobInput, {
        signal: toAbortSignal(token),
        requestHandlers: { consent },
        onEvent: (event) => event.type === "step" && progress.report({ message: formatStep(event) }),
      }),
    );
    this.reports.invalidate(project);
    const { panel } = this.services;
    const message = [summary, ...notes].join(" ");
    const isDisplayed = this.displayedDirectory === project.directory;
    if (isDisplayed) this.setResultPage(project, new LockedPage(this, project, message));
    if (!isDisplayed || !panel.isVisible)
      showInformation(`${message} After the change, run Uptrial: Verify the change.`);
    return true;
  }

  async verify(project: WorkspaceProject): Promise<void> {
    const { worker, panel, notifier } = this.services;
    await requireTrust();
    const header = { title: "Verify the change", metadata: [project.name] };
    const summary = "The saved files are being checked against the contract, in a temporary copy.";
    const runningPage = new RunningPage(panel, { ...header, summary, next: "" }, { hasStages: false });
    panel.show(runningPage);
    const consent = this.createConsentHandler(
      project,
      `Verify the change in ${project.name}?`,
      "This runs the locked tests and any new ones, in a temporary copy.",
    );
    const options: JobOptions = {
      signal: runningPage.signal,
      requestHandlers: { consent },
      onEvent: (event) => runningPage.handleEvent(event),
    };
    try {
      const report = await worker.run(
        "verify",
        { directory: project.directory, selected: await getSelectedInterpreter(project) },
        options,
      );
      this.reports.invalidate(project);
      if (panel.page === runningPage) panel.setPage(new ContractPage(panel, this, project, report));
    } catch (error) {
      const displayError = await notifier.toDisplayError(error);
      const hasNoContract = displayError.nextAction?.code === "lockTests";
      const actions = hasNoContract ? { lock: () => this.lock(project) } : { verify: () => this.verify(project) };
      if (panel.page === runningPage) this.setResultPage(project, new ErrorPage(header, displayError, actions));
    }
  }

  async showReport(project: WorkspaceProject): Promise<void> {
    this.reports.invalidate(project);
    const page = await this.loadPage(project);
    if (page) this.services.panel.show(page);
    else showInformation("This project has no report. Lock the test suite before a change, and verify after it.");
  }

  /** Returns undefined if `project` has no report. */
  async loadPage(project: WorkspaceProject): Promise<ContractPage | undefined> {
    const report = await this.reports.get(project);
    return report && new ContractPage(this.services.panel, this, project, report);
  }

  /** Approves the single finding `id`, after the user confirms in a modal dialog. */
  async approve(project: WorkspaceProject, id: string): Promise<void> {
    await requireTrust();
    const finding = requireSelection(
      (await this.reports.get(project))?.weakening.find((candidate) => candidate.id === id),
    );
    const [subject, effect] = isBreakingChange(finding)
      ? ["breaking change", "this line no longer blocks"]
      : ["weakened test", "the current test replaces the locked one"];
    const detail = toPrintableText(
      `${finding.message}\n\nThe approval is recorded under your git identity, and ${effect}.`,
    );
    requireSelection(
      await vscode.window.showWarningMessage(`Approve this ${subject}?`, { modal: true, detail }, "Approve"),
    );
    await (await loadEngine()).approveFinding(project.directory, id);
    this.reports.invalidate(project);
  }

  private setResultPage({ directory }: WorkspaceProject, page: Page): void {
    this.pageDirectories.set(page, directory);
    this.services.panel.setPage(page);
  }

  private createConsentHandler(
    project: WorkspaceProject,
    prompt: string,
    explanation: string,
  ): (details: Record<string, string | undefined>) => Promise<void> {
    return (details) => this.services.consent.require(project, { prompt, explanation, details });
  }
}
