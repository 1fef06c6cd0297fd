import { existsSync } from "node:fs";
import path from "node:path";
import { findUv, installUv } from "../../engine/environments/uv/uv.js";
import { removePath } from "../../engine/system/files.js";
import { toErrorInfo } from "../../engine/system/errors.js";
import { createExample } from "../../extension/example.js";

export const ROOT = path.join(import.meta.dirname, "..", "..");

/** Contains everything that the scripts download or generate. */
export const CACHE_DIRECTORY = path.join(ROOT, ".cache");

/** Sets `UPTRIAL_CACHE_DIR` and adds uv to `PATH` for this process and its children. Installs uv if it is missing. */
export async function ensureUv(): Promise<void> {
  process.env.UPTRIAL_CACHE_DIR ??= path.join(CACHE_DIRECTORY, "uptrial");
  const uvPath = await findUv().catch((error: unknown) => {
    if (toErrorInfo(error)?.kind !== "missing_uv") throw error;
    console.log("Getting uv…");
    return installUv();
  });
  process.env.PATH = `${process.env.PATH}${path.delimiter}${path.dirname(uvPath)}`;
}

/** Returns the directory of the example repository, creating it if it is missing or `fresh` is set. */
export async function ensureExample({ fresh = false } = {}): Promise<string> {
  const exampleDirectory = path.join(CACHE_DIRECTORY, "example");
  if (fresh) await removePath(exampleDirectory);
  if (!existsSync(exampleDirectory)) await createExample(ROOT, exampleDirectory);
  return exampleDirectory;
}

/** Runs `script`, and prints an expected error as a message instead of a stack trace. */
export async function runScript(script: () => Promise<void>): Promise<void> {
  await script().catch((error: unknown) => {
    const errorInfo = toErrorInfo(error);
    if (!errorInfo) throw error;
    console.error(`${errorInfo.message}\n${errorInfo.next}`);
    process.exitCode = 2;
  });
}
