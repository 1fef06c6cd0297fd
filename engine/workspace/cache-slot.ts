import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import path from "node:path";
import * as z from "zod";
import { listCacheEntries } from "../system/disk-cache.js";
import { computeHashKey, readJson, removePath, writeFileAtomically } from "../system/files.js";
import { getCachePath } from "../system/paths.js";
import type { ProjectLocation } from "../system/git/git.js";
import { tryLockDirectory, type ReleaseLock } from "../system/directory-lock.js";

const createEntriesSchema = <T extends z.ZodType>(valueSchema: T): z.ZodArray<z.ZodTuple<[z.ZodString, T], null>> =>
  z.array(z.tuple([z.string(), valueSchema]));
const fileFingerprintSchema = z.object({ stamp: z.string(), id: z.string() });

/** Cached state that lets the next copy in a slot skip work. Every field is validated against the disk before use. */
const slotStateSchema = z.object({
  objects: createEntriesSchema(z.string()),
  read: createEntriesSchema(fileFingerprintSchema),
  seen: createEntriesSchema(fileFingerprintSchema),
  treeId: z.string(),
  /** The entries of `.git` for `treeId`. */
  repository: createEntriesSchema(
    z.object({ kind: z.enum(["file", "link", "folder"]), id: z.string(), permissions: z.int() }),
  ),
});
export type CacheSlotState = z.infer<typeof slotStateSchema>;

/** The cache directory of one working copy. */
export class CacheSlot {
  /** The parent of the copy's root directory. Contains no other project files. */
  readonly treeDirectory: string;
  readonly objectDirectory: string;
  /** Exists only while the slot is in use, or after the process that used it was killed. */
  readonly temporaryDirectory: string;
  private readonly stateFile: string;

  private constructor(
    readonly directory: string,
    readonly release: ReleaseLock,
  ) {
    this.treeDirectory = path.join(directory, "tree");
    this.objectDirectory = path.join(directory, "objects");
    this.temporaryDirectory = path.join(directory, "scratch");
    this.stateFile = path.join(directory, "memory.json");
  }

  /** Locks the first free slot for this project and `label`. */
  static async acquire({ root, folder: projectDirectory }: ProjectLocation, label: string): Promise<CacheSlot> {
    for (let index = 0; ; index++) {
      const slot = await CacheSlot.tryAcquire(
        getCachePath("copies", computeHashKey(root, projectDirectory), `${label}${index}`),
      );
      if (slot) return slot;
    }
  }

  /** Clears every slot whose process was killed, because its files may contain secrets. */
  static async clearAbandonedSlots(): Promise<void> {
    for (const directory of listCacheEntries("copies")) {
      if (existsSync(path.join(directory, "scratch"))) await (await CacheSlot.tryAcquire(directory))?.release();
    }
  }

  private static async tryAcquire(directory: string): Promise<CacheSlot | undefined> {
    const release = await tryLockDirectory(directory);
    if (!release) return undefined;
    const slot = new CacheSlot(await realpath(directory), release);
    if (existsSync(slot.temporaryDirectory)) await slot.clear();
    return slot;
  }

  async readState(): Promise<CacheSlotState> {
    const state = await readJson(this.stateFile, slotStateSchema);
    if (!state) await this.clear();
    return state ?? { objects: [], read: [], seen: [], treeId: "", repository: [] };
  }

  writeState(state: CacheSlotState): Promise<void> {
    return writeFileAtomically(this.stateFile, JSON.stringify(state));
  }

  /** `temporaryDirectory` is deleted last, because its existence marks the slot as not cleaned up. */
  async clear(): Promise<void> {
    for (const entryPath of [this.stateFile, this.treeDirectory, this.objectDirectory, this.temporaryDirectory])
      await removePath(entryPath);
  }
}
