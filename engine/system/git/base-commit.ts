import { UptrialError } from "../errors.js";
import { runGit, tryRunGit } from "./git.js";

const CONVENTIONAL_DEFAULT_BRANCHES = ["main", "master", "trunk", "develop"];

/** Returns the merge base of `base` and `rev`, so that later commits on `base` are not attributed to the change. */
export async function findMergeBase(root: string, base: string, rev = "HEAD"): Promise<string> {
  const args = ["rev-parse", "--verify", "--quiet", "--end-of-options", `${base}^{commit}`];
  const { stdout, exitCode } = await tryRunGit(root, args);
  if (exitCode !== 0) {
    throw new UptrialError(
      "usage",
      `${base} is not a commit of this repository.`,
      "Specify a branch or a commit, and fetch it first if the clone is shallow.",
    );
  }
  const commit = stdout.trim();
  return (await tryRunGit(root, ["merge-base", "--end-of-options", commit, rev])).stdout.trim() || commit;
}

/** Returns the local and remote refs of the default branch: origin's HEAD, or else the first conventional name. */
export async function listDefaultBranchRefs(root: string): Promise<string[]> {
  const [originHead, refList] = await Promise.all([
    tryRunGit(root, ["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"]),
    runGit(root, ["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes/origin"]),
  ]);
  const refs = new Set(refList.split(/\r?\n/));
  const names = [originHead.stdout.trim().replace("refs/remotes/origin/", ""), ...CONVENTIONAL_DEFAULT_BRANCHES];
  const refsByName = names.map((name) =>
    [`refs/heads/${name}`, `refs/remotes/origin/${name}`].filter((ref) => refs.has(ref)),
  );
  return refsByName.find((branchRefs) => branchRefs.length > 0) ?? [];
}

export async function isAncestor(root: string, ancestor: string, descendant: string): Promise<boolean> {
  return (await tryRunGit(root, ["merge-base", "--is-ancestor", ancestor, descendant])).exitCode === 0;
}
