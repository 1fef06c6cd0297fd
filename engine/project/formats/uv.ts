import path from "node:path";
import picomatch from "picomatch";
import * as z from "zod";
import type { ProjectDirectory } from "../manifest.js";
import { joinMarkers } from "../requirements/markers.js";
import type { DependencyGroup, PackageIndex, Lockfile, LockEntry, ManifestData, PackageSource } from "../types.js";
import { normalizeName } from "../requirements/package-name.js";
import { formatGitUrl } from "../requirements/requirement.js";
import { readToml, type TomlKeyPath, type Toml } from "../syntax/toml.js";
import { readConflicts, readLockGraph, readOverrides } from "./uv-resolution.js";
import { selectUvSettings } from "../installer/uv-settings.js";

const UV_KEY_PATH = ["tool", "uv"];

const optionalString = z.string().optional();
const sourceSchema = z.object({
  ...{
    git: optionalString,
    rev: optionalString,
    tag: optionalString,
    branch: optionalString,
    subdirectory: optionalString,
  },
  ...{ url: optionalString, path: optionalString, index: optionalString, marker: optionalString },
});
const indexesSchema = z.looseObject({
  index: z
    .array(
      z.looseObject({
        name: optionalString,
        url: z.string(),
        default: z.boolean().optional(),
        explicit: z.boolean().optional(),
      }),
    )
    .default([]),
  "index-url": optionalString,
  "extra-index-url": z.array(z.string()).default([]),
  "find-links": z.array(z.string()).default([]),
});
const workspaceSchema = z.object({
  members: z.array(z.string()).default([]),
  exclude: z.array(z.string()).default([]),
});
const lockSchema = z.array(
  z.object({
    name: z.string(),
    version: optionalString,
    source: z.object({ registry: optionalString, git: optionalString, url: optionalString }),
    "resolution-markers": z.array(z.string()).default([]),
  }),
);

/** Reads [tool.uv], uv.toml and uv.lock. */
export async function readUv(directory: ProjectDirectory): Promise<ManifestData> {
  const toml = await readToml(directory, "pyproject.toml");
  const uvToml = await readToml(directory, "uv.toml");
  const settings = uvToml
    ? readUvSettings(directory, uvToml, [])
    : toml && readUvSettings(directory, toml, UV_KEY_PATH);
  if (!toml) return settings ?? {};
  const lock = await readUvLock(directory);
  const constraints = [
    ...toml.readDeclarations([...UV_KEY_PATH, "constraint-dependencies"], "constraint"),
    ...readOverrides(toml),
  ];
  const groups: DependencyGroup[] = [
    { kind: "main", name: "tool.uv", declarations: constraints },
    { kind: "group", name: "dev", declarations: toml.readDeclarations([...UV_KEY_PATH, "dev-dependencies"]) },
  ];
  const isVirtual = lock && !toml.has(["build-system"]);
  const installable = toml.get([...UV_KEY_PATH, "package"], z.boolean()) ?? (isVirtual ? false : undefined);
  return {
    ...settings,
    ...readConflicts(toml),
    installable,
    groups,
    lock,
    sources: readSources(toml),
    members: await readWorkspaceMembers(directory),
  };
}

/** Returns the member directories of the uv workspace rooted at `directory`. */
export async function readWorkspaceMembers(directory: ProjectDirectory): Promise<string[]> {
  const workspace = (await readToml(directory, "pyproject.toml"))?.get([...UV_KEY_PATH, "workspace"], workspaceSchema);
  if (!workspace) return [];
  const isExcluded = picomatch(workspace.exclude.map((pattern) => path.posix.join(pattern, ".")));
  const matches = await Promise.all(
    workspace.members.map((pattern) => expandMemberGlob(directory, ".", pattern.split("/"))),
  );
  return [...new Set(matches.flat())]
    .filter((member) => !isExcluded(member))
    .map((member) => path.posix.join(directory.path, member));
}

/** Returns the directories under `parent` that match the glob segments and contain a pyproject.toml. */
async function expandMemberGlob(
  directory: ProjectDirectory,
  parent: string,
  [segment, ...remainingSegments]: string[],
): Promise<string[]> {
  if (segment === undefined)
    return parent !== "." && (await directory.read(`${parent}/pyproject.toml`)) ? [parent] : [];
  const isLiteral = !picomatch.scan(segment).isGlob;
  const names = isLiteral
    ? [segment]
    : (await directory.list(parent)).filter((name) => picomatch.isMatch(name, segment));
  const matches = await Promise.all(
    names.map((name) => expandMemberGlob(directory, path.posix.join(parent, name), remainingSegments)),
  );
  return matches.flat();
}

function readUvSettings(directory: ProjectDirectory, toml: Toml, keys: TomlKeyPath): ManifestData {
  const topLevelTable = toml.get(keys, indexesSchema);
  if (!topLevelTable) return {};
  const resolveIndexLocation = (location: string): string => {
    const { url, local = "" } = toml.file.resolveSource(location);
    return url ?? path.join(directory.root, local);
  };
  const indexes = [topLevelTable, toml.get([...keys, "pip"], indexesSchema) ?? []]
    .flat()
    .flatMap((table): PackageIndex[] => [
      ...table.index.map(({ name, url, default: isDefault, explicit, ...options }): PackageIndex => {
        return { name, url, use: explicit ? "explicit" : isDefault ? "default" : "extra", options };
      }),
      ...table["extra-index-url"].map((url): PackageIndex => ({ url, use: "extra" })),
      ...[table["index-url"] ?? []].flat().map((url): PackageIndex => ({ url, use: "default" })),
      ...table["find-links"].map((url): PackageIndex => ({ url, use: "flat" })),
    ]);
  return {
    indexes: indexes.map((index) => ({ ...index, url: resolveIndexLocation(index.url) })),
    uvSettings: selectUvSettings(topLevelTable),
  };
}

function readSources(toml: Toml): PackageSource[] {
  const table = toml.get(
    [...UV_KEY_PATH, "sources"],
    z.record(z.string(), z.union([z.array(sourceSchema), sourceSchema])),
  );
  return Object.entries(table ?? {}).flatMap(([name, sources]) =>
    [sources].flat().map((source) => {
      const { git, marker, index } = source;
      const location = git
        ? formatGitUrl(git, source.rev ?? source.tag ?? source.branch, source.subdirectory)
        : (source.url ?? source.path);
      return { name: normalizeName(name), marker, index, ...(location ? toml.file.resolveSource(location) : {}) };
    }),
  );
}

async function readUvLock(directory: ProjectDirectory): Promise<Lockfile | undefined> {
  const toml = await readToml(directory, "uv.lock");
  if (!toml) return undefined;
  const entries = (toml.get(["package"], lockSchema) ?? []).flatMap((entry): LockEntry[] => {
    const { registry, git, url } = entry.source;
    if (!registry && !git && !url) return [];
    const marker = joinMarkers("or", entry["resolution-markers"]);
    return [
      {
        name: normalizeName(entry.name),
        version: entry.version,
        registry,
        marker,
        url: git ? parseLockedGitUrl(git) : url,
      },
    ];
  });
  return { tool: "uv", path: toml.file.path, entries, graph: readLockGraph(toml) };
}

/** uv writes `repository?subdirectory=path&branch=main#commit`. */
function parseLockedGitUrl(lockedUrl: string): string {
  const [, repository = "", query, commit] = /^([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/.exec(lockedUrl) ?? [];
  return formatGitUrl(repository, commit, new URLSearchParams(query).get("subdirectory") ?? undefined);
}
