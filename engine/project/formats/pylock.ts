import * as z from "zod";
import type { ProjectDirectory } from "../manifest.js";
import { bindMarker, isMarkerTrue } from "../requirements/markers.js";
import type { Declaration, DependencyGroup, Lockfile, LockEntry, ManifestData } from "../types.js";
import { normalizeName } from "../requirements/package-name.js";
import {
  isMinimumVersionsFile,
  getGroupCategory,
  GROUP_CATEGORIES,
  type GroupCategory,
} from "../groups/group-category.js";
import { formatGitUrl, createRequirement } from "../requirements/requirement.js";
import { readToml, type Toml } from "../syntax/toml.js";

const PYLOCK_FILE_PATTERN = /^pylock\.(?:([^.]+)\.)?toml$/;
const TEST_CATEGORIES: readonly GroupCategory[] = ["test", "development"];
/** A project is read before its interpreter is selected, so groups must be compatible on each of these versions. */
const PYTHON_VERSIONS = Array.from({ length: 13 }, (_, index) => `3.${8 + index}.0`);

const optionalString = z.string().optional();
const lockSchema = z.array(
  z.object({
    ...{
      name: z.string(),
      version: optionalString,
      marker: optionalString,
      index: optionalString,
      directory: z.unknown().optional(),
    },
    vcs: z.object({ url: z.string(), "commit-id": optionalString, subdirectory: optionalString }).optional(),
    archive: z.object({ url: optionalString }).optional(),
  }),
);
type PylockPackage = z.infer<typeof lockSchema>[number];
type GroupSelection = Record<"extras" | "groups", string[]>;

/** Reads pylock.toml and pylock.NAME.toml (PEP 751). These list every installed package, so they need no manifest. */
export async function readPylock(directory: ProjectDirectory): Promise<ManifestData> {
  const candidates = (await directory.list())
    .filter((fileName) => PYLOCK_FILE_PATTERN.test(fileName) && !isMinimumVersionsFile(fileName))
    .map((fileName) => {
      const name = PYLOCK_FILE_PATTERN.exec(fileName)?.[1] ?? "";
      return {
        fileName,
        name,
        purpose: getGroupCategory({ kind: "file", name: name.replace(/^prod(?:uction)?$/, "") }),
      };
    })
    .sort(
      (a, b) =>
        Number(!b.name) - Number(!a.name) || GROUP_CATEGORIES.indexOf(a.purpose) - GROUP_CATEGORIES.indexOf(b.purpose),
    );
  const groups: DependencyGroup[] = [];
  const locks: Lockfile[] = [];
  for (const { fileName, name, purpose: category } of candidates) {
    const isPrimary = locks.length === 0;
    const toml = isPrimary && category === "tooling" ? undefined : await readToml(directory, fileName);
    if (!toml) continue;
    const { lock, declarations } = parsePylock(toml, isPrimary);
    locks.push(lock);
    if (isPrimary) groups.push({ kind: "main", name: fileName, declarations });
    else if (TEST_CATEGORIES.includes(category)) groups.push({ kind: "group", name, declarations });
  }
  return { groups, lock: locks[0], secondaryLocks: locks.slice(1) };
}

/** Only the primary lockfile supplies preferred versions, so the declarations of the others are exact pins. */
function parsePylock(toml: Toml, isPrimary: boolean): { lock: Lockfile; declarations: Declaration[] } {
  const { file } = toml;
  const packageOffsets = Array.from(file.text.matchAll(/^\[\[packages\]\]/gm), ({ index }) => index);
  const packages = toml.get(["packages"], lockSchema) ?? [];
  const installedSelection = selectGroups(toml, packages, TEST_CATEGORIES);
  const compatibleSelection = selectGroups(toml, packages, [...TEST_CATEGORIES, "feature", "tooling"]);
  const entries: LockEntry[] = [];
  const declarations: Declaration[] = [];
  for (const [index, entry] of packages.entries()) {
    const { version, marker, vcs } = entry;
    if (entry.directory) continue;
    const name = normalizeName(entry.name);
    const url = vcs ? formatGitUrl(vcs.url, vcs["commit-id"], vcs.subdirectory) : entry.archive?.url;
    entries.push({ name, version, marker: bindMarker(marker, compatibleSelection), url, registry: entry.index });
    declarations.push({
      ...createRequirement(name, !isPrimary && version && !url ? `==${version}` : ""),
      ...(!isPrimary && { url }),
      marker: bindMarker(marker, installedSelection),
      path: file.path,
      line: file.getLineNumber(packageOffsets[index] ?? 0),
      role: "requirement",
      indirect: true,
    });
  }
  return { lock: { tool: "pylock", path: file.path, entries }, declarations };
}

/** Returns `default-groups`, plus each group and extra in `categories` that selects no second entry for a package. */
function selectGroups(
  toml: Toml,
  packages: readonly PylockPackage[],
  categories: readonly GroupCategory[],
): GroupSelection {
  const readNames = (key: string): string[] | undefined => toml.get([key], z.array(z.string()))?.map(normalizeName);
  const duplicateEntries = [...Map.groupBy(packages, ({ name }) => name).values()].filter(
    (entries) => entries.length > 1,
  );
  const isAmbiguous = (selection: GroupSelection): boolean =>
    duplicateEntries.some((entries) => {
      const markers = entries.map(({ marker }) => bindMarker(marker, selection));
      return PYTHON_VERSIONS.some(
        (pythonVersion) => markers.filter((marker) => isMarkerTrue(marker, pythonVersion)).length > 1,
      );
    });
  let selection: GroupSelection = { groups: readNames("default-groups") ?? ["default"], extras: [] };
  const available: GroupSelection = { groups: readNames("dependency-groups") ?? [], extras: readNames("extras") ?? [] };
  for (const category of categories) {
    for (const key of ["groups", "extras"] as const) {
      for (const name of available[key].filter(
        (groupName) => getGroupCategory({ kind: "group", name: groupName }) === category,
      )) {
        const extendedSelection = { ...selection, [key]: [...selection[key], name] };
        if (!isAmbiguous(extendedSelection)) selection = extendedSelection;
      }
    }
  }
  return selection;
}
