import path from "node:path";
import * as vscode from "vscode";
import type { ProjectPaths } from "../../engine/api/editor/common.js";
import { findProjectDirectories, MANIFEST_GLOB } from "../../engine/api/editor/discovery.js";
import { loadEngine } from "../load-engine.js";
import { requireSelection } from "../notifications.js";

export const EXCLUDED_DIRECTORIES_GLOB = "**/{node_modules,site-packages,.venv,venv,.tox,.nox,.git,.uptrial}/**";

const MAX_MANIFEST_COUNT = 2000;

export interface WorkspaceProject extends ProjectPaths {
  name: string;
}

export class ProjectRegistry {
  private readonly changeEmitter = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changeEmitter.event;
  private cachedProjects: Promise<WorkspaceProject[]> | undefined;

  list(): Promise<WorkspaceProject[]> {
    return (this.cachedProjects ??= findProjects());
  }

  invalidate(): void {
    this.cachedProjects = undefined;
    this.changeEmitter.fire();
  }

  /** Returns the innermost project whose directory contains or equals `file`. */
  async findContaining(file: string): Promise<WorkspaceProject | undefined> {
    const { getRelativePath } = await loadEngine();
    const containingProjects = (await this.list()).filter(
      ({ directory }) => getRelativePath(directory, file) !== undefined,
    );
    return containingProjects.sort((a, b) => b.directory.length - a.directory.length)[0];
  }

  /** Lists the projects, starting with the active editor's project. */
  async listActiveFirst(): Promise<WorkspaceProject[]> {
    const projects = await this.list();
    const file = projects.length > 1 ? vscode.window.activeTextEditor?.document.uri.fsPath : undefined;
    const activeProject = file === undefined ? undefined : await this.findContaining(file);
    return projects.toSorted((a, b) => Number(b === activeProject) - Number(a === activeProject));
  }

  /** Returns the project that contains `directory`, else the only project, else the one that the user picks. */
  async choose(directory?: string): Promise<WorkspaceProject> {
    // The user may have run `git init` since the projects were cached.
    if (vscode.workspace.isTrusted && (await this.list()).some(({ inGit }) => !inGit)) this.cachedProjects = undefined;
    const projects = await this.list();
    const match = directory === undefined ? projects.length === 1 && projects[0] : await this.findContaining(directory);
    if (match) return match;
    if (directory !== undefined || projects.length === 0) {
      const next = "Open a directory that has a pyproject.toml, setup.py, Pipfile or requirements file.";
      throw new (await loadEngine()).UptrialError("usage", "No Python project of this workspace was found.", next);
    }
    const items = (await this.listActiveFirst()).map((project) => ({
      label: project.name,
      description: project.directory,
      project,
    }));
    return requireSelection(
      await vscode.window.showQuickPick(items, { placeHolder: "Pick a project", ignoreFocusOut: true }),
    ).project;
  }
}

/** Converts an engine path to a URI. `file` may come from a stored trial artifact, so it is confined to `root`. */
export function toFileUri({ root }: WorkspaceProject, file: string): vscode.Uri {
  return vscode.Uri.file(path.join(root, path.join(path.sep, file)));
}

export async function openFileAtLine(
  project: WorkspaceProject,
  file: string,
  line: number,
  viewColumn?: vscode.ViewColumn,
): Promise<void> {
  const selection = new vscode.Range(line - 1, 0, line - 1, 0);
  await vscode.commands.executeCommand("vscode.open", toFileUri(project, file), { selection, viewColumn });
}

async function findProjects(): Promise<WorkspaceProject[]> {
  const directories = await Promise.all((vscode.workspace.workspaceFolders ?? []).map(findWorkspaceProjectDirectories));
  const projects = await Promise.all(directories.flat().map(resolveProject));
  return [...new Map(projects.map((project) => [project.directory, project])).values()];
}

async function findWorkspaceProjectDirectories(workspace: vscode.WorkspaceFolder): Promise<string[]> {
  const manifestUris = await vscode.workspace.findFiles(
    new vscode.RelativePattern(workspace, MANIFEST_GLOB),
    EXCLUDED_DIRECTORIES_GLOB,
    MAX_MANIFEST_COUNT,
  );
  const manifests = manifestUris.map((file) => path.posix.relative(workspace.uri.path, file.path));
  return findProjectDirectories(manifests).map((relativeDirectory) =>
    path.join(workspace.uri.fsPath, relativeDirectory),
  );
}

async function resolveProject(directory: string): Promise<WorkspaceProject> {
  const paths = (vscode.workspace.isTrusted && (await (await loadEngine()).locateProjectPaths(directory))) || {
    directory,
    root: directory,
    folder: "",
    inGit: false,
  };
  return {
    ...paths,
    directory: vscode.Uri.file(paths.directory).fsPath,
    root: vscode.Uri.file(paths.root).fsPath,
    name: getProjectName(paths.directory),
  };
}

function getProjectName(directory: string): string {
  const workspace = vscode.workspace.getWorkspaceFolder(vscode.Uri.file(directory));
  if (!workspace) return path.basename(directory);
  return path.posix.join(workspace.name, ...path.relative(workspace.uri.fsPath, directory).split(path.sep));
}
