import path from "node:path";
import { createTemporaryDirectory } from "../../system/files.js";
import { runGit, runGitForList, tryRunGit } from "../../system/git/git.js";
import { UptrialError } from "../../system/errors.js";
import { BRANCH_REFLOG_SUBJECT } from "../../system/git/upgrade-commits.js";
import type { EditedFile } from "../storage/trial-store.js";
import type { TrialRecord } from "../storage/trial-schema.js";

/** Throws if `name` is not a valid branch name, or conflicts with an existing branch. */
export async function requireAvailableBranchName(root: string, name: string): Promise<void> {
  const formatCheck = await tryRunGit(root, ["check-ref-format", "--branch", name]);
  if (formatCheck.exitCode !== 0 || formatCheck.stdout.trim() !== name) {
    throw new UptrialError("usage", `"${name}" is not a valid git branch name.`, "Choose another name.");
  }
  const conflictingBranch = (await listBranches(root)).find((branch) => hasRefConflict(branch, name));
  if (conflictingBranch)
    throw new UptrialError(
      "refused",
      `The branch ${conflictingBranch} already exists.`,
      "Choose another name, or delete it.",
    );
}

export async function generateBranchName(root: string, { moves: versionChanges, id }: TrialRecord): Promise<string> {
  const requestedChanges = versionChanges.filter((versionChange) => versionChange.why === "asked");
  const description =
    requestedChanges.length > 2
      ? `upgrades-${id.slice(0, 8)}`
      : requestedChanges.map((versionChange) => `${versionChange.name}-${versionChange.to}`).join("-");
  const existingBranches = await listBranches(root);
  const baseName = `uptrial${existingBranches.includes("uptrial") ? "-" : "/"}${description.replace(/[^\w.-]/g, "-") || id}`;
  let name = baseName;
  for (let suffix = 2; existingBranches.some((branch) => hasRefConflict(branch, name)); suffix++)
    name = `${baseName}-${suffix}`;
  return name;
}

/**
 * Commits `files` on top of `parentCommit`, with git's filters and signing. Changes no ref, index or working tree file.
 */
export async function commitFiles(
  root: string,
  parentCommit: string,
  files: readonly EditedFile[],
  message: string,
): Promise<string> {
  await using temporaryDirectory = await createTemporaryDirectory("uptrial-index-");
  const env = { GIT_INDEX_FILE: path.join(temporaryDirectory.path, "index") };
  await runGit(root, ["read-tree", parentCommit], { env });
  const modes = await readTrackedModes(root, env);
  const entries: string[] = [];
  for (const file of files) {
    const mode = file.before === null ? "100644" : modes.get(file.path);
    if (!mode?.startsWith("100")) {
      const message = `The trial edited ${file.path}, which is not a file of this repository's commit.`;
      throw new UptrialError(
        "refused",
        message,
        "Apply that edit manually from the trial's changes.patch, and try again.",
      );
    }
    if (file.before ? !(await matchesCommit(root, parentCommit, file.path, file.before)) : modes.has(file.path)) {
      const message = `The trial edited a version of ${file.path} that differs from the committed one.`;
      throw new UptrialError("refused", message, { code: "revertLocalChanges" });
    }
    const blob = await runGit(root, ["hash-object", "-w", "--stdin", `--path=${file.path}`], {
      input: file.after,
      env,
    });
    entries.push(`${mode} ${blob}\t${file.path}\0`);
  }
  await runGit(root, ["update-index", "-z", "--index-info"], { env, input: entries.join("") });
  const tree = await runGit(root, ["write-tree"], { env });
  const shouldSign = (await tryRunGit(root, ["config", "--type=bool", "commit.gpgSign"])).stdout.trim() === "true";
  return await runGit(root, ["commit-tree", ...(shouldSign ? ["-S"] : []), "-p", parentCommit, tree], {
    input: message,
    interactive: shouldSign,
  });
}

export async function createBranch(root: string, name: string, commit: string): Promise<void> {
  // The empty old value makes git fail if the branch was created concurrently.
  await runGit(root, ["update-ref", "-m", BRANCH_REFLOG_SUBJECT, `refs/heads/${name}`, commit, ""]);
}

/** Whether `content` is the file `name` of `commit`, with or without git's filters and line ending conversion. */
async function matchesCommit(root: string, commit: string, name: string, content: Buffer): Promise<boolean> {
  const committedId = await runGit(root, ["rev-parse", `${commit}:${name}`]);
  for (const option of ["--no-filters", `--path=${name}`]) {
    if ((await runGit(root, ["hash-object", "--stdin", option], { input: content })) === committedId) return true;
  }
  return false;
}

async function readTrackedModes(root: string, env: NodeJS.ProcessEnv): Promise<Map<string, string>> {
  const entries = await runGitForList(root, ["ls-files", "-z", "--stage"], { env });
  return new Map(entries.map((entry) => [entry.slice(entry.indexOf("\t") + 1), entry.slice(0, 6)]));
}

async function listBranches(root: string): Promise<string[]> {
  return (await runGit(root, ["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"])).split(/\r?\n/);
}

/** Refs are stored as files, so `a` and `a/b` cannot both exist. */
function hasRefConflict(a: string, b: string): boolean {
  return `${a}/`.startsWith(`${b}/`) || `${b}/`.startsWith(`${a}/`);
}
