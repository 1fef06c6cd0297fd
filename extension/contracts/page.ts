import type { ContractReport, ContractVerdict } from "../../engine/api/editor/common.js";
import type { Action, HostMessage, PanelMessage, Screen, StatusLevel } from "../../webview/protocol.js";
import type { Page, Panel } from "../panel/panel.js";
import { openFileAtLine, type WorkspaceProject } from "../projects/project-registry.js";
import { findTest, toTestRows } from "../trials/view-model.js";
import { formatNextStep } from "../message-format.js";
import type { ContractController } from "./controller.js";

export const VERDICT_DISPLAYS: Record<
  ContractVerdict,
  { verdict: string; level: StatusLevel; next: string; actions: Action[] }
> = {
  READY: { verdict: "Ready", level: "good", next: "", actions: [] },
  "NO REGRESSIONS": { verdict: "No regressions", level: "good", next: "", actions: [] },
  BLOCKED: {
    verdict: "Blocked",
    level: "bad",
    next: "Fix the change, or approve each finding that you accept. Then verify again.",
    actions: ["verify"],
  },
  UNKNOWN: {
    verdict: "Unknown",
    level: "warning",
    next: "Get the tests running, then verify again.",
    actions: ["verify", "lock"],
  },
  INVALID: { verdict: "Invalid", level: "bad", next: "Lock the test suite again.", actions: ["lock"] },
  STALE: { verdict: "Stale", level: "warning", next: "Verify the project as it is now.", actions: ["verify"] },
};

/** A contract's report in the panel. */
export class ContractPage implements Page {
  constructor(
    private readonly panel: Panel,
    private readonly contracts: ContractController,
    readonly project: WorkspaceProject,
    private report: ContractReport,
  ) {}

  getScreen(): Screen {
    const { tests, ...report } = this.report;
    const { next, ...verdict } = VERDICT_DISPLAYS[report.verdict];
    const metadata = [this.project.name, ...(report.revision ? [`revision ${report.revision}`] : [])];
    const header = {
      ...verdict,
      title: report.title,
      metadata,
      summary: report.summary,
      next: formatNextStep(report, next),
      links: [],
    };
    return { kind: "contract", header, directory: this.project.directory, report, tests: toTestRows(tests) };
  }

  async refresh(): Promise<void> {
    const report = await this.contracts.reports.get(this.project);
    if (!report || report === this.report) return;
    this.report = report;
    this.panel.redraw(this);
  }

  async handleMessage(message: PanelMessage): Promise<HostMessage | void> {
    const { contracts, project } = this;
    if (message.type === "getTest")
      return { type: "test", id: message.id, test: findTest(this.report.tests, message.id) };
    if (message.type === "open") await openFileAtLine(project, message.path, message.line, this.panel.adjacentColumn);
    if (message.type === "approve") await contracts.approve(project, message.id);
    if (message.type === "act" && message.action === "verify") await contracts.verify(project);
    if (message.type === "act" && message.action === "lock") await contracts.lock(project);
  }
}

/** Confirms a new lock, in place of the report or error that it made obsolete. */
export class LockedPage implements Page {
  constructor(
    private readonly contracts: ContractController,
    private readonly project: WorkspaceProject,
    private readonly summary: string,
  ) {}

  getScreen(): Screen {
    return {
      kind: "problem",
      header: {
        title: "Lock the test suite",
        metadata: [this.project.name],
        level: "good",
        verdict: "Locked",
        summary: this.summary,
        next: "Make the change, then verify it.",
        actions: ["verifyChange"],
        links: [],
      },
    };
  }

  async handleMessage(message: PanelMessage): Promise<void> {
    if (message.type === "act" && message.action === "verifyChange") await this.contracts.verify(this.project);
  }
}
