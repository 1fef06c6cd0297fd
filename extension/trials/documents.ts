import path from "node:path";
import * as vscode from "vscode";
import type { TrialRecord } from "../../engine/api/editor/common.js";
import { loadEngine } from "../load-engine.js";
import { toFileUri, type WorkspaceProject } from "../projects/project-registry.js";
import { requireTrust } from "../worker/client.js";

export const TRIAL_SCHEME = "uptrial";

interface TrialDocumentQuery {
  directory: string;
  id: string;
  file: string;
  revision: "before" | "after";
}

/** Provides the original and edited versions of a trial's file as read-only documents. */
export const trialDocumentProvider: vscode.TextDocumentContentProvider = {
  async provideTextDocumentContent(uri) {
    const { directory, id, file, revision } = JSON.parse(uri.query) as TrialDocumentQuery;
    return (await readEditedTexts(directory, id, file))[revision];
  },
};

export async function readEditedTexts(
  directory: string,
  id: string,
  file: string,
): Promise<Record<TrialDocumentQuery["revision"], string>> {
  await requireTrust();
  const { readEditedFile, decodeSource } = await loadEngine();
  const { before, after } = await readEditedFile(directory, id, file);
  return { before: before ? decodeSource(before).text : "", after: decodeSource(after).text };
}

export async function openDiff(project: WorkspaceProject, trial: TrialRecord, file: string): Promise<void> {
  const title = `${path.posix.basename(file)} (before ↔ after the trial)`;
  await vscode.commands.executeCommand("vscode.diff", ...getDiffUris(project, trial, file), title);
}

export async function openAllDiffs(project: WorkspaceProject, trial: TrialRecord): Promise<void> {
  const files = trial.files.map((file) => [toFileUri(project, file.path), ...getDiffUris(project, trial, file.path)]);
  await vscode.commands.executeCommand("vscode.changes", "The trial's changes", files);
}

/** Both URIs keep the file's path; otherwise the diff editor would show a rename. */
function getDiffUris(project: WorkspaceProject, { id }: TrialRecord, file: string): vscode.Uri[] {
  return (["before", "after"] as const).map((revision) => {
    const query: TrialDocumentQuery = { directory: project.directory, id, file, revision };
    return toFileUri(project, file).with({ scheme: TRIAL_SCHEME, query: JSON.stringify(query) });
  });
}

/** Maps `line` of the trial's edited `file` to the corresponding line in the working tree. */
export async function mapLineToWorkingTree(
  project: WorkspaceProject,
  trial: TrialRecord,
  file: string,
  line: number,
): Promise<number> {
  if (!trial.files.some((editedFile) => editedFile.path === file)) return line;
  const texts = await readEditedTexts(project.directory, trial.id, file).catch(() => undefined);
  if (!texts) return line;
  const currentDocument = await vscode.workspace.openTextDocument(toFileUri(project, file));
  return (await loadEngine()).mapLineToOriginal(currentDocument.getText(), texts.after, line);
}
