import assert from "node:assert/strict";
import { existsSync, mkdirSync, utimesSync, writeFileSync } from "node:fs";
import path from "node:path";
import * as z from "zod";
import { ResolutionCache } from "../../../engine/environments/resolution/resolution-cache.js";
import { tryLockDirectory } from "../../../engine/system/directory-lock.js";
import {
  CacheEntry,
  cleanCache,
  listCacheEntries,
  markCacheGrown,
  pruneCache,
} from "../../../engine/system/disk-cache.js";
import { getCachePath } from "../../../engine/system/paths.js";
import { createTempDirectory } from "../../support/repository.js";

function setAge(file: string, ageHours: number) {
  const time = new Date(Date.now() - ageHours * 3_600_000);
  utimesSync(file, time, time);
}

/** Creates a directory entry of 600 bytes. The size limit in these tests is 1000 bytes. */
function createDirectoryEntry(relativePath: string, ageHours: number) {
  const directory = getCachePath(relativePath, "files");
  mkdirSync(directory, { recursive: true });
  writeFileSync(path.join(directory, "data"), Buffer.alloc(600));
  setAge(directory, ageHours);
  markCacheGrown(directory);
  return path.dirname(directory);
}

describe("disk cache", () => {
  let originalDirectory: string | undefined;
  beforeEach(() => {
    originalDirectory = process.env.UPTRIAL_CACHE_DIR;
    Object.assign(process.env, { UPTRIAL_CACHE_DIR: createTempDirectory(), UPTRIAL_CACHE_GB: "0.000001" });
  });
  afterEach(() => {
    process.env.UPTRIAL_CACHE_DIR = originalDirectory;
    delete process.env.UPTRIAL_CACHE_GB;
  });

  it("ignores and evicts an entry that is older than its namespace's TTL", async () => {
    const entries = (["baselines", "answers"] as const).map((namespace) => new CacheEntry(namespace, z.int(), "key"));
    for (const entry of entries) await entry.write(1);
    const files = [...listCacheEntries("baselines"), ...listCacheEntries("answers")];
    for (const file of files) setAge(file, 25);
    assert.deepEqual(await Promise.all(entries.map((entry) => entry.read())), [undefined, 1]);
    await pruneCache();
    assert.deepEqual(files.map(existsSync), [false, true]);
  });

  it("evicts an expired directory entry that fits in the size limit", async () => {
    const directory = createDirectoryEntry("bytecode/project/2020-01", 32 * 24);
    await pruneCache();
    assert.equal(existsSync(directory), false);
  });

  it("evicts the least recently used directories of all namespaces before any file entry", async () => {
    await new CacheEntry("answers", z.int(), "key").write(1);
    const [responseFile] = listCacheEntries("answers");
    setAge(responseFile, 9);
    const directories = ["unpacked/a", "copies/project/a", "bytecode/project/a"].map((name, index) =>
      createDirectoryEntry(name, 2 + index),
    );
    await pruneCache();
    assert.deepEqual([responseFile, ...directories].map(existsSync), [true, true, false, false]);
  });

  it("keeps a locked entry, and a recently used entry whose readers take no lock", async () => {
    const directories = ["copies/project/locked", "unpacked/a", "copies/project/idle"].map((name) =>
      createDirectoryEntry(name, 0.01),
    );
    for (const directory of directories) markCacheGrown(path.join(directory, "files"), 2000);
    await tryLockDirectory(directories[0]);
    await pruneCache();
    assert.deepEqual(directories.map(existsSync), [true, true, false]);
  });

  it("evicts nothing until an entry grows", async () => {
    const directory = createDirectoryEntry("copies/project/a", 0);
    await pruneCache();
    writeFileSync(path.join(directory, "files", "data"), Buffer.alloc(2000));
    await pruneCache();
    assert.equal(existsSync(directory), true);
    markCacheGrown(path.join(directory, "files"));
    await pruneCache();
    assert.equal(existsSync(directory), false);
  });

  it("cleanCache removes everything except locked entries and uv", async () => {
    await new CacheEntry("answers", z.int(), "key").write(1);
    const directories = ["copies/project/locked", "uv", "copies/project/idle", "unpacked/a"].map((name) =>
      createDirectoryEntry(name, 0.01),
    );
    await tryLockDirectory(directories[0]);
    assert.equal((await cleanCache()).inUse, 1);
    assert.deepEqual([...directories, getCachePath("answers")].map(existsSync), [true, true, false, false, false]);
  });

  it("shares a resolution with later trials until it expires, and keeps it for the current trial", async () => {
    const cache = new ResolutionCache();
    await cache.getEntry(z.int(), "current").write(1, 600);
    await cache.getEntry(z.int(), "expired").write(2, -1);
    const readValues = (source: ResolutionCache) =>
      Promise.all(["current", "expired"].map((key) => source.getEntry(z.int(), key).read()));
    assert.deepEqual(await readValues(cache), [1, 2]);
    assert.deepEqual(await readValues(new ResolutionCache()), [1, undefined]);
  });
});
