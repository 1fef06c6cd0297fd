import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import path from "node:path";
import pLimit from "p-limit";
import type { Requirement } from "../../project/types.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { parseRequirement } from "../../project/requirements/requirement.js";
import { lazy, memoizeWeakly } from "../../python/syntax/memoize.js";
import { ignoreMissingFile, readFileIfExists } from "../../system/files.js";
import type { Environment } from "../types.js";

const MAX_OPEN_FILES = 32;

export interface InstalledDistribution {
  name: string;
  version: string;
  distInfoDirectory: string;
}

export interface Metadata {
  requires: Requirement[];
  requiresPython?: string;
  extras: string[];
}

export async function listDistributions(sitePackages: string): Promise<InstalledDistribution[]> {
  return (await readdir(sitePackages).catch(ignoreMissingFile([]))).sort().flatMap((entry) => {
    const [, name, version] = /^(.+?)-(\d[^-]*)(?:\.dist-info|-py[\d.]+\.egg-info)$/.exec(entry) ?? [];
    return name && version
      ? [{ name: normalizeName(name), version, distInfoDirectory: path.join(sitePackages, entry) }]
      : [];
  });
}

async function readMetadata({ distInfoDirectory: directory }: InstalledDistribution): Promise<Metadata> {
  const [headers = ""] = ((await readFileIfExists(path.join(directory, "METADATA")))?.toString() ?? "").split(
    /\r?\n\r?\n/,
    1,
  );
  const getHeaderValues = (field: string): string[] =>
    Array.from(headers.matchAll(new RegExp(`^${field}: *(.+)`, "gim")), ([, value = ""]) => value.trim());
  // An old package may have a specifier that is invalid under PEP 440, such as `pytz (>dev)`.
  const parseRequirementLeniently = (line: string): Requirement | undefined =>
    (parseRequirement(line) ?? parseRequirement(line.replace(/[(<>=!~][^;]*/, "")))?.requirement;
  return {
    requires: getHeaderValues("Requires-Dist").flatMap((line) => parseRequirementLeniently(line) ?? []),
    requiresPython: getHeaderValues("Requires-Python")[0],
    extras: getHeaderValues("Provides-Extra").map(normalizeName),
  };
}

/** The metadata of the distribution of that name, if it is installed. */
export async function findDistributionMetadata(sitePackages: string, name: string): Promise<Metadata | undefined> {
  const distribution = (await listDistributions(sitePackages)).find((candidate) => candidate.name === name);
  return distribution && readMetadata(distribution);
}

/** The files that a distribution installed, relative to site-packages. */
export async function readDistributionRecord({
  distInfoDirectory: directory,
}: InstalledDistribution): Promise<{ file: string; bytes: number }[]> {
  const record = (await readFileIfExists(path.join(directory, "RECORD")))?.toString() ?? "";
  return Array.from(record.matchAll(/^"?(.+?)"?,[^,\n]*,(\d*)\r?$/gm), ([, file = "", bytes]) => ({
    file,
    bytes: Number(bytes),
  }));
}

/** Whether every file in the RECORD of every distribution in `sitePackages` exists. */
export async function hasAllRecordedFiles(sitePackages: string): Promise<boolean> {
  const records = await pLimit(MAX_OPEN_FILES).map(await listDistributions(sitePackages), readDistributionRecord);
  const isPresent = ({ file }: { file: string }): boolean =>
    /^\.\.|\.pyc$/.test(file) || existsSync(path.join(sitePackages, file));
  return records.length > 0 && records.every((record) => record.length > 0 && record.every(isPresent));
}

/** A modified environment is a new object, so the cache never needs invalidation. */
const getCachedRecords = memoizeWeakly(async ({ sitePackages }: Environment) =>
  (await listDistributions(sitePackages)).map((distribution) => ({
    name: distribution.name,
    files: lazy(async () => new Set((await readDistributionRecord(distribution)).map(({ file }) => file))),
  })),
);

const getCachedRequirements = memoizeWeakly(async ({ sitePackages, freeze }: Environment) => {
  const distributions = (await listDistributions(sitePackages)).filter((distribution) => distribution.name in freeze);
  return pLimit(MAX_OPEN_FILES).map(distributions, async (distribution) => ({
    name: distribution.name,
    ...(await readMetadata(distribution)),
  }));
});

/** The name of the distribution that installed a file. */
export async function findOwningDistribution(environment: Environment, file: string): Promise<string | undefined> {
  const normalizedPath = file.replaceAll("\\", "/");
  const likelyName = normalizeName(normalizedPath.split(/[/.]/, 1)[0] ?? "");
  const records = await getCachedRecords(environment);
  for (const { name, files: getFiles } of records.toSorted(
    (a, b) => Number(b.name === likelyName) - Number(a.name === likelyName),
  )) {
    if ((await getFiles()).has(normalizedPath)) return name;
  }
  return undefined;
}

/**
 * The installed distributions that require `name`, including through an extra. Excludes the project's local packages.
 */
export async function listDependents(environment: Environment, name: string): Promise<string[]> {
  const distributions = await getCachedRequirements(environment);
  return distributions.filter(({ requires }) => requires.some((item) => item.name === name)).map((item) => item.name);
}

/** The paths in the virtual environment at `directory`. */
export function getVenvLayout(directory: string, pythonVersion: string): Omit<Environment, "freeze" | "importPaths"> {
  const isWindows = process.platform === "win32";
  const scriptsDirectory = path.join(directory, isWindows ? "Scripts" : "bin");
  const defaultLibDirectory = path.join(directory, "lib", `python${pythonVersion.split(".", 2).join(".")}`);
  // Free-threaded CPython and PyPy use different directory names.
  const alternativeDirectories = [`${defaultLibDirectory}t`, defaultLibDirectory.replace(/python(?=[\d.]+$)/, "pypy")];
  const libDirectory = isWindows
    ? path.join(directory, "Lib")
    : (alternativeDirectories.find((candidate) => existsSync(candidate)) ?? defaultLibDirectory);
  const python = path.join(scriptsDirectory, isWindows ? "python.exe" : "python");
  return { python, pythonVersion, scriptsDirectory, sitePackages: path.join(libDirectory, "site-packages") };
}

export async function readInstalledVersions(
  sitePackages: string,
  excludedNames: readonly string[],
): Promise<Record<string, string>> {
  const distributions = (await listDistributions(sitePackages)).filter(({ name }) => !excludedNames.includes(name));
  return Object.fromEntries(distributions.map(({ name, version }) => [name, version]));
}
