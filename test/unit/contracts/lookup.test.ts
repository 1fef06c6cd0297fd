import assert from "node:assert/strict";
import { cpSync, renameSync, rmSync } from "node:fs";
import path from "node:path";
import { findStore, forkStore, writeCheckoutStore } from "../../../engine/contracts/store/lookup.js";
import { ContractStore } from "../../../engine/contracts/store/store.js";
import { Repository, createTempDirectory, writeFiles } from "../../support/repository.js";
import { createPendingRevision } from "./support.js";

const locateRoot = (root: string) => ({ root, folder: "" });
const createPath = (): string => path.join(createTempDirectory(), "checkout");
const getRevisionId = async (root: string): Promise<string | undefined> =>
  (await (await findStore(locateRoot(root))).readActiveRevision())?.id;

/** Without an owner, the store is as 0.2.0 wrote it. */
async function createLockedRepository({ hasOwner = true } = {}) {
  const text = `# ${createTempDirectory()}\n`;
  const repository = new Repository({ "tests/test_a.py": text });
  const location = locateRoot(repository.root);
  const acceptRevision = (store: ContractStore) => store.accept(createPendingRevision(text), "Test");
  const { id } = await (hasOwner
    ? writeCheckoutStore(location, acceptRevision)
    : acceptRevision(ContractStore.fromLocation(location)));
  return { repository, root: repository.root, id };
}

describe("findStore", () => {
  for (const hasOwner of [true, false]) {
    describe(hasOwner ? "with an owner" : "without an owner", () => {
      it("follows a rename", async () => {
        const { root, id } = await createLockedRepository({ hasOwner });
        const newRoot = createPath();
        renameSync(root, newRoot);
        assert.equal(await getRevisionId(newRoot), id);
      });

      it("applies to a linked worktree and not to a clone", async () => {
        const { repository, id } = await createLockedRepository({ hasOwner });
        const [worktree, clone] = [createPath(), createPath()];
        repository.git("worktree", "add", "-q", worktree);
        repository.git("clone", "-q", ".", clone);
        assert.deepEqual([await getRevisionId(clone), await getRevisionId(worktree)], [undefined, id]);
      });

      it("ignores an unrelated repository at the same path", async () => {
        const { root } = await createLockedRepository({ hasOwner });
        rmSync(root, { recursive: true });
        renameSync(new Repository({ "other.py": "" }).root, root);
        assert.equal(await getRevisionId(root), undefined);
      });
    });
  }

  it("follows a copy only after the original is removed", async () => {
    const { root, id } = await createLockedRepository();
    const copy = createPath();
    cpSync(root, copy, { recursive: true });
    assert.equal(await getRevisionId(copy), undefined);
    rmSync(root, { recursive: true });
    assert.equal(await getRevisionId(copy), id);
  });

  it("does not apply a linked worktree's new revision to the main worktree", async () => {
    const { repository, root, id } = await createLockedRepository();
    const worktree = locateRoot(createPath());
    repository.git("worktree", "add", "-q", worktree.root);
    const fork = await forkStore(await findStore(worktree), worktree);
    assert.equal((await fork.readActiveRevision())?.id, id);
    const accepted = await writeCheckoutStore(worktree, (store) => store.accept(createPendingRevision("new"), "Test"));
    assert.deepEqual([await getRevisionId(root), await getRevisionId(worktree.root)], [id, accepted.id]);
  });

  it("reports a removed store", async () => {
    const { root } = await createLockedRepository();
    rmSync(ContractStore.fromLocation(locateRoot(root)).directory, { recursive: true });
    await assert.rejects(getRevisionId(root), /had a contract/);
  });

  it("reports a store without an owner that may be another clone's", async () => {
    const { root } = await createLockedRepository({ hasOwner: false });
    const newRoot = createPath();
    renameSync(root, newRoot);
    writeFiles(newRoot, { "notes.txt": "" });
    await assert.rejects(getRevisionId(newRoot), /accepted at another path/);
  });
});
