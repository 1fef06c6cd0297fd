import { accessSync, constants, existsSync, readdirSync, statSync } from "node:fs";
import path from "node:path";
import { parse } from "smol-toml";
import { UptrialError } from "../../system/errors.js";
import { redirectCheckoutPaths } from "../checkout-paths.js";

export const MAX_FILE_BYTES = 1024 * 1024;
/** Narrower than the names that are copied, which also match data files such as `env.pkl`. */
const ENV_FILE_NAME = /^(?:\.env(?:[._-].+)?|\.flaskenv|.+\.env)$/;
const ARCHIVE_EXTENSION = /\.(?:zip|tar|t?gz|bz2|xz|zst)$/;
const INI_ENV_SETTING = /^env[ \t]*[=:].*(?:\r?\n(?:[ \t#;].*)?)*/gm;
const TOML_ENV_KEYS = ["tool.pytest.ini_options.env", "tool.pytest.env", "tool.pytest_env", "pytest.env", "pytest_env"];

export function isEnvFileName(file: string): boolean {
  return ENV_FILE_NAME.test(path.basename(file)) && !ARCHIVE_EXTENSION.test(file);
}

/** Throws if the env file `file` exists and cannot be copied: without it, tests may use the development database. */
export function checkEnvFile(file: string): void {
  const createError = (cause: string, nextStep: string): UptrialError =>
    new UptrialError("unreadable", `The env file ${file} ${cause}, so the tests would run without it.`, nextStep);
  const stats = existsSync(file) ? statSync(file) : undefined;
  // Reading a pipe can block, or consume the data of another reader.
  if (stats?.isFIFO() || stats?.isSocket()) {
    throw createError("is a named pipe or a socket", "Replace it with a regular file that has the test variables.");
  }
  if (!stats?.isFile()) return;
  if (stats.size > MAX_FILE_BYTES) throw createError("is larger than 1 MiB", "Reduce its size, or rename it.");
  try {
    accessSync(file, constants.R_OK);
  } catch {
    throw createError("is not readable", "Give your user read permission on it.");
  }
}

/** Checks the env files in the directories of `files`. git lists no named pipes, so the directories are read. */
export function checkSiblingEnvFiles(root: string, files: readonly string[]): void {
  for (const relativePath of new Set([".", ...files.map((file) => path.posix.dirname(file))])) {
    const directory = path.join(root, relativePath);
    if (!existsSync(directory) || !statSync(directory).isDirectory()) continue;
    for (const name of readdirSync(directory).filter(isEnvFileName)) checkEnvFile(path.join(directory, name));
  }
}

/** Throws if pytest-env's setting in `text` has a path into `root`. `file` may be committed, so it is not rewritten. */
export function checkPytestEnvPaths(root: string, file: string, text: string): void {
  const setting = file.endsWith(".toml") ? readTomlEnvSetting(text) : (text.match(INI_ENV_SETTING)?.join("\n") ?? "");
  // pytest-env expands `{NAME}`.
  const values = setting.replace(/^\s*[#;].*/gm, "").replace(/\$?(\{\w+\})/g, "$$$1");
  if (redirectCheckoutPaths(values, root, path.join(root, "copy")) === values) return;
  throw new UptrialError(
    "usage",
    `The pytest \`env\` setting in ${file} has an absolute path into ${root}, so the tests could modify your checkout.`,
    "Make the path relative, or move the variable to an env file.",
  );
}

function readTomlEnvSetting(text: string): string {
  let document: unknown;
  try {
    document = parse(text);
  } catch {
    // pytest reports the syntax error, and runs no test.
    return "";
  }
  const getProperty = (value: unknown, key: string): unknown => (value as Record<string, unknown> | undefined)?.[key];
  return JSON.stringify(TOML_ENV_KEYS.map((keys) => keys.split(".").reduce(getProperty, document)));
}
