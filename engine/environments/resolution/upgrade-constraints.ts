import type { Project, Requirement } from "../../project/types.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { createRequirement } from "../../project/requirements/requirement.js";
import { satisfiesSpecifier, compareVersions, getExactVersion } from "../../project/requirements/versions.js";
import { UptrialError } from "../../system/errors.js";
import type { VersionChange, UpgradeTarget } from "../types.js";
import type { UvPip, Resolution } from "../uv/uv-pip.js";
import { findLatestVersion } from "./latest-versions.js";
import type { NextStep } from "../../system/next-actions.js";

/** Resolves the version of each target, and maps each replaced package to its replacement. */
export async function resolveTargetVersions(
  pip: UvPip,
  project: Project,
  targets: readonly UpgradeTarget[],
  currentVersions: Record<string, string>,
): Promise<{ versions: Record<string, string>; replacements: Record<string, string> }> {
  const versionEntries = await Promise.all(
    targets.map(async (target): Promise<[string, string]> => {
      const name = normalizeName(target.name);
      const currentName = normalizeName(target.replaces ?? name);
      const isUsed =
        currentName in currentVersions || project.declarations.some((declaration) => declaration.name === currentName);
      if (isUsed && target.version) return [name, target.version];
      const latestVersion = await findLatestVersion(pip, name);
      if (!isUsed) {
        const next: NextStep =
          project.declarations.length > 0 ? { code: "checkPackageName" } : { code: "specifyManifestDirectory" };
        throw new UptrialError(
          "usage",
          `The project does not use ${name}: no manifest, lockfile or dependency requires it.`,
          next,
        );
      }
      const currentVersion = currentVersions[name];
      return [
        name,
        currentVersion && compareVersions(currentVersion, latestVersion) > 0 ? currentVersion : latestVersion,
      ];
    }),
  );
  const replacements = targets.flatMap(({ name, replaces }) =>
    replaces ? [[normalizeName(replaces), normalizeName(name)] as const] : [],
  );
  return { versions: Object.fromEntries(versionEntries), replacements: Object.fromEntries(replacements) };
}

/** Requires a version above the current one, and matching `version` if that is given. */
export function toDependentUpgradeConstraint(
  { name, version }: UpgradeTarget,
  currentVersions: Record<string, string>,
): Requirement {
  const currentVersion = currentVersions[normalizeName(name)];
  const specifiers = [currentVersion && `>${currentVersion.replace(/\+.*/, "")}`, version && `==${version}`];
  return createRequirement(normalizeName(name), specifiers.filter(Boolean).join(","));
}

/** Returns no constraint if the installed version already satisfies `requirement`. */
export function toAdditionConstraints(
  requirement: Requirement,
  installedVersions: Record<string, string>,
): Requirement[] {
  const currentVersion = installedVersions[requirement.name];
  return currentVersion && satisfiesSpecifier(requirement.specifier, currentVersion) ? [] : [requirement];
}

/** The exact pins of the project, for packages that are declared but were not installed. */
export function getPinnedVersions(
  { declarations }: Project,
  isMarkerActive: (marker?: string) => boolean,
): Record<string, string> {
  const pins = declarations.flatMap(({ name, specifier, marker }) => {
    const version = getExactVersion(specifier);
    return version && isMarkerActive(marker) ? [[name, version] as const] : [];
  });
  return Object.fromEntries(pins.toReversed());
}

/** The version changes from `oldVersions` to a resolution, sorted by reason (requested first), then by name. */
export function diffVersions(
  oldVersions: Record<string, string>,
  { versions, urls }: Resolution,
  getReason: (name: string) => VersionChange["why"],
): VersionChange[] {
  const reasonOrder: VersionChange["why"][] = ["asked", "companion", "required"];
  return [...new Set([...Object.keys(oldVersions), ...Object.keys(versions)])]
    .filter((name) => !(name in urls))
    .map((name): VersionChange => ({
      name,
      from: oldVersions[name] ?? null,
      to: versions[name] ?? null,
      why: getReason(name),
    }))
    .filter(({ from, to }) => from === null || to === null || compareVersions(from, to) !== 0)
    .sort((a, b) => reasonOrder.indexOf(a.why) - reasonOrder.indexOf(b.why) || a.name.localeCompare(b.name));
}
