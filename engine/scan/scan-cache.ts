import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import * as z from "zod";
import { CacheEntry, pruneCache } from "../system/disk-cache.js";
import { getErrorCode } from "../system/errors.js";
import { analysisSchema } from "./file-analysis.js";

const storedScanSchema = z.object({
  /** The content hash of each file that was read. */
  hashes: z.record(z.string(), z.string()),
  /** The non-empty analyses, by path. */
  analyses: z.record(z.string(), analysisSchema),
});

export type StoredScan = z.infer<typeof storedScanSchema>;

export interface ScanCache {
  storedScan: StoredScan | undefined;
  store: (scan: StoredScan) => void;
  /** Opens the cache for the same scan with one more input. */
  extendKey: (keyPart: unknown) => Promise<ScanCache>;
}

export async function openScanCache(...keyParts: unknown[]): Promise<ScanCache> {
  const cache = await openCacheEntry(keyParts);
  // Scans add entries even if no trial ever runs.
  if (!cache.storedScan) await pruneCache().catch(ignoreFileSystemError);
  return cache;
}

/** The key also includes the Uptrial build, because another build may find other results. */
async function openCacheEntry(keyParts: readonly unknown[]): Promise<ScanCache> {
  const buildPath = fileURLToPath(import.meta.url);
  const entry = new CacheEntry("scans", storedScanSchema, buildPath, statSync(buildPath).mtimeMs, ...keyParts);
  const storedScan = await entry.read().catch(ignoreFileSystemError);
  const store = (scan: StoredScan): void => {
    try {
      entry.writeSync(scan);
    } catch (error) {
      ignoreFileSystemError(error);
    }
  };
  return { storedScan, store, extendKey: (keyPart) => openCacheEntry([...keyParts, keyPart]) };
}

/** An uncached scan is simply repeated. */
function ignoreFileSystemError(error: unknown): undefined {
  if (!getErrorCode(error)) throw error;
}
