import { createHash } from "node:crypto";
import { mkdir, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import writeFileAtomic from "write-file-atomic";
import type { ZodType } from "zod";
import { getErrorCode } from "./errors.js";

const RETRY_DELAYS_MILLISECONDS = [10, 30, 100, 300, 1000, 2000, 4000];

/** A `.catch()` handler that returns `fallback` if the file does not exist. */
export function ignoreMissingFile<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (["ENOENT", "ENOTDIR", "EISDIR"].includes(getErrorCode(error) ?? "")) return fallback;
    throw error;
  };
}

export function readFileIfExists(file: string): Promise<Buffer | undefined> {
  return readFile(file).catch(ignoreMissingFile(undefined));
}

/** Creates the parent directories. Readers never see partial content. */
export async function writeFileAtomically(file: string, content: string | Uint8Array): Promise<void> {
  await mkdir(path.dirname(file), { recursive: true });
  const data = typeof content === "string" ? content : Buffer.from(content);
  await retryOnSharingViolation(() => writeFileAtomic(file, data, { fsync: false }));
}

/** On Windows, a rename fails while another process, such as a virus scanner, has the source or the target open. */
export async function retryOnSharingViolation<T>(operation: () => Promise<T>, platform = process.platform): Promise<T> {
  for (const delay of platform === "win32" ? RETRY_DELAYS_MILLISECONDS : []) {
    try {
      return await operation();
    } catch (error) {
      if (!["EPERM", "EACCES", "EBUSY"].includes(getErrorCode(error) ?? "")) throw error;
      await setTimeout(delay);
    }
  }
  return operation();
}

/** Reads JSON that Uptrial wrote. Returns undefined if the file is missing or corrupted. */
export async function readJson<T>(file: string, schema: ZodType<T>): Promise<T | undefined> {
  const bytes = await readFileIfExists(file);
  try {
    return bytes && schema.safeParse(JSON.parse(bytes.toString())).data;
  } catch {
    return undefined;
  }
}

export function removePath(file: string): Promise<void> {
  return rm(file, { recursive: true, force: true, maxRetries: 3 });
}

/** A new directory, deleted on disposal. The editor's Node 22 has no `fs.mkdtempDisposable`. */
export async function createTemporaryDirectory(
  prefix: string,
  parent = tmpdir(),
): Promise<{ path: string } & AsyncDisposable> {
  const directory = await mkdtemp(path.join(parent, prefix));
  return { path: directory, [Symbol.asyncDispose]: () => removePath(directory) };
}

/** The path of `file` relative to `root`, with `/` separators; undefined if it is outside `root`. */
export function getRelativePath(root: string, file: string): string | undefined {
  const relativePath = path.relative(root, file);
  const isOutside = relativePath === ".." || relativePath.startsWith(`..${path.sep}`) || path.isAbsolute(relativePath);
  return isOutside ? undefined : relativePath.split(path.sep).join("/");
}

export function computeSha256(content: string | Uint8Array): string {
  return createHash("sha256").update(content).digest("hex");
}

/** A short hash of JSON values, for cache keys. */
export function computeHashKey(...parts: unknown[]): string {
  return computeSha256(JSON.stringify(parts)).slice(0, 16);
}
