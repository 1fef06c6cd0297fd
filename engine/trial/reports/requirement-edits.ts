import { diffLines } from "diff";
import type { VersionChange } from "../../environments/types.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { truncateVersion } from "../../project/requirements/versions.js";

const VERSION_KEY_PATTERN = /^\s*"?version"?\s*[=:]/;

/** Returns the `versionChanges` that the edit of a manifest or lockfile from `before` to `after` makes. */
export function listChangesInEdit(
  versionChanges: readonly VersionChange[],
  before: string,
  after: string,
): VersionChange[] {
  const names = new Set(versionChanges.map(({ name }) => name).filter((name) => name !== "python"));
  const editedNames = new Set<string>();
  const pythonVersion = versionChanges.find(({ name }) => name === "python")?.to;
  // Matches 3.13 and py313.
  const pythonPattern = pythonVersion && `(?<![\\d.])${truncateVersion(pythonVersion, 2).replace(".", "\\.?")}(?!\\d)`;
  let precedingNames: string[] = [];
  for (const { added, removed, value } of diffLines(before, after)) {
    for (const line of value.split("\n")) {
      const tokens = line.replace(/(?:^|\s)#.*/, "").match(/[\w.-]+/g) ?? [];
      const lineNames = tokens.map(normalizeName).filter((name) => names.has(name));
      if (lineNames.length > 0) precedingNames = lineNames;
      if (!added && !removed) continue;
      // A lockfile has the version on a line of its own, after the package's name.
      const changedNames = VERSION_KEY_PATTERN.test(line) ? precedingNames : lineNames;
      for (const name of changedNames) editedNames.add(name);
      if (added && changedNames.length === 0 && pythonPattern && line.match(pythonPattern)) editedNames.add("python");
    }
  }
  return versionChanges.filter(({ name }) => editedNames.has(name));
}
