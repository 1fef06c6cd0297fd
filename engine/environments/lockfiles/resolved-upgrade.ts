import type { Requirement } from "../../project/types.js";
import type { Environment, VersionChange } from "../types.js";
import type { UvPip, Resolution } from "../uv/uv-pip.js";
import type { EnvironmentContext } from "../environment-context.js";

/** An upgrade that is resolved and installed, but not yet written to the manifests. */
export interface ResolvedUpgrade {
  context: EnvironmentContext;
  pip: UvPip;
  versionChanges: readonly VersionChange[];
  resolution: Resolution;
  /** The paths of the upgraded environment. */
  layout: Pick<Environment, "python" | "scriptsDirectory" | "sitePackages">;
  /** Set only when the interpreter is upgraded. */
  newPythonVersion: string | undefined;
  /** Requirements to declare. */
  addedRequirements: readonly Requirement[];
  lowerBoundsToRaise: readonly string[];
  extrasToRemove: readonly { name: string; extra: string }[];
  /** The replacement package's name, by replaced package name. */
  replacements: Record<string, string>;
  /** The groups that could not be installed together with the others. */
  failedGroupIds: readonly string[];
}

/** The new version of each upgraded or added package. */
export function getNewVersions({ versionChanges }: Pick<ResolvedUpgrade, "versionChanges">): Record<string, string> {
  return Object.fromEntries(versionChanges.flatMap(({ name, to }) => (to === null ? [] : [[name, to]])));
}

/**
 * The packages to add to a file that lists `listedNames` exhaustively: new transitive dependencies and new
 * declarations.
 */
export function listAddedPackages(upgrade: ResolvedUpgrade, listedNames: readonly string[]): string[] {
  const listedNameSet = new Set(listedNames);
  const hasRequestedPackage = upgrade.versionChanges.some(
    ({ name, why }) => why === "asked" && listedNameSet.has(name),
  );
  const declaredNames = [
    ...(hasRequestedPackage ? upgrade.addedRequirements.map(({ name }) => name) : []),
    ...listedNames.flatMap((name) => upgrade.replacements[name] ?? []),
  ];
  const { parents } = upgrade.resolution;
  const changedNames = new Set([...listedNames.filter((name) => name in getNewVersions(upgrade)), ...declaredNames]);
  for (const name of changedNames) {
    for (const [child, parentNames] of Object.entries(parents))
      if (parentNames.includes(name) && !listedNameSet.has(child)) changedNames.add(child);
  }
  return [...changedNames].filter((name) => !listedNameSet.has(name) && name in upgrade.resolution.versions).sort();
}

/**
 * The removed packages among `listedNames`. Empty if any listed package is unresolved, because it may depend on them.
 */
export function listRemovedPackages(
  { versionChanges, resolution }: ResolvedUpgrade,
  listedNames: readonly string[],
): string[] {
  const removedNames = listedNames.filter((name) =>
    versionChanges.some((versionChange) => versionChange.name === name && versionChange.to === null),
  );
  const isResolvedOrRemoved = (name: string): boolean => name in resolution.parents || removedNames.includes(name);
  return listedNames.every(isResolvedOrRemoved) ? removedNames : [];
}
