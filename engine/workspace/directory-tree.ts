import * as fs from "node:fs";
import path from "node:path";
import { getFileFingerprint, type GitObjectStore } from "./git-object-store.js";

export interface SnapshotEntry {
  kind: "file" | "link" | "folder";
  /** The id of the object that contains a file's bytes or a link's target. */
  id: string;
  permissions: number;
}

/** The entries of a directory tree, keyed by path with `/` separators. A directory precedes its contents. */
export type Snapshot = Map<string, SnapshotEntry>;

export const DIRECTORY_ENTRY: SnapshotEntry = { kind: "folder", id: "", permissions: 0 };

/** A file's fingerprint and object id when it was last read or written. */
export interface FileFingerprint {
  stamp: string;
  id: string;
}

const BYTECODE_PATH = /(?:^|\/)__pycache__(?:\/[^/]+\.pyc)?$/;

/** A directory that can be synchronized to any snapshot. An up-to-date file costs one `lstat`. */
export class DirectoryTree {
  constructor(
    readonly root: string,
    readonly objects: GitObjectStore,
    readonly fileStamps: Map<string, FileFingerprint>,
  ) {}

  /** Keeps bytecode files, because each is valid only for the source content that it was compiled from. */
  applySnapshot(snapshot: Snapshot): void {
    const upToDatePaths = new Set<string>();
    const stalePaths: string[] = [];
    const staleDirectories = new Set<string>();
    for (const [name, stats] of this.listEntries()) {
      const expected = snapshot.get(name);
      if (expected && this.matchesEntry(name, stats, expected)) upToDatePaths.add(name);
      else if (expected || !BYTECODE_PATH.test(name) || staleDirectories.has(path.posix.dirname(name))) {
        stalePaths.push(name);
        if (stats.isDirectory()) staleDirectories.add(name);
      }
    }
    for (const name of stalePaths.reverse()) this.deleteEntry(name);
    for (const [name, entry] of snapshot) if (!upToDatePaths.has(name)) this.createEntry(name, entry);
  }

  /** Stores the current file contents in `objects`, and returns their snapshot. */
  captureSnapshot(): Snapshot {
    const snapshot: Snapshot = new Map();
    for (const [name, stats] of this.listEntries()) {
      if (BYTECODE_PATH.test(name) && stats.isFile() && !this.fileStamps.has(name)) continue;
      if (stats.isDirectory()) snapshot.set(name, DIRECTORY_ENTRY);
      else if (stats.isFile() || stats.isSymbolicLink()) snapshot.set(name, this.captureFile(name, stats));
    }
    return snapshot;
  }

  createEntry(name: string, entry: SnapshotEntry): void {
    const file = path.join(this.root, name);
    if (entry.kind === "folder") return void fs.mkdirSync(file, { recursive: true });
    if (entry.kind === "link") fs.symlinkSync(this.objects.get(entry.id), file);
    else {
      fs.writeFileSync(file, this.objects.get(entry.id), { flag: "wx" });
      fs.chmodSync(file, entry.permissions);
    }
    this.recordFingerprint(name, entry);
  }

  deleteEntry(name: string): void {
    fs.rmSync(path.join(this.root, name), { recursive: true, force: true, maxRetries: 3 });
    this.fileStamps.delete(name);
  }

  private matchesEntry(name: string, stats: fs.Stats, expected: SnapshotEntry): boolean {
    if (expected.kind === "folder") return stats.isDirectory();
    const fingerprint = this.fileStamps.get(name);
    const isSameKind =
      expected.kind === "link" ? stats.isSymbolicLink() : getPermissions(stats) === expected.permissions;
    return isSameKind && fingerprint?.id === expected.id && fingerprint.stamp === getFileFingerprint(stats);
  }

  private captureFile(name: string, stats: fs.Stats): SnapshotEntry {
    const kind = stats.isFile() ? "file" : "link";
    const permissions = getPermissions(stats);
    const fingerprint = this.fileStamps.get(name);
    if (fingerprint?.stamp === getFileFingerprint(stats)) return { kind, permissions, id: fingerprint.id };
    const file = path.join(this.root, name);
    const id = this.objects.put(kind === "file" ? fs.readFileSync(file) : fs.readlinkSync(file, "buffer"));
    this.recordFingerprint(name, { kind, permissions, id });
    return { kind, permissions, id };
  }

  /**
   * Python reuses bytecode while the source has the same size and mtime, so a source's mtime is derived from its
   * content.
   */
  private recordFingerprint(name: string, { kind, id }: SnapshotEntry): void {
    const file = path.join(this.root, name);
    if (kind === "file" && name.endsWith(".py")) {
      const seconds = 1e9 + Number.parseInt(id.slice(0, 7), 16) * 2;
      fs.utimesSync(file, seconds, seconds);
    }
    this.fileStamps.set(name, { stamp: getFileFingerprint(fs.lstatSync(file)), id });
  }

  private listEntries(): [string, fs.Stats][] {
    const entries: [string, fs.Stats][] = [];
    const visitDirectory = (prefix: string, directory: string, stats: fs.Stats): void => {
      // A test may leave a directory that cannot be read or emptied.
      if ((stats.mode & 0o700) !== 0o700 && process.platform !== "win32") fs.chmodSync(directory, 0o755);
      for (const child of fs.readdirSync(directory)) {
        const file = directory + path.sep + child;
        const childStats = fs.lstatSync(file, { throwIfNoEntry: false });
        if (childStats) entries.push([prefix + child, childStats]);
        if (childStats?.isDirectory()) visitDirectory(`${prefix}${child}/`, file, childStats);
      }
    };
    // Project code may have replaced the root with a link to a directory that it cannot change itself.
    if (fs.lstatSync(this.root, { throwIfNoEntry: false })?.isDirectory() === false) fs.unlinkSync(this.root);
    fs.mkdirSync(this.root, { recursive: true });
    visitDirectory("", this.root, fs.statSync(this.root));
    return entries;
  }
}

export function getPermissions(stats: fs.Stats): number {
  return stats.mode & 0o777;
}

/** Adds `entry` and its parent directories. Returns false if an ancestor exists and is not a directory. */
export function addSnapshotEntry(snapshot: Snapshot, name: string, entry: SnapshotEntry): boolean {
  const parent = path.posix.dirname(name);
  const parentEntry = parent === "." ? DIRECTORY_ENTRY : snapshot.get(parent);
  const canAdd = parentEntry ? parentEntry.kind === "folder" : addSnapshotEntry(snapshot, parent, DIRECTORY_ENTRY);
  if (canAdd) snapshot.set(name, entry);
  return canAdd;
}
