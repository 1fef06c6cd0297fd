import { createHash } from "node:crypto";
import { lstatSync, mkdirSync, readFileSync, rmSync, writeFileSync, type Stats } from "node:fs";
import path from "node:path";
import { deflateSync, inflateSync } from "node:zlib";
import { UptrialError } from "../system/errors.js";

/** Larger files are mostly compressed already. */
const MAX_COMPRESSIBLE_BYTES = 1024 * 1024;

/** Changes whenever the file changes, because no program can set a file's ctime. */
export function getFileFingerprint(stats: Stats): string {
  return `${stats.size} ${stats.mode} ${stats.ino} ${stats.mtimeMs} ${stats.ctimeMs}`;
}

/** A content-addressed store in git's loose object format, so that the copy's repository can share the objects. */
export class GitObjectStore {
  private readonly inMemoryObjects = new Map<string, Buffer>();

  /** `fingerprints` has each object file's fingerprint at write time, to detect corruption without reading the file. */
  constructor(
    readonly directory: string,
    readonly fingerprints: Map<string, string>,
  ) {
    mkdirSync(directory, { recursive: true });
  }

  has(id: string): boolean {
    const stats = this.fingerprints.has(id) && lstatSync(this.getObjectPath(id), { throwIfNoEntry: false });
    return stats ? getFileFingerprint(stats) === this.fingerprints.get(id) : false;
  }

  put(bytes: Uint8Array): string {
    const id = computeBlobId(bytes);
    if (this.inMemoryObjects.has(id) || this.has(id)) return id;
    const file = this.getObjectPath(id);
    const compressionLevel = bytes.length > MAX_COMPRESSIBLE_BYTES ? 0 : 1;
    mkdirSync(path.dirname(file), { recursive: true });
    writeFileSync(file, deflateSync(Buffer.concat([createBlobHeader(bytes), bytes]), { level: compressionLevel }));
    this.fingerprints.set(id, getFileFingerprint(lstatSync(file)));
    return id;
  }

  /** Stores `bytes` without writing them to disk, for secrets. */
  putInMemory(bytes: Buffer): string {
    const id = computeBlobId(bytes);
    this.inMemoryObjects.set(id, bytes);
    return id;
  }

  get(id: string): Buffer {
    const inMemoryBytes = this.inMemoryObjects.get(id);
    if (inMemoryBytes) return inMemoryBytes;
    try {
      const object = inflateSync(readFileSync(this.getObjectPath(id)));
      return object.subarray(object.indexOf(0) + 1);
    } catch {
      this.fingerprints.delete(id);
      throw new UptrialError("storage", `The copy in ${this.directory} was corrupted while in use.`, "Try again.");
    }
  }

  deleteAllExcept(ids: ReadonlySet<string>): void {
    for (const id of this.fingerprints.keys()) {
      if (ids.has(id)) continue;
      rmSync(this.getObjectPath(id), { force: true });
      this.fingerprints.delete(id);
    }
  }

  private getObjectPath(id: string): string {
    return path.join(this.directory, id.slice(0, 2), id.slice(2));
  }
}

function createBlobHeader(bytes: Uint8Array): Buffer {
  return Buffer.from(`blob ${bytes.length}\0`);
}

/** The git blob id of `bytes`. */
export function computeBlobId(bytes: Uint8Array): string {
  return createHash("sha1").update(createBlobHeader(bytes)).update(bytes).digest("hex");
}
