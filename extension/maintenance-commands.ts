import { mkdir, mkdtemp } from "node:fs/promises";
import path from "node:path";
import * as vscode from "vscode";
import { formatCount } from "../engine/api/editor/common.js";
import { setAgentKey } from "./agent/backend-picker.js";
import { requireTrust } from "./worker/client.js";
import { createExample } from "./example.js";
import { requireSelection, showInformation } from "./notifications.js";
import type { FindingsClient } from "./findings/client.js";
import type { Services } from "./services.js";

/** Registers the commands that are unrelated to a trial. */
export function registerMaintenanceCommands(
  { context, registerCommand, notifier, worker, projects, dependencies, history, consent }: Services,
  findingsClient: FindingsClient,
): void {
  const refreshAll = (): void => {
    for (const store of [projects, dependencies, history]) store.invalidate();
    findingsClient.resetDownloads();
  };
  const runWithProgress = <T>(title: string, task: () => Promise<T>): Thenable<T> =>
    vscode.window.withProgress({ location: vscode.ProgressLocation.Notification, title }, task);

  registerCommand("refresh", refreshAll);
  registerCommand("showLog", () => notifier.log.show());
  registerCommand("setAgentKey", () => setAgentKey(context.secrets));
  registerCommand("forgetConsent", async () => {
    await consent.revokeAll();
    showInformation("Uptrial will ask again before it runs this workspace's code.");
  });

  registerCommand("installUv", async () => {
    const detail =
      "Uptrial installs and resolves packages with uv. This puts Astral's own package, from your package index, in Uptrial's cache and changes nothing else.";
    requireSelection(await vscode.window.showInformationMessage("Install uv?", { modal: true, detail }, "Install"));
    await runWithProgress("Installing uv", () => worker.run("installUv", undefined));
    refreshAll();
    return true;
  });

  registerCommand("clean", async () => {
    const { inUse } = await runWithProgress("Clearing Uptrial's cache", () => worker.run("clean", undefined));
    findingsClient.resetDownloads();
    showInformation(
      `Uptrial's cache is empty${inUse > 0 ? `, except for ${formatCount(inUse, "copy", "copies")} in use` : ""}.`,
    );
  });

  registerCommand("openExample", async () => {
    await requireTrust();
    await mkdir(context.globalStorageUri.fsPath, { recursive: true });
    const exampleDirectory = path.join(
      await mkdtemp(path.join(context.globalStorageUri.fsPath, "example-")),
      "weather",
    );
    await createExample(context.extensionPath, exampleDirectory);
    const forceNewWindow = vscode.workspace.workspaceFolders !== undefined;
    await vscode.commands.executeCommand("vscode.openFolder", vscode.Uri.file(exampleDirectory), { forceNewWindow });
  });
}
