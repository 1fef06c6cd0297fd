import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { getRelativePath } from "../files.js";

/** Resolves the symbolic links in `file`, which need not exist. */
export function resolveRealPath(file: string): string {
  if (existsSync(file)) return realpathSync.native(file);
  const parent = path.dirname(file);
  return parent === file ? file : path.join(resolveRealPath(parent), path.basename(file));
}

/** Whether `file` is `directory` or one of its descendants. */
export function isWithin(directory: string, file: string): boolean {
  return getRelativePath(directory, file) !== undefined;
}

export function getRealHomeDirectory(): string {
  return resolveRealPath(homedir());
}

/** `file` as the `writable` setting takes it, with `~` for the home directory. */
export function abbreviateHomeDirectory(file: string): string {
  const relativePath = getRelativePath(getRealHomeDirectory(), file);
  return relativePath === undefined ? file : path.posix.join("~", relativePath);
}

/** Names the private home directory of a command whose policy has none. */
export const TEMPORARY_HOME_PREFIX = "uptrial-home-";
