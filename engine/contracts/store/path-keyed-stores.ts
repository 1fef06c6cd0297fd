import { existsSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import path from "node:path";
import { ignoreMissingFile, computeHashKey } from "../../system/files.js";
import { getDataPath } from "../../system/paths.js";
import { UptrialError } from "../../system/errors.js";
import { containsPath } from "../definition/protected-files.js";
import { StoreIntegrityError } from "./objects.js";
import { countObjects, listWorktreeRoots, type Checkout } from "./checkout-identity.js";
import { ContractStore } from "./store.js";

/** Whether a `store` without an owner, named by the checkout's path, is not that of an unrelated earlier repository. */
export async function matchesCheckout(store: ContractStore, { root }: Checkout): Promise<boolean> {
  try {
    const files = (await store.readActiveRevision())?.revision.files;
    if (!files) return false;
    const paths = Object.keys(files);
    if (paths.length === 0 || paths.some((file) => existsSync(path.join(root, file)))) return true;
    return (await countObjects(root, Object.values(files))) > 0;
  } catch (error) {
    // The caller reads the store again and reports the corruption.
    if (error instanceof StoreIntegrityError) return true;
    throw error;
  }
}

/**
 * Returns the name of a store without an owner that `checkout` wrote under an earlier path. Throws
 * `StoreIntegrityError` if it cannot be determined whether a store belongs to this checkout or to another clone.
 */
export async function findRenamedStore(
  checkout: Checkout,
  ownedNames: ReadonlySet<string>,
): Promise<string | undefined> {
  const { root, folder: projectDirectory } = checkout;
  const names = (await readdir(getDataPath("contracts")).catch(ignoreMissingFile([]))).filter(
    (name) => /^\w+$/.test(name) && !ownedNames.has(name),
  );
  if (names.length === 0) return undefined;
  const siblings = await readdir(path.dirname(root)).catch(() => []);
  const existingRoots = [
    ...(await listWorktreeRoots(root)),
    ...siblings.map((sibling) => path.join(path.dirname(root), sibling)),
  ];
  const existingNames = new Set(existingRoots.map((existingRoot) => computeHashKey(existingRoot, projectDirectory)));
  const candidates: Candidate[] = [];
  for (const name of names.filter((candidate) => !existingNames.has(candidate))) {
    const candidate = await readCandidate(name, checkout).catch((error: unknown) => {
      // An unreadable store of an unknown project must not stop this one.
      if (!(error instanceof StoreIntegrityError || error instanceof UptrialError)) throw error;
    });
    if (candidate) candidates.push(candidate);
  }
  const [first] = candidates;
  if (!first) return undefined;
  if (candidates.length === 1 && first.isRenamed) return first.name;
  throw new StoreIntegrityError(
    `The contract in ${getDataPath("contracts", first.name)} matches this repository, but was accepted at another path. ` +
      "Run `uptrial contract history` at that path to record which checkout owns it.",
  );
}

interface Candidate {
  name: string;
  /** Whether there is evidence that the checkout was renamed, beyond the matching content. */
  isRenamed: boolean;
}

async function readCandidate(
  name: string,
  { root, folder: projectDirectory, createdAt }: Checkout,
): Promise<Candidate | undefined> {
  const store = new ContractStore(getDataPath("contracts", name));
  const [activeRevision, entry, storedReport] = await Promise.all([
    store.readActiveRevision(),
    store.history.readLatestEntry(),
    store.readLastReport(),
  ]);
  if (!activeRevision || !entry || createdAt > Date.parse(entry.at)) return undefined;
  const oldRoot = storedReport?.report.root;
  if (oldRoot !== undefined && (existsSync(oldRoot) || computeHashKey(oldRoot, projectDirectory) !== name))
    return undefined;
  const { tree, files } = activeRevision.revision;
  const paths = Object.keys(files).filter((file) => path.posix.basename(file) !== "__init__.py");
  // In a repository of several projects, the store may be that of another one.
  const directories = new Set([
    "",
    ...paths.flatMap((file) => Array.from(file.matchAll(/\//g), ({ index }) => file.slice(0, index))),
  ]);
  if ([...directories].some((directory) => computeHashKey(root, directory) === name)) return undefined;
  const modules = paths.filter((file) => file.endsWith(".py") && path.posix.basename(file) !== "conftest.py");
  if (modules.length === 0 || !modules.every((file) => containsPath(projectDirectory, file))) return undefined;
  // The tree is absent if the contract was accepted with uncommitted changes.
  const objectIds = paths.flatMap((file) => files[file] ?? []);
  const hasContent = (await countObjects(root, [tree])) > 0 || (await countObjects(root, objectIds)) * 2 > paths.length;
  if (!hasContent) return undefined;
  // Renaming a directory updates its ctime but not its mtime.
  const { ctimeMs, mtimeMs } = await stat(root);
  return { name, isRenamed: oldRoot !== undefined || (ctimeMs > mtimeMs && ctimeMs > Date.parse(entry.at)) };
}
