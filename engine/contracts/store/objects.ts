import { readFileSync } from "node:fs";
import path from "node:path";
import type { ZodType } from "zod";
import { computeBlobId } from "../../workspace/git-object-store.js";
import { ignoreMissingFile, writeFileAtomically } from "../../system/files.js";

/** The store, or a file in it, was modified or corrupted. */
export class StoreIntegrityError extends Error {}

/** A content-addressed store: each object is a file named by its hash. */
export class ContractObjectStore {
  constructor(private readonly directory: string) {}

  /** Storing the same `bytes` again repairs a corrupted object file. */
  async put(bytes: Buffer): Promise<string> {
    const id = computeBlobId(bytes);
    if (!this.readUnchecked(id)?.equals(bytes)) await writeFileAtomically(this.getObjectPath(id), bytes);
    return id;
  }

  get(id: string, name: string): Buffer {
    const bytes = this.readUnchecked(id);
    if (!bytes || computeBlobId(bytes) !== id)
      throw new StoreIntegrityError(`The stored copy of ${name} was ${bytes ? "altered" : "removed"}.`);
    return bytes;
  }

  private readUnchecked(id: string): Buffer | undefined {
    try {
      return readFileSync(this.getObjectPath(id));
    } catch (error) {
      return ignoreMissingFile(undefined)(error);
    }
  }

  private getObjectPath(id: string): string {
    return path.join(this.directory, id.slice(0, 2), id.slice(2));
  }
}

export function parseStoredJson<T>(text: string, name: string, schema: ZodType<T>): T {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    throw new StoreIntegrityError(`The stored copy of ${name} cannot be read.`);
  }
}
