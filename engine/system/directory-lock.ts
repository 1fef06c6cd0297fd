import { randomUUID } from "node:crypto";
import { mkdir, readdir, writeFile } from "node:fs/promises";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import { removePath } from "./files.js";
import { isProcessAlive } from "./launcher.js";

export type ReleaseLock = () => Promise<void>;

/**
 * Locks `directory`, unless a running process holds the lock. Each process writes its lock file before it checks for
 * others, so two can never both succeed. The lock file of a dead process is deleted.
 */
export async function tryLockDirectory(directory: string): Promise<ReleaseLock | undefined> {
  const lockDirectory = path.join(directory, ".lease");
  const lockFileName = `${process.pid}-${randomUUID()}`;
  await mkdir(lockDirectory, { recursive: true });
  await writeFile(path.join(lockDirectory, lockFileName), "");
  const releaseLock = (): Promise<void> => removePath(path.join(lockDirectory, lockFileName));
  for (const fileName of await readdir(lockDirectory)) {
    if (fileName === lockFileName) continue;
    if (isProcessAlive(Number.parseInt(fileName))) return releaseLock().then(() => undefined);
    await removePath(path.join(lockDirectory, fileName));
  }
  return releaseLock;
}

/** Waits for the lock on `directory`, and holds it while `operation` runs. */
export async function withDirectoryLock<T>(
  directory: string,
  operation: () => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  let releaseLock: ReleaseLock | undefined;
  while (!(releaseLock = await tryLockDirectory(directory)))
    await setTimeout(20 + Math.random() * 80, undefined, { signal });
  try {
    return await operation();
  } finally {
    await releaseLock();
  }
}
