import { existsSync } from "node:fs";
import path from "node:path";
import * as vscode from "vscode";
import type { TrialRequest } from "../../engine/api/editor/common.js";
import type { WorkspaceProject } from "./project-registry.js";

interface PythonApi {
  environments: {
    getActiveEnvironmentPath(resource: vscode.Uri): { path: string };
    resolveEnvironment(active: { path: string }): Promise<{ executable: { uri?: vscode.Uri } } | undefined>;
  };
}

const PYTHON_EXTENSION_ID = "ms-python.python";
const TIMEOUT_MILLISECONDS = 5000;

export function hasPythonExtension(): boolean {
  return vscode.extensions.getExtension(PYTHON_EXTENSION_ID) !== undefined;
}

/** The interpreter that the Python extension has selected for a project. That extension is optional, and may be slow. */
export async function getSelectedInterpreter({ directory }: WorkspaceProject): Promise<string | undefined> {
  const extension = vscode.extensions.getExtension<PythonApi>(PYTHON_EXTENSION_ID);
  if (!extension) return undefined;
  const queryInterpreter = async (): Promise<string | undefined> => {
    const { environments } = await extension.activate();
    const activeEnvironment = environments.getActiveEnvironmentPath(vscode.Uri.file(directory));
    return (await environments.resolveEnvironment(activeEnvironment))?.executable.uri?.fsPath;
  };
  const timeout = new Promise<undefined>((resolve) => setTimeout(() => resolve(undefined), TIMEOUT_MILLISECONDS));
  return Promise.race([queryInterpreter().catch(() => undefined), timeout]);
}

/** Returns the Python extension's pytest arguments and env file, adjusted to work in a copy of the project. */
export function getTestSettings({ directory }: WorkspaceProject): Pick<TrialRequest, "pytestArgs" | "envFile"> {
  const resource = vscode.Uri.file(directory);
  const workspaceDirectory = vscode.workspace.getWorkspaceFolder(resource)?.uri.fsPath ?? directory;
  const settings = vscode.workspace.getConfiguration("python", resource);
  const expandWorkspaceVariable = (text: string, replacement: string): string =>
    text.replaceAll("${workspaceFolder}", () => replacement);

  // Paths in the arguments are relative to `testDirectory`, and would be wrong in any other directory.
  const testDirectory = path.resolve(
    workspaceDirectory,
    expandWorkspaceVariable(settings.get<string | null>("testing.cwd") ?? "", workspaceDirectory),
  );
  const relativeWorkspacePath = path.relative(directory, workspaceDirectory) || ".";
  const pytestArgs = testDirectory === directory ? (settings.get<string[]>("testing.pytestArgs") ?? []) : [];
  const envFileSetting = settings.get<string>("envFile");
  const envFile = envFileSetting
    ? path.resolve(workspaceDirectory, expandWorkspaceVariable(envFileSetting, workspaceDirectory))
    : undefined;
  return {
    pytestArgs:
      pytestArgs.length > 0
        ? pytestArgs.map((argument) => expandWorkspaceVariable(argument, relativeWorkspacePath))
        : undefined,
    envFile: envFile && existsSync(envFile) ? envFile : undefined,
  };
}
