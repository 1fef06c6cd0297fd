import path from "node:path";
import * as vscode from "vscode";
import { loadEngine } from "../load-engine.js";
import type { Notifier } from "../notifications.js";
import type { ProjectRegistry } from "./project-registry.js";

const REF_PATTERNS = ["{HEAD,index,packed-refs}", "refs/heads/**", "reftable/tables.list"];

interface Listeners {
  /** Called when the index, HEAD or a branch changes. */
  onRefChange: () => void;
  /** Called when HEAD is set to another branch or commit. */
  onCheckout: () => void;
}

/** Watches the git directories of all projects, which may be outside the workspace. */
export function watchRepositories(
  projects: ProjectRegistry,
  notifier: Notifier,
  { onRefChange, onCheckout }: Listeners,
): vscode.Disposable {
  const watchersByDirectory = new Map<string, vscode.Disposable>();
  const handleFileEvent = (file: vscode.Uri): void => {
    onRefChange();
    if (path.basename(file.fsPath) === "HEAD") onCheckout();
  };
  const createWatcher = (directory: string, pattern: string): vscode.Disposable => {
    const watcher = vscode.workspace.createFileSystemWatcher(
      new vscode.RelativePattern(vscode.Uri.file(directory), pattern),
    );
    const events = [watcher.onDidCreate, watcher.onDidChange, watcher.onDidDelete];
    return vscode.Disposable.from(watcher, ...events.map((subscribe) => subscribe(handleFileEvent)));
  };
  const updateWatchers = async (): Promise<void> => {
    const roots = new Set((await projects.list()).filter(({ inGit }) => inGit).map(({ root }) => root));
    const pendingDirectories = [...roots].map(async (root) =>
      (await loadEngine()).getGitDirectories(root).catch(() => []),
    );
    const directories = new Set((await Promise.all(pendingDirectories)).flat());
    for (const [directory, watcher] of watchersByDirectory) {
      if (directories.has(directory)) continue;
      watcher.dispose();
      watchersByDirectory.delete(directory);
    }
    for (const directory of directories) {
      if (watchersByDirectory.has(directory)) continue;
      const watchers = REF_PATTERNS.map((pattern) => createWatcher(directory, pattern));
      watchersByDirectory.set(directory, vscode.Disposable.from(...watchers));
    }
  };

  let pendingUpdate = notifier.runWithErrorHandling(updateWatchers);
  return vscode.Disposable.from(
    projects.onDidChange(
      () => (pendingUpdate = pendingUpdate.then(() => notifier.runWithErrorHandling(updateWatchers))),
    ),
    { dispose: () => void vscode.Disposable.from(...watchersByDirectory.values()).dispose() },
  );
}
