import { realpath } from "node:fs/promises";
import path from "node:path";
import * as vscode from "vscode";
import type { ApplyTarget, FileToWrite, TrialRecord } from "../../engine/api/editor/common.js";
import { loadEngine } from "../load-engine.js";
import { requireSelection } from "../notifications.js";
import { toFileUri, type WorkspaceProject } from "../projects/project-registry.js";
import type { Services } from "../services.js";
import { writeThroughEditor } from "./workspace-edit.js";

/** The "Accept", "Create branch only" and "Continue on a branch" buttons. */
export type CommitAction = "accept" | "branch" | "continue";

const LOCK_FIRST_LABEL = "Lock the suite and continue";

export async function commitTrial(
  services: Services,
  project: WorkspaceProject,
  trial: TrialRecord,
  action: CommitAction,
): Promise<TrialRecord> {
  const { applyTrial, findApplyBlocker } = await loadEngine();
  const { directory } = project;
  const unverified = action === "continue";
  // A trial of a commit can still be committed to a branch after the working tree has changed.
  const shouldCheckout = unverified
    ? !(await findApplyBlocker(directory, trial.id, { to: "checkout", unverified }))
    : action === "accept";
  if (unverified && shouldCheckout) await offerLock(project);

  const writeFiles = (files: FileToWrite[]): Promise<void> => writeTrialFiles(project, trial, files);
  const applyTarget: ApplyTarget = shouldCheckout
    ? { to: "checkout", unverified, write: writeFiles }
    : { to: "branch", unverified };
  const committedTrial = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: "Committing the edits" },
    () => applyTrial(directory, trial.id, applyTarget),
  );
  if (action === "accept")
    await services.upgradeSelection.remove(
      project,
      trial.moves.map(({ name }) => name),
    );
  services.history.invalidate(project);
  return committedTrial;
}

async function writeTrialFiles(project: WorkspaceProject, trial: TrialRecord, files: FileToWrite[]): Promise<void> {
  const { decodeSource, readEditedFiles, getRelativePath } = await loadEngine();
  const root = await realpath(project.root);
  const originals = new Map((await readEditedFiles(project, trial)).map((file) => [file.path, file.before]));
  const changes = files.map(({ path: absolutePath, text, bytes }) => {
    const original = originals.get(getRelativePath(root, absolutePath) ?? "");
    const originalText = original ? decodeSource(original).text : undefined;
    return { uri: toFileUri(project, path.relative(root, absolutePath)), originalText, text, bytes };
  });
  await writeThroughEditor(changes, { save: true, nextStep: "Create the branch only, then switch to it." });
}

async function offerLock({ directory }: WorkspaceProject): Promise<void> {
  const detail =
    "The edits so far go into a commit marked unverified, and you are switched to its branch.\n\n" +
    "Each later trial of the branch reports a weakened test. Locking the test suite first also prevents a trial from accepting one.";
  const prompt = "Continue on a branch?";
  const choice = requireSelection(
    await vscode.window.showInformationMessage(prompt, { modal: true, detail }, "Continue", LOCK_FIRST_LABEL),
  );
  if (choice === LOCK_FIRST_LABEL)
    requireSelection(await vscode.commands.executeCommand("uptrial.lock", { directory }));
}
