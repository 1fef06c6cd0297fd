import * as vscode from "vscode";
import type { Upgrade } from "../../engine/api/editor/common.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import { getSelectedInterpreter } from "../projects/python-extension.js";
import type { Services } from "../services.js";

interface ReleaseDownload {
  upgrade: Upgrade;
  /** The version of the interpreter that the releases were downloaded for. */
  pythonVersion?: string;
  /** Why the download failed. Findings then come only from packs. */
  errorMessage?: string;
}

/** Downloads the current and target releases of each selected upgrade in the background. */
export class ReleaseDownloader {
  private readonly downloads = new Map<string, ReleaseDownload>();

  constructor(
    private readonly services: Services,
    private readonly onFetched: () => void,
  ) {}

  /**
   * Returns the download state, which includes the release directories once complete. The first call starts the
   * download.
   */
  getDownload(project: WorkspaceProject, upgrade: Upgrade): ReleaseDownload {
    const key = JSON.stringify([project.directory, upgrade.name, upgrade.from, upgrade.to]);
    if (!vscode.workspace.isTrusted) return { upgrade };
    const download = this.downloads.get(key) ?? { upgrade };
    if (!this.downloads.has(key)) void this.downloadReleases(project, download);
    this.downloads.set(key, download);
    return download;
  }

  invalidate(): void {
    this.downloads.clear();
  }

  private async downloadReleases(project: WorkspaceProject, download: ReleaseDownload): Promise<void> {
    const { worker, notifier } = this.services;
    const { upgrade } = download;
    const title = `Reading ${upgrade.name} ${upgrade.from} and ${upgrade.to}`;
    try {
      const result = await vscode.window.withProgress({ location: vscode.ProgressLocation.Window, title }, async () =>
        worker.run("fetchReleases", {
          directory: project.directory,
          upgrade,
          selected: await getSelectedInterpreter(project),
        }),
      );
      Object.assign(download, result);
    } catch (error) {
      download.errorMessage = `Only built-in rules report its findings. ${(await notifier.toDisplayError(error)).message}`;
    }
    this.onFetched();
  }
}
