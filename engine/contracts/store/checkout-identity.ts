import { readdir, stat } from "node:fs/promises";
import path from "node:path";
import * as z from "zod";
import {
  ignoreMissingFile,
  computeHashKey,
  readFileIfExists,
  readJson,
  writeFileAtomically,
} from "../../system/files.js";
import { getDataPath } from "../../system/paths.js";
import { runGit, tryRunGit, type ProjectLocation } from "../../system/git/git.js";

const ownerSchema = z.object({
  root: z.string(),
  folder: z.string(),
  /** The inode and creation time of the checkout's git directory, which a rename preserves and a clone does not. */
  directoryId: z.string().optional(),
  /** A hash of the oldest entry of HEAD's reflog, which also survives a move to another file system. */
  reflogId: z.string().optional(),
  /** A hash of the URL of `origin`. */
  remoteId: z.string().optional(),
  /** HEAD and its root commits, when the owner was recorded. */
  commits: z.array(z.string().regex(/^[0-9a-f]+$/)),
});

/** The checkout that a store belongs to. No field can be set by a tracked file. */
export type Owner = z.infer<typeof ownerSchema>;

export interface Checkout extends Omit<Owner, "commits"> {
  /** When the git directory was created, in milliseconds since the epoch; 0 if the file system does not record it. */
  createdAt: number;
  isLinkedWorktree: boolean;
}

export async function inspectCheckout({ root, folder: projectDirectory }: ProjectLocation): Promise<Checkout> {
  const [directories, remote] = await Promise.all([
    runGit(root, ["rev-parse", "--git-dir", "--git-common-dir"]),
    tryRunGit(root, ["config", "--local", "remote.origin.url"]),
  ]);
  const [gitDirectory = "", commonDirectory] = directories.split(/\r?\n/).map((line) => path.resolve(root, line));
  const { ino, birthtimeNs, birthtimeMs } = await stat(gitDirectory, { bigint: true });
  const reflogEntry = (await readFileIfExists(path.join(gitDirectory, "logs", "HEAD")))?.toString().split("\n", 1)[0];
  return {
    root,
    folder: projectDirectory,
    // An inode number alone may be reused by an unrelated repository.
    directoryId: birthtimeNs > 0n ? `${ino}:${birthtimeNs}` : undefined,
    reflogId: reflogEntry ? computeHashKey(reflogEntry) : undefined,
    remoteId: remote.stdout.trim() ? computeHashKey(remote.stdout.trim()) : undefined,
    createdAt: Number(birthtimeMs),
    isLinkedWorktree: gitDirectory !== commonDirectory,
  };
}

/** The roots of the repository's worktrees, the main one first. */
export async function listWorktreeRoots(root: string): Promise<string[]> {
  const output = await runGit(root, ["worktree", "list", "--porcelain"]);
  return Array.from(output.matchAll(/^worktree (.+)$/gm), ([, directory = ""]) => path.resolve(directory));
}

/** The owner file is stored outside the store, so that removal of the store is detected. */
export function getOwnerPath(storeName: string): string {
  return getDataPath("contract-owners", `${storeName}.json`);
}

/** The recorded owners, by the name of their store. */
export async function readOwners(): Promise<Map<string, Owner>> {
  const files = await readdir(getDataPath("contract-owners")).catch(ignoreMissingFile([]));
  const owners = new Map<string, Owner>();
  for (const name of files.filter((file) => file.endsWith(".json")).map((file) => path.basename(file, ".json"))) {
    const owner = await readJson(getOwnerPath(name), ownerSchema);
    if (owner) owners.set(name, owner);
  }
  return owners;
}

export async function writeOwner(storeName: string, checkout: Checkout): Promise<void> {
  const outputs = await Promise.all(
    ["--max-count=1", "--max-parents=0"].map((option) => tryRunGit(checkout.root, ["rev-list", option, "HEAD", "--"])),
  );
  const commits = outputs.flatMap(({ stdout }) => stdout.match(/\w+/g) ?? []);
  await writeFileAtomically(getOwnerPath(storeName), JSON.stringify(ownerSchema.parse({ ...checkout, commits })));
}

/** How many of `objectIds` the repository at `root` contains. */
export async function countObjects(root: string, objectIds: readonly string[]): Promise<number> {
  const input = objectIds.map((id) => `${id}\n`).join("");
  const output = await runGit(root, ["cat-file", "--batch-check=present"], { input, env: { GIT_NO_LAZY_FETCH: "1" } });
  return output.match(/^present/gm)?.length ?? 0;
}
