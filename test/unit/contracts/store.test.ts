import assert from "node:assert/strict";
import { appendFileSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import * as fc from "fast-check";
import { StoreIntegrityError } from "../../../engine/contracts/store/objects.js";
import { ContractStore } from "../../../engine/contracts/store/store.js";
import { getPropertyOptions } from "../../support/property.js";
import { createTempDirectory } from "../../support/repository.js";
import { createPendingRevision } from "./support.js";

async function createStore(...texts: string[]) {
  const store = new ContractStore(createTempDirectory());
  for (const text of texts) await store.accept(createPendingRevision(text), "Test <test@example.invalid>");
  return store;
}

async function readLockedText(store: ContractStore) {
  const activeRevision = (await store.readActiveRevision())!;
  activeRevision.verifyStoredFiles();
  return (await activeRevision.read("tests/test_a.py")).toString();
}

const getLogPath = (store: ContractStore) => path.join(store.directory, "history.jsonl");

describe("ContractStore", () => {
  it("is empty until a revision is accepted, and then stores every revision", async () => {
    assert.equal(await (await createStore()).readActiveRevision(), undefined);
    const store = await createStore("one", "two", "two");
    assert.equal(await readLockedText(store), "two");
    assert.equal(new Set((await store.history.readEntries()).map(({ revision }) => revision)).size, 3);
  });

  it("opens a store of format 1", async () => {
    const store = new ContractStore(createTempDirectory());
    cpSync(path.join(import.meta.dirname, "store-format-1"), store.directory, { recursive: true });
    const { revision, approved, read, verifyStoredFiles } = (await store.readActiveRevision())!;
    verifyStoredFiles();
    assert.deepEqual(
      (await store.history.readEntries()).map(({ action }) => action),
      ["lock", "approve"],
    );
    assert.deepEqual(revision.obligations[0].baseline?.tests, [{ id: "test_sum::test_sum", outcome: "passed" }]);
    assert.match((await read("test_sum.py")).toString(), /== 3/);
    assert.deepEqual(
      approved,
      (await store.readLastReport())!.report.weakening.map(({ id }) => id),
    );
  });

  it("rejects a newer format", async () => {
    const store = await createStore("one");
    writeFileSync(path.join(store.directory, "head.json"), '{"format": 2}');
    await assert.rejects(store.readActiveRevision(), /newer Uptrial/);
  });

  it("detects any modified byte in the history, the head or the active revision", async () => {
    const store = await createStore("same", "same");
    const files = readdirSync(store.directory, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => path.join(entry.parentPath, entry.name));
    const property = fc.asyncProperty(fc.constantFrom(...files), fc.nat(), async (file, position) => {
      const bytes = readFileSync(file);
      const corrupted = Buffer.from(bytes);
      corrupted[position % bytes.length] ^= 1;
      writeFileSync(file, corrupted);
      await assert.rejects(readLockedText(store), StoreIntegrityError);
      writeFileSync(file, bytes);
    });
    await fc.assert(property, getPropertyOptions(150));
    assert.equal(await readLockedText(store), "same");
  });

  it("detects a truncated history and a missing head", async () => {
    const [truncatedStore, headlessStore] = [await createStore("one", "two"), await createStore("one")];
    writeFileSync(getLogPath(truncatedStore), `${readFileSync(getLogPath(truncatedStore), "utf8").split("\n")[0]}\n`);
    rmSync(path.join(headlessStore.directory, "head.json"));
    await assert.rejects(truncatedStore.readActiveRevision(), StoreIntegrityError);
    await assert.rejects(headlessStore.readActiveRevision(), StoreIntegrityError);
  });

  it("ignores and overwrites uncommitted bytes from a killed writer", async () => {
    const store = await createStore("one");
    appendFileSync(getLogPath(store), '{"action":"lo');
    assert.equal(await readLockedText(store), "one");
    await store.accept(createPendingRevision("two"), "Test");
    assert.equal((await store.history.readEntries()).length, 2);
  });

  it("archives a corrupted history when a new revision is accepted", async () => {
    const store = await createStore("one");
    writeFileSync(getLogPath(store), "gone\n");
    const { archiveDirectory } = await store.accept(createPendingRevision("two"), "Test");
    assert.equal(readFileSync(path.join(archiveDirectory!, "history.jsonl"), "utf8"), "gone\n");
    assert.equal(await readLockedText(store), "two");
  });

  it("loses no entry with concurrent writers", async () => {
    const { directory, history } = await createStore();
    await Promise.all(
      ["a", "b", "c", "d"].map((text) => new ContractStore(directory).accept(createPendingRevision(text), text)),
    );
    assert.deepEqual((await history.readEntries()).map(({ by: author }) => author).sort(), ["a", "b", "c", "d"]);
  });
});
