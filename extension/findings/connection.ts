import * as vscode from "vscode";
import { LanguageClient, State, TransportKind } from "vscode-languageclient/node";
import { SOURCE_GLOB } from "../../engine/api/editor/discovery.js";
import { isIgnoredPath } from "../file-watchers.js";
import {
  COUNTS_NOTIFICATION,
  type FindingCounts,
  type ServerRequests,
  type RequestParameters,
  type RequestResult,
} from "../server/protocol.js";
import type { Services } from "../services.js";

export interface Connection {
  request<Method extends keyof ServerRequests>(
    method: Method,
    parameters: RequestParameters<Method>,
  ): Promise<RequestResult<Method>>;
}

interface Listeners {
  onCounts: (counts: FindingCounts) => void;
  /**
   * Called when the server restarts or a file or directory is created or deleted, so the scan configuration must be resent.
   */
  onOutdated: () => void;
}

/**
 * Starts the language server. This module is loaded lazily, because the language client is most of the extension's
 * code.
 */
export async function startLanguageClient(
  { context, notifier }: Services,
  { onCounts, onOutdated }: Listeners,
): Promise<Connection> {
  const sourceWatcher = vscode.workspace.createFileSystemWatcher(SOURCE_GLOB);
  // Renaming or deleting a directory reports only the directory, which `SOURCE_GLOB` does not match.
  const pathWatcher = vscode.workspace.createFileSystemWatcher("**", false, true);
  const handlePathEvent = (uri: vscode.Uri): void => {
    if (!isIgnoredPath(uri)) onOutdated();
  };
  const client = new LanguageClient(
    "uptrial",
    "Uptrial",
    { module: context.asAbsolutePath("dist/server.js"), transport: TransportKind.ipc },
    {
      documentSelector: [{ scheme: "file", language: "python" }],
      synchronize: { fileEvents: sourceWatcher },
      outputChannel: notifier.log,
    },
  );
  context.subscriptions.push(
    { dispose: () => void client.dispose() },
    sourceWatcher,
    pathWatcher,
    pathWatcher.onDidCreate(handlePathEvent),
    pathWatcher.onDidDelete(handlePathEvent),
    client.onNotification(COUNTS_NOTIFICATION, onCounts),
  );
  await client.start();
  context.subscriptions.push(client.onDidChangeState(({ newState }) => newState === State.Running && onOutdated()));
  return { request: (method, parameters) => client.sendRequest(method, parameters) };
}
