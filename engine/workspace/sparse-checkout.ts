import { lstatSync, mkdirSync } from "node:fs";
import path from "node:path";
import { removePath } from "../system/files.js";
import { runGit, runGitForList } from "../system/git/git.js";
import { getTemporaryIndexOptions } from "./source-tree.js";

/** Writes the files that a sparse checkout omits from the index to `outputDirectory`, and returns their paths. */
export async function checkOutOmittedFiles(
  repository: string,
  outputDirectory: string,
  temporaryDirectory: string,
): Promise<string[]> {
  const getPath = (entry: string): string => entry.slice(entry.indexOf("\t") + 1);
  const entries = (await runGitForList(repository, ["ls-files", "-z", "-t", "--stage"]))
    .filter((line) => line.startsWith("S ") && !isPresent(path.join(repository, getPath(line))))
    .map((line) => line.slice("S ".length));
  if (entries.length === 0) return [];
  const { options, env } = getTemporaryIndexOptions(temporaryDirectory);
  mkdirSync(outputDirectory, { recursive: true });
  await removePath(path.join(temporaryDirectory, "index"));
  const input = entries.map((entry) => `${entry}\0`).join("");
  await runGit(repository, [...options, "update-index", "-z", "--index-info"], { env, input });
  await runGit(repository, [...options, "checkout-index", "--all", `--prefix=${outputDirectory}/`], { env });
  return entries.map(getPath);
}

function isPresent(file: string): boolean {
  try {
    lstatSync(file);
    return true;
  } catch {
    return false;
  }
}
