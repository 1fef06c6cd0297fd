import path from "node:path";
import { isMarkerTrue } from "../../project/requirements/markers.js";
import { satisfiesSpecifier } from "../../project/requirements/versions.js";
import { readFileIfExists } from "../../system/files.js";
import { getLineNumber } from "../../system/text-edits.js";
import type { BaselineEnvironment } from "../baseline-environment.js";
import type { BuildResult } from "../venv/editable-installs.js";
import { getNewVersions, type ResolvedUpgrade } from "./resolved-upgrade.js";
import { findDistributionMetadata } from "../venv/distribution-metadata.js";
import { listActiveDeclarations } from "./manifest-updates.js";
import type { Environment, ManifestLine } from "../types.js";
import { listPackageGroups, type PackageGroup } from "../resolution/resolver-input.js";

export interface RemovedExtra extends ManifestLine {
  name: string;
  extra: string;
}

/** The declared extras that the old version provides and the new one does not. uv only warns about them. */
export async function findRemovedExtras(upgrade: ResolvedUpgrade, baseline: Environment): Promise<RemovedExtra[]> {
  const removedExtras: RemovedExtra[] = [];
  for (const { name, extras, path, line } of listActiveDeclarations(upgrade)) {
    if (extras.length === 0 || !(name in getNewVersions(upgrade))) continue;
    const [oldMetadata, newMetadata] = await Promise.all(
      [baseline, upgrade.layout].map((environment) => findDistributionMetadata(environment.sitePackages, name)),
    );
    for (const extra of extras.filter(
      (extraName) => oldMetadata?.extras.includes(extraName) && newMetadata?.extras.includes(extraName) === false,
    )) {
      const isAlreadyRemoved = upgrade.extrasToRemove.some(
        (extraToRemove) => extraToRemove.name === name && extraToRemove.extra === extra,
      );
      if (!isAlreadyRemoved) removedExtras.push({ path, line, name, extra });
    }
  }
  return removedExtras;
}

/**
 * The requirements computed by code that still exclude the new version, according to the rebuilt package's metadata.
 */
export async function findComputedPins(
  upgrade: ResolvedUpgrade,
  buildResults: readonly BuildResult[],
): Promise<ManifestLine[]> {
  const { project, interpreter } = upgrade.context;
  const lines: ManifestLine[] = [];
  for (const { folder: directory, metadata } of buildResults) {
    const manifestPath = path.posix.join(
      directory,
      project.packages.find((localPackage) => localPackage.directory === directory)?.dynamic
        ? "setup.py"
        : "pyproject.toml",
    );
    for (const [name, to] of Object.entries(getNewVersions(upgrade))) {
      const computedDeclarations = listActiveDeclarations(upgrade).filter(
        (declaration) =>
          declaration.name === name &&
          declaration.path === manifestPath &&
          !declaration.specifierText &&
          !declaration.entry,
      );
      const excludesNewVersion = metadata?.requires.some((requirement) => {
        const isActive = ["", ...metadata.extras].some((extra) =>
          isMarkerTrue(requirement.marker, interpreter.version, extra),
        );
        return requirement.name === name && isActive && !satisfiesSpecifier(requirement.specifier, to);
      });
      if (excludesNewVersion ?? true) lines.push(...computedDeclarations);
      if (excludesNewVersion && computedDeclarations.length === 0)
        lines.push(await findFirstOccurrence(project.root, manifestPath, name));
    }
  }
  return lines;
}

/** Secondary lockfiles that list an upgraded package at a different version. */
export async function findStaleLockfiles(upgrade: ResolvedUpgrade): Promise<ManifestLine[]> {
  const { root, locks } = upgrade.context.project;
  const staleLines = locks.slice(1).flatMap((lock) => {
    const entry = lock.entries.find(
      ({ name, version }) => name in getNewVersions(upgrade) && version !== getNewVersions(upgrade)[name],
    );
    return entry ? [findFirstOccurrence(root, lock.path, entry.name)] : [];
  });
  return Promise.all(staleLines);
}

async function findFirstOccurrence(root: string, file: string, name: string): Promise<ManifestLine> {
  const bytes = await readFileIfExists(path.join(root, file));
  if (!bytes && file.endsWith("setup.py"))
    return findFirstOccurrence(root, file.replace(/setup\.py$/, "pyproject.toml"), name);
  const text = bytes?.toString() ?? "";
  const offset = text.search(new RegExp(`["']${name.replaceAll("-", "[-_.]")}(?![\\w-])|install_requires`, "i"));
  return { path: file, line: getLineNumber(text, Math.max(offset, 0)) };
}

/** A note for each edited requirements file that was not installed, and therefore not tested. */
export function formatUntestedPinNotes(
  { context }: ResolvedUpgrade,
  { current: baselineResolution }: BaselineEnvironment,
  edited: readonly string[],
): string[] {
  const listPaths = (packageGroups: PackageGroup[]): string[] =>
    packageGroups.flatMap(({ group }) => group.declarations.map((declaration) => declaration.path));
  const packageGroups = listPackageGroups(context.project);
  const installedFiles = new Set(listPaths(packageGroups.filter(({ id }) => id in baselineResolution.parts)));
  const untestedFiles = [...new Set(listPaths(packageGroups))].filter(
    (file) => edited.includes(file) && !installedFiles.has(file),
  );
  return untestedFiles.map((file) => `The requirement in ${file} was also updated, but that file was not installed.`);
}
