import { realpath } from "node:fs/promises";
import { parse } from "smol-toml";
import * as z from "zod";
import { ProjectDirectory } from "../manifest.js";
import type { Lockfile, Project, Requirement } from "../types.js";
import { normalizeName } from "../requirements/package-name.js";
import { createRequirement } from "../requirements/requirement.js";
import { satisfiesSpecifier, getExactVersion } from "../requirements/versions.js";

/** A pinned requirement and the file hashes that the project accepts for it, each as `algorithm:digest`. */
export interface HashPin extends Requirement {
  hashes: string[];
}

/** The algorithms that uv can verify. */
const SUPPORTED_HASH_PATTERN = /^(?:md5|sha(?:256|384|512)|blake2b):[\da-f]+$/i;

const hashTableSchema = z
  .record(z.string(), z.string())
  .transform((table) => Object.entries(table).map(([algorithm, digest]) => `${algorithm}:${digest}`));
const fileSchema = z
  .object({ hash: z.string().optional(), hashes: hashTableSchema.default([]) })
  .transform(({ hash, hashes }) => (hash ? [hash] : hashes));
const filesSchema = z.array(fileSchema).default([]);
const packageSchema = z.object({
  name: z.string(),
  version: z.string().optional(),
  sdist: fileSchema.default([]),
  archive: fileSchema.default([]),
  wheels: filesSchema,
  files: filesSchema,
});
const tomlLockSchema = z.object({
  package: z.array(packageSchema).default([]),
  packages: z.array(packageSchema).default([]),
  /** Poetry before 1.3 keys this table by name, and PDM before 2.8 by "name version". */
  metadata: z.object({ files: z.record(z.string(), filesSchema).default({}) }).optional(),
});
const pipenvLockSchema = z.record(
  z.string(),
  z.record(z.string(), z.object({ version: z.string().optional(), hashes: z.array(z.string()).default([]) })),
);

interface LockedHashes {
  name: string;
  version?: string;
  hashes: string[];
}

/** Reads the hashes in the project's requirements files, in the active lockfile and in every pylock file. */
export async function readHashPins({ root, declarations, locks }: Project): Promise<HashPin[]> {
  const declaredPins = declarations.map(({ name, specifier, url, marker, digests = [] }): HashPin => {
    return { ...createRequirement(name, specifier), url, marker, hashes: digests };
  });
  const installableLocks = locks.filter(({ tool }, index) => index === 0 || tool === "pylock");
  const lockedPins = await Promise.all(installableLocks.map((lock) => readLockPins(root, lock)));
  return [...declaredPins, ...lockedPins.flat()]
    .map((pin) => ({ ...pin, hashes: pin.hashes.filter((hash) => SUPPORTED_HASH_PATTERN.test(hash)) }))
    .filter(({ hashes, specifier, url }) => hashes.length > 0 && (url ?? getExactVersion(specifier)));
}

/** The hashes that `release` must match. Empty when the project pins none for that version or URL. */
export function findHashes(pins: readonly HashPin[], release: Requirement): string[] {
  const version = getExactVersion(release.specifier);
  const matches = pins.filter(({ name, specifier, url }) => {
    if (name !== release.name) return false;
    return release.url ? url !== undefined : !url && version !== undefined && satisfiesSpecifier(specifier, version);
  });
  return [...new Set(matches.flatMap(({ hashes }) => hashes))].sort();
}

async function readLockPins(root: string, lock: Lockfile): Promise<HashPin[]> {
  const file = await new ProjectDirectory(await realpath(root), "").read(lock.path);
  if (!file) return [];
  let lockedHashes: LockedHashes[];
  try {
    lockedHashes = lock.tool === "pipenv" ? parsePipenvHashes(file.text) : parseTomlHashes(file.text);
  } catch {
    throw file.createSyntaxError(1, "the hashes of this lockfile are not valid");
  }
  const entriesByName = Map.groupBy(lock.entries, ({ name }) => name);
  return lockedHashes.flatMap(({ name, version, hashes }) =>
    (entriesByName.get(normalizeName(name)) ?? [])
      .filter((entry) => entry.version === version)
      .map(({ url, marker }) => {
        return {
          ...createRequirement(normalizeName(name), version && !url ? `==${version}` : ""),
          url,
          marker,
          hashes,
        };
      }),
  );
}

function parseTomlHashes(text: string): LockedHashes[] {
  const lock = tomlLockSchema.parse(parse(text));
  const legacyFiles = new Map(
    Object.entries(lock.metadata?.files ?? {}).map(([key, files]) => [normalizeName(key), files]),
  );
  return [...lock.package, ...lock.packages].map(({ name, version, sdist, archive, wheels, files }) => {
    const legacyHashes =
      legacyFiles.get(normalizeName(`${name} ${version}`)) ?? legacyFiles.get(normalizeName(name)) ?? [];
    return { name, version, hashes: [sdist, archive, ...wheels, ...files, ...legacyHashes].flat() };
  });
}

function parsePipenvHashes(text: string): LockedHashes[] {
  return Object.values(pipenvLockSchema.parse({ ...(JSON.parse(text) as object), _meta: {} }))
    .flatMap((entries) => Object.entries(entries))
    .map(([name, { version, hashes }]) => ({ name, version: version?.replace(/^=+/, ""), hashes }));
}
