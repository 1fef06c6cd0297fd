import { readReleaseNotes, type ReleaseNotes } from "../../environments/planning/release-notes.js";
import type { UpgradedEnvironment } from "../../environments/upgraded-environment.js";
import { decodeSource } from "../../python/syntax/source-file.js";
import type { UpgradeAttempt } from "../upgrade-attempt.js";

/** Matches an attribute, a called name or a keyword argument. */
const USED_NAME_PATTERN = /(?<=\.)[A-Za-z_]\w+|\b[A-Za-z_]\w+(?=\(|=[^=])/g;

/** The release notes of the upgraded packages that have a changelog link or a matching entry. */
export async function collectReleaseNotes(
  attempt: UpgradeAttempt,
  { moves: versionChanges, environment }: UpgradedEnvironment,
): Promise<ReleaseNotes[]> {
  const releaseNotes: ReleaseNotes[] = [];
  for (const { name, from, to } of attempt.scope ? [] : versionChanges) {
    if (from === null || to === null) continue;
    const usedNames = await listUsedNames(attempt, name);
    releaseNotes.push(await readReleaseNotes(environment.sitePackages, { name, from }, usedNames));
  }
  return releaseNotes.filter(({ url, entries }) => url !== null || entries.length > 0);
}

/** The names on the unedited lines that use `library`. */
async function listUsedNames({ context, libraryUsages }: UpgradeAttempt, library: string): Promise<Set<string>> {
  const usedNames = new Set<string>();
  for (const [path, lineNumbers] of Object.entries(libraryUsages.get(library)?.lines ?? {})) {
    const lines = decodeSource((await context.newCopy.readOriginal(path)) ?? Buffer.alloc(0)).text.split(/\r?\n/);
    for (const lineNumber of lineNumbers)
      for (const name of lines[lineNumber - 1]?.match(USED_NAME_PATTERN) ?? []) usedNames.add(name);
  }
  return usedNames;
}
