import * as z from "zod";
import { readDependencyTable } from "../syntax/dependency-table.js";
import type { ProjectDirectory, Manifest } from "../manifest.js";
import type { Declaration, DependencyGroup, PackageIndex, Lockfile, LockEntry, ManifestData } from "../types.js";
import { normalizeName } from "../requirements/package-name.js";
import { formatGitUrl } from "../requirements/requirement.js";
import { readToml, type Toml } from "../syntax/toml.js";

/** The Pipfile tables that do not list packages. */
export const PIPFILE_SETTINGS_TABLES = ["source", "requires", "scripts", "pipenv", "pipfile"];

const optionalString = z.string().optional();
const sourcesSchema = z.array(z.object({ name: optionalString, url: z.string() }));
const entrySchema = z.object({
  version: optionalString,
  markers: optionalString,
  git: optionalString,
  ref: optionalString,
  subdirectory: optionalString,
});
const categoriesSchema = z.object({ _meta: z.unknown() }).catchall(z.record(z.string(), entrySchema));

/** Reads Pipfile and Pipfile.lock. */
export async function readPipenv(directory: ProjectDirectory): Promise<ManifestData> {
  const toml = await readToml(directory, "Pipfile");
  if (!toml) return {};
  const categories = toml
    .listKeys([])
    .filter((name) => !PIPFILE_SETTINGS_TABLES.includes(name))
    .map((name) => ({ name, keyed: readDependencyTable(toml, [name], "pep440") }));
  const lock = await directory.read("Pipfile.lock");
  return {
    groups: categories.map(({ name, keyed: entries }): DependencyGroup => {
      const declarations = entries.map(({ declaration }) => declaration);
      return name === "packages"
        ? { kind: "main", name: "Pipfile", declarations }
        : { kind: "group", name, declarations };
    }),
    pythonConstraints: readPythonConstraints(toml),
    indexes: (toml.get(["source"], sourcesSchema) ?? []).map((source, index): PackageIndex => ({
      ...source,
      use: index === 0 ? "default" : "extra",
    })),
    sources: categories.flatMap(({ keyed: entries }) => entries.map(({ source }) => source)),
    lock: lock && readPipenvLock(lock),
  };
}

function readPythonConstraints(toml: Toml): Declaration[] {
  return ["python_full_version", "python_version"].flatMap((key) => {
    const keys = ["requires", key];
    const version = toml.get(keys, z.string());
    if (!version || !/^\d+\.[\d.]+$/.test(version)) return [];
    return [toml.file.createPythonConstraint(version, `==${version}.*`, toml.getRange(keys), "bare")];
  });
}

function readPipenvLock(file: Manifest): Lockfile {
  const categories = Object.entries(parsePipenvLock(file)).filter(([name]) => name !== "_meta");
  const entries = categories.flatMap(([, category]) =>
    Object.entries(category).map(([name, { version, markers, git, ref, subdirectory }]): LockEntry => {
      const url = git && formatGitUrl(git, ref, subdirectory);
      return { name: normalizeName(name), version: version?.replace(/^=+/, ""), marker: markers, url };
    }),
  );
  return { tool: "pipenv", path: file.path, entries };
}

function parsePipenvLock(file: Manifest): Record<string, Record<string, z.infer<typeof entrySchema>>> {
  try {
    return categoriesSchema.parse(JSON.parse(file.text));
  } catch (error) {
    const offset = Number(/position (\d+)/.exec(String(error))?.[1] ?? 0);
    throw file.createSyntaxError(file.getLineNumber(offset), "this is not a valid Pipenv lockfile");
  }
}
