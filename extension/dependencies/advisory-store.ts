import * as vscode from "vscode";
import { formatCount, type AdvisoryReport } from "../../engine/api/editor/common.js";
import { requireSelection } from "../notifications.js";
import { ProjectCache } from "../projects/project-cache.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import { getSelectedInterpreter } from "../projects/python-extension.js";
import type { Services } from "../services.js";

const STATE_KEY = "advisoryConsent";

export type AdvisoryStatus =
  { state: "checking" } | { state: "failed"; errorMessage: string } | ({ state: "checked" } & AdvisoryReport);

/** The advisories of each project that the user confirmed. They are checked again when the dependencies change. */
export class AdvisoryStore {
  private readonly changeEmitter = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changeEmitter.event;
  private readonly reports = new ProjectCache((project) => this.loadReport(project));
  /** Keyed by the report's promise, so that an invalidated report has no status. */
  private readonly statuses = new WeakMap<Promise<AdvisoryReport>, AdvisoryStatus>();

  constructor(private readonly services: Services) {
    const { context, dependencies } = services;
    context.subscriptions.push(
      dependencies.onDidChange(() => this.reports.invalidate()),
      this.reports.onDidChange(() => this.changeEmitter.fire()),
    );
  }

  get isEnabled(): boolean {
    return vscode.workspace.isTrusted && Object.keys(this.confirmedNamesByDirectory).length > 0;
  }

  /** Starts the check if necessary, and returns at once. Returns undefined if the user has not confirmed `project`. */
  getStatus(project: WorkspaceProject): AdvisoryStatus | undefined {
    if (!this.isConfirmed(project)) return undefined;
    const report = this.reports.get(project);
    if (!this.statuses.has(report)) void this.trackStatus(report);
    return this.statuses.get(report);
  }

  /** Prompts for confirmation, unless the user has given it for every name that may be private, and checks `project`. */
  async check(project: WorkspaceProject): Promise<AdvisoryReport> {
    const selected = await getSelectedInterpreter(project);
    const { versions, needsConfirmation } = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Window, title: "Listing the packages to check" },
      () => this.services.worker.run("advisoryQuery", { directory: project.directory, selected }),
    );
    const names = Object.keys(versions).sort();
    const confirmedNames = this.confirmedNamesByDirectory[project.directory];
    if (!confirmedNames || (needsConfirmation && names.some((name) => !confirmedNames.includes(name)))) {
      const detail = [
        `OSV receives the names and versions of ${formatCount(names.length, "package")}, now and whenever the dependencies are refreshed.`,
        ...(needsConfirmation ? [`Your index is not the public one. The names are: ${names.join(", ")}.`] : []),
      ].join("\n\n");
      const prompt = `Check ${project.name} for security advisories?`;
      requireSelection(await vscode.window.showInformationMessage(prompt, { modal: true, detail }, "Check"));
      const updatedState = { ...this.confirmedNamesByDirectory, [project.directory]: names };
      await this.services.context.workspaceState.update(STATE_KEY, updatedState);
    }
    this.reports.invalidate(project);
    return this.reports.get(project);
  }

  /** Returns the current report, or checks `project` if it has none. */
  async getOrCheck(project: WorkspaceProject): Promise<AdvisoryReport> {
    return this.isConfirmed(project) ? this.reports.getWithRetry(project) : this.check(project);
  }

  async revokeAll(): Promise<void> {
    await this.services.context.workspaceState.update(STATE_KEY, undefined);
    this.reports.invalidate();
  }

  private get confirmedNamesByDirectory(): Record<string, string[]> {
    return this.services.context.workspaceState.get(STATE_KEY, {});
  }

  private isConfirmed({ directory }: WorkspaceProject): boolean {
    return this.isEnabled && directory in this.confirmedNamesByDirectory;
  }

  private async loadReport(project: WorkspaceProject): Promise<AdvisoryReport> {
    return this.services.worker.run("advisories", {
      directory: project.directory,
      selected: await getSelectedInterpreter(project),
      confirmedNames: this.confirmedNamesByDirectory[project.directory] ?? [],
    });
  }

  private async trackStatus(report: Promise<AdvisoryReport>): Promise<void> {
    this.statuses.set(report, { state: "checking" });
    try {
      this.statuses.set(report, { state: "checked", ...(await report) });
    } catch (error) {
      const { message, next } = await this.services.notifier.toDisplayError(error);
      this.statuses.set(report, { state: "failed", errorMessage: `${message} ${next}` });
    }
    this.changeEmitter.fire();
  }
}
