import path from "node:path";
import * as z from "zod";
import { parseIni, type Ini } from "../../project/syntax/ini.js";
import type { ProjectDirectory } from "../../project/manifest.js";
import { readToml } from "../../project/syntax/toml.js";
import { UptrialError } from "../../system/errors.js";
import { splitCommandLine } from "./argv.js";

/** pytest's settings by lowercase key, with each value split into tokens. */
export type PytestSettings = Map<string, string[]>;

/** pytest's configuration files, in its search order. A file with `isDedicated` applies even if it is empty. */
const CONFIG_SOURCES = [
  { name: "pytest.toml", keyPath: ["pytest"], isDedicated: true },
  { name: ".pytest.toml", keyPath: ["pytest"], isDedicated: true },
  { name: "pytest.ini", keyPath: ["pytest"], isDedicated: true },
  { name: ".pytest.ini", keyPath: ["pytest"], isDedicated: true },
  { name: "pyproject.toml", keyPath: ["tool", "pytest", "ini_options"] },
  { name: "pyproject.toml", keyPath: ["tool", "pytest"] },
  { name: "tox.ini", keyPath: ["pytest"] },
  { name: "setup.cfg", keyPath: ["tool:pytest"] },
];

/** The options and settings that each plugin defines. pytest does not start with an unknown option. */
const PLUGIN_PATTERNS: Record<string, RegExp> = {
  "pytest-asyncio": /^(?:--asyncio-mode|asyncio_)/,
  "pytest-benchmark": /^--benchmark-/,
  "pytest-black": /^--black$/,
  "pytest-cov": /^--(?:no-)?cov(?:$|[-=])/,
  "pytest-django": /^(?:--(?:ds|dc|reuse-db|create-db|no-?migrations)(?:$|=)|django_settings_module$)/,
  "pytest-doctestplus": /^--doctest-(?:plus|rst)$/,
  "pytest-env": /^env$/,
  "pytest-flake8": /^--flake8$/,
  "pytest-forked": /^--forked$/,
  "pytest-html": /^--(?:html|self-contained-html)(?:$|=)/,
  "pytest-instafail": /^--instafail$/,
  "pytest-isort": /^--isort$/,
  "pytest-mpl": /^--mpl(?:$|-)/,
  "pytest-mypy": /^--mypy$/,
  "pytest-random-order": /^--random-order/,
  "pytest-randomly": /^--randomly-/,
  "pytest-rerunfailures": /^--reruns(?:$|[-=])/,
  "pytest-socket": /^--(?:disable-socket|allow-hosts|allow-unix-socket)/,
  "pytest-timeout": /^(?:--timeout(?:$|[-=])|timeout$)/,
  "pytest-xdist": /^(?:-n(?:$|[\d=]|auto|logical)|--(?:numprocesses|dist|maxprocesses)(?:$|=))/,
};

/** The settings that pytest would find from `directory`; undefined if there are none. */
export async function readPytestSettings(directory: ProjectDirectory): Promise<PytestSettings | undefined> {
  const depth = directory.path.split("/").filter(Boolean).length;
  for (let level = 0; level <= depth; level++) {
    for (const { name, keyPath, isDedicated } of CONFIG_SOURCES) {
      const file = path.posix.join("../".repeat(level), name);
      const settings = name.endsWith(".toml")
        ? await readTomlSettings(directory, file, keyPath)
        : await readIniSettings(directory, file, keyPath);
      if (settings ?? (isDedicated && (await directory.read(file)))) return settings ?? new Map();
    }
  }
  return undefined;
}

export function findRequiredPlugins(settings: PytestSettings | undefined, args: readonly string[]): string[] {
  const options = [...(settings?.get("addopts") ?? []), ...args].filter((token) => token.startsWith("-"));
  const optionsAndKeys = [...options, ...(settings?.keys() ?? [])];
  const impliedPlugins = Object.keys(PLUGIN_PATTERNS).filter((plugin) =>
    optionsAndKeys.some((name) => PLUGIN_PATTERNS[plugin]?.test(name)),
  );
  const requiredPlugins = (settings?.get("required_plugins") ?? []).flatMap(
    (token) => /^[a-z][\w.-]*/i.exec(token)?.[0] ?? [],
  );
  return [...new Set([...impliedPlugins, ...requiredPlugins])];
}

/** Also returns undefined for a malformed file, because pytest or tox reports the syntax error itself. */
export async function readIni(directory: ProjectDirectory, name: string): Promise<Ini | undefined> {
  const file = await directory.read(name);
  try {
    return file && parseIni(file);
  } catch (error) {
    if (error instanceof UptrialError) return undefined;
    throw error;
  }
}

async function readIniSettings(
  directory: ProjectDirectory,
  name: string,
  [section = ""]: string[],
): Promise<PytestSettings | undefined> {
  const entries = (await readIni(directory, name))?.get(section);
  return (
    entries && new Map([...entries].map(([key, lines]) => [key, lines.flatMap(({ text }) => splitCommandLine(text))]))
  );
}

async function readTomlSettings(
  directory: ProjectDirectory,
  name: string,
  keys: string[],
): Promise<PytestSettings | undefined> {
  const table = (await readToml(directory, name))?.get(keys, z.record(z.string(), z.unknown()));
  // A nested table is a plugin's setting.
  const toStrings = (values: unknown[]): string[] => values.filter((value) => typeof value !== "object").map(String);
  const toTokens = (value: unknown): string[] =>
    Array.isArray(value) ? toStrings(value) : toStrings([value]).flatMap(splitCommandLine);
  return table && new Map(Object.entries(table).map(([key, value]) => [key.toLowerCase(), toTokens(value)]));
}
