import * as z from "zod";
import type { ConflictItem, Declaration, LockNode, ManifestData } from "../types.js";
import { normalizeName } from "../requirements/package-name.js";
import type { Toml } from "../syntax/toml.js";

const optionalString = z.string().optional();
const overrideSchema = z.union([
  z.string(),
  z.object({ package: z.object({ name: z.string(), version: optionalString }), dependencies: z.array(z.string()) }),
]);
const conflictsSchema = z.array(
  z.array(z.object({ package: optionalString, extra: optionalString, group: optionalString })),
);
const edgesSchema = z.array(
  z.object({
    name: z.string(),
    version: optionalString,
    marker: optionalString,
    extra: z.array(z.string()).default([]),
  }),
);
const nodeSchema = z.object({
  name: z.string(),
  version: optionalString,
  source: z.object({ editable: optionalString, virtual: optionalString, directory: optionalString }),
  dependencies: edgesSchema.default([]),
  "optional-dependencies": z.record(z.string(), edgesSchema).default({}),
  "dev-dependencies": z.record(z.string(), edgesSchema).default({}),
});

/** Reads `override-dependencies`, both global and scoped to the dependencies of one package. */
export function readOverrides(pyproject: Toml): Declaration[] {
  const keys = ["tool", "uv", "override-dependencies"];
  return (pyproject.get(keys, z.array(overrideSchema)) ?? []).flatMap((entry, index): Declaration[] => {
    if (typeof entry === "string")
      return [{ ...pyproject.parseDeclaration(entry, [...keys, index]), role: "override" }];
    return pyproject
      .readDeclarations([...keys, index, "dependencies"], "override")
      .map((declaration) => ({ ...declaration, scope: entry.package, conditional: true }));
  });
}

export function readConflicts(pyproject: Toml): Pick<ManifestData, "conflicts" | "defaultGroups"> {
  const projectName = pyproject.get(["project", "name"], z.string()) ?? "";
  const conflicts = (pyproject.get(["tool", "uv", "conflicts"], conflictsSchema) ?? []).map((items) =>
    items.flatMap((item): ConflictItem[] => {
      const name = item.extra ?? item.group;
      const packageName = normalizeName(item.package ?? projectName);
      return name ? [{ package: packageName, kind: item.extra ? "extra" : "group", name: normalizeName(name) }] : [];
    }),
  );
  const groups = pyproject.get(["tool", "uv", "default-groups"], z.union([z.string(), z.array(z.string())])) ?? ["dev"];
  // The string "all" gives no group priority over another.
  return { conflicts, defaultGroups: typeof groups === "string" ? [] : groups.map(normalizeName) };
}

/** Returns undefined for a lockfile without `conflicts`: its `resolution-markers` are enough to select a version. */
export function readLockGraph(lock: Toml): LockNode[] | undefined {
  if (!lock.has(["conflicts"])) return undefined;
  return lock.get(["package"], z.array(nodeSchema))?.map((node) => ({
    name: node.name,
    version: node.version,
    isLocal: Object.keys(node.source).length > 0,
    dependencies: node.dependencies,
    extras: node["optional-dependencies"],
    groups: node["dev-dependencies"],
  }));
}
