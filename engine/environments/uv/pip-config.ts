import { existsSync } from "node:fs";
import os from "node:os";
import path from "node:path";
import { parseIni, type Ini } from "../../project/syntax/ini.js";
import { Manifest } from "../../project/manifest.js";
import { PIP_FLAGS, PIP_LIST_OPTIONS, type PipOption } from "../../project/installer/pip-options.js";
import { readFileIfExists } from "../../system/files.js";
import { decodeFile } from "../../system/encoding.js";

const PIP_CONFIG_KEYS = ["index-url", "extra-index-url", "find-links", ...PIP_FLAGS, ...PIP_LIST_OPTIONS] as const;

/** Each setting's value, split on whitespace. */
export type PipConfig = Record<(typeof PIP_CONFIG_KEYS)[number], string[]>;

/** The index settings in the user's pip configuration files and `PIP_*` variables. uv reads neither. */
export async function readPipConfig(venvDirectory?: string): Promise<PipConfig> {
  const inis: Ini[] = [];
  for (const file of listConfigFiles(venvDirectory)) {
    const bytes = await readFileIfExists(file);
    if (bytes) inis.push(parseIni(new Manifest(file, "", decodeFile(bytes).text)));
  }
  // The [install] section of any file overrides the [global] section of every file.
  const settings = new Map(
    ["global", "install"]
      .flatMap((section) => inis.flatMap((ini) => [...(ini.get(section) ?? [])]))
      .map(([key, lines]) => [key.replaceAll("_", "-"), lines.map(({ text }) => text).join(" ")]),
  );
  const getValues = (key: string): string[] =>
    (process.env[`PIP_${key.toUpperCase().replaceAll("-", "_")}`] || settings.get(key))?.match(/\S+/g) ?? [];
  return Object.fromEntries(PIP_CONFIG_KEYS.map((key) => [key, getValues(key)])) as PipConfig;
}

/** The settings of `config` that a requirements file can also contain. */
export function getPipOptions(config: PipConfig): PipOption[] {
  return [
    ...PIP_FLAGS.filter((name) => /^(?:1|t(?:rue)?|y(?:es)?|on)$/i.test(config[name][0] ?? "")).map((name) => ({
      name,
      value: "",
    })),
    ...PIP_LIST_OPTIONS.flatMap((name) => config[name].map((value) => ({ name, value }))),
  ];
}

export function getUserConfigDirectory(): string {
  const { APPDATA, XDG_CONFIG_HOME } = process.env;
  return (process.platform === "win32" ? APPDATA : XDG_CONFIG_HOME) || path.join(os.homedir(), ".config");
}

/** In pip's order: a later file overrides an earlier one. */
function listConfigFiles(venvDirectory: string | undefined): string[] {
  const { PIP_CONFIG_FILE: explicitFile, ProgramData = "" } = process.env;
  if (explicitFile === "/dev/null" || explicitFile?.toLowerCase() === "nul") return [];
  const [homeDirectory, macConfigPath] = [os.homedir(), path.join("Library", "Application Support", "pip")];
  const isWindows = process.platform === "win32";
  const systemDirectories = isWindows
    ? [path.join(ProgramData, "pip")]
    : ["/etc/xdg/pip", "/etc", path.join("/", macConfigPath)];
  const userDirectories = [
    path.join(homeDirectory, isWindows ? "pip" : ".pip"),
    path.join(getUserConfigDirectory(), "pip"),
    path.join(homeDirectory, macConfigPath),
  ];
  const toConfigFiles = (directories: string[]): string[] =>
    directories.map((directory) => path.join(directory, isWindows ? "pip.ini" : "pip.conf"));
  const venvFiles = toConfigFiles(venvDirectory ? [venvDirectory] : []);
  return [
    ...toConfigFiles(systemDirectories),
    ...(explicitFile && existsSync(explicitFile)
      ? [...venvFiles, explicitFile]
      : [...toConfigFiles(userDirectories), ...venvFiles]),
  ];
}
