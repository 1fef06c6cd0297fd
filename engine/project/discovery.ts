import path from "node:path";

export const MANIFEST_GLOB =
  "**/{pyproject.toml,uptrial.toml,setup.py,setup.cfg,Pipfile,*requirements*.txt,*requirements*.in,requirements/*.txt,requirements/*.in}";

export const LOCKFILE_GLOB = "**/{uv.lock,poetry.lock,pdm.lock,Pipfile.lock,pylock*.toml}";

export const SOURCE_GLOB = "**/*.{py,ipynb}";

const EXCLUDED_DIRECTORY_PATTERN = /(?:^|\/)(?:\.[^/]+|docs?|tests?|fixtures|examples?|vendor|build)\//;

/**
 * Returns the project directories, given the `manifestPaths` of one workspace directory. All paths are relative to that
 * directory and use `/`. A directory with only requirements files is a project only if no ancestor is one.
 */
export function findProjectDirectories(manifestPaths: readonly string[]): string[] {
  const includedPaths = manifestPaths.filter((file) => !EXCLUDED_DIRECTORY_PATTERN.test(file));
  const candidates = (includedPaths.length > 0 ? includedPaths : manifestPaths).map((file) => ({
    directory: path.posix.dirname(file).replace(/(?:^|\/)requirements$|^\.$/, ""),
    isRequirementsFile: /\.(?:txt|in)$/.test(file),
  }));
  const directories = [...new Set(candidates.map(({ directory }) => directory))];
  const isNested = (directory: string): boolean =>
    directories.some((ancestor) => ancestor !== directory && (ancestor === "" || directory.startsWith(`${ancestor}/`)));
  const projects = candidates.filter(
    ({ directory, isRequirementsFile }) => !isRequirementsFile || !isNested(directory),
  );
  return [...new Set(projects.map(({ directory }) => directory))].sort();
}
