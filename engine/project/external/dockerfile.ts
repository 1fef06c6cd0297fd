import type { Manifest } from "../manifest.js";
import { satisfiesSpecifier, truncateVersion } from "../requirements/versions.js";
import type { Declaration } from "../types.js";
import { readPipCommands } from "./pip-commands.js";

export const PYTHON_IMAGE_PATTERN = /^FROM[ \t]+(?:--\S+[ \t]+)?(?:\S+\/)?python:(3\.\d+(?:\.\d+)?)/gim;
const PYTHON_ARGUMENT_PATTERN = /^ARG[ \t]+PYTHON_?VERSION=["']?(3\.\d+(?:\.\d+)?)/gim;

/** The Python minor versions with an official image on each distribution release, from docker-library/python. */
const PYTHON_RANGE_BY_DISTRIBUTION = new Map([
  ["buster", "<=3.11"],
  ["bullseye", "<=3.13"],
  ["bookworm", "<=3.15"],
  ["trixie", ">=3.9"],
  ["alpine3.16", "<=3.11"],
  ["alpine3.17", "<=3.12"],
  ["alpine3.18", "<=3.12"],
  ["alpine3.19", "<=3.13"],
  ["alpine3.20", "<=3.13"],
  ["alpine3.21", ">=3.9,<=3.14"],
  ["alpine3.22", ">=3.9,<=3.14"],
  ["alpine3.23", ">=3.10,<=3.15"],
  ["alpine3.24", ">=3.10,<=3.15"],
  ["alpine3.25", ">=3.11,<=3.15"],
]);

export function readDockerfile(file: Manifest): Declaration[] {
  const readVersions = (pattern: RegExp): Declaration[] =>
    [...file.text.matchAll(pattern)].map(({ 0: matchText, 1: version = "", index }) =>
      file.createPythonPin(version, index + matchText.length - version.length),
    );
  return [
    ...readVersions(PYTHON_IMAGE_PATTERN),
    // The tags that a build argument expands to are unknown, so it is not editable.
    ...readVersions(PYTHON_ARGUMENT_PATTERN).map((declaration) => ({ ...declaration, specifierText: undefined })),
    ...readPipCommands(file, { start: 0, end: file.text.length }),
  ];
}

/**
 * Whether the tag that `oldVersion` and `suffix` form exists for `newVersion` too. An image is built only on the
 * distribution releases that are current at its time, and a digest identifies the old image.
 */
export function canUpdateImageTag(oldVersion: string, suffix: string, newVersion: string): boolean {
  if (["", "-slim", "-alpine"].includes(suffix)) return true;
  const range = PYTHON_RANGE_BY_DISTRIBUTION.get(suffix.replace(/^-(?:slim-)?/, ""));
  const hasPatchVersion = oldVersion.split(".").length > 2;
  return range !== undefined && !hasPatchVersion && satisfiesSpecifier(range, truncateVersion(newVersion, 2));
}
