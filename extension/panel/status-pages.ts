import * as vscode from "vscode";
import type { ContractProgress } from "../../engine/api/editor/common.js";
import type { JobEvent } from "../../engine/api/editor/jobs.js";
import type { Action, HeaderViewModel, PanelMessage, RunningScreen, Screen } from "../../webview/protocol.js";
import type { DisplayError } from "../notifications.js";
import type { Page, Panel } from "./panel.js";

export type ActionHandlers = Partial<Record<Action, () => unknown>>;

const MAX_NOTE_COUNT = 50;

/** Shows the progress of a running job, which the user can cancel. */
export class RunningPage implements Page {
  private readonly abortController = new AbortController();
  readonly signal = this.abortController.signal;
  private readonly state: Omit<RunningScreen, "header">;

  constructor(
    private readonly panel: Panel,
    readonly header: Pick<HeaderViewModel, "title" | "metadata" | "summary" | "next">,
    { hasStages }: { hasStages: boolean },
  ) {
    this.state = {
      kind: "running",
      startedAt: Date.now(),
      stages: hasStages ? [] : null,
      versionChanges: [],
      notes: [],
    };
  }

  getScreen(): Screen {
    const [verdict, actions]: [string, Action[]] = this.signal.aborted ? ["Cancelling", []] : ["Running", ["cancel"]];
    return { ...this.state, header: { ...this.header, level: "busy", verdict, actions, links: [] } };
  }

  handleMessage(message: PanelMessage): Promise<void> {
    if (message.type === "act" && message.action === "cancel") this.cancel();
    return Promise.resolve();
  }

  cancel(): void {
    this.abortController.abort();
    this.panel.redraw(this);
  }

  handleEvent(event: JobEvent): void {
    const { state } = this;
    if (event.type === "moves") state.versionChanges = event.moves;
    else if (event.type === "note") state.notes = [...state.notes, event.text].slice(-MAX_NOTE_COUNT);
    else if (event.type === "step") this.header.next = formatStep(event);
    else if (state.stages) {
      const otherStages = state.stages.filter(({ stage }) => stage !== event.stage);
      state.stages = [...otherStages, { state: "started", ...event }];
    }
    this.panel.redraw(this);
  }
}

export function formatStep({ step, done, total }: ContractProgress): string {
  return total ? `${step} (${done ?? 0} of ${total})` : step;
}

const ERROR_ACTIONS: Partial<Record<DisplayError["kind"], Action[]>> = {
  missing_uv: ["installUv"],
  missing_python: ["otherPython"],
  unknown_release: ["otherRelease"],
  dirty_tree: ["lastCommit"],
  storage: ["clean"],
};

const RETRY_ACTIONS: Action[] = ["again", "verify", "lock"];

/** Shows a job that ended without a verdict, with the `actions` that apply to its error. */
export class ErrorPage implements Page {
  constructor(
    private readonly header: Pick<HeaderViewModel, "title" | "metadata">,
    private readonly error: DisplayError,
    private readonly actions: ActionHandlers,
  ) {}

  getScreen(): Screen {
    const { kind, message, next } = this.error;
    const actions = [...(ERROR_ACTIONS[kind] ?? []), ...RETRY_ACTIONS].filter(
      (action) => action in this.getActionHandlers(),
    );
    const { title, metadata } = this.header;
    return {
      kind: "problem",
      header: {
        title,
        metadata,
        level: "warning",
        verdict: "Stopped",
        summary: message,
        next,
        actions,
        links: ["log"],
      },
    };
  }

  async handleMessage(message: PanelMessage): Promise<void> {
    if (message.type === "act") await this.getActionHandlers()[message.action]?.();
  }

  private getActionHandlers(): ActionHandlers {
    const { executeCommand } = vscode.commands;
    return {
      log: () => executeCommand("uptrial.showLog"),
      clean: () => executeCommand("uptrial.clean"),
      installUv: async () =>
        (await executeCommand("uptrial.installUv")) && (this.actions.again ?? this.actions.verify)?.(),
      ...this.actions,
    };
  }
}
