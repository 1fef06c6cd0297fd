import { lstatSync } from "node:fs";
import path from "node:path";
import { createTemporaryDirectory, ignoreMissingFile } from "../files.js";
import { runGit, runGitForList } from "./git.js";

const INDEX_FLAGS = ["skip-worktree", "assume-unchanged"] as const;

/** An index entry that git does not compare with the working tree. */
interface FlaggedEntry {
  path: string;
  /** The entry as `update-index --index-info` reads it. */
  indexInfo: string;
  flags: Record<(typeof INDEX_FLAGS)[number], boolean>;
}

/** The local changes that `git status` omits, because the file is marked skip-worktree or assume-unchanged. */
export async function listHiddenChanges(root: string): Promise<{ path: string; deleted: boolean }[]> {
  // An absent skip-worktree file is outside a sparse checkout, not deleted.
  const entries = (await listFlaggedEntries(root)).filter(
    (entry) => !entry.flags["skip-worktree"] || hasDirectoryEntry(path.join(root, entry.path)),
  );
  if (entries.length === 0) return [];
  await using directory = await createTemporaryDirectory("uptrial-index-");
  const env = { GIT_INDEX_FILE: path.join(directory.path, "index") };
  const options = ["splitIndex=false", "sparseCheckout=false", "ignoreStat=false", "fsmonitor="]
    .concat(`hooksPath=${directory.path}`)
    .flatMap((setting) => ["-c", `core.${setting}`]);
  // A temporary index has the entries without their flags, so git compares them, through the usual filters.
  const input = entries.map(({ indexInfo }) => `${indexInfo}\0`).join("");
  await runGit(root, [...options, "update-index", "-z", "--index-info"], { env, input });
  await runGit(root, [...options, "update-index", "-q", "--unmerged", "--refresh"], { env });
  const changedPaths = await runGitForList(root, [...options, "diff-files", "-z", "--name-only"], { env });
  return changedPaths.map((file) => ({ path: file, deleted: !hasDirectoryEntry(path.join(root, file)) }));
}

/** Stages `paths`, including those marked skip-worktree or assume-unchanged, which keep their flags. */
export async function stageFiles(root: string, paths: readonly string[]): Promise<void> {
  const entries = (await listFlaggedEntries(root)).filter((entry) => paths.includes(entry.path));
  const updateIndex = async (option: string, files: readonly string[]): Promise<void> => {
    const input = files.map((file) => `${file}\0`).join("");
    if (input) await runGit(root, ["update-index", option, "-z", "--stdin"], { input });
  };
  const updateFlags = async (prefix: "--" | "--no-"): Promise<void> => {
    for (const flag of INDEX_FLAGS) {
      const flaggedPaths = entries.filter(({ flags }) => flags[flag]).map((entry) => entry.path);
      await updateIndex(prefix + flag, flaggedPaths);
    }
  };
  try {
    await updateFlags("--no-");
    await updateIndex("--add", paths);
  } finally {
    await updateFlags("--");
  }
}

async function listFlaggedEntries(root: string): Promise<FlaggedEntry[]> {
  // The tag is `S` for skip-worktree, and in lower case for assume-unchanged.
  return (await runGitForList(root, ["ls-files", "-z", "-v", "--stage"]))
    .filter((line) => /^[Sa-z]/.test(line))
    .map((line) => ({
      path: line.slice(line.indexOf("\t") + 1),
      indexInfo: line.slice(2),
      flags: { "skip-worktree": /^s/i.test(line), "assume-unchanged": /^[a-z]/.test(line) },
    }));
}

function hasDirectoryEntry(file: string): boolean {
  try {
    return lstatSync(file, { throwIfNoEntry: false }) !== undefined;
  } catch (error) {
    return ignoreMissingFile(false)(error);
  }
}
