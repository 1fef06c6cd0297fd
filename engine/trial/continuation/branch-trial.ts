import path from "node:path";
import { computeSha256, readFileIfExists } from "../../system/files.js";
import { isAncestor, listDefaultBranchRefs } from "../../system/git/base-commit.js";
import { runGit, tryRunGit, type ProjectLocation } from "../../system/git/git.js";
import { readWorkingTree } from "../../workspace/source-tree.js";
import { canAcceptChanges, listUnacceptedIds } from "../reports/change-format.js";
import { readAcceptances } from "../storage/acceptances.js";
import type { TrialRecord, TrialSummary } from "../storage/trial-schema.js";
import { readTrialRecord } from "../storage/trial-store.js";

/** The newest trial of the upgrade that the checked-out branch contains. */
export interface BranchTrial {
  trial: TrialRecord;
  /** Undefined if HEAD is detached. */
  branch: string | undefined;
  /** `verified` only while the working tree has exactly the content that passed; `stale` once that content changes. */
  status: "unverified" | "verified" | "stale";
  isDirty: boolean;
}

/** `trials` are newest first. Returns undefined if none applies to a commit that the default branch lacks. */
export async function readBranchTrial(
  location: ProjectLocation,
  trials: readonly TrialSummary[],
): Promise<BranchTrial | undefined> {
  const { root } = location;
  const candidates = trials.filter(({ base, branch, moves }) => (base ?? branch) && moves.length > 0);
  if (candidates.length === 0) return undefined;
  const defaultRefs = await listDefaultBranchRefs(root);
  const branch = (await tryRunGit(root, ["symbolic-ref", "--quiet", "--short", "HEAD"])).stdout.trim() || undefined;
  if (defaultRefs.includes(`refs/heads/${branch}`)) return undefined;
  const revListArgs = ["rev-list", "--max-count=1000", "HEAD", "--not", ...defaultRefs, "--"];
  const branchCommits = new Set((await tryRunGit(root, revListArgs)).stdout.split(/\r?\n/));
  for (const summary of candidates) {
    const isCommittedHere = summary.branch !== null && summary.branch === branch;
    if (!isCommittedHere && !summary.base) continue;
    const trial = await readTrialRecord(location, summary.id).catch(() => undefined);
    if (!trial || !(isCommittedHere || (trial.commit !== null && branchCommits.has(trial.commit)))) continue;
    const { tree, dirty: isDirty } = await readWorkingTree(location);
    const acceptedIds = await readAcceptances(location, trial.id);
    const isAccepted =
      canAcceptChanges(trial) && acceptedIds.length > 0 && listUnacceptedIds(trial, acceptedIds).length === 0;
    // An edit that the trial made, and that is not committed here, is part of what passed.
    const hasPassed = isCommittedHere
      ? trial.verdict === "pass"
      : (trial.verdict === "pass" || isAccepted) && trial.files.length === 0;
    const isTestedContent = isCommittedHere ? await hasOnlyTrialEdits(root, trial, isDirty) : tree === trial.tree;
    return { trial, branch, isDirty, status: !hasPassed ? "unverified" : isTestedContent ? "verified" : "stale" };
  }
  return undefined;
}

/** Whether the working tree is the tested tree with the edits of `trial`, and with no other change. */
async function hasOnlyTrialEdits(root: string, { tree, files }: TrialRecord, isDirty: boolean): Promise<boolean> {
  if (isDirty) return false;
  const { stdout, exitCode } = await tryRunGit(root, ["diff-tree", "-r", "-z", "--name-only", tree, "HEAD", "--"]);
  const editedPaths = new Set(files.map((file) => file.path));
  if (exitCode !== 0 || stdout.split("\0").some((file) => file && !editedPaths.has(file))) return false;
  const contents = await Promise.all(files.map((file) => readFileIfExists(path.join(root, file.path))));
  return contents.every((bytes, index) => bytes && computeSha256(bytes) === files[index]?.after);
}

/** Returns the branches that HEAD can be reviewed against: the default branch, or else every one that lacks HEAD. */
export async function listBaseCandidates(root: string): Promise<string[]> {
  const defaultRefs = await listDefaultBranchRefs(root);
  const listArgs = ["for-each-ref", "--no-contains=HEAD", "--sort=-committerdate", "--format=%(refname:short)"];
  const listBranches = async (patterns: string[]): Promise<string[]> =>
    (await runGit(root, [...listArgs, ...patterns])).split(/\r?\n/).filter(Boolean);
  if (defaultRefs.length === 0) return listBranches(["refs/heads", "refs/remotes"]);
  const [localBranch, remoteBranch] = await listBranches(defaultRefs).then((names) =>
    names.toSorted((a, b) => a.length - b.length),
  );
  if (!localBranch) return [];
  // A bot branches from the remote, which may have commits that the local branch lacks.
  return [remoteBranch && (await isAncestor(root, localBranch, remoteBranch)) ? remoteBranch : localBranch];
}
