import { mkdir, realpath, writeFile } from "node:fs/promises";
import path from "node:path";
import { locateProject } from "../../project/project.js";
import { decodeSource } from "../../python/syntax/source-file.js";
import { readWorkingTree } from "../../workspace/source-tree.js";
import { readFileIfExists, removePath, getRelativePath } from "../../system/files.js";
import { listHiddenChanges, stageFiles } from "../../system/git/git-index.js";
import { runGit, tryRunGit, type ProjectLocation } from "../../system/git/git.js";
import { UptrialError, toErrorInfo, type ErrorInfo } from "../../system/errors.js";
import { formatList } from "../../system/text-format.js";
import { commitFiles, createBranch, generateBranchName, requireAvailableBranchName } from "./branch.js";
import { canContinue } from "../continuation/can-continue.js";
import { formatCommitMessage } from "./commit-message.js";
import { readEditedFiles, readTrialRecord, saveTrialRecord, type EditedFile } from "../storage/trial-store.js";
import { hasModelContribution } from "../reports/format.js";
import type { TrialRecord } from "../storage/trial-schema.js";
import { listUnacceptedIds } from "../reports/change-format.js";
import { acceptTrialChanges, isAwaitingReview } from "../verdict.js";
import { readAcceptances } from "../storage/acceptances.js";
import { requireNoRejections } from "../storage/rejections.js";
import type { NextStep } from "../../system/next-actions.js";

export interface FileToWrite {
  /** An absolute path. */
  path: string;
  bytes: Buffer;
  text: string;
}

type FileWriter = (files: FileToWrite[]) => Promise<void>;

export type ApplyTarget = ApplyDestination & {
  /** Accepts every behavior change and weakened test, so that a trial with no other reason is a pass. */
  acceptChanges?: boolean;
};

type ApplyDestination =
  /** `unverified` commits the edits of a trial that did not pass, and marks the commit as unverified. */
  | { to: "branch"; name?: string; unverified?: boolean }
  | { to: "workingTree" }
  /** Creates and checks out a branch. The editor writes the files, so that its buffers and undo stack stay in sync. */
  | { to: "checkout"; name?: string; unverified?: boolean; write: FileWriter };

/** The only function that writes to the user's repository. On failure, it reverts its own writes. */
export async function applyTrial(directory: string, id: string, target: ApplyTarget): Promise<TrialRecord> {
  const location = await locateProject(directory);
  const { root } = location;
  const trial = await readReviewedTrial(location, id, target);
  const parentCommit = await requireApplicableTrial(location, trial, target);
  const files = await readEditedFiles(location, trial);
  if (target.to === "workingTree") {
    await changeWorkingTree(root, files, () => writeFilesInPlace(root, files));
    await saveTrialRecord(location, trial);
    return trial;
  }

  if (target.name !== undefined) await requireAvailableBranchName(root, target.name);
  const branch = target.name ?? (await generateBranchName(root, trial));
  const commit = await commitFiles(root, parentCommit, files, formatCommitMessage(trial, parentCommit));
  if (target.to === "branch") await createBranch(root, branch, commit);
  else await changeWorkingTree(root, files, () => checkOutNewBranch(root, branch, commit, files, target.write));
  const appliedTrial = { ...trial, branch };
  await saveTrialRecord(location, appliedTrial);
  return appliedTrial;
}

/** Returns the error that prevents applying trial `id` to `target` now, or undefined if there is none. */
export async function findApplyBlocker(
  directory: string,
  id: string,
  target: ApplyMode = { to: "checkout" },
): Promise<ErrorInfo | undefined> {
  try {
    const location = await locateProject(directory);
    await requireApplicableTrial(location, await readReviewedTrial(location, id, target), target);
    return undefined;
  } catch (error) {
    const errorInfo = toErrorInfo(error);
    if (!errorInfo) throw error;
    return errorInfo;
  }
}

export function createDirtyTreeError(): UptrialError {
  return new UptrialError(
    "dirty_tree",
    "The working tree has uncommitted changes or untracked files, so the edits cannot be applied to it.",
    { code: "commitChanges" },
  );
}

interface ApplyMode {
  to: ApplyTarget["to"];
  unverified?: boolean;
  acceptChanges?: boolean;
}

/** Reads trial `id`, as a pass if the user accepts all of its changes now or has accepted each one before. */
async function readReviewedTrial(
  location: ProjectLocation,
  id: string,
  { acceptChanges }: ApplyMode,
): Promise<TrialRecord> {
  const trial = await readTrialRecord(location, id);
  const acceptedIds = await readAcceptances(location, id);
  const isAccepted = acceptChanges || (acceptedIds.length > 0 && listUnacceptedIds(trial, acceptedIds).length === 0);
  return isAccepted ? acceptTrialChanges(trial) : trial;
}

/** Throws unless `trial` can be applied. Returns the parent for the new commit. */
async function requireApplicableTrial(
  location: ProjectLocation,
  trial: TrialRecord,
  { to, unverified }: ApplyMode,
): Promise<string> {
  await requireNoRejections(location, trial.id);
  if (trial.verdict !== "pass" && !(unverified && canContinue(trial))) {
    const nextStep: NextStep =
      canContinue(trial) && !isAwaitingReview(trial) ? { code: "commitUnverified" } : (trial.nextAction ?? trial.next);
    throw new UptrialError("refused", `Trial ${trial.id} did not pass, so its edits cannot be applied.`, nextStep);
  }
  if (to === "workingTree" && hasModelContribution(trial)) {
    throw new UptrialError("refused", "A trial that relies on a model's responses can only be committed to a branch.", {
      code: "commitToBranch",
    });
  }
  if (to === "branch" && trial.request.rev !== undefined && trial.commit) return trial.commit;
  const currentTree = await readWorkingTree(location);
  // `dirty` already covers hidden changes. They are listed only to name them in the error.
  const hiddenChanges = currentTree.dirty ? await listHiddenChanges(location.root) : [];
  const hiddenPaths = hiddenChanges.map((hiddenChange) => hiddenChange.path);
  if (hiddenPaths.length > 0) {
    throw new UptrialError(
      "dirty_tree",
      `Files marked skip-worktree or assume-unchanged have uncommitted changes that \`git status\` omits: ${formatList(hiddenPaths)}.`,
      { code: "commitHiddenChanges" },
    );
  }
  if (currentTree.tree !== trial.tree) {
    const nextStep =
      trial.request.rev === undefined ? "Run the trial again." : "Commit it to a branch only, or run the trial again.";
    throw new UptrialError("refused", `The working tree differs from the one that trial ${trial.id} tested.`, nextStep);
  }
  if (currentTree.dirty || !currentTree.commit) throw createDirtyTreeError();
  return currentTree.commit;
}

/** Runs `applyChange`. If it throws, restores those of `files` that no other program has written since. */
async function changeWorkingTree(
  root: string,
  files: readonly EditedFile[],
  applyChange: () => Promise<void>,
): Promise<void> {
  for (const editedFile of files) {
    const filePath = editedFile.path;
    const file = path.join(root, filePath);
    const relativePath = getRelativePath(await realpath(root), await realpath(file).catch(() => file));
    if (relativePath === undefined || /(^|\/)\.git(\/|$)/i.test(relativePath)) {
      throw new UptrialError("refused", `${filePath} is outside the working tree.`, "Run the trial again.");
    }
    await requireOriginalContent(root, editedFile);
  }
  try {
    await applyChange();
  } catch (error) {
    const conflictingPaths: string[] = [];
    for (const file of files) {
      if (await hasContent(root, file.path, file.after)) await restoreFile(root, file);
      else if (!(await hasContent(root, file.path, file.before))) conflictingPaths.push(file.path);
    }
    const errorInfo = toErrorInfo(error);
    if (!errorInfo || conflictingPaths.length === 0) throw error;
    const message = `${errorInfo.message} Not reverted, because another program modified the content: ${formatList(conflictingPaths)}.`;
    throw new UptrialError("refused", message, "Review the changes with `git diff`, then run the trial again.");
  }
}

/** Compares the bytes, because `git status` omits ignored files and trusts cached file metadata. */
async function hasContent(root: string, filePath: string, expected: Buffer | null): Promise<boolean> {
  const bytes = await readFileIfExists(path.join(root, filePath));
  return expected && bytes ? bytes.equals(expected) : !expected && !bytes;
}

async function requireOriginalContent(root: string, file: EditedFile): Promise<void> {
  if (await hasContent(root, file.path, file.before)) return;
  const message = `${file.path} differs from the file that the trial edited, so it was not overwritten.`;
  throw new UptrialError("refused", message, "Run the trial again, or commit it to a branch only.");
}

function restoreFile(root: string, { path: filePath, before }: EditedFile): Promise<void> {
  return before ? writeFile(path.join(root, filePath), before) : removePath(path.join(root, filePath));
}

async function checkOutNewBranch(
  root: string,
  branch: string,
  commit: string,
  files: readonly EditedFile[],
  writeFiles: FileWriter,
): Promise<void> {
  await writeFiles(
    files.map((file) => ({ path: path.join(root, file.path), bytes: file.after, text: decodeSource(file.after).text })),
  );
  const paths = files.map((file) => file.path);
  let isBranchCreated = false;
  try {
    await stageFiles(root, paths);
    const differingPaths = await runGit(root, ["diff-index", "--cached", "--name-only", commit]);
    if (differingPaths) {
      const message = `The saved content of ${differingPaths.split("\n").join(", ")} differs from the tested content, so no branch was created.`;
      throw new UptrialError("refused", message, "Create the branch only, then switch to it.");
    }
    await createBranch(root, branch, commit);
    isBranchCreated = true;
    await runGit(root, ["symbolic-ref", "-m", `uptrial: switch to ${branch}`, "HEAD", `refs/heads/${branch}`]);
  } catch (error) {
    // Reset only `paths`: another program may have staged other files.
    await tryRunGit(
      root,
      ["--literal-pathspecs", "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"],
      {
        input: paths.join("\0"),
      },
    );
    if (isBranchCreated) await tryRunGit(root, ["update-ref", "-d", `refs/heads/${branch}`, commit]);
    throw error;
  }
}

/** Overwrites the existing files, which preserves their modes, owners and hard links. */
async function writeFilesInPlace(root: string, files: readonly EditedFile[]): Promise<void> {
  for (const file of files) {
    const absolutePath = path.join(root, file.path);
    await mkdir(path.dirname(absolutePath), { recursive: true });
    await requireOriginalContent(root, file);
    try {
      await writeFile(absolutePath, file.after);
    } catch (error) {
      // The rollback could not distinguish this partial write from another program's write.
      await Promise.allSettled([restoreFile(root, file)]);
      throw error;
    }
  }
}
