import { existsSync } from "node:fs";
import path from "node:path";
import querystring from "node:querystring";
import { fileURLToPath } from "node:url";
import type { PackageIndex, Project } from "../../project/types.js";
import { computeHashKey, readFileIfExists } from "../../system/files.js";
import { getUserConfigDirectory, getPipOptions, readPipConfig, type PipConfig } from "./pip-config.js";
import { mergeUvSettings, type UvSettings } from "./settings-table.js";

export const PYPI_URL_PATTERN = /^https?:\/\/(?:www\.)?pypi\.(?:python\.)?org(?:\/|$)/;
/** This index also has outdated copies of common packages, so it must not be their only source. */
const PYTORCH_URL_PATTERN = /^https:\/\/download\.pytorch\.org\//;
const PYTORCH_PACKAGE_PATTERN = /^(?:torch|torchvision|torchaudio|triton|pytorch-triton.*)$/;

/** The package index configuration, translated for uv. Credentials appear only in `env`. */
export interface IndexSettings extends UvSettings {
  env: NodeJS.ProcessEnv;
  /** The name in `table` of the index that package `name` is bound to. */
  findBoundIndex: (name: string, declaredName?: string) => string | undefined;
  /** The indexes to try, in order, for a package that the others lack, by their names in `table`. */
  supplemental: string[];
  /** The supplemental or explicit index that the lock records for a package, by package name. */
  lockedIndexes: ReadonlyMap<string, string>;
  /** Whether the index at `url`, or without one the default index, is private to the project or named as an extra. */
  isPrivate: (url: string | undefined) => boolean;
  /**
   * The user's local wheel directories that may contain package `name`. Any of them can shadow a name, so they are
   * searched last.
   */
  findWheelhouses: (name: string) => string[];
  /** A cache key that covers every setting that affects what uv finds. */
  key: string;
}

/** Translates the index settings of the project, its lockfile and the user's pip configuration. */
export async function readIndexSettings(project: Project, venvDirectory?: string): Promise<IndexSettings> {
  const pipConfig = await readPipConfig(venvDirectory);
  const settings = mergeUvSettings(project, [...getPipOptions(pipConfig), ...(project.pipOptions ?? [])]);
  const declaredIndexes = project.indexes.map(expandIndexVariables);
  const publicUrls = [process.env.UV_DEFAULT_INDEX ?? process.env.UV_INDEX_URL ?? []].flat();
  const isPublic = (index: PackageIndex): boolean =>
    PYPI_URL_PATTERN.test(index.url) || publicUrls.some((url) => isSameIndex(index, { url, use: "default" }));
  const allIndexes = orderPublicIndexLast(
    [...declaredIndexes, ...listLockOnlyIndexes(project, declaredIndexes), ...listRemoteIndexes(pipConfig)],
    isPublic,
  );
  const indexes = allIndexes
    .filter(({ url, use }) => !PYPI_URL_PATTERN.test(url) || use === "explicit")
    .filter(
      (index, position, candidates) =>
        candidates.findIndex((otherIndex) => isSameIndex(otherIndex, index)) === position || index.name,
    )
    .map((index, position) => ({
      ...index,
      given: index.name,
      name: index.name?.replace(/[^\w.-]/g, "-") ?? `index-${position}`,
    }));
  const namedIndexes = indexes.filter(({ use }) => use !== "flat");
  const generalIndexes = namedIndexes.filter(
    ({ url, options = {} }) => !PYTORCH_URL_PATTERN.test(url) && !options.format,
  );
  const defaultIndex = generalIndexes.find(({ use }) => use === "default");
  const extraIndexes = generalIndexes.filter((index) => index !== defaultIndex && !requiresBinding(index));
  const formatIndex = ({ name, url }: PackageIndex): string =>
    `${name}=${stripCredentials(url).replaceAll(" ", "%20")}`;

  // Environment variables override uv's configuration files, so the project's indexes are set there, before the user's.
  const env: NodeJS.ProcessEnv = {
    ...(defaultIndex && { UV_DEFAULT_INDEX: formatIndex(defaultIndex), UV_INDEX_URL: undefined }),
    ...(extraIndexes.length > 0 && {
      UV_INDEX: [...extraIndexes.map(formatIndex), process.env.UV_INDEX ?? []].flat().join(" "),
    }),
    ...Object.fromEntries(namedIndexes.flatMap(toCredentialVariables)),
  };
  const noIndex = settings.table["no-index"] === true;
  const findLinks = [
    ...indexes.filter(({ use }) => use === "flat").map(({ url }) => url),
    ...(noIndex ? pipConfig["find-links"] : []),
  ];
  const table = {
    ...settings.table,
    "find-links": findLinks.filter((link) => isRemote(link) || existsSync(toPath(link))),
    index: namedIndexes
      .filter(({ name }, position) => namedIndexes.findIndex((otherIndex) => otherIndex.name === name) === position)
      .map(({ name, url, use, options }) => ({
        ...options,
        name,
        url: stripCredentials(url),
        explicit: use === "explicit" || !options?.format,
      })),
  };
  const lockedIndexes = new Map(
    project.locks[0]?.entries.flatMap(({ name, registry }) => {
      const index =
        registry && namedIndexes.find((candidate) => isSameIndex(candidate, { url: registry, use: "extra" }));
      return index && requiresBinding(index) ? [[name, index.name] as const] : [];
    }),
  );
  const supplemental = namedIndexes.filter(({ use }) => use === "supplemental").map(({ name }) => name);
  return {
    ...settings,
    env,
    table,
    supplemental,
    lockedIndexes,
    findBoundIndex: (name, declaredName) =>
      namedIndexes.find((index) =>
        declaredName
          ? index.given === declaredName
          : PYTORCH_URL_PATTERN.test(index.url) && PYTORCH_PACKAGE_PATTERN.test(name),
      )?.name,
    isPrivate: (url) =>
      url === undefined
        ? declaredIndexes.some((index) => index.use === "default" && !isPublic(index))
        : extraIndexes.some((index) => isSameIndex(index, { url, use: "extra" })),
    findWheelhouses: (name) => listWheelhouses(pipConfig, name),
    key: computeHashKey(env, table, settings, supplemental, [...lockedIndexes], pipConfig, await readUvConfiguration()),
  };
}

/**
 * uv takes a package from the first index that has its name, and searches the default index last. So where the public
 * index is an extra one, it becomes the default, and the private default precedes it.
 */
function orderPublicIndexLast(indexes: PackageIndex[], isPublic: (index: PackageIndex) => boolean): PackageIndex[] {
  if (!indexes.some((index) => index.use === "extra" && isPublic(index))) return indexes;
  const defaultIndex = indexes.find(({ use }) => use === "default");
  return indexes.map((index) => {
    if (index.use === "extra" && isPublic(index)) return { ...index, use: "default" };
    return index === defaultIndex && !isPublic(index) ? { ...index, use: "extra" } : index;
  });
}

/** The indexes that the lockfile references and `declaredIndexes` does not include. */
export function listLockOnlyIndexes(
  { locks: [lock] }: Project,
  declaredIndexes: readonly PackageIndex[],
): PackageIndex[] {
  const urls = new Set(lock?.entries.flatMap(({ registry }) => (registry && isRemote(registry) ? registry : [])));
  const indexes = [...urls].map((url): PackageIndex => ({ url, use: "extra" }));
  return indexes.filter(
    (index) =>
      !PYPI_URL_PATTERN.test(index.url) && !declaredIndexes.some((otherIndex) => isSameIndex(otherIndex, index)),
  );
}

function listRemoteIndexes(pipConfig: PipConfig): PackageIndex[] {
  const { UV_DEFAULT_INDEX, UV_INDEX_URL } = process.env;
  const defaultIndex = UV_DEFAULT_INDEX || UV_INDEX_URL ? [] : pipConfig["index-url"].slice(0, 1);
  return [
    ...pipConfig["extra-index-url"].filter(isRemote).map((url): PackageIndex => ({ url, use: "extra" })),
    ...defaultIndex.map((url): PackageIndex => ({ url, use: "default" })),
    ...pipConfig["find-links"].filter(isRemote).map((url): PackageIndex => ({ url, use: "flat" })),
  ];
}

function listWheelhouses(pipConfig: PipConfig, name: string): string[] {
  const toLocalPaths = (locations: string[]): string[] =>
    locations.filter((location) => !isRemote(location)).map(toPath);
  const pages = toLocalPaths(pipConfig["extra-index-url"]).flatMap((directory) => {
    return (
      [path.join(directory, name, "index.html"), path.join(directory, name)].find((candidate) =>
        existsSync(candidate),
      ) ?? []
    );
  });
  return [...pages, ...toLocalPaths(pipConfig["find-links"]).filter((directory) => existsSync(directory))];
}

/** Expands `${NAME}` and `$NAME`. An unset `${NAME}` becomes empty, which omits that credential. */
export function expandIndexVariables(index: PackageIndex): PackageIndex {
  const expandVariables = (text = ""): string =>
    text.replace(/\$\{(\w+)\}|\$(\w+)/g, (match, braced?: string, bare?: string) => {
      return process.env[braced ?? bare ?? ""] ?? (braced ? "" : match);
    });
  const [url = "", username, password] = [index.url, index.username, index.password].map(expandVariables);
  return parseCredentials({ ...index, url, username, password });
}

/** Copies the credentials in the URL, if it has any, to `username` and `password`. */
function parseCredentials(index: PackageIndex): PackageIndex {
  const credentials = /^\w+:\/\/([^/:@]*)(?::([^/]*))?@/.exec(index.url);
  if (!credentials) return index;
  const [username, password] = credentials.slice(1).map((encoded = "") => querystring.unescape(encoded));
  return { ...index, username, password };
}

/** Whether the index is searched only for the packages that are bound to it. */
function requiresBinding({ use }: PackageIndex): boolean {
  return use === "explicit" || use === "supplemental";
}

function toCredentialVariables(index: PackageIndex): [string, string][] {
  const { username, password } = parseCredentials(index);
  const prefix = `UV_INDEX_${index.name?.toUpperCase().replace(/\W/g, "_")}`;
  const variables: [string, string | undefined][] = [
    [`${prefix}_USERNAME`, username],
    [`${prefix}_PASSWORD`, password],
  ];
  return variables.filter((variable): variable is [string, string] => Boolean(variable[1]));
}

async function readUvConfiguration(): Promise<unknown> {
  const files = [process.env.UV_CONFIG_FILE || path.join(getUserConfigDirectory(), "uv", "uv.toml"), "/etc/uv/uv.toml"];
  const texts = await Promise.all(files.map(async (file) => (await readFileIfExists(file))?.toString()));
  return [
    texts,
    Object.entries(process.env)
      .filter(([name]) => name.startsWith("UV_") && name !== "UV_RUN_RECURSION_DEPTH")
      .sort(),
  ];
}

function isSameIndex(a: PackageIndex, b: PackageIndex): boolean {
  return stripCredentials(a.url).replace(/\/+$/, "") === stripCredentials(b.url).replace(/\/+$/, "");
}

function stripCredentials(url: string): string {
  return url.replace(/^(\w+:\/\/)[^/]*@/, "$1");
}

function isRemote(location: string): boolean {
  return /^https?:/i.test(location);
}

function toPath(location: string): string {
  return location.startsWith("file://") ? fileURLToPath(location) : location;
}
