import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { getRelativePath } from "../files.js";
import { getAccess, getUserCacheDirectory } from "./access-rules.js";
import { getRealHomeDirectory, isWithin, resolveRealPath } from "./paths.js";
import type { AccessRule } from "./types.js";

/** Directories in which programs create their own entries. Each is recreated, with links to the existing entries. */
const SHARED_DIRECTORIES = new Set([
  ...[".cache", ".config", ".local", ".local/share", ".local/state", ".docker", ".cargo", ".m2"],
  ...["Library", "Library/Caches", "Library/Application Support", "Library/Logs"],
]);
/** Caches and state that a program must write, and can regenerate. They start empty. */
const REGENERATED_ENTRY =
  /^(?:(?:\.cache|Library\/Caches|Library\/Logs|\.local\/state)\/.*|\.npm|\.ccache|\.ipython|\.matplotlib|\.config\/matplotlib|\.local\/share\/virtualenv|\.cargo\/(?:registry|git|\.package-cache.*|\.global-cache))$/;
/** Caches that a separate command installs, so that a test cannot regenerate them. */
const INSTALLED_CACHE = /^(?:\.cache|Library\/Caches)\/(?:ms-playwright|puppeteer|huggingface|torch|Cypress)$/;

const XDG_DIRECTORY_VARIABLES = ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];
/** Without these, the tools use `XDG_CACHE_HOME` or the home directory. */
const TOOL_CACHE_VARIABLES = ["UV_CACHE_DIR", "PIP_CACHE_DIR", "POETRY_CACHE_DIR", "PDM_CACHE_DIR"];

/**
 * Fills `directory` with links to the entries of the real home directory, so that a command reads the user's
 * configuration and can create files without changing that directory.
 */
export function populatePrivateHome(directory: string, rules: readonly AccessRule[]): void {
  const linkEntries = (parentName: string): void => {
    for (const entryName of listEntryNames(path.join(homedir(), parentName))) {
      const name = path.posix.join(parentName, entryName);
      const [target, link] = [resolveRealPath(path.join(homedir(), name)), path.join(directory, name)];
      const access = getAccess(rules, target);
      const hasWritablePart = rules.some((rule) => rule.access === "write" && isWithin(target, rule.path));
      if (access === "hide" && !hasWritablePart) continue;
      if (access === "read" && SHARED_DIRECTORIES.has(name)) {
        mkdirSync(link);
        linkEntries(name);
      } else if (access !== "read" || hasWritablePart || !REGENERATED_ENTRY.test(name) || INSTALLED_CACHE.test(name)) {
        symlinkSync(target, link);
      }
    }
  };
  linkEntries("");
}

/** The variables that make a command use the private home `directory`. */
export function getPrivateHomeVariables(directory: string, rules: readonly AccessRule[]): NodeJS.ProcessEnv {
  const isReadOnly = (file: string | undefined): boolean =>
    file !== undefined && getAccess(rules, resolveRealPath(path.resolve(file))) === "read";
  const variables: NodeJS.ProcessEnv = {};
  for (const name of TOOL_CACHE_VARIABLES) if (isReadOnly(process.env[name])) variables[name] = undefined;
  if (getAccess(rules, getRealHomeDirectory()) === "write") return variables;
  for (const name of XDG_DIRECTORY_VARIABLES) {
    const relativePath = process.env[name] && getRelativePath(homedir(), process.env[name]);
    if (relativePath) variables[name] = path.join(directory, relativePath);
  }
  if (isReadOnly(getUserCacheDirectory())) variables.XDG_CACHE_HOME = undefined;
  return { ...variables, HOME: directory };
}

function listEntryNames(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch {
    // `directory` is missing or unreadable.
    return [];
  }
}
