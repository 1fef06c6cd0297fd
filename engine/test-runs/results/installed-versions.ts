import { eq, valid } from "@renovatebot/pep440";
import { normalizeName } from "../../project/requirements/package-name.js";

const METADATA_DIRECTORY = /^(.+?)-(\d[^-]*)(?:-.*)?\.(?:dist|egg)-info$/;

/**
 * The package versions that the test processes saw, from `listings` of their metadata directories. A version that
 * differs from `expected` in any listing takes precedence, so a package replaced during the run is detected.
 */
export function getInstalledVersions(
  listings: readonly string[][],
  expected: Record<string, string>,
): Record<string, string> {
  const installed = new Map<string, string>();
  const expectedVersions = new Map(Object.entries(expected));
  for (const directories of new Map(listings.map((listing) => [listing.join(), listing])).values()) {
    // The first entry on `sys.path` is the one that is imported.
    for (const [name, version] of new Map(directories.flatMap(parseMetadataDirectory).reverse())) {
      const expectedVersion = expectedVersions.get(name);
      if (expectedVersion === undefined || !isSameVersion(version, expectedVersion)) installed.set(name, version);
      else if (!installed.has(name)) installed.set(name, expectedVersion);
    }
  }
  return Object.fromEntries(installed);
}

function parseMetadataDirectory(directory: string): [string, string][] {
  const [, name, version] = METADATA_DIRECTORY.exec(directory) ?? [];
  return name && version ? [[normalizeName(name), version]] : [];
}

function isSameVersion(metadataVersion: string, version: string): boolean {
  const normalizeVersion = (text: string): string => text.replace(/[^a-z\d.]+/gi, "_");
  return (
    normalizeVersion(metadataVersion) === normalizeVersion(version) ||
    Boolean(valid(metadataVersion) && valid(version) && eq(metadataVersion, version))
  );
}
