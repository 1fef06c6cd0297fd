import { parseIni, type IniLine } from "../syntax/ini.js";
import type { ProjectDirectory, Manifest } from "../manifest.js";
import type { Declaration, DependencyGroup, ManifestData } from "../types.js";
import { normalizeName } from "../requirements/package-name.js";
import { parseRequirement, parseSpecifier } from "../requirements/requirement.js";
import { readRequirementLists } from "../requirements/requirement-list.js";
import { isVersion } from "../requirements/versions.js";

export async function readSetupCfg(directory: ProjectDirectory): Promise<ManifestData> {
  const file = await directory.read("setup.cfg");
  // Most of these files only configure tools.
  if (!file || !/^\s*\[(?:metadata|options)/m.test(file.text)) return {};
  const ini = parseIni(file);
  const getOptionLines = (section: string, key: string): IniLine[] =>
    ini.get(section)?.get(key) ?? ini.get(section)?.get(key.replace("_", "-")) ?? [];
  const [name, version] = ["name", "version"].map((key) => getOptionLines("metadata", key)[0]?.text);
  const [pythonLine] = getOptionLines("options", "python_requires");
  const range = pythonLine?.text.replace(/^(["'])(.*)\1$/, "$2") ?? "";
  const specifier = parseSpecifier(range);
  if (pythonLine && specifier === undefined)
    throw file.createSyntaxError(file.getLineNumber(pythonLine.start), `\`${range}\` is not a version range`);
  // setuptools no longer reads `tests_require`, so invalid lines in it are ignored.
  const testLines = getOptionLines("options", "tests_require").filter(({ text }) => parseRequirement(text));
  const groups: DependencyGroup[] = [
    {
      kind: "dependencies",
      name: "dependencies",
      declarations: await readRequirementsOption(directory, file, getOptionLines("options", "install_requires")),
    },
    { kind: "runner", name: "tests_require", declarations: parseDeclarations(file, testLines) },
    ...(await Promise.all(
      [...(ini.get("options.extras_require") ?? [])].map(async ([extra, lines]): Promise<DependencyGroup> => {
        return {
          kind: "extra",
          name: normalizeName(extra),
          declarations: await readRequirementsOption(directory, file, lines),
        };
      }),
    )),
  ];
  return {
    ...(name && { name: normalizeName(name), installable: true, dynamic: true }),
    version: version && isVersion(version) ? version : undefined,
    groups,
    pythonConstraints:
      pythonLine && specifier ? [file.createPythonConstraint(range, specifier, pythonLine, "pep440")] : [],
  };
}

/** Returns the requirements in `lines`, or in the files that a `file:` directive names. */
async function readRequirementsOption(
  directory: ProjectDirectory,
  file: Manifest,
  lines: IniLine[],
): Promise<Declaration[]> {
  const fileNames = /^file:(.*)/s.exec(lines.map(({ text }) => text).join(","))?.[1]?.split(",");
  return fileNames
    ? readRequirementLists(
        directory,
        fileNames.map((name) => name.trim()),
      )
    : parseDeclarations(file, lines);
}

/** Skips lines with `%(name)s` interpolation, which only the build resolves. */
function parseDeclarations(file: Manifest, lines: IniLine[]): Declaration[] {
  if (lines[0]?.text.startsWith("file:")) return [];
  return joinContinuationLines(lines)
    .filter(({ text }) => !text.includes("%("))
    .flatMap((line) => (lines.length === 1 && !parseRequirement(line.text) ? splitAtSemicolons(line) : [line]))
    .map(({ text, start, end }) => file.parseDeclaration(text, { start, end, form: "line" }));
}

/** Joins each line that ends in a backslash with the next line. */
function joinContinuationLines(lines: IniLine[]): IniLine[] {
  const joinedLines: IniLine[] = [];
  for (const line of lines) {
    const continuedLine = joinedLines.at(-1)?.text.endsWith("\\") ? joinedLines.pop() : undefined;
    joinedLines.push(
      continuedLine
        ? { text: continuedLine.text.slice(0, -1) + line.text, start: continuedLine.start, end: line.end }
        : line,
    );
  }
  return joinedLines;
}

/** setuptools reads a single-line value as a semicolon-separated list. */
function splitAtSemicolons({ text, start }: IniLine): IniLine[] {
  return Array.from(text.matchAll(/[^;\s][^;]*/g), ({ 0: part, index }) => ({
    text: part,
    start: start + index,
    end: start + index + part.length,
  }));
}
