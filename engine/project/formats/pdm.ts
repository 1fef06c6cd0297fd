import * as z from "zod";
import { readDependencyTable } from "../syntax/dependency-table.js";
import type { ProjectDirectory } from "../manifest.js";
import type { DependencyGroup, PackageIndex, Lockfile, LockEntry, ManifestData } from "../types.js";
import { normalizeName } from "../requirements/package-name.js";
import { parseDirectReference } from "../requirements/requirement-line.js";
import { formatGitUrl } from "../requirements/requirement.js";
import { readToml } from "../syntax/toml.js";

const PDM_KEY_PATH = ["tool", "pdm"];

const optionalString = z.string().optional();
const pdmSchema = z.object({
  distribution: z.boolean().optional(),
  "dev-dependencies": z.record(z.string(), z.array(z.string())).default({}),
  source: z
    .array(
      z.object({
        name: z.string(),
        url: optionalString,
        type: optionalString,
        username: optionalString,
        password: optionalString,
      }),
    )
    .default([]),
  resolution: z.object({ overrides: z.record(z.string(), z.string()).default({}) }).optional(),
});
const lockSchema = z.array(
  z.object({
    name: z.string(),
    version: optionalString,
    marker: optionalString,
    git: optionalString,
    revision: optionalString,
    url: optionalString,
    path: optionalString,
  }),
);

/** Reads [tool.pdm] and pdm.lock. */
export async function readPdm(directory: ProjectDirectory): Promise<ManifestData> {
  const toml = await readToml(directory, "pyproject.toml");
  if (!toml) return {};
  const pdm = toml.get(PDM_KEY_PATH, pdmSchema) ?? pdmSchema.parse({});
  const groups = Object.entries(pdm["dev-dependencies"]).map(([name, values]): DependencyGroup => {
    const declarations = values.map((value, index) => {
      const keys = [...PDM_KEY_PATH, "dev-dependencies", name, index];
      const editableLocation = /^-e\s+(.*)/.exec(value)?.[1];
      return editableLocation
        ? parseDirectReference(toml.file, editableLocation, toml.getRange(keys), directory)
        : toml.parseDeclaration(value, keys);
    });
    return { kind: "group", name: normalizeName(name), declarations };
  });
  const areAllVersionRanges = Object.values(pdm.resolution?.overrides ?? {}).every((value) => !value.includes("/"));
  const overrides = areAllVersionRanges
    ? readDependencyTable(toml, [...PDM_KEY_PATH, "resolution", "overrides"], "pep440")
    : [];
  groups.push({
    kind: "main",
    name: "tool.pdm",
    declarations: overrides.map(({ declaration }) => ({ ...declaration, role: "override" })),
  });
  const indexes = pdm.source.flatMap(({ type, url, ...source }): PackageIndex[] => {
    const use = type === "find_links" ? "flat" : source.name === "pypi" ? "default" : "extra";
    return url ? [{ ...source, url, use }] : [];
  });
  return { installable: pdm.distribution, groups, indexes, lock: await readPdmLock(directory) };
}

async function readPdmLock(directory: ProjectDirectory): Promise<Lockfile | undefined> {
  const toml = await readToml(directory, "pdm.lock");
  if (!toml) return undefined;
  const entries = (toml.get(["package"], lockSchema) ?? [])
    .filter(({ path }) => path === undefined)
    .map(({ name, version, marker, git, revision, url }): LockEntry => {
      return { name: normalizeName(name), version, marker, url: git ? formatGitUrl(git, revision) : url };
    });
  return { tool: "pdm", path: toml.file.path, entries };
}
