// The state of a repository that the editor displays or watches.
import path from "node:path";
import { listFiles, runGit, runGitForList, tryRunGit } from "../../system/git/git.js";
import type { TrialSummary } from "../../trial/storage/trial-schema.js";
import { listTrials } from "../../trial/storage/trial-store.js";

export interface TrialHistoryEntry extends TrialSummary {
  /** `branch`, or null if it has been deleted or renamed since the commit. */
  existingBranch: string | null;
}

export async function listTrialHistory(directory: string): Promise<TrialHistoryEntry[]> {
  const trials = await listTrials(directory);
  const branches = [...new Set(trials.flatMap(({ branch }) => branch ?? []))];
  const refs = branches.map((branch) => `refs/heads/${branch}`);
  const output =
    refs.length > 0 ? (await tryRunGit(directory, ["for-each-ref", "--format=%(refname)", ...refs])).stdout : "";
  const existingRefs = new Set(output.split(/\r?\n/));
  return trials.map((trial) => ({
    ...trial,
    existingBranch: existingRefs.has(`refs/heads/${trial.branch}`) ? trial.branch : null,
  }));
}

/** Like `listFiles`, but omits tracked files that have been deleted from the working tree. */
export async function listExistingFiles(root: string): Promise<string[]> {
  const [files, deletedFiles] = await Promise.all([
    listFiles(root),
    runGitForList(root, ["ls-files", "-z", "--deleted"]),
  ]);
  const deletedPaths = new Set(deletedFiles);
  return files.filter((file) => !deletedPaths.has(file));
}

/** Returns the directories that contain HEAD and the branches. They differ in a linked worktree. */
export async function getGitDirectories(root: string): Promise<string[]> {
  const output = await runGit(root, ["rev-parse", "--git-dir", "--git-common-dir"]);
  return [...new Set(output.split(/\r?\n/).map((directory) => path.resolve(root, directory)))];
}
