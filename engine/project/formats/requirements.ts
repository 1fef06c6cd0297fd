import path from "node:path";
import { UptrialError } from "../../system/errors.js";
import type { ProjectDirectory, Manifest } from "../manifest.js";
import type { Declaration, DependencyGroup, PackageIndex, ManifestData } from "../types.js";
import type { PipOption } from "../installer/pip-options.js";
import { isMinimumVersionsFile, getGroupCategory } from "../groups/group-category.js";
import { readSettings } from "../settings.js";
import { parseRequirementLine, type RequirementLine } from "../requirements/requirement-line.js";

const REQUIREMENTS_FILE_PATTERN =
  /^(?:.*[-_.])?(?:requirements?|reqs)(?:[-_.].*)?\.(?:txt|in|pip)$|^constraints\.txt$|^requirements(?:-dev)?\.lock$/i;
const REQUIREMENTS_DIRECTORY_PATTERN = /^(?:requirements?|reqs)(?:\.d)?$/i;
const TEST_OR_DOCS_DIRECTORY_PATTERN = /^(?:tests?|testing|docs?)$/i;

const LOCKFILE_PATTERN = /^(?:(?:uv|poetry|pdm|Pipfile)\.lock|pylock(?:\.[^.]+)?\.toml)$/;

type ParsedRequirements = Required<Pick<ManifestData, "indexes" | "notes" | "pipOptions">> & {
  declarations: Declaration[];
};

/** Reads pip requirements files with conventional names, and the files that they include. */
export async function readRequirementsFiles(directory: ProjectDirectory): Promise<ManifestData> {
  const data = {
    groups: [] as DependencyGroup[],
    indexes: [] as PackageIndex[],
    notes: [] as string[],
    pipOptions: [] as PipOption[],
  };
  const configuredNames = ((await readSettings(directory)).requirements ?? []).map((name) =>
    path.posix.normalize(name.replaceAll("\\", "/")),
  );
  const fileNames = [...new Set([...configuredNames, ...(await findRequirementsFiles(directory))])];
  // A configured file is always installed, whatever its name suggests.
  const getKind = (name: string): DependencyGroup["kind"] =>
    configuredNames.includes(name) && ["feature", "tooling"].includes(getGroupCategory({ kind: "file", name }))
      ? "main"
      : "file";
  const hasLock = (await directory.list()).some((name) => LOCKFILE_PATTERN.test(name));
  const hasMainFile = fileNames.some((name) => getGroupCategory({ kind: getKind(name), name }) === "main");
  for (const name of fileNames) {
    const category = getGroupCategory({ kind: getKind(name), name });
    const file = await directory.read(name);
    if (!file && configuredNames.includes(name))
      throw new UptrialError(
        "unreadable",
        `The \`requirements\` setting names ${name}, which is not a file in the repository.`,
        "Correct the path, which is relative to the project's directory.",
      );
    if (!file) continue;
    try {
      const role = /constraints[^/]*$/i.test(name) ? "constraint" : "requirement";
      const isOptional = category !== "main" || hasLock;
      const { declarations, indexes, notes, pipOptions } = await readRequirementLines(
        directory,
        file,
        splitLogicalLines(file),
        role,
        isOptional,
      );
      data.groups.push({ kind: getKind(name), name, declarations });
      data.notes.push(...notes);
      if (category === "tooling") continue;
      data.indexes.push(...indexes);
      // All files are resolved together, so an optional one must not disable the index for those that need it.
      const mayDisableIndex = !hasLock && (category === "main" || !hasMainFile);
      data.pipOptions.push(...pipOptions.filter((option) => mayDisableIndex || option.name !== "no-index"));
    } catch (error) {
      // A file such as requirements/README.txt matches the name pattern but is not a requirements file.
      const isRequirementsFile = !["feature", "tooling"].includes(category);
      if (isRequirementsFile || !(error instanceof UptrialError)) throw error;
      data.notes.push(`${name} was skipped. ${error.errorInfo.message}`);
    }
  }
  return data;
}

/** Reads `lines` in requirements file syntax. If `isOptional`, a missing include adds a note instead of throwing. */
export async function readRequirementLines(
  directory: ProjectDirectory,
  file: Manifest,
  lines: readonly RequirementLine[],
  role: Declaration["role"] = "requirement",
  isOptional = false,
  visitedFiles = new Set<string>(),
): Promise<ParsedRequirements> {
  const result: ParsedRequirements = { declarations: [], indexes: [], notes: [], pipOptions: [] };
  visitedFiles.add(`${role} ${file.path}`);
  for (const line of lines) {
    const { declaration, indexes = [], options = [], include } = parseRequirementLine(file, line, directory);
    if (declaration) result.declarations.push({ ...declaration, role, indirect: isIndirect(file, line) });
    result.indexes.push(...indexes);
    result.pipOptions.push(...options);
    if (!include) continue;
    const { local, url } = file.resolveSource(include.location);
    const includedFile =
      local === undefined ? undefined : await directory.read(path.posix.relative(`/${directory.path}`, `/${local}`));
    const includedRole = include.isConstraints ? "constraint" : role;
    if (url) {
      result.notes.push(
        `${file.path}:${file.getLineNumber(line.start)} includes a file outside the repository, which was not read.`,
      );
    } else if (!includedFile && isOptional) {
      result.notes.push(
        `${file.path}:${file.getLineNumber(line.start)} includes ${include.location}, which does not exist and was skipped.`,
      );
    } else if (!includedFile) {
      throw file.createSyntaxError(
        file.getLineNumber(line.start),
        `${include.location} is not a file in the repository`,
      );
    } else if (!visitedFiles.has(`${includedRole} ${includedFile.path}`)) {
      const includedResult = await readRequirementLines(
        directory,
        includedFile,
        splitLogicalLines(includedFile),
        includedRole,
        isOptional,
        visitedFiles,
      );
      result.declarations = result.declarations.concat(includedResult.declarations);
      result.indexes.push(...includedResult.indexes);
      result.pipOptions.push(...includedResult.pipOptions);
      result.notes.push(...includedResult.notes);
    }
  }
  return result;
}

async function findRequirementsFiles(directory: ProjectDirectory): Promise<string[]> {
  const fileNames = await directory.list();
  const listMatchingFiles = async (parent: string, pattern: RegExp): Promise<string[]> =>
    (await directory.list(parent)).filter((name) => pattern.test(name)).map((name) => `${parent}/${name}`);
  const nestedFiles = await Promise.all([
    ...fileNames
      .filter((name) => REQUIREMENTS_DIRECTORY_PATTERN.test(name))
      .map((name) => listMatchingFiles(name, /\.(?:txt|in|pip)$/i)),
    ...fileNames
      .filter((name) => TEST_OR_DOCS_DIRECTORY_PATTERN.test(name))
      .map((name) => listMatchingFiles(name, REQUIREMENTS_FILE_PATTERN)),
  ]);
  return [...fileNames.filter((name) => REQUIREMENTS_FILE_PATTERN.test(name)), ...nestedFiles.flat()].filter(
    (name) => !isMinimumVersionsFile(name),
  );
}

/** Comments and line continuations are replaced with spaces, which preserves offsets. */
function splitLogicalLines({ text }: Manifest): RequirementLine[] {
  const toSpaces = (part: string): string => " ".repeat(part.length);
  const maskedText = text.replace(/(?<=^|\s)#.*/g, toSpaces).replace(/\\(?:\r\n?|\n|$)/g, toSpaces);
  return Array.from(maskedText.matchAll(/\S.*/g), ({ 0: matchText, index }) => {
    const line = matchText.trimEnd();
    return { text: line, start: index, end: index + line.length };
  });
}

/**
 * In a compiled file, the `# via` comment after `line` names a dependent package or an input (`-r requirements.in`).
 */
function isIndirect({ text }: Manifest, line: RequirementLine): boolean {
  const annotationPattern = /[ \t]*(?:\r?\n[ \t]+)?# via\b.*(?:\r?\n[ \t]+#.*)*/y;
  annotationPattern.lastIndex = line.end;
  const viaComment = annotationPattern.exec(text)?.[0];
  return viaComment !== undefined && !/\s-r |\(/.test(viaComment);
}
