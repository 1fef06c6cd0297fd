import * as z from "zod";
import { parseIni, type Ini } from "../../project/syntax/ini.js";
import { Manifest, type ProjectDirectory } from "../../project/manifest.js";
import { readToml } from "../../project/syntax/toml.js";
import { readIni } from "./pytest-settings.js";
import { joinCommandLine } from "./argv.js";

/** Section, then key without underscores, then the lines of its value. */
export type ToxConfiguration = Map<string, Map<string, string[]>>;

const tableSchema = z.record(z.string(), z.unknown());

/** Reads the first of the files that tox reads. TOML is converted to the INI form. */
export async function readToxConfiguration(directory: ProjectDirectory): Promise<ToxConfiguration> {
  const setupCfg = await readIni(directory, "setup.cfg");
  const ini = (await readIni(directory, "tox.ini")) ?? (setupCfg?.has("tox:tox") ? setupCfg : undefined);
  if (ini && [...ini.keys()].some((name) => /^(?:tox|testenv)\b/.test(name))) return convertIni(ini);
  const table =
    (await readToml(directory, "pyproject.toml"))?.get(["tool", "tox"], tableSchema) ??
    (await readToml(directory, "tox.toml"))?.data ??
    {};
  if (typeof table.legacy_tox_ini === "string") {
    return convertIni(parseIni(new Manifest("pyproject.toml", directory.path, table.legacy_tox_ini)));
  }
  const environments = Object.entries(toTable(table.env));
  return new Map([
    ["tox", convertTable(table)],
    ["testenv", convertTable(table.env_run_base)],
    ...environments.map(([name, settings]) => [`testenv:${name}`, convertTable(settings)] as const),
  ]);
}

export function normalizeKey(key: string): string {
  return key.replaceAll("_", "");
}

/** Expands a list such as `py3{11,12}-{a,b}, lint`. */
export function expandNames(list: string): string[] {
  const expandName = (name: string): string[] => {
    const [, prefix, group, suffix] = /^([^{]*)\{([^}]*)\}(.*)$/.exec(name) ?? [];
    if (group === undefined) return [name];
    return group
      .split(",")
      .flatMap((item) => expandRange(item.trim()).flatMap((text) => expandName(`${prefix}${text}${suffix}`)));
  };
  return (list.match(/(?:\{[^}]*\}|[^,\s{])+/g) ?? []).flatMap(expandName);
}

function expandRange(item: string): string[] {
  const [, first, last] = /^(\d\d?)-(\d\d?)$/.exec(item) ?? [];
  if (first === undefined) return [item];
  return Array.from({ length: Number(last) - Number(first) + 1 }, (_, index) => String(Number(first) + index));
}

function convertIni(ini: Ini): ToxConfiguration {
  const configuration: ToxConfiguration = new Map();
  for (const [header, entries] of ini) {
    for (const name of header === "tox:tox" ? ["tox"] : header.includes("{") ? expandNames(header) : [header]) {
      const section = configuration.get(name) ?? new Map<string, string[]>();
      for (const [key, lines] of entries)
        section.set(
          normalizeKey(key),
          lines.map(({ text }) => text),
        );
      configuration.set(name, section);
    }
  }
  return configuration;
}

function convertTable(table: unknown): Map<string, string[]> {
  const convertValue = (key: string, value: unknown): string[] => {
    const items: unknown[] = Array.isArray(value) ? value : [value];
    if (key === "setenv") return items.flatMap(convertVariables);
    return items.map((item) => (Array.isArray(item) ? item.map(formatArgument).join(" ") : formatValue(item)));
  };
  const entries = Object.entries(toTable(table)).map(([key, value]) => [normalizeKey(key), value] as const);
  return new Map(entries.map(([key, value]) => [key, convertValue(key, value)]));
}

function convertVariables(table: unknown): string[] {
  if (typeof table === "string" || "replace" in toTable(table)) return [formatValue(table)];
  return Object.entries(toTable(table)).map(([name, value]) =>
    name === "file" ? `file|${formatValue(value)}` : `${name}=${formatValue(value)}`,
  );
}

function formatArgument(value: unknown): string {
  return typeof value === "string" && !value.startsWith("{posargs") ? joinCommandLine([value]) : formatValue(value);
}

function formatValue(value: unknown): string {
  if (typeof value === "string" || typeof value === "number" || typeof value === "boolean") return String(value);
  const { replace, name, default: fallback = "", value: text, marker, of: keys, env, key } = toTable(value);
  if (text !== undefined) return formatValue(text) + (marker ? `; ${formatValue(marker)}` : "");
  if (replace === "env") return `{env:${formatValue(name)}:${formatValue(fallback)}}`;
  if (replace === "posargs") return [fallback || []].flat().map(formatArgument).join(" ");
  if (replace === "ref" && env) return `{[testenv:${formatValue(env)}]${formatValue(key)}}`;
  if (Array.isArray(keys) && keys.at(-2) === "env_run_base") return `{[testenv]${formatValue(keys.at(-1))}}`;
  // No section has this name, so a setting that depends on the value is reported as unsupported.
  return `{[replace]${typeof replace === "string" ? replace : "table"}}`;
}

function toTable(value: unknown): Record<string, unknown> {
  return tableSchema.safeParse(value).data ?? {};
}
