import { readProject, type Project } from "../project/project.js";
import type { SourceTree } from "./source-tree.js";
import { openWorkingCopy } from "./working-copy.js";

/** Parses the manifests of `source` in the cache slot `label`. The project's `root` is invalid after the call. */
export async function readSourceProject(source: SourceTree, label: string): Promise<Project> {
  await using copy = await openWorkingCopy(source, label);
  return await readProject({ root: copy.root, folder: source.folder });
}
