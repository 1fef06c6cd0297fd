import { posix } from "node:path";
import { parseArgsStringToArgv } from "string-argv";
import * as z from "zod";
import { parseIni } from "../../project/syntax/ini.js";
import { Manifest } from "../../project/manifest.js";
import { Toml } from "../../project/syntax/toml.js";
import type { SourceTextsByPath, Weakening } from "../../python/weakening/types.js";
import { computeHashKey } from "../../system/files.js";
import { UptrialError } from "../../system/errors.js";
import { formatList } from "../../system/text-format.js";

/** pytest's configuration files in lookup order, each with the sections that it may use. */
const PYTEST_FILES: Record<string, string[]> = {
  "pytest.toml": ["pytest"],
  ".pytest.toml": ["pytest"],
  "pytest.ini": ["pytest"],
  ".pytest.ini": ["pytest"],
  "pyproject.toml": ["tool.pytest.ini_options", "tool.pytest"],
  "tox.ini": ["pytest"],
  "setup.cfg": ["tool:pytest"],
};
const SAFE_SETTING_PATTERN =
  /^(markers|minversion|required_plugins|log_\w+|junit_\w+|console_output_style|cache_dir|verbosity_\w+|strict\w*|truncation_\w+)$/;
const SAFE_OPTION_PATTERN =
  /^(-[vqls]+|-r\w+|-W ?error|--(verbose|quiet|showlocals|no-header|strict[\w-]*|doctest-modules|(tb|color|durations|capture|junit-?xml|cov|log)\b.*))$/;
/** Settings for which adding a value does not weaken the tests. */
const EXTENSIBLE_SETTING_PATTERN = /^(testpaths|python_(files|classes|functions))$/;
const tableSchema = z.record(z.string(), z.unknown());

interface Section {
  path: string;
  line: number;
  /** Each setting as a list of tokens, so that values are comparable across file formats. */
  values: Map<string, string[]>;
}

export function isConfigurationFile(file: string): boolean {
  return Object.hasOwn(PYTEST_FILES, posix.basename(file)) || posix.basename(file) === "uptrial.toml";
}

/** Reports changes to the pytest settings that apply in `testDirectories`, and to Uptrial's in `projectDirectory`. */
export function compareConfiguration(
  before: SourceTextsByPath,
  after: SourceTextsByPath,
  projectDirectory: string,
  testDirectories: readonly string[],
): Weakening[] {
  const findings = new Map<string, Weakening>();
  const addFinding = (
    kind: Weakening["kind"],
    oldSection: Section | undefined,
    newSection: Section | undefined,
    names: string[],
  ): void => {
    const { path = "", line = 1 } = newSection ?? oldSection ?? {};
    if (names.length === 0) return;
    const message = `${kind === "uptrial_configuration" ? "Uptrial's" : "pytest's"} settings changed: ${formatList(names)}.`;
    const fingerprint = computeHashKey(names.map((name) => [name, newSection?.values.get(name)]));
    findings.set(kind + path, { kind, path, line, message, subject: `${path}#${kind}`, tests: [], fingerprint });
  };
  for (const directory of new Set([projectDirectory, ...testDirectories])) {
    const [oldSection, newSection] = [before, after].map((texts) => findPytestSection(texts, directory));
    addFinding("pytest_options", oldSection, newSection, findChangedSettings(oldSection, newSection, isSafeChange));
  }
  const [oldSection, newSection] = [before, after].map((texts) => findUptrialSection(texts, projectDirectory));
  addFinding("uptrial_configuration", oldSection, newSection, findChangedSettings(oldSection, newSection));
  const [oldPlugins, newPlugins] = [before, after].map((texts) =>
    findSection(texts, posix.join(projectDirectory, "pyproject.toml"), [
      "project.entry-points.pytest11",
      "tool.poetry.plugins.pytest11",
    ]),
  );
  addFinding("runner_hook", oldPlugins, newPlugins, findChangedSettings(oldPlugins, newPlugins));
  return [...findings.values()];
}

function findChangedSettings(
  oldSection: Section | undefined,
  newSection: Section | undefined,
  isAllowed?: typeof isSafeChange,
): string[] {
  return [...new Set([...(oldSection?.values.keys() ?? []), ...(newSection?.values.keys() ?? [])])].filter((name) => {
    const [oldTokens = [], newTokens = []] = [oldSection?.values.get(name), newSection?.values.get(name)];
    return computeHashKey(oldTokens) !== computeHashKey(newTokens) && !isAllowed?.(name, oldTokens, newTokens);
  });
}

function isSafeChange(name: string, oldTokens: string[], newTokens: string[]): boolean {
  const added = newTokens.filter((token) => !oldTokens.includes(token));
  const removed = oldTokens.filter((token) => !newTokens.includes(token));
  if (name === "addopts") {
    const isRemovable = (option: string): boolean => SAFE_OPTION_PATTERN.test(option) && !/doctest|^-W/.test(option);
    return added.every((option) => SAFE_OPTION_PATTERN.test(option)) && removed.every(isRemovable);
  }
  if (name === "filterwarnings") {
    return (
      added.every((rule) => rule.startsWith("error") || !oldTokens.some((oldRule) => oldRule.startsWith("error"))) &&
      !removed.some((rule) => rule.startsWith("error"))
    );
  }
  if (name === "xfail_strict") return /^true$/i.test(newTokens.join());
  return (
    SAFE_SETTING_PATTERN.test(name) ||
    (EXTENSIBLE_SETTING_PATTERN.test(name) && oldTokens.length > 0 && removed.length === 0)
  );
}

function findPytestSection(texts: SourceTextsByPath, directory: string): Section | undefined {
  for (const [name, sections] of Object.entries(PYTEST_FILES)) {
    const path = posix.join(directory, name);
    const section = findSection(texts, path, sections);
    if (section) return section;
    if (name.includes("pytest") && texts.has(path)) return { path, line: 1, values: new Map() };
  }
  return directory === "" ? undefined : findPytestSection(texts, posix.dirname(directory).replace(/^\.$/, ""));
}

function findUptrialSection(texts: SourceTextsByPath, directory: string): Section | undefined {
  return (
    findSection(texts, posix.join(directory, "uptrial.toml"), ["tool.uptrial", ""]) ??
    findSection(texts, posix.join(directory, "pyproject.toml"), ["tool.uptrial"])
  );
}

/** Returns the first of `sections` in the file at `path`. A file that cannot be parsed is compared by its text. */
function findSection(texts: SourceTextsByPath, path: string, sections: string[]): Section | undefined {
  const text = texts.get(path);
  if (text === undefined) return undefined;
  const file = new Manifest(path, "", text);
  try {
    return sections
      .map((name) => (path.endsWith(".toml") ? parseTomlSection(file, name) : parseIniSection(file, name)))
      .find(Boolean);
  } catch (error) {
    if (!(error instanceof UptrialError)) throw error;
    return { path, line: 1, values: new Map([["the file cannot be read", [text]]]) };
  }
}

function parseTomlSection(file: Manifest, name: string): Section | undefined {
  const toml = new Toml(file);
  const keys = name.split(".").filter(Boolean);
  const table = toml.get(keys, tableSchema);
  const formatValue = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
  const values = Object.entries(table ?? {}).map(
    ([key, value]) => [key, tokenizeSetting(key, [value].flat().map(formatValue))] as const,
  );
  return table && { path: file.path, line: toml.getLineNumber(keys), values: new Map(values) };
}

function parseIniSection(file: Manifest, name: string): Section | undefined {
  const section = parseIni(file).get(name);
  const values = [...(section ?? [])].map(
    ([key, lines]) =>
      [
        key,
        tokenizeSetting(
          key,
          lines.map(({ text }) => text),
        ),
      ] as const,
  );
  return (
    section && { path: file.path, line: file.getLineNumber(file.text.indexOf(`[${name}]`)), values: new Map(values) }
  );
}

/** Splits a setting into tokens. In `addopts`, an option and its values form one token. */
function tokenizeSetting(key: string, lines: string[]): string[] {
  if (key === "filterwarnings")
    return lines
      .flatMap((line) => line.split("\n"))
      .map((line) => line.trim())
      .filter(Boolean);
  const tokens = lines
    .flatMap((line) => parseArgsStringToArgv(line))
    .map((token) => token.replace(/^(True|False)$/, (literal) => literal.toLowerCase()));
  if (key !== "addopts") return tokens;
  return tokens
    .join("\n")
    .replace(/^(--[\w-]+)=/gm, "$1 ")
    .replace(/\n(?!-)/g, " ")
    .split("\n")
    .filter(Boolean);
}
