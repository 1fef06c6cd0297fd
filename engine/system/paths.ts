import envPaths from "env-paths";
import { createRequire } from "node:module";
import path from "node:path";

const defaultPaths = envPaths("uptrial", { suffix: "" });

/** The cache is a subdirectory of the configured directory, so that cleaning it cannot delete other files. */
const CACHE_SUBDIRECTORY = "cache-1";

/** A path in the cache, whose contents can all be regenerated. */
export function getCachePath(...segments: string[]): string {
  return path.resolve(process.env.UPTRIAL_CACHE_DIR || defaultPaths.cache, CACHE_SUBDIRECTORY, ...segments);
}

/** A path in the user data directory, which contains the contract store and the user's configuration. */
export function getDataPath(...segments: string[]): string {
  return path.resolve(process.env.UPTRIAL_HOME || defaultPaths.data, ...segments);
}

let packageJsonPath: string | undefined;

/** The path of a file that is bundled with Uptrial. */
export function getAssetPath(...segments: string[]): string {
  packageJsonPath ??= createRequire(import.meta.url).resolve("uptrial/package.json");
  return path.join(path.dirname(packageJsonPath), "dist", "assets", ...segments);
}
