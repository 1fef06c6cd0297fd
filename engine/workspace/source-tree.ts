import { existsSync } from "node:fs";
import path from "node:path";
import { createTemporaryDirectory, getRelativePath } from "../system/files.js";
import { getCachePath } from "../system/paths.js";
import { listHiddenChanges } from "../system/git/git-index.js";
import { runGit, runGitForList, tryRunGit, type ProjectLocation } from "../system/git/git.js";
import { UptrialError } from "../system/errors.js";
import { getLastCommitDate, readTrailingUpgrades } from "../system/git/upgrade-commits.js";
import { readEnvFiles, type EnvFiles } from "./configuration/env-files.js";

export interface WorkingTree {
  /** The id of the git tree that committing all changes would produce. */
  tree: string;
  /** Null in a repository with no commit. */
  commit: string | null;
  /** Untracked files also make the working tree dirty. */
  dirty: boolean;
}

/** The input of a trial: the working tree, or one commit. */
export interface SourceTree extends ProjectLocation, WorkingTree, EnvFiles {
  /** The ISO date of the last commit that is not Uptrial's; today without a commit. */
  date: string;
  /** The versions that Uptrial's commits have upgraded packages to since `date`. */
  upgradedVersions: Record<string, string>;
  /** Whether the files come from `commit` instead of the working tree. If so, `dirty` is false. */
  fromCommit: boolean;
  /** The nearest tag that looks like a version. */
  tag: string | undefined;
  /** The ignored files that are copied, relative to the root. */
  ignoredFiles: string[];
  /** The copied paths that cannot be committed to this repository: submodule, ignored and private files. */
  uncommittablePaths: Pick<ReadonlySet<string>, "has">;
}

export interface SourceOptions {
  rev?: string;
  /** Ignored files to copy: paths, directories or patterns, relative to the project. */
  copy?: readonly string[];
  /** A file of variables to set for the tests, absolute or relative to the project. */
  envFile?: string;
  /** Omits an ignored conftest.py or pytest.ini, with which a change could decide its own verification. */
  excludeRunnerConfiguration?: boolean;
}

interface Commit {
  commit: string;
  tree: string;
}

/**
 * Options for git commands that use a temporary index in `directory`, without changing the user's repository or running
 * its hooks.
 */
export function getTemporaryIndexOptions(directory: string): { options: string[]; env: NodeJS.ProcessEnv } {
  const settings = ["splitIndex=false", "sparseCheckout=false", "fsmonitor=", `hooksPath=${directory}`];
  return {
    options: settings.flatMap((setting) => ["-c", `core.${setting}`]),
    env: { GIT_INDEX_FILE: path.join(directory, "index") },
  };
}

export async function readSourceTree(location: ProjectLocation, options: SourceOptions = {}): Promise<SourceTree> {
  const { root, folder } = location;
  const { rev, copy = [], excludeRunnerConfiguration } = options;
  const listIgnoredArgs = [
    "ls-files",
    "-z",
    "--full-name",
    "--others",
    "--ignored",
    "--exclude-standard",
    "--",
    ...copy,
  ];
  const [head, changes, ignoredFiles] = await Promise.all([
    readCommit(root, rev ?? "HEAD"),
    rev === undefined ? readChanges(root) : [],
    copy.length > 0 ? runGitForList(path.join(root, folder), listIgnoredArgs) : [],
  ]);
  if (rev !== undefined && !head) {
    throw new UptrialError("usage", `${rev} is not a commit of this repository.`, "Name a branch, a tag or a commit.");
  }
  const [date, { versions: upgradedVersions }, state, tag, envFiles] = await Promise.all([
    getLastCommitDate(root, [], head?.commit),
    readTrailingUpgrades(root, [], head?.commit),
    computeWorkingTreeState(root, head, changes),
    head && findNearestTag(root, head.commit),
    readEnvFiles(location, {
      configuredFile: options.envFile,
      ignoredFiles,
      commit: rev && head?.commit,
      excludeRunnerConfiguration,
    }),
  ]);
  const ignoredFileSet = new Set(ignoredFiles);
  const uncommittablePaths = {
    has: (file: string): boolean =>
      ignoredFileSet.has(file) ||
      envFiles.localFiles.has(file) ||
      envFiles.privateFiles.has(file) ||
      isInSubmodule(root, file),
  };
  return {
    root,
    folder,
    ...state,
    ...envFiles,
    date,
    upgradedVersions,
    fromCommit: rev !== undefined,
    tag,
    ignoredFiles,
    uncommittablePaths,
  };
}

export async function readWorkingTree({ root }: ProjectLocation): Promise<WorkingTree> {
  return computeWorkingTreeState(root, ...(await Promise.all([readCommit(root, "HEAD"), readChanges(root)])));
}

/** Returns a predicate for Uptrial's files in a repository: trial artifacts, and the cache if it is inside `root`. */
export function createUptrialFileMatcher(root: string): (file: string) => boolean {
  const cacheDirectory = getRelativePath(root, getCachePath());
  return (file) =>
    /(?:^|\/)\.uptrial\//.test(file) || (cacheDirectory !== undefined && file.startsWith(`${cacheDirectory}/`));
}

function isInSubmodule(root: string, file: string): boolean {
  const directory = path.posix.dirname(file);
  return directory !== "." && (existsSync(path.join(root, directory, ".git")) || isInSubmodule(root, directory));
}

async function readCommit(root: string, rev: string): Promise<Commit | undefined> {
  const args = ["log", "-1", "--no-show-signature", "--format=%H %T", "--end-of-options", `${rev}^{commit}`, "--"];
  const [commit, tree] = (await tryRunGit(root, args)).stdout.trim().split(" ");
  return commit && tree ? { commit, tree } : undefined;
}

async function findNearestTag(root: string, commit: string): Promise<string | undefined> {
  const { stdout } = await tryRunGit(root, ["describe", "--tags", "--abbrev=0", "--match", "*[0-9]*", commit]);
  return stdout.trim() || undefined;
}

interface FileChange {
  path: string;
  deleted: boolean;
}

async function readChanges(root: string): Promise<FileChange[]> {
  const args = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none"];
  const isUptrialFile = createUptrialFileMatcher(root);
  const [statusLines, hiddenChanges] = await Promise.all([runGitForList(root, args), listHiddenChanges(root)]);
  return statusLines
    .map((line) => ({ path: line.slice(3), deleted: /^(?:D[ D]|[^U]D)/.test(line) }))
    .concat(hiddenChanges)
    .filter((change) => !isUptrialFile(change.path));
}

async function computeWorkingTreeState(
  root: string,
  head: Commit | undefined,
  changes: FileChange[],
): Promise<WorkingTree> {
  const dirty = changes.length > 0;
  const tree = head && !dirty ? head.tree : await hashTree(root, head, changes);
  return { tree, commit: head?.commit ?? null, dirty };
}

/** Does not modify the repository: blobs are hashed but not stored, and tree objects go to a temporary directory. */
async function hashTree(root: string, head: Commit | undefined, changes: FileChange[]): Promise<string> {
  await using temporaryDirectory = await createTemporaryDirectory("uptrial-");
  const { options, env } = getTemporaryIndexOptions(temporaryDirectory.path);
  const updateIndex = (args: string[], lines: string[]): Promise<string> =>
    runGit(root, [...options, "update-index", "-z", ...args], {
      env,
      input: lines.map((line) => `${line}\0`).join(""),
    });
  const deletedPaths = new Set(changes.filter((change) => change.deleted).map((change) => change.path));
  const committedEntries = head ? await runGitForList(root, ["ls-tree", "-r", "-z", head.tree]) : [];
  const remainingEntries = committedEntries.filter((line) => !deletedPaths.has(line.slice(line.indexOf("\t") + 1)));
  // A path that ends in a slash is a nested repository.
  const changedPaths = changes
    .filter((change) => !change.deleted && !change.path.endsWith("/"))
    .map(({ path }) => path);
  await updateIndex(["--index-info"], remainingEntries);
  await updateIndex(["--add", "--remove", "--replace", "--info-only", "--stdin"], changedPaths);
  return await runGit(root, [...options, "write-tree", "--missing-ok"], {
    env: { ...env, GIT_OBJECT_DIRECTORY: temporaryDirectory.path },
  });
}
