import * as vscode from "vscode";
import { toPrintableText } from "../engine/api/editor/common.js";
import { requireSelection } from "./notifications.js";
import type { WorkspaceProject } from "./projects/project-registry.js";

const STATE_KEY = "consent";
const RUN_ONCE_LABEL = "Run";
const ALWAYS_RUN_LABEL = "Always run here";

export interface ConsentRequest {
  prompt: string;
  /** Describes the effects of running the project's code. */
  explanation: string;
  /** What would run. Stored consent applies only while these values are unchanged. */
  details: Record<string, string | undefined>;
}

/** Requires the user's explicit consent before a project's code runs. */
export class ConsentManager {
  constructor(private readonly state: vscode.Memento) {}

  async require(project: WorkspaceProject, { prompt, explanation, details }: ConsentRequest): Promise<void> {
    const lines = Object.entries(details).flatMap(([name, value]) =>
      value ? [`${name}: ${toPrintableText(value)}`] : [],
    );
    const key = JSON.stringify([project.directory, ...lines]);
    const grantedKeys = this.state.get<string[]>(STATE_KEY, []);
    if (grantedKeys.includes(key)) return;
    const detail = `${explanation}\n\n${lines.join("\n")}`;
    const choice = requireSelection(
      await vscode.window.showInformationMessage(prompt, { modal: true, detail }, RUN_ONCE_LABEL, ALWAYS_RUN_LABEL),
    );
    if (choice === ALWAYS_RUN_LABEL) await this.state.update(STATE_KEY, [...grantedKeys, key]);
  }

  async revokeAll(): Promise<void> {
    await this.state.update(STATE_KEY, undefined);
  }
}
