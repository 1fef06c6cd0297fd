import * as z from "zod";
import { joinMarkers } from "../requirements/markers.js";
import type { Declaration, PackageSource } from "../types.js";
import { normalizeName } from "../requirements/package-name.js";
import { convertPoetryRange, toPythonMarker } from "../requirements/poetry-range.js";
import { formatGitUrl } from "../requirements/requirement.js";
import type { TomlKeyPath, Toml } from "./toml.js";

const optionalString = z.string().optional();
const detailSchema = z.object({
  ...{ version: optionalString, extras: z.array(z.string()).default([]), optional: z.boolean().optional() },
  ...{ markers: optionalString, python: optionalString, platform: optionalString },
  ...{
    sys_platform: optionalString,
    os_name: optionalString,
    platform_system: optionalString,
    platform_machine: optionalString,
    python_version: optionalString,
  },
  ...{
    git: optionalString,
    rev: optionalString,
    ref: optionalString,
    tag: optionalString,
    branch: optionalString,
    subdirectory: optionalString,
  },
  ...{ url: optionalString, file: optionalString, path: optionalString, source: optionalString, index: optionalString },
});
const valueSchema = z.union([z.string(), z.array(detailSchema), detailSchema]);
const MARKER_KEYS = ["sys_platform", "os_name", "platform_system", "platform_machine", "python_version"] as const;

type DependencyDetail = z.infer<typeof detailSchema>;

export interface DependencyTableEntry {
  declaration: Declaration;
  /** Installed only through an extra. */
  isOptional: boolean;
  source: PackageSource;
}

/** Reads a Poetry or Pipenv table of `name = "range"` or `name = { version = "range", ... }` entries. */
export function readDependencyTable(
  toml: Toml,
  tableKeyPath: TomlKeyPath,
  dialect: "poetry" | "pep440",
): DependencyTableEntry[] {
  return Object.entries(toml.get(tableKeyPath, z.record(z.string(), valueSchema)) ?? {}).flatMap(([key, value]) => {
    const keys = [...tableKeyPath, key];
    const readEntry = (detail: DependencyDetail, versionKeyPath: TomlKeyPath): DependencyTableEntry => {
      const declaration = createDeclaration(toml, keys, detail, versionKeyPath, dialect);
      const { name, marker, url, local } = declaration;
      const source = { name, marker, url, local, index: detail.source ?? detail.index };
      return { declaration, isOptional: detail.optional ?? false, source };
    };
    if (typeof value === "string") return [readEntry({ version: value, extras: [] }, keys)];
    if (!Array.isArray(value)) return [readEntry(value, [...keys, "version"])];
    return value.map((detail, index) => readEntry(detail, [...keys, index, "version"]));
  });
}

function createDeclaration(
  toml: Toml,
  keys: TomlKeyPath,
  detail: DependencyDetail,
  versionKeyPath: TomlKeyPath,
  dialect: "poetry" | "pep440",
): Declaration {
  const { file } = toml;
  const { version = "*", git } = detail;
  const revision = detail.rev ?? detail.ref ?? detail.tag ?? detail.branch;
  const location = git ? formatGitUrl(git, revision, detail.subdirectory) : (detail.url ?? detail.file ?? detail.path);
  const specifier = convertPoetryRange(version);
  if (specifier === undefined)
    throw file.createSyntaxError(toml.getLineNumber(versionKeyPath), `\`${version}\` is not a version range`);
  const key = String(keys.at(-1));
  if (!/^[a-z\d][\w.-]*$/i.test(key))
    throw file.createSyntaxError(toml.getLineNumber(keys), `\`${key}\` is not a valid package name`);
  const entry = toml.getRange(keys);
  const hasVersionText = detail.version !== undefined && !location;
  return {
    name: normalizeName(key),
    extras: detail.extras.map(normalizeName),
    specifier,
    marker: joinMarkers("and", [
      detail.markers,
      toPythonMarker(detail.python),
      detail.platform && `sys_platform == '${detail.platform}'`,
      ...MARKER_KEYS.map((variable) => detail[variable] && `${variable} ${detail[variable]}`),
    ]),
    ...(location ? file.resolveSource(location) : {}),
    path: file.path,
    line: toml.getLineNumber(versionKeyPath),
    role: "requirement",
    specifierText: hasVersionText
      ? file.locateSpecifier(version, { start: 0, end: version.length }, toml.getRange(versionKeyPath), dialect)
      : undefined,
    // A dependency declared as its own table has no line after which another could be inserted.
    entry: /^\[\[?[\w"']/.test(file.text.slice(entry.start, entry.start + 3)) ? undefined : { ...entry, form: "key" },
  };
}
