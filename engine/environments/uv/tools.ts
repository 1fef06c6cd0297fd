import path from "node:path";
import { runUntrustedCode, type LaunchOptions, type ProcessResult } from "../../system/launcher.js";
import { getToolVariables, runUv } from "./uv.js";

const PRINT_SCRIPTS_DIRECTORY = "import os, sys; sys.stdout.buffer.write(os.path.dirname(sys.executable).encode())";

/** A tool's scripts directory in uv's cache, or the result of its failed installation. */
export type ToolInstallation = string | ProcessResult;

/** Installs a tool outside the sandbox, without running it. `toolArgs` are options of `uv tool run`. */
export async function installTool(
  toolArgs: readonly string[],
  options: Parameters<typeof runUv>[1] = {},
): Promise<ToolInstallation> {
  const args = ["tool", "run", "--quiet", ...toolArgs, "python", "-I", "-S", "-c", PRINT_SCRIPTS_DIRECTORY];
  // Without a cache, uv deletes the tool's environment as it exits.
  const result = await runUv(args, { ...options, env: { ...options.env, UV_NO_CACHE: undefined } });
  return result.exitCode === 0 ? result.stdout : result;
}

/** Runs an installed tool in the sandbox, or returns the failure of `installation`. `options.env` is added. */
export async function runInstalledTool(
  installation: ToolInstallation,
  argv: readonly string[],
  options: LaunchOptions,
): Promise<ProcessResult> {
  if (typeof installation !== "string") return installation;
  const env = { ...getToolVariables(), ...options.env };
  const pathName = Object.keys(env).find((name) => name.toUpperCase() === "PATH") ?? "PATH";
  env[pathName] = [installation, env[pathName] ?? []].flat().join(path.delimiter);
  return runUntrustedCode(argv, { ...options, env });
}
