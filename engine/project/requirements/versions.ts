import { compare, explain, satisfies, valid } from "@renovatebot/pep440";

export function isVersion(text: string): boolean {
  return valid(text) !== null;
}

/** Compares two versions by PEP 440, or as text if either is invalid. */
export function compareVersions(a: string, b: string): number {
  return isVersion(a) && isVersion(b) ? compare(a, b) : a.localeCompare(b, "en", { numeric: true });
}

export function satisfiesSpecifier(specifier: string, version: string): boolean {
  return specifier === "" || satisfies(version, specifier, { prereleases: true });
}

/** Returns the version that `specifier` pins with `==` or `===`, if any. */
export function getExactVersion(specifier: string): string | undefined {
  return /(?:^|,)===?([^,*=]+)(?:,|$)/.exec(specifier)?.[1];
}

/** Returns the inclusive lower bound of `specifier`, if any. */
export function getLowerBound(specifier: string): string | undefined {
  return /(?:>=|~=|==)\s*([\d.]*\d)/.exec(specifier)?.[1];
}

/** Returns [1, 2, 3] for 1.2.3rc1. */
export function getReleaseSegments(version: string): number[] {
  return explain(version)?.release ?? [0];
}

/** Returns the first `segmentCount` release segments of `version`, padded with zeros. */
export function truncateVersion(version: string, segmentCount: number): string {
  const segments = getReleaseSegments(version);
  return Array.from({ length: segmentCount }, (_, index) => segments[index] ?? 0).join(".");
}

/** Truncates `version` to `segmentCount` segments and increments the last: 2.2 for ("2.1.3", 2). */
export function getNextVersion(version: string, segmentCount: number): string {
  return truncateVersion(version, segmentCount).replace(/\d+$/, (lastSegment) => String(Number(lastSegment) + 1));
}

/** Returns the versions compatible with `version` under semantic versioning: `2.*` for 2.1.3, `0.27.*` for 0.27.2. */
export function getCompatibleRange(version: string): string {
  const epoch = /^\d+!/.exec(version)?.[0] ?? "";
  return `${epoch}${truncateVersion(version, getReleaseSegments(version)[0] === 0 ? 2 : 1)}.*`;
}
