import path from "node:path";
import * as vscode from "vscode";
import { toPrintableText, type TrialRecord } from "../../engine/api/editor/common.js";
import { loadEngine } from "../load-engine.js";
import { requireSelection, showInformation } from "../notifications.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import { getSelectedInterpreter } from "../projects/python-extension.js";
import type { Services } from "../services.js";

const TASK_NAME = "Update environment";

export async function isEnvironmentOutdated(project: WorkspaceProject, trial: TrialRecord): Promise<boolean> {
  const { planEnvironmentUpdate } = await loadEngine();
  const update = planEnvironmentUpdate(project.directory, trial, await getSelectedInterpreter(project));
  // A manifest is invalid at times while the user edits it.
  return (await update.catch(() => undefined)) !== undefined;
}

/** Shows the command that installs the versions of `trial`, and runs it as a task. Returns whether it succeeded. */
export async function updateEnvironment(
  { worker }: Services,
  project: WorkspaceProject,
  trial: TrialRecord,
): Promise<boolean> {
  const { planEnvironmentUpdate, joinCommandLine } = await loadEngine();
  const update = await planEnvironmentUpdate(project.directory, trial, await getSelectedInterpreter(project));
  if (!update) return true;
  const { argv, environmentDirectory } = update;
  const detail = [
    "This runs in your project, and changes your own environment.\n",
    `Command: ${toPrintableText(joinCommandLine(argv))}`,
    ...(environmentDirectory ? [`Environment: ${toPrintableText(environmentDirectory)}`] : []),
  ].join("\n");
  const prompt = `Update the environment of ${project.name}?`;
  requireSelection(await vscode.window.showInformationMessage(prompt, { modal: true, detail }, "Update"));

  const [program = "", ...args] = argv;
  const execution = new vscode.ProcessExecution(
    program === "uv" ? await worker.run("findUv", undefined) : program,
    args,
    { cwd: project.directory, env: environmentDirectory ? { VIRTUAL_ENV: environmentDirectory } : {} },
  );
  const scope = vscode.workspace.getWorkspaceFolder(vscode.Uri.file(project.directory)) ?? vscode.TaskScope.Workspace;
  const exitCode = await runTask(new vscode.Task({ type: "process" }, scope, TASK_NAME, "Uptrial", execution));
  if (exitCode === 0) showInformation(`The environment of ${project.name} is updated.`);
  else void vscode.window.showErrorMessage(`${path.basename(program)} failed. The terminal shows its output.`);
  return exitCode === 0;
}

async function runTask(task: vscode.Task): Promise<number | undefined> {
  const { promise, resolve } = Promise.withResolvers<number | undefined>();
  const isThisTask = ({ execution }: vscode.TaskEndEvent): boolean =>
    execution.task.name === task.name && execution.task.source === task.source;
  const listeners = vscode.Disposable.from(
    vscode.tasks.onDidEndTaskProcess((event) => isThisTask(event) && resolve(event.exitCode)),
    // The only event of a task whose process did not start.
    vscode.tasks.onDidEndTask((event) => isThisTask(event) && resolve(undefined)),
  );
  try {
    await vscode.tasks.executeTask(task);
    return await promise;
  } finally {
    listeners.dispose();
  }
}
