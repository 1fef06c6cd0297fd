import path from "node:path";
import { decodeSource } from "../../python/syntax/source-file.js";
import type { SourceTextsByPath } from "../../python/weakening/types.js";
import type { WorkingCopy } from "../../workspace/working-copy.js";
import { computeBlobId } from "../../workspace/git-object-store.js";
import { readFileIfExists } from "../../system/files.js";
import { isConfigurationFile } from "./compare-configuration.js";
import { ProtectedFiles, EXTERNAL_FILES_DIRECTORY } from "../definition/protected-files.js";
import type { ActiveRevision } from "../schema.js";

/** File contents to write to a copy, by path. `null` deletes the file. */
export type Overlay = Map<string, Buffer | null>;

/** The differences between the files of a copy and those that a revision locked. */
export class FileChanges {
  /** The added, removed and modified paths, among those that a revision stores. */
  readonly paths: string[];

  private constructor(
    readonly activeRevision: ActiveRevision,
    readonly copy: WorkingCopy,
    readonly protectedFiles: ProtectedFiles,
    readonly currentFileIds: Record<string, string>,
  ) {
    const { files } = activeRevision.revision;
    this.paths = Object.keys({ ...files, ...currentFileIds }).filter(
      (file) => files[file] !== currentFileIds[file] && !file.includes(`${EXTERNAL_FILES_DIRECTORY}/`),
    );
  }

  static async compute(activeRevision: ActiveRevision, copy: WorkingCopy): Promise<FileChanges> {
    const { revision } = activeRevision;
    const protectedFiles = new ProtectedFiles(copy.source.folder, revision, [
      ...Object.keys(revision.files),
      ...copy.files,
    ]);
    const isStored = (file: string): boolean => Object.hasOwn(revision.files, file) || protectedFiles.isStored(file);
    return new FileChanges(activeRevision, copy, protectedFiles, await computeFileIds(copy, isStored));
  }

  /** Reads the old and new texts that the weakening check needs. Both are empty if there is nothing to compare. */
  async readTexts(): Promise<[before: SourceTextsByPath, after: SourceTextsByPath]> {
    const { activeRevision, copy, protectedFiles, currentFileIds } = this;
    const changedPaths = new Set(this.paths);
    const [readsPython, readsSettings] = [this.paths.some(isPythonFile), this.paths.some(isConfigurationFile)];
    const isNeeded = (file: string): boolean =>
      isPythonFile(file)
        ? readsPython && (changedPaths.has(file) || protectedFiles.isProtected(file))
        : readsSettings && isConfigurationFile(file);
    const [before, after] = [new Map<string, string>(), new Map<string, string>()];
    for (const file of Object.keys(activeRevision.revision.files).filter(isNeeded)) {
      const { text } = decodeSource(await activeRevision.read(file));
      before.set(file, text);
      if (!changedPaths.has(file)) after.set(file, text);
    }
    for (const file of this.paths.filter(
      (changedPath) => isNeeded(changedPath) && Object.hasOwn(currentFileIds, changedPath),
    )) {
      after.set(file, decodeSource(await readOriginalBytes(copy, file)).text);
    }
    return [before, after];
  }

  /** Returns an overlay that restores the locked content of the files that match `filter`. */
  async createLockedOverlay(filter: (file: string) => boolean): Promise<Overlay> {
    const { files } = this.activeRevision.revision;
    const externalPaths = Object.keys(files).filter((file) => file.includes(`${EXTERNAL_FILES_DIRECTORY}/`));
    const overlay: Overlay = new Map();
    for (const file of [...this.paths, ...externalPaths].filter(filter)) {
      overlay.set(file, Object.hasOwn(files, file) ? await this.activeRevision.read(file) : null);
    }
    return overlay;
  }

  /** Writes `overlay` to the copy, runs `action`, and restores the previous contents. */
  async withOverlay<T>(overlay: Overlay, action: () => Promise<T>): Promise<T> {
    const undoOverlay: Overlay = new Map();
    for (const file of overlay.keys())
      undoOverlay.set(file, (await readFileIfExists(path.join(this.copy.root, file))) ?? null);
    await this.write(overlay);
    try {
      return await action();
    } finally {
      await this.write(undoOverlay);
    }
  }

  private async write(overlay: Overlay): Promise<void> {
    // A symlink is deleted first, or the write would modify its target.
    for (const [file, bytes] of overlay) if (!bytes || !this.copy.getBlobId(file)) await this.copy.write(file, null);
    for (const [file, bytes] of overlay) if (bytes) await this.copy.write(file, bytes);
  }
}

export function isPythonFile(file: string): boolean {
  return file.endsWith(".py");
}

/** Returns the object id of each original file that matches `filter`. Git-ignored files are copied but never locked. */
export async function computeFileIds(
  copy: WorkingCopy,
  filter: (file: string) => boolean,
): Promise<Record<string, string>> {
  const ignored = new Set(copy.source.ignoredFiles);
  const ids: Record<string, string> = {};
  for (const file of copy.files) {
    if (filter(file) && !ignored.has(file))
      ids[file] = copy.getBlobId(file) ?? computeBlobId(await readOriginalBytes(copy, file));
  }
  return ids;
}

/** A symlink is read as its target, and a dangling symlink as empty. */
export async function readOriginalBytes(copy: WorkingCopy, file: string): Promise<Buffer> {
  return (await copy.readOriginal(file)) ?? Buffer.alloc(0);
}
