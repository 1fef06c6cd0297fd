import { parse } from "smol-toml";
import * as z from "zod";
import { isMarkerTrue } from "../../project/requirements/markers.js";
import type { Requirement } from "../../project/types.js";
import { createRequirement } from "../../project/requirements/requirement.js";
import type { HashPin } from "../../project/installer/pinned-hashes.js";
import type { Interpreter } from "../types.js";
import type { IndexSettings } from "./indexes.js";
import { findUnsatisfied } from "./uv-errors.js";

/** The part of `UvPip` that verification uses. */
interface SourceInspector {
  interpreter: Interpreter;
  indexes: IndexSettings;
  getHashPins: () => Promise<HashPin[]>;
  dryRunInstall: (request: { requirements: Requirement[]; flags: string[] }) => Promise<unknown>;
  compile: (request: {
    requirements: readonly Requirement[];
    flags: string[];
  }) => Promise<{ ok: true; stdout: string } | { ok: false; detail: string }>;
}

const pylockSchema = z.object({
  packages: z.array(z.object({ name: z.string(), wheels: z.array(z.unknown()).default([]) })).default([]),
});

/**
 * Throws if a source distribution does not match its pinned hashes. `uv pip compile` runs a build backend to get
 * metadata and verifies no hash, whereas a dry run of `uv pip install` verifies the hash first.
 */
export async function verifySourceHashes(pip: SourceInspector): Promise<void> {
  const pins = (await pip.getHashPins()).filter(({ marker }) => isMarkerTrue(marker, pip.interpreter.version));
  const releases = new Map(
    pins.map(({ name, specifier, url }) => [
      `${name} ${url ?? specifier}`,
      { ...createRequirement(name, specifier), url },
    ]),
  );
  const sources: Requirement[] = [...releases.values()].filter(({ url }) => url && !/\.whl(?:$|[?#])/.test(url));
  // One resolution contains one version of each name.
  const releaseGroups = [
    ...Map.groupBy(
      [...releases.values()].filter(({ url }) => !url),
      ({ name }) => name,
    ).values(),
  ];
  for (let index = 0; releaseGroups.some((group) => index < group.length); index++) {
    sources.push(
      ...(await selectSourceOnly(
        pip,
        releaseGroups.flatMap((group) => group[index] ?? []),
      )),
    );
  }
  for (const source of sources) {
    const flags = ["--only-binary=:all:", `--no-binary=${source.name}`];
    // A mismatch throws. Any other failure recurs in the resolution, if that needs the package.
    await pip.dryRunInstall({ requirements: [source], flags });
  }
}

/** The releases that uv would build, because they have no wheel for the interpreter or `--no-binary` names them. */
async function selectSourceOnly(pip: SourceInspector, releases: readonly Requirement[]): Promise<Requirement[]> {
  if (releases.length === 0) return [];
  const result = await pip.compile({ requirements: releases, flags: ["--no-deps", "--format=pylock.toml"] });
  if (!result.ok) {
    const unsatisfied = findUnsatisfied(result.detail, releases);
    return selectSourceOnly(
      pip,
      releases.filter(({ name }) => !unsatisfied.includes(name)),
    );
  }
  const { packages } = pylockSchema.parse(parse(result.stdout));
  const { noBinary } = pip.indexes;
  const namesWithWheels = new Set(packages.filter(({ wheels }) => wheels.length > 0).map(({ name }) => name));
  return releases.filter(
    ({ name }) => !namesWithWheels.has(name) || noBinary.includes(name) || noBinary.includes(":all:"),
  );
}
