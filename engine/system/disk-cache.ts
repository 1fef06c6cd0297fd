import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, writeFileSync, type Stats } from "node:fs";
import path from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { ZodType } from "zod";
import { tryLockDirectory } from "./directory-lock.js";
import { computeHashKey, readJson, removePath, writeFileAtomically } from "./files.js";
import { getCachePath } from "./paths.js";

const HOUR_MILLISECONDS = 60 * 60 * 1000;
const DEFAULT_LIMIT_GIGABYTES = 10;

/** Exists if an entry was added or grew after the last eviction. */
const GROWTH_MARKER = "grown";

/** `name.size` caches the size of the adjacent directory `name`, until that directory's modification time changes. */
const SIZE_SUFFIX = ".size";

interface NamespacePolicy {
  /** A file entry expires this long after it was written, and a directory entry this long after its last use. */
  ttlDays: number;
  /** True if the entries are in one subdirectory per project. */
  isNested?: boolean;
  /** True if readers do not lock an entry, so that one used in the last hour must not be evicted. */
  hasUnlockedReaders?: boolean;
}

const NAMESPACES = {
  /** OSV records, keyed by their modification time. */
  advisories: { ttlDays: 7 },
  /** Model responses. */
  answers: { ttlDays: 365 },
  /** Test results also depend on the date and on external services, which a key cannot include. */
  baselines: { ttlDays: 1 },
  /** One directory per project and month, written by the probe. */
  bytecode: { ttlDays: 31, isNested: true, hasUnlockedReaders: true },
  /** The CLI's V8 bytecode, in one directory per Node version. */
  "compile-cache": { ttlDays: 31, hasUnlockedReaders: true },
  /** Working copies with their virtual environments. */
  copies: { ttlDays: 90, isNested: true },
  /** Runtime symbol lookups. */
  names: { ttlDays: 90 },
  pythons: { ttlDays: 90 },
  resolutions: { ttlDays: 7 },
  /** The sandbox mechanism that passed the self-test. */
  sandbox: { ttlDays: 1 },
  scans: { ttlDays: 2 },
  /** Unpacked wheels. */
  unpacked: { ttlDays: 90, hasUnlockedReaders: true },
} satisfies Record<string, NamespacePolicy>;

type Namespace = keyof typeof NAMESPACES;

/** A JSON value in the disk cache. */
export class CacheEntry<T> {
  private readonly file: string;

  constructor(
    private readonly namespace: Namespace,
    private readonly schema: ZodType<T>,
    ...keyParts: unknown[]
  ) {
    this.file = getCachePath(namespace, `${computeHashKey(...keyParts)}.json`);
  }

  /** Returns undefined if the entry is missing, expired or corrupted. */
  async read(): Promise<T | undefined> {
    const writtenAt = tryGetStats(this.file)?.mtimeMs ?? 0;
    return isExpired(NAMESPACES[this.namespace], writtenAt) ? undefined : readJson(this.file, this.schema);
  }

  async write(value: T): Promise<void> {
    await writeFileAtomically(this.file, JSON.stringify(value));
    writeGrowthMarker();
  }

  writeSync(value: T): void {
    mkdirSync(path.dirname(this.file), { recursive: true });
    writeFileAtomic.sync(this.file, JSON.stringify(value), { fsync: false });
    writeGrowthMarker();
  }

  remove(): Promise<void> {
    return removePath(this.file);
  }
}

/** Records that `directory`, a child of a directory entry, has changed. Without `bytes`, eviction measures it. */
export function markCacheGrown(directory: string, bytes?: number): void {
  writeFileSync(directory + SIZE_SUFFIX, String(bytes ?? ""));
  writeGrowthMarker();
}

/** Evicts the expired entries, and the least recently used ones that do not fit in UPTRIAL_CACHE_GB. */
export async function pruneCache(): Promise<void> {
  if (!existsSync(getCachePath(GROWTH_MARKER))) return;
  await removePath(getCachePath(GROWTH_MARKER));
  const entries = Object.entries<NamespacePolicy>(NAMESPACES).flatMap(([namespace, policy]) =>
    listCacheEntries(namespace as Namespace).map((entryPath) => ({ entryPath, policy, ...measureEntry(entryPath) })),
  );
  // Files come first: they are small, and one large environment must not displace every model response.
  entries.sort((a, b) => Number(a.isDirectory) - Number(b.isDirectory) || b.usedAt - a.usedAt);
  let remainingBytes = (Number(process.env.UPTRIAL_CACHE_GB) || DEFAULT_LIMIT_GIGABYTES) * 1e9;
  for (const { entryPath, policy, bytes, usedAt } of entries) {
    const mayHaveReaders = policy.hasUnlockedReaders && Date.now() - usedAt < HOUR_MILLISECONDS;
    const shouldEvict = !mayHaveReaders && (bytes > remainingBytes || isExpired(policy, usedAt));
    if (!shouldEvict || !(await tryEvictEntry(entryPath))) remainingBytes -= bytes;
  }
}

/** Evicts every unlocked entry. `inUse` is the number of working copies that running trials have locked. */
export async function cleanCache(): Promise<{ folder: string; inUse: number }> {
  let inUse = 0;
  for (const namespace of Object.keys(NAMESPACES) as Namespace[]) {
    let lockedCount = 0;
    for (const entryPath of listCacheEntries(namespace)) if (!(await tryEvictEntry(entryPath))) lockedCount++;
    if (lockedCount === 0) await removePath(getCachePath(namespace));
    if (namespace === "copies") inUse = lockedCount;
  }
  await removePath(getCachePath(GROWTH_MARKER));
  return { folder: getCachePath(), inUse };
}

export function listCacheEntries(namespace: Namespace): string[] {
  const { isNested }: NamespacePolicy = NAMESPACES[namespace];
  const childPaths = listChildPaths(getCachePath(namespace));
  return isNested ? childPaths.flatMap(listChildPaths) : childPaths;
}

/** Returns false if the entry is locked. */
async function tryEvictEntry(entryPath: string): Promise<boolean> {
  if (tryGetStats(entryPath)?.isDirectory()) {
    if (!(await tryLockDirectory(entryPath))) return false;
    // The lock is removed last, so that no process acquires a partly removed entry.
    await Promise.all(listChildPaths(entryPath).filter(isNotLock).map(removePath));
  }
  await removePath(entryPath);
  return true;
}

/** A directory entry was last used when one of its children was last modified. */
function measureEntry(entryPath: string): { isDirectory: boolean; bytes: number; usedAt: number } {
  const isDirectory = tryGetStats(entryPath)?.isDirectory() ?? false;
  const contentPaths = isDirectory
    ? listChildPaths(entryPath).filter((child) => isNotLock(child) && !child.endsWith(SIZE_SUFFIX))
    : [entryPath];
  let [bytes, usedAt] = [0, 0];
  for (const contentPath of contentPaths) {
    const stats = tryGetStats(contentPath);
    if (!stats) continue;
    bytes += stats.isDirectory() ? getDirectorySize(contentPath, stats.mtimeMs) : stats.size;
    usedAt = Math.max(usedAt, stats.mtimeMs);
  }
  return { isDirectory, bytes, usedAt };
}

function getDirectorySize(directory: string, modifiedAt: number): number {
  const sizeFile = directory + SIZE_SUFFIX;
  const isCurrent = (tryGetStats(sizeFile)?.mtimeMs ?? 0) >= modifiedAt;
  const cachedBytes = isCurrent && Number(tryFileOperation(() => readFileSync(sizeFile, "utf8")));
  if (cachedBytes) return cachedBytes;
  const bytes = measurePath(directory);
  tryFileOperation(() => writeFileSync(sizeFile, String(bytes)));
  return bytes;
}

/** Uses synchronous calls, which are much faster. */
function measurePath(file: string): number {
  const stats = tryGetStats(file);
  if (!stats?.isDirectory()) return stats?.size ?? 0;
  return listChildPaths(file).reduce((total, child) => total + measurePath(child), 0);
}

function writeGrowthMarker(): void {
  mkdirSync(getCachePath(), { recursive: true });
  writeFileSync(getCachePath(GROWTH_MARKER), "");
}

function isExpired({ ttlDays }: NamespacePolicy, usedAt: number): boolean {
  return Date.now() - usedAt > ttlDays * 24 * HOUR_MILLISECONDS;
}

function isNotLock(file: string): boolean {
  return path.basename(file) !== ".lease";
}

function listChildPaths(directory: string): string[] {
  return (tryFileOperation(() => readdirSync(directory)) ?? []).map((name) => path.join(directory, name));
}

function tryGetStats(file: string): Stats | undefined {
  return tryFileOperation(() => lstatSync(file, { throwIfNoEntry: false }));
}

/** Another process may delete or lock a file at any time. */
function tryFileOperation<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch {
    return undefined;
  }
}
