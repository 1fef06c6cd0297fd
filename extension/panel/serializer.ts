import * as vscode from "vscode";
import type { PanelState } from "../../webview/protocol.js";
import type { ContractController } from "../contracts/controller.js";
import type { Services } from "../services.js";
import type { TrialController } from "../trials/controller.js";
import { PANEL_TYPE } from "./panel.js";

/** Restores the panel's trial or contract report after a reload. */
export function registerPanelSerializer(
  { context, projects, panel }: Services,
  trials: TrialController,
  contracts: ContractController,
): void {
  const deserializeWebviewPanel = async (view: vscode.WebviewPanel, { subject }: PanelState = {}): Promise<void> => {
    // The user can close the tab while the projects load, and a disposed webview throws on every access.
    let isDisposed = false;
    view.onDidDispose(() => (isDisposed = true));
    const project = subject && (await projects.findContaining(subject.directory));
    if (isDisposed || !project?.inGit || panel.page) return void view.dispose();
    panel.attachWebview(view);
    const pendingPage = subject?.id === undefined ? contracts.loadPage(project) : trials.loadPage(project, subject.id);
    const page = await pendingPage.catch(() => undefined);
    // A command may have shown another page in the meantime.
    if (panel.page) return;
    if (page) panel.setPage(page);
    else view.dispose();
  };
  context.subscriptions.push(vscode.window.registerWebviewPanelSerializer(PANEL_TYPE, { deserializeWebviewPanel }));
}
