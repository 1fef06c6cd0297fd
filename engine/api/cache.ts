import { lstatSync, mkdirSync } from "node:fs";
import { enableCompileCache } from "node:module";
import { getCachePath } from "../system/paths.js";

/** Caches V8's bytecode for later imports. Node executes that bytecode, so no other user may be able to write it. */
export function enablePrivateCompileCache(): void {
  const directory = getCachePath("compile-cache");
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    const { uid, mode } = lstatSync(directory);
    // Windows has no user ids or mode bits: the directory inherits the access list of its parent.
    if (!process.getuid || (uid === process.getuid() && (mode & 0o077) === 0)) enableCompileCache(directory);
  } catch {
    // The cache is optional. A command that needs the cache directory reports the error itself.
  }
}

/** The import is dynamic because this module is loaded before the compile cache is enabled. */
export async function cleanCache(): Promise<{ folder: string; inUse: number }> {
  return (await import("../system/disk-cache.js")).cleanCache();
}
