import { posix } from "node:path";
import type { Project } from "./types.js";

const MANIFEST_NAMES = new Set(["pyproject.toml", "uptrial.toml", "setup.py", "setup.cfg", "Pipfile"]);

/**
 * Returns the directories below the project that are separate projects, to which its pins do not apply. Workspace
 * members and path dependencies share its environment and are excluded. `files` are relative to the repository root.
 */
export function findNestedProjects(
  { folder: projectDirectory, packages }: Project,
  files: readonly string[],
): string[] {
  const packageDirectories = new Set([projectDirectory, ...packages.map((projectPackage) => projectPackage.directory)]);
  const directories = files
    .filter((file) => MANIFEST_NAMES.has(posix.basename(file)) && file.includes("/"))
    .map((file) => posix.dirname(file));
  return [...new Set(directories)].filter(
    (directory) =>
      (projectDirectory === "" || directory.startsWith(`${projectDirectory}/`)) &&
      !packageDirectories.has(directory) &&
      !isImportPackage(directory, files),
  );
}

/** A `setup.py` beside an `__init__.py` is an ordinary module, not a manifest. */
export function isImportPackage(directory: string, files: readonly string[]): boolean {
  return files.includes(`${directory}/__init__.py`);
}
