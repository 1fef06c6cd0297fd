import * as vscode from "vscode";
import { getFirstLine, type ErrorInfo, type ErrorKind } from "../engine/api/editor/common.js";
import { loadEngine } from "./load-engine.js";
import { formatNextStep, escapeLinks } from "./message-format.js";

/** An expected error, or an internal error (kind "internal") in the same shape. */
export type DisplayError = Omit<ErrorInfo, "kind"> & { kind: ErrorKind | "internal" };

const ERROR_ACTIONS: Partial<Record<DisplayError["kind"], { title: string; command: string }>> = {
  missing_uv: { title: "Install uv", command: "uptrial.installUv" },
  storage: { title: "Clear the cache", command: "uptrial.clean" },
  internal: { title: "Show the log", command: "uptrial.showLog" },
};

const MANAGE_TRUST_ACTION = { title: "Manage workspace trust", command: "workbench.trust.manage" };

/** Shows errors to the user, each with a suggested action. */
export class Notifier {
  constructor(readonly log: vscode.LogOutputChannel) {}

  /** Runs `task`. If it throws, shows a notification and returns undefined. */
  async runWithErrorHandling<T>(task: () => T | Promise<T>): Promise<T | undefined> {
    try {
      return await task();
    } catch (error) {
      if (!(error instanceof vscode.CancellationError)) void this.showError(await this.toDisplayError(error));
      return undefined;
    }
  }

  async toDisplayError(error: unknown): Promise<DisplayError> {
    if (error instanceof vscode.CancellationError)
      return { kind: "no_consent", message: "It was cancelled.", next: "Nothing was changed." };
    const errorInfo = (await loadEngine()).toErrorInfo(error);
    if (errorInfo) return { ...errorInfo, next: formatNextStep(errorInfo) };
    this.log.error(error instanceof Error ? error : String(error));
    const message = getFirstLine(error instanceof Error ? error.message : String(error));
    return {
      kind: "internal",
      message,
      next: "This is an internal error in Uptrial. The log has the stack trace to report.",
    };
  }

  private async showError({ kind, message, next }: DisplayError): Promise<void> {
    const action = vscode.workspace.isTrusted || kind !== "no_consent" ? ERROR_ACTIONS[kind] : MANAGE_TRUST_ACTION;
    const chosenAction = await vscode.window.showErrorMessage(
      escapeLinks(`${message} ${next}`),
      ...(action ? [action] : []),
    );
    if (chosenAction) await vscode.commands.executeCommand(chosenAction.command);
  }
}

/** Throws `CancellationError`, which ends the command silently, if the user dismissed the prompt. */
export function requireSelection<T>(selection: T | undefined): T {
  if (selection === undefined) throw new vscode.CancellationError();
  return selection;
}

export function showInformation(text: string): void {
  void vscode.window.showInformationMessage(escapeLinks(text));
}
