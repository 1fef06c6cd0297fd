import { existsSync, realpathSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import path from "node:path";
import { markCacheGrown } from "../system/disk-cache.js";
import { computeHashKey, removePath, getRelativePath, writeFileAtomically } from "../system/files.js";
import { readSnapshot } from "./snapshot-reader.js";
import { computeBlobId, GitObjectStore } from "./git-object-store.js";
import { initializeRepository } from "./git-repository.js";
import { CacheSlot } from "./cache-slot.js";
import { addSnapshotEntry, DirectoryTree, type SnapshotEntry, type Snapshot } from "./directory-tree.js";
import { redirectEnvFile } from "./configuration/env-files.js";
import type { SourceTree } from "./source-tree.js";

/**
 * A copy of a source tree in the cache, as a separate git repository. Paths are relative to `root`, with `/`
 * separators.
 */
export interface WorkingCopy extends AsyncDisposable {
  source: SourceTree;
  root: string;
  /** The project directory in the copy. */
  directory: string;
  /** A private directory next to the copy that persists after the trial. */
  persistentDirectory: string;
  /** A private directory that is deleted when the copy is closed. */
  temporaryDirectory: string;
  /** A hash of the original contents of the copy. */
  treeId: string;
  /** The original files and links, without `.env`. */
  files: string[];
  /**
   * Paths that were not copied: external links, devices, nested repositories, virtual environments and files over 1
   * GiB.
   */
  excludedPaths: string[];
  /** A hash of the original files and the edits in the checkpoint, excluding build output. */
  getContentId(): string;
  /** Restores the original files, discarding edits and build output. */
  reset(): Promise<void>;
  /** Writes `file`, or deletes it if `bytes` is null, both on disk and in the checkpoint. */
  write(file: string, bytes: Uint8Array | string | null): Promise<void>;
  /** The original bytes of `file`; undefined if it did not exist. */
  readOriginal(file: string): Promise<Buffer | undefined>;
  /** The git blob id of the original `file`; undefined if it is a link or did not exist. */
  getBlobId(file: string): string | undefined;
  /** Saves the current state, including build output, as the checkpoint that test runs start from. */
  saveCheckpoint(): Promise<void>;
  /** Discards the changes made since the checkpoint. */
  restoreCheckpoint(): Promise<void>;
  /** Restores the original files without `.env`, and releases the cache slot. */
  close(): Promise<void>;
}

/**
 * Creates an unmodified copy of `source`. The same project and `label` get the same path, unless another trial is using
 * it.
 */
export async function openWorkingCopy(source: SourceTree, label: string): Promise<WorkingCopy> {
  const slot = await CacheSlot.acquire(source, label);
  try {
    return await populateSlot(slot, source);
  } catch (error) {
    await slot.clear().finally(slot.release);
    throw error;
  }
}

async function populateSlot(slot: CacheSlot, source: SourceTree): Promise<WorkingCopy> {
  const slotState = await slot.readState();
  const persistentDirectory = path.join(slot.directory, "home");
  await Promise.all(
    [persistentDirectory, slot.temporaryDirectory].map((directory) =>
      mkdir(directory, { recursive: true, mode: 0o700 }),
    ),
  );
  // Project code can write to this directory, and a write would follow a link that it left.
  await Promise.all(["pytest.ini", ".env"].map((name) => removePath(path.join(slot.treeDirectory, name))));
  // pytest searches parent directories for its configuration. This file stops the search, so none from above the copy
  // applies.
  await writeFileAtomically(path.join(slot.treeDirectory, "pytest.ini"), "[pytest]\n");
  const root = path.join(slot.treeDirectory, path.basename(source.root) || "project");
  const objects = new GitObjectStore(slot.objectDirectory, new Map(slotState.objects));
  const tree = new DirectoryTree(root, objects, new Map(slotState.seen));

  const {
    snapshot: files,
    excludedPaths,
    sourceFileStamps,
  } = await readSnapshot(source, objects, new Map(slotState.read), slot.temporaryDirectory);
  const publicTreeId = computeHashKey([...files], source.tag);
  let { repository: gitEntries } = slotState;
  if (
    slotState.treeId !== publicTreeId ||
    !gitEntries.every(([, { kind, id }]) => kind === "folder" || objects.has(id))
  ) {
    tree.applySnapshot(files);
    await initializeRepository(tree, files, source);
    gitEntries = [...tree.captureSnapshot()].filter(([name]) => name === ".git" || name.startsWith(".git/"));
    for (const directory of [slot.treeDirectory, slot.objectDirectory]) markCacheGrown(directory);
  }
  const closedSnapshot: Snapshot = new Map([...files, ...gitEntries]);
  const originalSnapshot = new Map(closedSnapshot);
  const privateIds = [...source.privateFiles].map(([name, bytes]) => {
    const id = objects.putInMemory(redirectEnvFile(bytes, source.root, root));
    addSnapshotEntry(originalSnapshot, name, { kind: "file", id, permissions: 0o600 });
    return [name, computeBlobId(bytes)];
  });
  tree.applySnapshot(originalSnapshot);
  const outerEnvPath = path.join(slot.treeDirectory, ".env");
  if (source.outerEnvFile) {
    await writeFile(outerEnvPath, redirectEnvFile(source.outerEnvFile, source.root, root), { mode: 0o600 });
    privateIds.push(["../.env", computeBlobId(source.outerEnvFile)]);
  }

  let closePromise: Promise<void> | undefined;
  const closeCopy = async (): Promise<void> => {
    try {
      tree.applySnapshot(closedSnapshot);
      if (source.outerEnvFile) await removePath(outerEnvPath);
      objects.deleteAllExcept(new Set([...closedSnapshot.values()].map((entry) => entry.id)));
      const fileStamps = [...tree.fileStamps].filter(([name]) => closedSnapshot.has(name));
      await slot.writeState({
        objects: [...objects.fingerprints],
        read: [...sourceFileStamps],
        seen: fileStamps,
        treeId: publicTreeId,
        repository: gitEntries,
      });
      await removePath(slot.temporaryDirectory);
    } catch {
      await slot.clear();
    } finally {
      await CacheSlot.clearAbandonedSlots().finally(slot.release);
    }
  };
  const close = (): Promise<void> => (closePromise ??= closeCopy());
  const names = [...files].flatMap(([name, { kind }]) => (kind === "folder" ? [] : name));
  const treeId = computeHashKey(publicTreeId, privateIds);
  return {
    source,
    root,
    directory: path.join(root, source.folder),
    persistentDirectory,
    temporaryDirectory: slot.temporaryDirectory,
    treeId,
    files: names,
    excludedPaths,
    getBlobId: (file) => (files.get(file)?.kind === "file" ? files.get(file)?.id : undefined),
    ...createStateOperations(tree, originalSnapshot, names, treeId),
    close,
    [Symbol.asyncDispose]: close,
  };
}

type StateOperations = Pick<
  WorkingCopy,
  "getContentId" | "reset" | "write" | "readOriginal" | "saveCheckpoint" | "restoreCheckpoint"
>;

function createStateOperations(
  tree: DirectoryTree,
  originalSnapshot: Snapshot,
  files: readonly string[],
  treeId: string,
): StateOperations {
  let checkpoint = new Map(originalSnapshot);
  const writtenPaths = new Set<string>();
  const runAsync = <T>(operation: () => T): Promise<T> => Promise.resolve().then(operation);
  return {
    getContentId() {
      const editedPaths = [...new Set([...files, ...writtenPaths])].filter(
        (name) => checkpoint.get(name)?.id !== originalSnapshot.get(name)?.id,
      );
      return computeHashKey(treeId, ...editedPaths.sort().map((name) => [name, checkpoint.get(name)?.id]));
    },
    reset: () =>
      runAsync(() => {
        writtenPaths.clear();
        tree.applySnapshot((checkpoint = new Map(originalSnapshot)));
      }),
    write: (file, bytes) =>
      runAsync(() => {
        const name = bytes === null ? resolveParentLinks(tree.root, file) : resolveLinks(tree.root, file);
        writtenPaths.add(name);
        tree.deleteEntry(name);
        if (bytes === null) return void checkpoint.delete(name);
        const previousEntry = checkpoint.get(name);
        const permissions = previousEntry?.kind === "file" ? previousEntry.permissions : 0o644;
        const entry: SnapshotEntry = { kind: "file", id: tree.objects.put(Buffer.from(bytes)), permissions };
        if (!addSnapshotEntry(checkpoint, name, entry))
          throw new Error(`${file} cannot be written: one of its parent paths is a file.`);
        tree.createEntry(path.posix.dirname(name), { ...entry, kind: "folder" });
        tree.createEntry(name, entry);
      }),
    readOriginal: (file) =>
      runAsync(() => {
        const entry = originalSnapshot.get(resolveLinks(tree.root, file));
        return entry?.kind === "file" ? tree.objects.get(entry.id) : undefined;
      }),
    saveCheckpoint: () => runAsync(() => void (checkpoint = tree.captureSnapshot())),
    restoreCheckpoint: () => runAsync(() => tree.applySnapshot(checkpoint)),
  };
}

/** Resolves the symbolic links in `file`, so that a write preserves the link and cannot leave the copy. */
function resolveLinks(root: string, file: string): string {
  const absolutePath = path.join(root, file);
  return existsSync(absolutePath)
    ? requireRelativePath(root, realpathSync(absolutePath))
    : resolveParentLinks(root, file);
}

function resolveParentLinks(root: string, file: string): string {
  const directory = resolveLinks(root, path.posix.dirname(file));
  return requireRelativePath(root, path.join(root, directory, path.posix.basename(file)));
}

function requireRelativePath(root: string, file: string): string {
  const name = getRelativePath(root, file);
  if (name === undefined) throw new Error(`${file} is outside the working copy.`);
  return name;
}
