import { readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { parse } from "smol-toml";
import * as z from "zod";
import { PIPFILE_SETTINGS_TABLES } from "../../project/formats/pipenv.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { readJson, computeSha256 } from "../../system/files.js";
import { decodeFile } from "../../system/encoding.js";
import { getNewVersions, listRemovedPackages, listAddedPackages } from "./resolved-upgrade.js";
import { toPinnedRequirements } from "../resolution/baseline-resolution.js";
import { getLockedVersions } from "../resolution/resolver-input.js";
import { getLockfilePath, runLockTool, type LockUpdateContext } from "./lock-tool.js";

const LOCKFILE_CATEGORY_NAMES: Record<string, string> = { packages: "default", "dev-packages": "develop" };

const tableSchema = z.record(z.string(), z.unknown());
const metaSchema = z.looseObject({
  hash: z.object({ sha256: z.string() }),
  sources: z.array(z.looseObject({ name: z.string().optional() })),
});
const categoriesSchema = z.record(z.string(), z.record(z.string(), tableSchema));

/**
 * Edits Pipfile.lock directly, because Pipenv cannot upgrade one package without upgrading others or rewriting the
 * Pipfile.
 */
export async function updatePipenvLockfile(updateContext: LockUpdateContext): Promise<string | undefined> {
  const { text, encode } = decodeFile(await readFile(getLockfilePath(updateContext)));
  const { _meta: rawMeta, ...rawCategories } = tableSchema.parse(JSON.parse(text));
  const meta = metaSchema.safeParse(rawMeta).data;
  if (!meta) return "The lockfile's `_meta` object is missing or invalid.";
  const categories = categoriesSchema.parse(rawCategories);
  for (const category of Object.values(categories))
    await updateCategory(updateContext, category, meta.sources[0]?.name);

  const pipfilePath = path.posix.join(updateContext.project.folder, "Pipfile");
  const previousText = updateContext.previousManifests.get(pipfilePath);
  if (previousText !== undefined) {
    const currentPipfile = parse(decodeFile(await readFile(path.join(updateContext.project.root, pipfilePath))).text);
    // Later versions of Pipenv hash normalized package names, and some also hash pip's settings.
    const formatName = [String, normalizeName].find(
      (formatter) => computePipfileHash(parse(previousText), meta.sources, formatter) === meta.hash.sha256,
    );
    const digest =
      (formatName ? undefined : await computeHashWithPipenv(updateContext)) ??
      computePipfileHash(currentPipfile, meta.sources, formatName ?? normalizeName);
    Object.assign(meta, { hash: { sha256: digest }, requires: currentPipfile.requires ?? {} });
  }
  const lockfileText = `${JSON.stringify(sortKeysDeep({ _meta: meta, ...categories }), null, 4)}\n`;
  await writeFile(getLockfilePath(updateContext), encode(lockfileText) ?? lockfileText);
  return undefined;
}

async function updateCategory(
  updateContext: LockUpdateContext,
  category: Record<string, Record<string, unknown>>,
  indexName?: string,
): Promise<void> {
  const { resolution, requiresPythonByName, pip, context } = updateContext;
  const lockedVersionByName = getLockedVersions(context.project, context.interpreter.version);
  const keyByName = new Map(Object.keys(category).map((key) => [normalizeName(key), key]));
  const activeNames = [...keyByName.keys()].filter((name) => name in lockedVersionByName);
  const addedNames = listAddedPackages(updateContext, [...keyByName.keys()]);
  const versions = Object.entries({ ...resolution.versions, ...getNewVersions(updateContext) }).filter(
    ([name]) => addedNames.includes(name) || (keyByName.has(name) && name in getNewVersions(updateContext)),
  );
  const hashes = await pip.fetchHashes(toPinnedRequirements(Object.fromEntries(versions)));
  for (const [name, version] of versions) {
    const key = keyByName.get(name) ?? name;
    const entry =
      category[key] ??
      (updateContext.project.declarations.some((declaration) => declaration.name === name) ? { index: indexName } : {});
    // Pipenv records a package's `Requires-Python` as a marker.
    const lowerBound = /^>=\s*([\d.]+)$/.exec(requiresPythonByName[name] ?? "")?.[1];
    const canReplaceMarker =
      /^python_(?:full_)?version >= '[\d.]+'$/.test(String(entry.markers)) || !keyByName.has(name);
    const variable = lowerBound?.split(".").length === 3 ? "python_full_version" : "python_version";
    const markers = canReplaceMarker && lowerBound ? `${variable} >= '${lowerBound}'` : entry.markers;
    category[key] = { ...entry, hashes: hashes[name]?.toSorted() ?? [], markers, version: `==${version}` };
  }
  for (const name of listRemovedPackages(updateContext, activeNames)) delete category[keyByName.get(name) ?? name];
}

/** Pipenv only outputs its hash as part of a new lockfile. The rest of that lockfile is discarded. */
async function computeHashWithPipenv(updateContext: LockUpdateContext): Promise<string | undefined> {
  const env = { VIRTUAL_ENV: path.dirname(updateContext.layout.scriptsDirectory), PIPENV_DONT_LOAD_ENV: "1" };
  if ((await runLockTool(updateContext, ["pipenv"], () => ["pipenv", "lock"], env)) !== undefined) return undefined;
  return (await readJson(getLockfilePath(updateContext), z.object({ _meta: metaSchema })))?._meta.hash.sha256;
}

/** The hash that Pipenv uses to check that a lockfile matches its Pipfile. */
function computePipfileHash(
  pipfile: Record<string, unknown>,
  sources: unknown,
  formatName: (name: string) => string,
): string {
  const categories = Object.entries({ packages: {}, "dev-packages": {}, ...pipfile })
    .filter(([name]) => !PIPFILE_SETTINGS_TABLES.includes(name))
    .map(
      ([name, table]) =>
        [
          LOCKFILE_CATEGORY_NAMES[name] ?? name,
          Object.fromEntries(Object.entries(table).map(([key, value]) => [formatName(key), value])),
        ] as const,
    );
  const content = {
    _meta: { sources: pipfile.source ?? sources, requires: pipfile.requires ?? {} },
    ...Object.fromEntries(categories),
  };
  return computeSha256(JSON.stringify(sortKeysDeep(content)));
}

function sortKeysDeep(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sortKeysDeep);
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([key, child]) => [key, sortKeysDeep(child)]));
}
