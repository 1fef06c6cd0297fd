import * as z from "zod";
import { CacheEntry } from "../../system/disk-cache.js";
import { computeHashKey } from "../../system/files.js";

/** A resolution that had to change other dependencies. */
export interface CachedSolution {
  pythonVersion: string;
  upgradeConstraints: string[];
  versions: Record<string, string>;
  /** The unconstrained packages whose version had to change. */
  changedDependencies: string[];
}

export interface ResolutionCacheEntry<T> {
  read: () => Promise<T | undefined>;
  /** `ttlSeconds` limits reuse by later trials, for a value that depends on the state of a package index. */
  write: (value: T, ttlSeconds?: number) => Promise<void>;
}

/**
 * The resolver results of one trial, in which identical requests get the same result even if an index changes. Entries
 * are also written to the disk cache, for later trials.
 */
export class ResolutionCache {
  private readonly values = new Map<string, unknown>();
  private readonly solutions = new Map<string, CachedSolution[]>();

  getEntry<T>(schema: z.ZodType<T>, ...keyParts: unknown[]): ResolutionCacheEntry<T> {
    const key = computeHashKey(...keyParts);
    const diskEntry = new CacheEntry("resolutions", z.object({ value: schema, expiresAt: z.number().optional() }), key);
    return {
      read: async () => {
        if (!this.values.has(key)) {
          const stored = await diskEntry.read();
          if (stored && Date.now() < (stored.expiresAt ?? Infinity)) this.values.set(key, stored.value);
        }
        return schema.safeParse(this.values.get(key)).data;
      },
      write: (value, ttlSeconds) => {
        this.values.set(key, value);
        return diskEntry.write({ value, expiresAt: ttlSeconds && Date.now() + ttlSeconds * 1000 });
      },
    };
  }

  /** The mutable list of this trial's solutions that start from `currentVersions`. */
  getSolutions(currentVersions: Record<string, string>): CachedSolution[] {
    const key = computeHashKey(currentVersions);
    const solutions = this.solutions.get(key) ?? [];
    this.solutions.set(key, solutions);
    return solutions;
  }

  /** Caches the result of `compute` for this trial only. */
  getOrCompute<T>(keyParts: unknown[], compute: () => Promise<T>): Promise<T> {
    const key = computeHashKey(...keyParts);
    if (!this.values.has(key)) this.values.set(key, compute());
    return this.values.get(key) as Promise<T>;
  }
}
