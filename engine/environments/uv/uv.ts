import os from "node:os";
import path from "node:path";
import which from "which";
import { compareVersions } from "../../project/requirements/versions.js";
import { findExecutables } from "../../system/executables.js";
import { getCachePath } from "../../system/paths.js";
import { withoutRepositoryVariables } from "../../system/git/git.js";
import { UptrialError } from "../../system/errors.js";
import { runProcess, type ProcessOptions, type ProcessResult } from "../../system/launcher.js";
import { truncateText } from "../../system/text-format.js";
import { isPyenvShim, listPyenvExecutables } from "../interpreters/pyenv.js";
import { prepareBuildSandbox } from "../../system/sandbox/command.js";
import type { SandboxPolicy } from "../../system/sandbox/types.js";

const MIN_UV_VERSION = "0.11.8";
const UV_EXECUTABLE = process.platform === "win32" ? "uv.exe" : "uv";

/** Environment variables that would point uv at another environment or project, or change a command's behavior. */
const BLOCKED_VARIABLE_PATTERN = new RegExp(
  "^(?:VIRTUAL_ENV|CONDA_PREFIX|PYTHON(?:PATH|HOME)|UV_(?:PYTHON|SYSTEM_PYTHON|PIP_SYSTEM_PYTHON|PROJECT(?:_ENVIRONMENT)?|" +
    "WORKING_DIR|FROZEN|LOCKED|NO_CONFIG|NO_EDITABLE|(?:NO_)?MANAGED_PYTHON|REQUIRE_HASHES|COMPILE_BYTECODE|LINK_MODE|" +
    "CONSTRAINT|OVERRIDE|RESOLUTION|VENV_\\w+|ENV_FILE))$",
);

const uvPathCache = new Map<string, Promise<string>>();

/** The path of a uv of at least `MIN_UV_VERSION`. A failed search is not cached. */
export function findUv(): Promise<string> {
  const key = JSON.stringify([process.env.UPTRIAL_UV, process.env.PATH, getCachePath()]);
  const pathPromise = uvPathCache.get(key) ?? searchForUv();
  uvPathCache.set(key, pathPromise);
  pathPromise.catch(() => uvPathCache.delete(key));
  return pathPromise;
}

/** Installs the official uv package into the cache with pip, and returns the executable's path. */
export async function installUv(signal?: AbortSignal): Promise<string> {
  let errorMessage = "No Python was found on PATH.";
  for (const python of ["python3", "python", "py"]) {
    const pipCommand = [python, "-I", "-m", "pip", "install", "--quiet", "--upgrade", "--only-binary=:all:"];
    const result = await runProcess([...pipCommand, "--target", getCachePath("uv"), `uv>=${MIN_UV_VERSION}`], {
      cwd: os.homedir(),
      signal,
    });
    if (result.exitCode === 0) return getCachePath("uv", "bin", UV_EXECUTABLE);
    if (result.termination !== "not_started")
      errorMessage = truncateText(result.stderr.trim().split("\n").at(-1) ?? "", 300);
  }
  throw new UptrialError("missing_uv", `pip could not install uv. ${errorMessage}`, { code: "installUv" });
}

/**
 * Runs uv outside the sandbox, with the user's index credentials. `options.env` is added to the environment. A command
 * that may build a package needs `buildPolicy`, under which its build backends run.
 */
export async function runUv(
  args: readonly string[],
  { buildPolicy, ...options }: ProcessOptions & { buildPolicy?: SandboxPolicy } = {},
): Promise<ProcessResult> {
  const env = { ...getToolVariables(), ...options.env };
  using buildSandbox = buildPolicy && prepareBuildSandbox(buildPolicy, env);
  return await runProcess([await findUv(), ...args], { ...options, env: { ...env, ...buildSandbox?.variables } });
}

/** The environment of uv and of lock tools. */
export function getToolVariables(): NodeJS.ProcessEnv {
  const inherited = Object.entries(withoutRepositoryVariables(process.env)).filter(
    ([name]) => !BLOCKED_VARIABLE_PATTERN.test(name),
  );
  return { ...Object.fromEntries(inherited), NO_COLOR: "1", UV_NO_WRAP: "1", UV_NO_PROGRESS: "1" };
}

async function searchForUv(): Promise<string> {
  const configuredPath = process.env.UPTRIAL_UV;
  let message = configuredPath ? `UPTRIAL_UV names ${configuredPath}, which does not run as uv.` : "uv was not found.";
  for (const executable of configuredPath ? [configuredPath] : await listUvCandidates()) {
    const version = /^uv (\d+\.\d+\.\d+)/.exec((await runProcess([executable, "--version"])).stdout)?.[1];
    if (version && compareVersions(version, MIN_UV_VERSION) >= 0) return executable;
    if (version) message = `${executable} is uv ${version}, and Uptrial needs ${MIN_UV_VERSION} or later.`;
  }
  throw new UptrialError("missing_uv", message, { code: "installUv" });
}

async function listUvCandidates(): Promise<string[]> {
  const pathExecutables = findExecutables("uv");
  const pyenvExecutables = pathExecutables.some(isPyenvShim) ? await listPyenvExecutables("uv") : [];
  const executables = [
    ...pathExecutables.flatMap((executable) =>
      isPyenvShim(executable) ? pyenvExecutables.map((pyenvExecutable) => pyenvExecutable.path) : executable,
    ),
    ...[".local", ".cargo"].map((directory) => path.join(os.homedir(), directory, "bin", UV_EXECUTABLE)),
    getCachePath("uv", "bin", UV_EXECUTABLE),
  ];
  const resolvedPaths = await Promise.all(executables.map((executable) => which(executable, { nothrow: true })));
  return resolvedPaths.filter((executable) => executable !== null);
}
