import { existsSync, mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { getAssetPath, getCachePath, getDataPath } from "../paths.js";
import { listCredentialPaths } from "./credentials.js";
import { getRealHomeDirectory, isWithin, resolveRealPath } from "./paths.js";
import type { AccessRule, Sandbox, SandboxPolicy } from "./types.js";

/** The paths that no setting can make writable. */
export function listProtectedPaths({ checkoutRoot }: Pick<Sandbox, "checkoutRoot">): string[] {
  return [checkoutRoot, getDataPath(), getCachePath(), getAssetPath()].map(resolveRealPath);
}

export function getUserCacheDirectory(): string {
  return resolveRealPath(process.env.XDG_CACHE_HOME || path.join(getRealHomeDirectory(), ".cache"));
}

function listSystemTemporaryDirectories(): string[] {
  // On macOS, the per-user directory also contains the caches of system frameworks.
  const userDirectory = /^(?:\/private)?\/var\/folders\/[^/]+\/[^/]+/.exec(tmpdir()) ?? [];
  const directories = [tmpdir(), "/tmp", "/var/tmp", ...userDirectory];
  return [...new Set(directories.filter((directory) => existsSync(directory)).map(resolveRealPath))];
}

/** The rules for `policy`, with each path before its descendants. Creates the directories that need a rule. */
export function createAccessRules(policy: SandboxPolicy, hasCacheOverlay: boolean): AccessRule[] {
  const { sandbox, isIsolated, usesPackageIndex } = policy;
  const configuredPaths = isIsolated ? [] : sandbox.writablePaths;
  const sharedPaths = isIsolated ? [] : [...listSystemTemporaryDirectories(), ...configuredPaths];
  const protectedPaths = listProtectedPaths(sandbox);
  const isShared = (file: string): boolean => sharedPaths.some((directory) => isWithin(directory, file));
  // Otherwise the command could create a missing store, with a configuration that turns the sandbox off.
  for (const directory of [...configuredPaths, ...protectedPaths.filter(isShared), sandbox.bytecodeDirectory]) {
    if (!existsSync(directory)) mkdirSync(directory, { recursive: true });
  }

  const cacheDirectory = getUserCacheDirectory();
  const isCacheConfigured = configuredPaths.some((directory) => isWithin(directory, cacheDirectory));
  const overlaidPaths = hasCacheOverlay && !isCacheConfigured ? [cacheDirectory] : [];
  const uvCacheDirectory = resolveRealPath(path.resolve(process.env.UV_CACHE_DIR || path.join(cacheDirectory, "uv")));

  // For the same path, a later entry overrides an earlier one.
  const accessByPath = new Map<string, AccessRule["access"]>();
  const setAccess = (access: AccessRule["access"], files: readonly string[]): void => {
    for (const file of files) if (existsSync(file)) accessByPath.set(resolveRealPath(file), access);
  };
  setAccess("write", sharedPaths);
  setAccess("read", [getRealHomeDirectory()].filter(isShared));
  setAccess("overlay", overlaidPaths);
  setAccess("hide", listCredentialPaths(sandbox, !usesPackageIndex));
  setAccess("write", configuredPaths);
  setAccess("read", protectedPaths);
  // Every project installs from uv's cache.
  const isUvCacheOverlaid = overlaidPaths.some((directory) => isWithin(directory, uvCacheDirectory));
  if (!isUvCacheOverlaid || configuredPaths.includes(uvCacheDirectory)) setAccess("read", [uvCacheDirectory]);
  setAccess("write", [sandbox.bytecodeDirectory, ...policy.writablePaths]);
  setAccess("read", policy.readOnlyPaths ?? []);
  if (isIsolated) setAccess("hide", ["/run"]);

  const rules = [...accessByPath].map(([file, access]) => ({ access, path: file }));
  return removeRedundantRules(rules.sort((a, b) => a.path.length - b.path.length));
}

/** The access that `rules` give to `file`. */
export function getAccess(rules: readonly AccessRule[], file: string): AccessRule["access"] {
  return rules.findLast((rule) => isWithin(rule.path, file))?.access ?? "read";
}

/** The directories that a command could rename to move a path that `rules` protect. */
export function listRenamableAncestors(rules: readonly AccessRule[]): string[] {
  const ancestors = new Set<string>();
  // A build's placeholders are not absolute.
  for (const rule of rules.filter(({ access, path: file }) => access !== "write" && path.isAbsolute(file))) {
    let directory = path.dirname(rule.path);
    while (getAccess(rules, directory) === "write" && !rules.some((otherRule) => otherRule.path === directory)) {
      ancestors.add(directory);
      directory = path.dirname(directory);
    }
  }
  return [...ancestors];
}

/** A rename fails between two mounts, so each rule that changes nothing would only add failures and startup time. */
function removeRedundantRules(rules: readonly AccessRule[]): AccessRule[] {
  const effectiveRules: AccessRule[] = [];
  for (const rule of rules) if (getAccess(effectiveRules, rule.path) !== rule.access) effectiveRules.push(rule);
  return effectiveRules;
}
