import { runGitForList } from "../system/git/git.js";
import type { WorkingCopy } from "./working-copy.js";

/** Lists the Python files in `copy` that git tracks, without links, ignored files and env files. */
export async function listTrackedSourceFiles(copy: WorkingCopy): Promise<string[]> {
  const { root, fromCommit, uncommittablePaths } = copy.source;
  const listIndexedFiles = async (...args: string[]): Promise<Set<string>> =>
    new Set(await runGitForList(root, ["ls-files", "-z", "--cached", ...args]));
  const [trackedPaths, ignoredPaths] = await Promise.all([
    listIndexedFiles(),
    listIndexedFiles("--ignored", "--exclude-standard"),
  ]);
  return copy.files.filter(
    (path) =>
      /\.pyi?$/.test(path) &&
      !/(?:^|\/)\.env\b/i.test(path) &&
      copy.getBlobId(path) !== undefined &&
      (fromCommit || trackedPaths.has(path)) &&
      !ignoredPaths.has(path) &&
      !uncommittablePaths.has(path),
  );
}
