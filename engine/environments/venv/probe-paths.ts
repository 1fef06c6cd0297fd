import path from "node:path";
import { getAssetPath } from "../../system/paths.js";
import type { Sandbox } from "../../system/sandbox/types.js";

export function getProbeDirectory(): string {
  return getAssetPath("probe");
}

/**
 * Environment variables that put the probe's sitecustomize before `pythonPath` and enable the project's bytecode cache.
 */
export function getProbeVariables({ bytecodeDirectory }: Sandbox, pythonPath = ""): Record<string, string> {
  const PYTHONPATH = [getProbeDirectory(), pythonPath].filter(Boolean).join(path.delimiter);
  return { PYTHONPATH, UPTRIAL_BYTECODE: bytecodeDirectory };
}
