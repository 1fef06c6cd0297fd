import { readdir } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { compareVersions } from "../../project/requirements/versions.js";
import { ignoreMissingFile, readFileIfExists } from "../../system/files.js";

const IS_WINDOWS = process.platform === "win32";

function getPyenvRoot(): string {
  return process.env.PYENV_ROOT || path.join(os.homedir(), ".pyenv", IS_WINDOWS ? "pyenv-win" : "");
}

/** pyenv's shims are slow, and fail in a directory whose `.python-version` names another Python. */
export function isPyenvShim(executable: string): boolean {
  return path.dirname(executable) === path.join(getPyenvRoot(), "shims");
}

/** pyenv's installed CPython versions, newest first, each with the path of `executable`, which may not exist. */
export async function listPyenvExecutables(executable: "python" | "uv"): Promise<{ path: string; version: string }[]> {
  const directory = path.join(getPyenvRoot(), "versions");
  const versions = (await readdir(directory).catch(ignoreMissingFile([]))).filter((name) => /^3\.\d+\.\d+$/.test(name));
  const relativePath = IS_WINDOWS
    ? path.join(executable === "uv" ? "Scripts" : "", `${executable}.exe`)
    : path.join("bin", executable);
  return versions
    .sort((a, b) => compareVersions(b, a))
    .map((version) => ({ path: path.join(directory, version, relativePath), version }));
}

/** The version that pyenv uses outside any project. */
export async function getPyenvDefaultVersion(): Promise<string | undefined> {
  const configuredVersion =
    process.env.PYENV_VERSION || (await readFileIfExists(path.join(getPyenvRoot(), "version")))?.toString();
  return /^3[\d.]*/.exec(configuredVersion ?? "")?.[0];
}
