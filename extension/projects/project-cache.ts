import * as vscode from "vscode";
import type { WorkspaceProject } from "./project-registry.js";

/** Loads a value once per project, and again after it is invalidated. */
export class ProjectCache<T> {
  private readonly changeEmitter = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changeEmitter.event;
  private readonly entries = new Map<string, Promise<T>>();

  constructor(private readonly load: (project: WorkspaceProject) => Promise<T>) {}

  /** Rejections are cached too, so that redrawing a view does not repeat a failed load. */
  get(project: WorkspaceProject): Promise<T> {
    const value = this.entries.get(getCacheKey(project)) ?? this.load(project);
    this.entries.set(getCacheKey(project), value);
    return value;
  }

  /** Like `get`, but retries a cached failure. Use it for explicit user actions. */
  async getWithRetry(project: WorkspaceProject): Promise<T> {
    await this.entries.get(getCacheKey(project))?.catch(() => this.invalidate(project));
    return this.get(project);
  }

  /** Invalidates each of `projects` whose value satisfies `predicate` or failed to load. */
  async invalidateIf(projects: readonly WorkspaceProject[], predicate: (value: T) => boolean): Promise<void> {
    for (const project of projects) {
      if (await this.entries.get(getCacheKey(project))?.then(predicate, () => true)) this.invalidate(project);
    }
  }

  invalidate(project?: WorkspaceProject): void {
    if (project) this.entries.delete(getCacheKey(project));
    else this.entries.clear();
    this.changeEmitter.fire();
  }
}

/**
 * `inGit` and `root` change when the workspace becomes trusted. A caller that still has the earlier project must not
 * fill the entry of the new one.
 */
function getCacheKey({ directory, root, inGit }: WorkspaceProject): string {
  return JSON.stringify([directory, root, inGit]);
}
