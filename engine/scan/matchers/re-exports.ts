import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { normalizeName } from "../../project/requirements/package-name.js";
import { hasPathPrefix } from "../../python/semantics/inferred-value.js";
import { memoize, memoizeWeakly } from "../../python/syntax/memoize.js";
import { readDistribution } from "../../release-api/distribution.js";
import { ignoreMissingFile } from "../../system/files.js";
import type { UpgradedLibraries, UpgradedLibrary } from "../upgraded-libraries.js";

/** A module of an installed distribution that requires `library`, and so may re-export its names. */
interface DependentModule {
  module: string;
  library: UpgradedLibrary;
}

/** Empty outside a trial, where a release's directory contains no other distribution. */
export const listDependentModules = memoizeWeakly(({ all }: UpgradedLibraries): DependentModule[] => {
  const getRequirements = memoize(readRequirements);
  return all.flatMap((library) => {
    const directory = library.directories?.to;
    if (!directory) return [];
    return getRequirements(directory)
      .filter(({ name, requires }) => requires.includes(library.name) && !all.some((other) => other.name === name))
      .flatMap(({ name }) => readDistribution(directory, name).modules.map((module) => ({ module, library })));
  });
});

/** Converts `accessPath`, in a package that re-exports an upgraded library's symbol, to the path in that library. */
export function resolveReExport(libraries: UpgradedLibraries, accessPath: string): string | undefined {
  const dottedName = /^[\w.]*/.exec(accessPath)?.[0] ?? "";
  for (const { module, library } of listDependentModules(libraries)) {
    if (!library.releases || !hasPathPrefix(dottedName, module)) continue;
    const { from, to } = library.releases;
    const [oldName, newName] = [from, to].map((release) => {
      const lookup = release.lookUp(dottedName);
      return lookup.state === "present" && lookup.api.kind !== "value" ? lookup.api.name : undefined;
    });
    if (oldName && newName && [oldName, newName].every((name) => libraries.findLibrary(name) === library))
      return from.getPublicName(oldName) + accessPath.slice(dottedName.length);
  }
  return undefined;
}

/** Lists the distributions in `directory`, each with the names that it requires without an extra. */
function readRequirements(directory: string): { name: string; requires: string[] }[] {
  const entries = readdirSync(directory).filter((entry) => entry.endsWith(".dist-info"));
  return entries.map((entry) => ({
    name: normalizeName(entry.split("-", 1)[0] ?? ""),
    requires:
      readMetadata(path.join(directory, entry))
        .match(/(?<=^Requires-Dist: )[\w.-]+(?!.*\bextra\b)/gm)
        ?.map(normalizeName) ?? [],
  }));
}

function readMetadata(distInfoDirectory: string): string {
  try {
    return readFileSync(path.join(distInfoDirectory, "METADATA"), "latin1");
  } catch (error) {
    return ignoreMissingFile("")(error);
  }
}
