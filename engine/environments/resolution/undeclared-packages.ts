import { existsSync } from "node:fs";
import path from "node:path";
import pLimit from "p-limit";
import type { Project } from "../../project/types.js";
import { getGroupCategory } from "../../project/groups/group-category.js";
import { decodeSource, isTestPath } from "../../python/syntax/source-file.js";
import { readFileIfExists } from "../../system/files.js";
import { listFiles } from "../../system/git/git.js";
import {
  listDistributions,
  findDistributionMetadata,
  readDistributionRecord,
  type InstalledDistribution,
} from "../venv/distribution-metadata.js";

const MAX_OPEN_FILES = 32;
/** Source files that a test run does not import. */
const TOOLING_PATH = /^(?:docs?|examples?|benchmarks?|notebooks?)\/|(?:^|\/)(?:setup|noxfile|fabfile)\.py$/;
const IMPORT_STATEMENT =
  /(?:^|[:;]|>>>)[ \t]*(?:lazy[ \t]+)?(?:from[ \t]+([\w.]+)[ \t]+)?import\b[ \t]*(\([^)]*\)|(?:[^\r\n#;\\]|\\\r?\n)*)/gm;
const DYNAMIC_IMPORT = /\b(?:importorskip|find_spec|import_module|__import__)\(\s*(?:\w+\s*=\s*)?["']([\w.]+)/g;
const DOTTED_STRING = /["']([A-Za-z_][\w.]*)["']/g;

export interface UndeclaredPackage {
  name: string;
  version: string;
  /** Installed from a path or a URL, so a package of that name on an index may be unrelated. */
  isDirect: boolean;
}

/** The modules that `source` imports, and their parents. With `includeStrings`, every string that could name one. */
export function listReferencedModules(source: string, includeStrings: boolean): Set<string> {
  const importedNames = [...source.matchAll(IMPORT_STATEMENT)].flatMap(([, parent, names = ""]) => {
    const items = names.replace(/#.*|[()\\]/g, "").split(",");
    return items.map((item) => [parent, /[\w.]+/.exec(item)?.[0]].filter(Boolean).join("."));
  });
  const quotedNames = Array.from(
    source.matchAll(includeStrings ? DOTTED_STRING : DYNAMIC_IMPORT),
    ([, name = ""]) => name,
  );
  const modules = [...importedNames, ...quotedNames].filter((name) => /^\w/.test(name)).map((name) => name.split("."));
  return new Set(modules.flatMap((segments) => segments.map((_, index) => segments.slice(0, index + 1).join("."))));
}

/**
 * The distributions in `userSitePackages` that `trialSitePackages` lacks, and that the project, pytest or an
 * imported library loads.
 * One that provides a module that the trial already has is omitted, because it would overwrite the code under test.
 */
export async function findUndeclaredPackages(
  project: Project,
  userSitePackages: string,
  trialSitePackages: string,
): Promise<UndeclaredPackage[]> {
  const installed = await listDistributions(trialSitePackages);
  const knownNames = new Set([...installed, ...project.packages].map(({ name }) => name));
  const candidates = (await listDistributions(userSitePackages)).filter(({ name }) => !knownNames.has(name));
  if (candidates.length === 0) return [];

  const limit = pLimit(MAX_OPEN_FILES);
  const { referenced: referencedModules, localModules } = await scanSources(project);
  const providedModules = await limit.map(installed, listProvidedModules);
  const installedModules = new Set(providedModules.flat());
  const importedDistributions = installed.filter((_, index) =>
    providedModules[index]?.some((name) => referencedModules.has(name)),
  );
  const optionalNames = (
    await limit.map(importedDistributions, ({ name }) => listOptionalDependencies(trialSitePackages, name))
  ).flat();
  const matches = await limit.map(candidates, async (distribution): Promise<UndeclaredPackage[]> => {
    const modules = (await listProvidedModules(distribution)).filter((name) => !/^(?:tests?|docs?)$/.test(name));
    if (modules.some((name) => installedModules.has(name))) return [];
    const isImported = modules.some((name) => referencedModules.has(name) && !localModules.has(name));
    const isUsed = isImported || optionalNames.includes(distribution.name);
    if (!isUsed && !(knownNames.has("pytest") && (await isPytestPlugin(distribution)))) return [];
    const { name, version, distInfoDirectory: directory } = distribution;
    return [{ name, version, isDirect: existsSync(path.join(directory, "direct_url.json")) }];
  });
  return matches.flat();
}

async function scanSources({
  root,
  folder: directory,
}: Project): Promise<Record<"referenced" | "localModules", Set<string>>> {
  const files = (await listFiles(root, directory))
    .filter((file) => file.endsWith(".py"))
    .map((file) => path.posix.relative(`/${directory}`, `/${file}`));
  const referencedModules = new Set<string>();
  await pLimit(MAX_OPEN_FILES).map(files, async (file) => {
    if (TOOLING_PATH.test(file) && !isTestPath(file)) return;
    const bytes = await readFileIfExists(path.join(root, directory, file));
    // Skip helpers, `pytest_plugins` and Django's `INSTALLED_APPS` name modules in strings.
    const includeStrings = isTestPath(file) || /settings|conftest/.test(file);
    for (const name of bytes ? listReferencedModules(decodeSource(bytes).text, includeStrings) : [])
      referencedModules.add(name);
  });
  const localModules = files.flatMap((file) => /^(?:src\/)?(\w+)(?:\.py|\/__init__\.py)$/.exec(file)?.[1] ?? []);
  return { referenced: referencedModules, localModules: new Set(localModules) };
}

/** The outermost regular packages and modules of `distribution`: `yaml`, or `google.protobuf` in a namespace package. */
async function listProvidedModules(distribution: InstalledDistribution): Promise<string[]> {
  const files = new Set((await readDistributionRecord(distribution)).map(({ file }) => file.replaceAll("\\", "/")));
  if (files.size === 0) return [distribution.name.replaceAll("-", "_")];
  const modules = [...files].flatMap((file) => {
    const segments = /^([\w/]+)(?:\.[\w-]+)?\.(?:py|so|pyd)$/.exec(file)?.[1]?.split("/");
    if (!segments) return [];
    const depth = segments.findIndex((_, index) => files.has(`${segments.slice(0, index + 1).join("/")}/__init__.py`));
    return segments.slice(0, depth === -1 ? undefined : depth + 1).join(".");
  });
  return [...new Set(modules)];
}

/** What the feature extras of `name` require: `fastapi.testclient` cannot be imported without httpx. */
async function listOptionalDependencies(sitePackages: string, name: string): Promise<string[]> {
  const { requires = [] } = (await findDistributionMetadata(sitePackages, name)) ?? {};
  return requires.flatMap((requirement) => {
    const extras = requirement.marker?.match(/(?<=extra *== *["'])[^"']+/g) ?? [];
    return extras.some((extra) => getGroupCategory({ kind: "extra", name: extra }) === "feature")
      ? requirement.name
      : [];
  });
}

async function isPytestPlugin({ distInfoDirectory: directory }: InstalledDistribution): Promise<boolean> {
  return /^\[pytest11\]/m.test(String(await readFileIfExists(path.join(directory, "entry_points.txt"))));
}
