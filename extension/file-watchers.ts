import * as vscode from "vscode";
import { debounce } from "./debounce.js";
import { LOCKFILE_GLOB, MANIFEST_GLOB } from "../engine/api/editor/discovery.js";
import { watchRepositories } from "./projects/git-watcher.js";
import type { Services } from "./services.js";

const DEBOUNCE_MILLISECONDS = 400;
const IGNORED_PATH_PATTERN =
  /\/(?:\.git|\.uptrial|\.venv|venv|\.tox|\.nox|node_modules|site-packages|__pycache__|\.\w+_cache)(?:\/|$)/;

export function isIgnoredPath(file: vscode.Uri): boolean {
  return IGNORED_PATH_PATTERN.test(`/${vscode.workspace.asRelativePath(file, false)}`);
}

/** Invalidates caches when their source files change. Returns an event that fires on any change in a working tree. */
export function watchWorkspace({
  context,
  projects,
  dependencies,
  history,
  panel,
  notifier,
}: Services): vscode.Event<void> {
  const treeChangeEmitter = new vscode.EventEmitter<void>();
  const watchFiles = (
    pattern: string,
    onChange: () => void,
    { contents: watchContents = true, own: includeIgnored = false } = {},
  ): void => {
    const watcher = vscode.workspace.createFileSystemWatcher(pattern, false, !watchContents);
    const scheduleChange = debounce(DEBOUNCE_MILLISECONDS, onChange);
    const handleFileEvent = (file: vscode.Uri): void => {
      if (includeIgnored || !isIgnoredPath(file)) scheduleChange();
    };
    context.subscriptions.push(
      watcher,
      watcher.onDidCreate(handleFileEvent),
      watcher.onDidChange(handleFileEvent),
      watcher.onDidDelete(handleFileEvent),
    );
  };
  const invalidateAll = (): void => [projects, dependencies, history].forEach((store) => store.invalidate());

  watchFiles(MANIFEST_GLOB, () => projects.invalidate(), { contents: false });
  for (const pattern of [MANIFEST_GLOB, LOCKFILE_GLOB, "**/*.pack.toml"])
    watchFiles(pattern, () => dependencies.invalidate());
  watchFiles("**/.uptrial/trials/**", () => history.invalidate(), { own: true });
  watchFiles("**", () => treeChangeEmitter.fire());
  context.subscriptions.push(
    watchRepositories(projects, notifier, {
      onRefChange: debounce(DEBOUNCE_MILLISECONDS, () => {
        history.invalidate();
        treeChangeEmitter.fire();
      }),
      // A checkout that adds or removes a directory reports no event for the manifests inside it.
      onCheckout: debounce(DEBOUNCE_MILLISECONDS, invalidateAll),
    }),
    treeChangeEmitter.event(() => panel.refresh()),
    history.onDidChange(() => panel.refresh()),
    vscode.workspace.onDidChangeWorkspaceFolders(() => projects.invalidate()),
    vscode.workspace.onDidGrantWorkspaceTrust(invalidateAll),
    vscode.workspace.onDidChangeConfiguration(
      (event) => event.affectsConfiguration("uptrial.uvPath") && dependencies.invalidate(),
    ),
  );
  return treeChangeEmitter.event;
}
