import { mkdir, realpath, stat } from "node:fs/promises";
import path from "node:path";
import * as z from "zod";
import { satisfiesSpecifier, compareVersions, getReleaseSegments } from "../../project/requirements/versions.js";
import { findExecutables } from "../../system/executables.js";
import { CacheEntry } from "../../system/disk-cache.js";
import { getCachePath } from "../../system/paths.js";
import { runProcess, type ProcessResult } from "../../system/launcher.js";
import type { Interpreter } from "../types.js";
import { isPyenvShim, getPyenvDefaultVersion, listPyenvExecutables } from "./pyenv.js";
import { createUvError, extractUvErrorDetail } from "../uv/uv-errors.js";
import { runUv } from "../uv/uv.js";

const PRINT_VERSION_ARGS = [
  "-I",
  "-S",
  "-X",
  "utf8",
  "-c",
  "import sys; print('%d.%d.%d' % sys.version_info[:3], sys.executable)",
];

const interpreterSchema = z.object({ path: z.string(), version: z.string() });
const pythonListSchema = z.array(interpreterSchema.extend({ implementation: z.string(), variant: z.string() }));

/**
 * The date by which most packages had wheels for Python `version`. Each minor version is released in October, yearly.
 */
export function getWheelAvailabilityDate(version: string): string {
  return `${2011 + (getReleaseSegments(version)[1] ?? 0)}-12-01T00:00:00Z`;
}

/** Runs `executable` to get its version and path. The result is cached until its modification time changes. */
export async function inspectPython(executable: string): Promise<Interpreter | undefined> {
  const realPath = await realpath(executable).catch(() => undefined);
  if (!realPath) return undefined;
  const cacheEntry = new CacheEntry("pythons", interpreterSchema, realPath, (await stat(realPath)).mtimeMs);
  const cached = await cacheEntry.read();
  if (cached) return cached;
  const interpreter = parseInterpreterOutput(
    await runProcess([executable, ...PRINT_VERSION_ARGS], { cwd: await ensureNeutralDirectory() }),
  );
  // A shim is not cacheable: it stays unchanged when its target interpreter changes.
  const isCacheable = interpreter && (await realpath(interpreter.path)) === realPath;
  if (isCacheable) await cacheEntry.write(interpreter);
  return interpreter;
}

/** The interpreter that `python3` resolves to outside any project. */
export async function findDefaultPython(): Promise<Interpreter | undefined> {
  const [executable] = findExecutables(process.platform === "win32" ? "python" : "python3");
  if (!executable || !isPyenvShim(executable)) return executable ? inspectPython(executable) : undefined;
  const version = await getPyenvDefaultVersion();
  return (await listPyenvExecutables("python")).find(
    (interpreter) => version && satisfiesSpecifier(`==${version}.*`, interpreter.version),
  );
}

/**
 * The installed CPythons that satisfy `specifier`, newest first: those that uv finds, and pyenv's, which uv does not.
 */
export async function listInstalledPythons(specifier: string): Promise<Interpreter[]> {
  const args = ["python", "list", "--only-installed", "--output-format", "json"];
  const { exitCode, stdout, stderr } = await runUv(args, {
    cwd: await ensureNeutralDirectory(),
    env: getShimFreeSearchEnv(),
  });
  if (exitCode !== 0) throw createUvError("list the installed Pythons", extractUvErrorDetail(stderr));
  const installations = pythonListSchema.safeParse(JSON.parse(stdout)).data ?? [];
  const defaultBuilds = installations.filter(
    ({ implementation, variant }) => implementation === "cpython" && variant === "default",
  );
  return [...(await listPyenvExecutables("python")), ...defaultBuilds.map(({ path, version }) => ({ path, version }))]
    .filter(({ version }) => satisfiesSpecifier(specifier, version) && /^[\d.]+$/.test(version))
    .sort((a, b) => compareVersions(b.version, a.version));
}

/** Downloads an interpreter with uv, if uv's settings allow downloads. */
export async function downloadPython(specifier: string): Promise<Interpreter | undefined> {
  const args = ["run", "--quiet", "--no-project", "--python", specifier, "python", ...PRINT_VERSION_ARGS];
  return parseInterpreterOutput(
    await runUv(args, { cwd: await ensureNeutralDirectory(), env: getShimFreeSearchEnv() }),
  );
}

function parseInterpreterOutput({ stdout }: ProcessResult): Interpreter | undefined {
  const [, version, executable] = /^(\d+\.\d+\.\d+) (.+)/.exec(stdout) ?? [];
  return version && executable ? { path: executable, version } : undefined;
}

/** A working directory without project files that could select an interpreter. */
async function ensureNeutralDirectory(): Promise<string> {
  await mkdir(getCachePath("pythons"), { recursive: true });
  return getCachePath("pythons");
}

function getShimFreeSearchEnv(): NodeJS.ProcessEnv {
  const directories = (process.env.PATH ?? "").split(path.delimiter);
  const searchDirectories = directories.filter(
    (directory) => !isPyenvShim(path.join(directory, "python")) && directory !== getActiveScriptsDirectory(),
  );
  return { UV_PYTHON_SEARCH_PATH: searchDirectories.join(path.delimiter) };
}

function getActiveScriptsDirectory(): string | undefined {
  const { VIRTUAL_ENV: activeVenv } = process.env;
  return activeVenv && path.join(activeVenv, process.platform === "win32" ? "Scripts" : "bin");
}
