import { existsSync } from "node:fs";
import { cp, readdir } from "node:fs/promises";
import path from "node:path";
import { findProject } from "../../project/project.js";
import { computeHashKey } from "../../system/files.js";
import { getDataPath } from "../../system/paths.js";
import type { ProjectLocation } from "../../system/git/git.js";
import { withDirectoryLock } from "../../system/directory-lock.js";
import { StoreIntegrityError } from "./objects.js";
import {
  countObjects,
  getOwnerPath,
  inspectCheckout,
  listWorktreeRoots,
  readOwners,
  writeOwner,
  type Checkout,
  type Owner,
} from "./checkout-identity.js";
import { ContractStore } from "./store.js";
import { findRenamedStore, matchesCheckout } from "./path-keyed-stores.js";

type Owners = ReadonlyMap<string, Owner>;

/**
 * Returns the store whose contract applies at `location`: the checkout's own or, for a linked worktree without one,
 * that of the main worktree. It is empty if there is no contract. Throws `StoreIntegrityError` if a recorded store is
 * missing.
 */
export async function findStore(location: ProjectLocation): Promise<ContractStore> {
  const owners = await readOwners();
  if (owners.size === 0 && !existsSync(getDataPath("contracts"))) return ContractStore.fromLocation(location);
  const checkout = await inspectCheckout(location);
  const ownedName = await findStoreName(checkout, owners);
  const name = ownedName ?? (await findInheritedName(checkout, owners));
  if (name === undefined) {
    await assertNoMemberContract(checkout, owners);
    return openStore(chooseUnusedName(checkout, owners));
  }
  const store = name === ownedName ? openStore(name) : new ContractStore(getDataPath("contracts", name), location.root);
  if (await store.history.readLatestEntry()) return store;
  throw new StoreIntegrityError(
    `This project had a contract, but its store ${store.directory} is missing. To continue without a contract, delete ${getOwnerPath(name)}.`,
  );
}

/** Runs `write` on the checkout's own store, which is created if necessary, and records the checkout as its owner. */
export async function writeCheckoutStore<T>(
  location: ProjectLocation,
  write: (store: ContractStore) => Promise<T>,
): Promise<T> {
  const [owners, checkout] = await Promise.all([readOwners(), inspectCheckout(location)]);
  const ownedName = await findStoreName(checkout, owners).catch((error: unknown) => {
    // Accepting a new contract resolves an ambiguous lookup.
    if (!(error instanceof StoreIntegrityError)) throw error;
  });
  const name = ownedName ?? chooseUnusedName(checkout, owners);
  const result = await write(openStore(name));
  await writeOwner(name, checkout);
  return result;
}

/** Copies an inherited `store` for the worktree at `location`, so that its approvals do not apply to other worktrees. */
export function forkStore(store: ContractStore, location: ProjectLocation): Promise<ContractStore> {
  return writeCheckoutStore(location, async (fork) => {
    await withDirectoryLock(store.directory, async () => {
      const names = (await readdir(store.directory)).filter((name) =>
        /^(objects|head\.json|history\.jsonl)$/.test(name),
      );
      await fork.createDirectory();
      for (const name of names)
        await cp(path.join(store.directory, name), path.join(fork.directory, name), { recursive: true });
    });
    const storedReport = await store.readLastReport();
    if (storedReport) await fork.writeReport(storedReport.report, storedReport.state);
    return fork;
  });
}

/**
 * A manifest that makes a project a workspace member changes the project directory, which must not detach its contract.
 */
async function assertNoMemberContract({ root, folder: directory }: Checkout, owners: Owners): Promise<void> {
  for (const owner of owners.values()) {
    if (owner.root !== root || owner.folder === directory || !existsSync(path.join(root, owner.folder))) continue;
    if ((await findProject(owner)).folder === directory)
      throw new StoreIntegrityError(
        `${owner.folder} has a contract, but has since become a member of a workspace that has none.`,
      );
  }
}

function openStore(name: string): ContractStore {
  return new ContractStore(getDataPath("contracts", name));
}

async function findStoreName(checkout: Checkout, owners: Owners): Promise<string | undefined> {
  const name = (await findOwnedName(checkout, owners)) ?? (await findUnownedName(checkout, owners));
  const owner = name === undefined ? undefined : owners.get(name);
  const isRecorded = owner?.root === checkout.root && owner.directoryId === checkout.directoryId;
  if (name !== undefined && !isRecorded) await writeOwner(name, checkout);
  return name;
}

async function findOwnedName(checkout: Checkout, owners: Owners): Promise<string | undefined> {
  const candidates = [...owners].filter(([, owner]) => owner.folder === checkout.folder);
  const isEqual = (owner: Owner, field: "directoryId" | "reflogId" | "remoteId"): boolean =>
    owner[field] !== undefined && owner[field] === checkout[field];
  const sameDirectory = candidates.find(([, owner]) => isEqual(owner, "directoryId"));
  if (sameDirectory) return sameDirectory[0];
  // A new clone of the same repository at the same path.
  for (const [name, owner] of candidates.filter(([, { root }]) => root === checkout.root)) {
    if (isEqual(owner, "remoteId") || (await countObjects(checkout.root, owner.commits)) > 0) return name;
  }
  // A move to another file system. While the old path exists, this checkout is only a copy.
  return candidates.find(([, owner]) => isEqual(owner, "reflogId") && !existsSync(owner.root))?.[0];
}

/** A store written by 0.2.0 has no owner, and is named by a hash of its project's path. */
async function findUnownedName(checkout: Checkout, owners: Owners): Promise<string | undefined> {
  const name = computeHashKey(checkout.root, checkout.folder);
  if (!owners.has(name) && (await matchesCheckout(openStore(name), checkout))) return name;
  return findRenamedStore(checkout, new Set(owners.keys()));
}

async function findInheritedName(checkout: Checkout, owners: Owners): Promise<string | undefined> {
  if (!checkout.isLinkedWorktree) return undefined;
  const [root] = await listWorktreeRoots(checkout.root);
  if (root === undefined || !existsSync(root)) return undefined;
  return findStoreName(await inspectCheckout({ root, folder: checkout.folder }), owners);
}

/** The name for a new store. The path's hash may be taken by a checkout that was at this path earlier. */
function chooseUnusedName({ root, folder: directory }: Checkout, owners: Owners): string {
  let name = computeHashKey(root, directory);
  while (owners.has(name) || existsSync(getDataPath("contracts", name, "history.jsonl"))) name = computeHashKey(name);
  return name;
}
