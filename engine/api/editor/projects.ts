import { realpath } from "node:fs/promises";
import path from "node:path";
import { isImportPackage } from "../../project/nested-projects.js";
import { findProject } from "../../project/project.js";
import { getRelativePath } from "../../system/files.js";
import { locateRepository } from "../../system/git/git.js";

/** The location of a project. Its paths match the editor's: symbolic links are not resolved. */
export interface ProjectPaths {
  directory: string;
  /** The base of the engine's relative paths: the repository root if `inGit`, else `directory`. */
  root: string;
  /** `directory`, relative to `root`. */
  folder: string;
  inGit: boolean;
}

/** Locates the project that contains `directory`. Returns undefined if `directory` is not in a git repository. */
export async function locateProjectPaths(directory: string): Promise<ProjectPaths | undefined> {
  // Errors from git or a manifest are reported later, when the project is used.
  const location = await locateRepository(directory).catch(() => undefined);
  if (!location) return undefined;
  const { folder } = await findProject(location).catch(() => location);
  const unresolvedRoot = path.resolve(
    directory,
    path.relative(path.join(location.root, location.folder), location.root),
  );
  const root = (await realpath(unresolvedRoot)) === (await realpath(location.root)) ? unresolvedRoot : location.root;
  return { directory: path.join(root, folder), root, folder, inGit: true };
}

/** Returns the directories of the `projects` inside `outerProject`, except `packageDirectories`, which share its environment. */
export function getNestedDirectories(
  outerProject: ProjectPaths,
  projects: ProjectPaths[],
  packageDirectories: string[],
  files: string[],
): string[] {
  return projects
    .map(({ directory }) => directory)
    .filter((directory) => {
      const relativePath = getRelativePath(outerProject.root, directory) ?? "";
      return (
        getRelativePath(outerProject.directory, directory) &&
        !packageDirectories.includes(relativePath) &&
        !isImportPackage(relativePath, files)
      );
    });
}
