import * as z from "zod";
import { readDependencyTable, type DependencyTableEntry } from "../syntax/dependency-table.js";
import type { ProjectDirectory } from "../manifest.js";
import { joinMarkers } from "../requirements/markers.js";
import type { Declaration, DependencyGroup, PackageIndex, Lockfile, LockEntry, ManifestData } from "../types.js";
import { normalizeName } from "../requirements/package-name.js";
import { toPythonMarker } from "../requirements/poetry-range.js";
import { formatGitUrl } from "../requirements/requirement.js";
import { readToml, type Toml } from "../syntax/toml.js";

const POETRY_KEY_PATH = ["tool", "poetry"];

const optionalString = z.string().optional();
const poetrySchema = z.object({
  name: optionalString,
  version: optionalString,
  "package-mode": z.boolean().optional(),
  extras: z.record(z.string(), z.array(z.string())).default({}),
  source: z
    .array(
      z.object({
        name: z.string(),
        url: optionalString,
        priority: optionalString,
        default: z.boolean().optional(),
        secondary: z.boolean().optional(),
      }),
    )
    .default([]),
});
const lockSchema = z.array(
  z.object({
    name: z.string(),
    version: z.string(),
    "python-versions": optionalString,
    markers: z.union([z.string(), z.record(z.string(), z.string())]).default({}),
    source: z
      .object({
        type: optionalString,
        url: optionalString,
        resolved_reference: optionalString,
        reference: optionalString,
        subdirectory: optionalString,
      })
      .optional(),
  }),
);

/** Reads [tool.poetry] and poetry.lock. */
export async function readPoetry(directory: ProjectDirectory): Promise<ManifestData> {
  const toml = await readToml(directory, "pyproject.toml");
  if (!toml) return {};
  const poetry = toml.get(POETRY_KEY_PATH, poetrySchema);
  const lock = await readPoetryLock(directory);
  if (!poetry) return { lock };

  const readTable = (...keys: string[]): DependencyTableEntry[] =>
    readDependencyTable(toml, [...POETRY_KEY_PATH, ...keys], "poetry");
  const allEntries = readTable("dependencies");
  const mainEntries = allEntries.filter(({ declaration }) => declaration.name !== "python");
  const optionalGroups = [
    { name: "dev", keyed: readTable("dev-dependencies") },
    ...toml
      .listKeys([...POETRY_KEY_PATH, "group"])
      .map((name) => ({ name, keyed: readTable("group", name, "dependencies") })),
  ];
  const groups: DependencyGroup[] = [
    { kind: "dependencies", name: "dependencies", declarations: getMainDeclarations(toml, mainEntries) },
    ...Object.entries(poetry.extras).map(([name, requirements]): DependencyGroup => {
      const names = requirements.map((requirement) => normalizeName(requirement.replace(/\[.*/, "")));
      const declarations = getDeclarations(mainEntries).filter((declaration) => names.includes(declaration.name));
      return { kind: "extra", name: normalizeName(name), declarations };
    }),
    ...optionalGroups.map(({ name, keyed: entries }): DependencyGroup => {
      return { kind: "group", name: normalizeName(name), declarations: getDeclarations(entries) };
    }),
  ];
  return {
    name: poetry.name && normalizeName(poetry.name),
    version: poetry.version,
    installable: poetry["package-mode"] ?? (poetry.name ? true : undefined),
    dynamic: mainEntries.length > 0 ? false : undefined,
    groups,
    pythonConstraints: getDeclarations(allEntries).filter(({ name }) => name === "python"),
    indexes: toPackageIndexes(poetry.source),
    sources: [...mainEntries, ...optionalGroups.flatMap(({ keyed: entries }) => entries)].map(({ source }) => source),
    lock,
  };
}

function getDeclarations(entries: DependencyTableEntry[]): Declaration[] {
  return entries.map(({ declaration }) => declaration);
}

/** An entry is only a constraint if it is optional (an extra requires it) or if [project] has `dependencies`. */
function getMainDeclarations(toml: Toml, mainEntries: DependencyTableEntry[]): Declaration[] {
  const hasProjectDependencies = toml.has(["project", "dependencies"]);
  return mainEntries.map(({ declaration, isOptional }) => ({
    ...declaration,
    role: isOptional || hasProjectDependencies ? "constraint" : "requirement",
  }));
}

function toPackageIndexes(sources: z.infer<typeof poetrySchema>["source"]): PackageIndex[] {
  const listsPyPI = sources.some(({ url }) => !url);
  const defaultSource = sources.findLast(
    (source) => source.default || ["default", "primary"].includes(source.priority ?? ""),
  );
  return sources.flatMap((source) => {
    const { name, url, priority } = source;
    if (!url) return [];
    const variablePrefix = `POETRY_HTTP_BASIC_${name.toUpperCase().replace(/\W/g, "_")}`;
    const isSupplemental = source.secondary || priority === "supplemental" || priority === "secondary";
    const primaryUse = source === defaultSource && !listsPyPI ? "default" : "extra";
    const use = priority === "explicit" ? "explicit" : isSupplemental ? "supplemental" : primaryUse;
    return [{ name, url, use, username: `\${${variablePrefix}_USERNAME}`, password: `\${${variablePrefix}_PASSWORD}` }];
  });
}

async function readPoetryLock(directory: ProjectDirectory): Promise<Lockfile | undefined> {
  const toml = await readToml(directory, "poetry.lock");
  if (!toml) return undefined;
  const entries = (toml.get(["package"], lockSchema) ?? []).flatMap(
    ({ name, version, source, markers, ...entry }): LockEntry[] => {
      const { type, url = "" } = source ?? {};
      if (type === "directory" || type === "file") return [];
      const groupMarkers = typeof markers === "string" ? [markers] : Object.values(markers);
      // Drop markers that test `extra`: the resolver input decides which extras are installed.
      const platformMarker = groupMarkers.some((marker) => marker.includes("extra"))
        ? undefined
        : joinMarkers("or", groupMarkers);
      const gitRepositoryUrl = formatGitUrl(url, source?.resolved_reference ?? source?.reference, source?.subdirectory);
      return [
        {
          name: normalizeName(name),
          version,
          url: type === "git" ? gitRepositoryUrl : type === "url" ? url : undefined,
          registry: type === "legacy" ? url : undefined,
          marker: joinMarkers("and", [platformMarker, toPythonMarker(entry["python-versions"])]),
        },
      ];
    },
  );
  return { tool: "poetry", path: toml.file.path, entries };
}
