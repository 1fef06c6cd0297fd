import * as vscode from "vscode";
import type { WorkerClient } from "../worker/client.js";
import { ProjectCache } from "../projects/project-cache.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import { getSelectedInterpreter } from "../projects/python-extension.js";
import type { Dependency, DependencyPlan, ManifestSummary } from "../../engine/api/editor/common.js";

/**
 * Each project's outdated dependencies. Restricted Mode queries no package index, and lists those that a pack covers.
 */
export class DependencyStore extends ProjectCache<Dependency[]> {
  /** Read from the manifests alone, without querying a package index. */
  readonly manifestSummaries: ProjectCache<ManifestSummary>;
  readonly plans: ProjectCache<DependencyPlan>;

  constructor(worker: WorkerClient) {
    super(async (project) => (await this.plans.get(project)).outdated);
    this.manifestSummaries = new ProjectCache(({ root, folder }) => worker.run("describe", { root, folder }));
    this.plans = new ProjectCache(async (project) => {
      if (!vscode.workspace.isTrusted)
        return { outdated: (await this.manifestSummaries.get(project)).covered, needsNewerPython: [] };
      return worker.run("outdated", { directory: project.directory, selected: await getSelectedInterpreter(project) });
    });
  }

  override async getWithRetry(project: WorkspaceProject): Promise<Dependency[]> {
    // The view may have cached a failure in `plans` alone.
    await this.plans.invalidateIf([project], () => false);
    return super.getWithRetry(project);
  }

  override invalidate(project?: WorkspaceProject): void {
    this.manifestSummaries.invalidate(project);
    this.plans.invalidate(project);
    super.invalidate(project);
  }
}
