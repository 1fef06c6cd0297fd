import * as vscode from "vscode";
import { formatTrialTitle, type TrialRequest } from "../../engine/api/editor/common.js";
import type { JobResult } from "../../engine/api/editor/jobs.js";
import { loadEngine } from "../load-engine.js";
import { requireSelection } from "../notifications.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import { getSelectedInterpreter, getTestSettings } from "../projects/python-extension.js";
import type { Services } from "../services.js";

export interface PreparedTrialRequest {
  request: TrialRequest;
  /** For display, such as "Python 3.12.1". */
  pythonLabel: string;
}

const LAST_COMMIT_LABEL = "Try the last commit";
const WORKING_TREE_LABEL = "Try with my changes";

/** Completes `initialRequest` from the editor's settings, and asks the user for consent to what it would run. */
export async function prepareTrialRequest(
  { worker, consent }: Services,
  project: WorkspaceProject,
  initialRequest: TrialRequest,
): Promise<PreparedTrialRequest> {
  const requestPlan = async (request: TrialRequest): Promise<JobResult<"plan">> =>
    vscode.window.withProgress({ location: vscode.ProgressLocation.Window, title: "Preparing the trial" }, async () =>
      worker.run("plan", { directory: project.directory, request, selected: await getSelectedInterpreter(project) }),
    );

  let plan = await requestPlan({ ...initialRequest, ...getTestSettings(project) });
  const unsavedDocuments = await getUnsavedDocuments(project);
  if (initialRequest.rev === undefined && plan.hasCommit && (plan.dirty || unsavedDocuments.length > 0)) {
    const useLastCommit =
      !plan.hasBase && (await promptForTrialSource(unsavedDocuments.length > 0)) === LAST_COMMIT_LABEL;
    if (!useLastCommit) await saveProjectDocuments(project);
    if (useLastCommit || unsavedDocuments.length > 0)
      plan = await requestPlan({ ...plan.request, rev: useLastCommit ? "HEAD" : undefined });
  }

  const { request, consentDetails, pythonVersion } = plan;
  await consent.require(project, {
    prompt: request.all
      ? `Try ${request.advisoryPackages ? "the security fixes" : "all upgrades"} in ${project.name}?`
      : `Try ${request.targets.length > 0 ? formatTrialTitle({ moves: [], request }) : "this branch's upgrades"} in ${project.name}?`,
    explanation:
      "This installs the project's dependencies and runs its tests, in a temporary copy. Your files are not changed.",
    details: consentDetails,
  });
  return { request, pythonLabel: `Python ${pythonVersion}` };
}

async function promptForTrialSource(hasUnsavedDocuments: boolean): Promise<string> {
  const detail =
    "A trial of the last commit can become a branch at any time. " +
    `A trial with your changes ${hasUnsavedDocuments ? "saves them first and " : ""}gives a verdict, but cannot be committed.`;
  const prompt = "The project has changes that are not committed.";
  return requireSelection(
    await vscode.window.showWarningMessage(prompt, { modal: true, detail }, LAST_COMMIT_LABEL, WORKING_TREE_LABEL),
  );
}

export async function saveProjectDocuments(project: WorkspaceProject): Promise<void> {
  for (const document of await getUnsavedDocuments(project)) await document.save();
}

async function getUnsavedDocuments({ root }: WorkspaceProject): Promise<vscode.TextDocument[]> {
  const { getRelativePath } = await loadEngine();
  const isInProject = ({ uri }: vscode.TextDocument): boolean =>
    uri.scheme === "file" && getRelativePath(root, uri.fsPath) !== undefined;
  return vscode.workspace.textDocuments.filter((document) => document.isDirty && isInProject(document));
}
