import * as z from "zod";
import type { ProjectDirectory } from "../manifest.js";
import type { Declaration, DependencyGroup, ManifestData } from "../types.js";
import { normalizeName } from "../requirements/package-name.js";
import { parseSpecifier } from "../requirements/requirement.js";
import { readRequirementLists } from "../requirements/requirement-list.js";
import { readToml, type Toml } from "../syntax/toml.js";

const projectSchema = z.object({
  name: z.string().optional(),
  version: z.string().optional(),
  dynamic: z.array(z.string()).default([]),
});
const fileDirectiveSchema = z.object({ file: z.union([z.string(), z.array(z.string())]).default([]) });
const groupSchema = z.array(z.union([z.string(), z.object({ "include-group": z.string() })]));

/** Reads the standard tables of pyproject.toml: [project] (PEP 621) and [dependency-groups] (PEP 735). */
export async function readPyproject(directory: ProjectDirectory): Promise<ManifestData> {
  const toml = await readToml(directory, "pyproject.toml");
  if (!toml) return {};
  const project = toml.get(["project"], projectSchema);
  const extrasKeyPath = ["project", "optional-dependencies"];
  const groups: DependencyGroup[] = [
    { kind: "dependencies", name: "dependencies", declarations: toml.readDeclarations(["project", "dependencies"]) },
    ...toml.listKeys(extrasKeyPath).map((name): DependencyGroup => {
      return {
        kind: "extra",
        name: normalizeName(name),
        declarations: toml.readDeclarations([...extrasKeyPath, name]),
      };
    }),
    ...(await readDynamicGroups(directory, toml, project?.dynamic ?? [])),
    ...toml.listKeys(["dependency-groups"]).map((name): DependencyGroup => {
      return { kind: "group", name: normalizeName(name), declarations: readDependencyGroup(toml, name, new Set()) };
    }),
  ];
  const pythonConstraints = readRequiresPython(toml);
  if (toml.has(["tool", "flit", "metadata"])) return { groups, pythonConstraints, installable: true, dynamic: true };
  if (!project?.name) return { groups, pythonConstraints };
  return {
    name: normalizeName(project.name),
    version: project.version,
    installable: true,
    dynamic: project.dynamic.some((field) => field.endsWith("dependencies")),
    groups,
    pythonConstraints,
  };
}

/** Reads the files named in [tool.setuptools.dynamic], for the fields in `dynamicFields`. */
async function readDynamicGroups(
  directory: ProjectDirectory,
  toml: Toml,
  dynamicFields: readonly string[],
): Promise<DependencyGroup[]> {
  const dynamicKeyPath = ["tool", "setuptools", "dynamic"];
  async function readGroup(kind: DependencyGroup["kind"], name: string, keys: string[]): Promise<DependencyGroup> {
    const fileNames = [toml.get([...dynamicKeyPath, ...keys], fileDirectiveSchema)?.file ?? []].flat();
    return { kind, name, declarations: await readRequirementLists(directory, fileNames) };
  }
  const field = "optional-dependencies";
  const extraNames = dynamicFields.includes(field) ? toml.listKeys([...dynamicKeyPath, field]) : [];
  return Promise.all([
    ...(dynamicFields.includes("dependencies") ? [readGroup("dependencies", "dependencies", ["dependencies"])] : []),
    ...extraNames.map((name) => readGroup("extra", normalizeName(name), [field, name])),
  ]);
}

function readDependencyGroup(toml: Toml, name: string, visitedGroups: Set<string>): Declaration[] {
  if (visitedGroups.has(name)) return [];
  visitedGroups.add(name);
  return (toml.get(["dependency-groups", name], groupSchema) ?? []).flatMap((item, index) => {
    const keys = ["dependency-groups", name, index];
    if (typeof item === "string") return toml.parseDeclaration(item, keys);
    const includedName = normalizeName(item["include-group"]);
    const includedKey = toml
      .listKeys(["dependency-groups"])
      .find((groupKey) => normalizeName(groupKey) === includedName);
    if (includedKey === undefined)
      throw toml.file.createSyntaxError(toml.getLineNumber(keys), `there is no group \`${includedName}\``);
    return readDependencyGroup(toml, includedKey, visitedGroups);
  });
}

function readRequiresPython(toml: Toml): Declaration[] {
  const keys = ["project", "requires-python"];
  const value = toml.get(keys, z.string());
  if (value === undefined) return [];
  const specifier = parseSpecifier(value);
  if (specifier === undefined)
    throw toml.file.createSyntaxError(toml.getLineNumber(keys), `\`${value}\` is not a version range`);
  return [toml.file.createPythonConstraint(value, specifier, toml.getRange(keys), "pep440")];
}
