import { readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { readProject } from "../../project/project.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { getExactVersion } from "../../project/requirements/versions.js";
import type { Declaration, DependencyGroup, Project } from "../../project/types.js";
import { decodeSource } from "../../python/syntax/source-file.js";
import { runLockTool } from "./lock-tool.js";
import { listPoetryRequirements } from "./poetry.js";
import type { ResolvedUpgrade } from "./resolved-upgrade.js";

/** `poetry export` writes no header, but gives every entry an exact version and a marker for the Python version. */
export function listPoetryExportPaths({ locks, declarations }: Project): string[] {
  if (locks[0]?.tool !== "poetry") return [];
  const isExportEntry = ({ entry, specifier, marker = "" }: Declaration): boolean =>
    entry?.form === "line" && getExactVersion(specifier) !== undefined && /python_(?:full_)?version/.test(marker);
  return [...Map.groupBy(declarations, (declaration) => declaration.path)]
    .filter(([, fileDeclarations]) => fileDeclarations.every(isExportEntry))
    .map(([exportPath]) => exportPath);
}

/**
 * Exports the updated poetry.lock again to each file that `poetry export` wrote, with options inferred from its content.
 * If those options select other packages, the file keeps the edits that `writeManifests` made to its entries.
 */
export async function regeneratePoetryExports({
  context,
}: ResolvedUpgrade): Promise<{ edited: string[]; notes: string[] }> {
  const result = { edited: [] as string[], notes: [] as string[] };
  const { project } = context;
  const [lockfile] = project.locks;
  const exportPaths = listPoetryExportPaths(project);
  if (!lockfile || exportPaths.length === 0) return result;
  const toolRequirements = listPoetryRequirements(await readFile(path.join(project.root, lockfile.path), "utf8"));
  const newLockedNames = (await readProject(project)).locks[0]?.entries.map(({ name }) => name) ?? [];
  const groups = project.packages.find(({ directory }) => directory === project.folder)?.groups ?? [];

  for (const exportPath of exportPaths) {
    const file = path.join(project.root, exportPath);
    const editedBytes = await readFile(file);
    const { text, encode } = decodeSource(editedBytes);
    const oldNames = project.declarations.filter((entry) => entry.path === exportPath).map(({ name }) => name);
    const options = inferExportOptions(text, oldNames, groups);
    const argv = ["poetry", "export", "--no-interaction", `--output=${file}`];
    const isExported =
      options !== undefined &&
      (await runLockTool(
        { project, context },
        toolRequirements,
        () => [...argv, ...options],
        {
          POETRY_VIRTUALENVS_CREATE: "false",
        },
        ["--with=poetry-plugin-export"],
      )) === undefined;
    const newText = isExported ? await readFile(file, "utf8") : "";
    const requiredNames = [...listEntryNames(text)].filter((name) => newLockedNames.includes(name));
    const newNames = listEntryNames(newText);
    const hasSameSelection = isExported && requiredNames.every((name) => newNames.has(name));
    const newBytes = hasSameSelection && encode(newText.replace(/\r?\n/g, text.includes("\r\n") ? "\r\n" : "\n"));
    await writeFile(file, newBytes || editedBytes);
    if (!newBytes) result.notes.push(`${exportPath} was not regenerated with \`poetry export\`, so run that command.`);
    else if (!editedBytes.equals(newBytes)) result.edited.push(exportPath);
  }
  return result;
}

/**
 * The options that select each group and extra whose declarations are all in `exportedNames`. Undefined if `text` has
 * lines that an export would remove.
 */
function inferExportOptions(
  text: string,
  exportedNames: readonly string[],
  groups: readonly DependencyGroup[],
): string[] | undefined {
  const selectedGroups = groups.filter(
    ({ name, declarations }) =>
      /^[\w.-]+$/.test(name) &&
      declarations.length > 0 &&
      declarations.every((declaration) => exportedNames.includes(declaration.name)),
  );
  const groupNames = selectedGroups.flatMap(({ kind, name }) =>
    kind === "dependencies" ? "main" : kind === "group" ? name : [],
  );
  if (groupNames.length === 0 || /(?:^|\s)#|^-(?!-(?:extra-)?index-url|-trusted-host)/m.test(text)) return undefined;
  return [
    `--only=${[...new Set(groupNames)].join(",")}`,
    ...selectedGroups.filter(({ kind }) => kind === "extra").map(({ name }) => `--extras=${name}`),
    ...(text.includes("--hash=") ? [] : ["--without-hashes"]),
    ...(/^--/m.test(text) ? [] : ["--without-urls"]),
  ];
}

function listEntryNames(text: string): Set<string> {
  return new Set(text.match(/^\w[\w.-]*/gm)?.map(normalizeName));
}
