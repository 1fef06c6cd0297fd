import { normalizeName } from "../project/requirements/package-name.js";
import { compareVersions } from "../project/requirements/versions.js";
import { memoize } from "../python/syntax/memoize.js";
import { loadSyntaxParser } from "../python/syntax/syntax-node.js";
import { getAssetPath } from "../system/paths.js";
import { compilePack, getChangeSeverity } from "./compile.js";
import { lintPack } from "./lint.js";
import type { Pack } from "./types.js";
import { formatPackErrors, readRequiredPack, readPack, createInvalidPackError, type PackSource } from "./read.js";
import { toArray, type PackChange } from "./schema.js";

export type { Pack } from "./types.js";

/** The `from` version of a library that is added to replace its predecessor. */
export const NEWLY_ADDED_VERSION = "0";

interface PackUpgrade {
  name: string;
  from: string;
  to: string;
}

const readBuiltInPack = memoize((name: string) => readPack(getAssetPath("packs", `${name}.toml`)));

/** Caches what `loadPacks` will need, for a caller that is otherwise idle while waiting for a subprocess. */
export async function preloadPacks(libraries: readonly string[]): Promise<void> {
  await Promise.allSettled([loadSyntaxParser(), ...libraries.map((name) => readBuiltInPack(normalizeName(name)))]);
}

/** Loads the rule packs for `upgrades`: those in `customPackFiles` first, then the built-in ones. */
export async function loadPacks(
  upgrades: readonly PackUpgrade[],
  customPackFiles: readonly string[] = [],
): Promise<Pack[]> {
  const [parseSource, customPacks] = await Promise.all([
    loadSyntaxParser(),
    Promise.all(customPackFiles.map(readCustomPack)),
  ]);
  const pendingPacks = upgrades.map(async ({ name, from, to }) => {
    const sources = await findPackSources(name, customPacks);
    const predecessorNames = from === NEWLY_ADDED_VERSION ? sources.flatMap(({ data }) => toArray(data.replaces)) : [];
    const predecessorSources = (
      await Promise.all(predecessorNames.map((predecessor) => findPackSources(predecessor, customPacks)))
    ).flat();
    const packs = [
      ...predecessorSources.map((source) => compilePack(parseSource, source, { from })),
      ...sources.map((source) => compilePack(parseSource, source, { from, to })),
    ];
    return packs.map((pack) => Object.assign(pack, { library: name }));
  });
  return (await Promise.all(pendingPacks)).flat();
}

/** Returns the distribution that `library` replaces, such as PyPDF2 for pypdf. */
export async function findPredecessor(
  library: string,
  customPackFiles: readonly string[] = [],
): Promise<string | undefined> {
  const sources = await findPackSources(library, await Promise.all(customPackFiles.map(readCustomPack)));
  return sources.flatMap(({ data }) => toArray(data.replaces)).map(normalizeName)[0];
}

/** Returns the newest version for which the built-in pack of `library` has a change. */
export async function getNewestCoveredVersion(library: string): Promise<string | undefined> {
  const changes = (await findPackSources(library, [])).flatMap(({ data }) => data.change);
  const versions = changes.flatMap(({ deprecated, removed, changed }) => toArray(removed ?? changed ?? deprecated));
  return versions.toSorted(compareVersions).at(-1);
}

/** Returns the extras that an upgrade removes, each with the requirements that replace it. */
export async function findReplacedExtras(
  upgrade: PackUpgrade,
  customPackFiles: readonly string[] = [],
): Promise<Map<string, string[]>> {
  const changes = await findBreakingChanges(upgrade, customPackFiles);
  return new Map(changes.flatMap(({ extra = {} }) => Object.entries(extra)));
}

/** Returns the requirements that the upgraded library needs and does not install, as shown by `errors`. */
export async function findMissingDependencies(
  upgrade: PackUpgrade,
  errors: readonly string[],
  customPackFiles: readonly string[] = [],
): Promise<string[]> {
  return (await findBreakingChanges(upgrade, customPackFiles))
    .flatMap(({ dependency = {} }) => Object.entries(dependency))
    .filter(([, errorPattern]) => errors.some((error) => new RegExp(errorPattern).test(error)))
    .map(([requirement]) => requirement);
}

async function findBreakingChanges(upgrade: PackUpgrade, customPackFiles: readonly string[]): Promise<PackChange[]> {
  const sources = await findPackSources(upgrade.name, await Promise.all(customPackFiles.map(readCustomPack)));
  return sources
    .flatMap(({ data }) => data.change)
    .filter((change) => getChangeSeverity(change, upgrade) === "breaking");
}

/** Reads and lints a user's pack; built-in packs are linted by the test suite. Throws if the pack is malformed. */
export async function readCustomPack(file: string): Promise<PackSource> {
  const source = await readRequiredPack(file);
  const errors = await formatPackErrors(source, lintPack(await loadSyntaxParser(), source.data));
  if (errors.length > 0) throw createInvalidPackError(errors);
  return source;
}

async function findPackSources(library: string, customPacks: PackSource[]): Promise<PackSource[]> {
  const name = normalizeName(library);
  const builtInPack = await readBuiltInPack(name);
  return [...customPacks.filter(({ data }) => normalizeName(data.library) === name), ...toArray(builtInPack)];
}
