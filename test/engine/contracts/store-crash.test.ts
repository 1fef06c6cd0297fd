import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import { buildSync } from "esbuild";
import { ContractStore } from "../../../engine/contracts/store/store.js";
import { createTempDirectory } from "../../support/repository.js";

describe("ContractStore with killed writers", () => {
  it("contains every revision that was reported as stored", async () => {
    const store = new ContractStore(createTempDirectory());
    const writerPath = path.join(createTempDirectory(), "writer.mjs");
    const banner = {
      js: 'import { createRequire as __load } from "node:module"; const require = __load(import.meta.url);',
    };
    buildSync({
      entryPoints: [path.join(import.meta.dirname, "store-writer-process.ts")],
      outfile: writerPath,
      bundle: true,
      platform: "node",
      format: "esm",
      banner,
      define: { __filename: '"writer"' },
    });
    const reportedIds: string[] = [];
    const writeUntilKilled = async (milliseconds: number) => {
      const child = spawn(process.execPath, [writerPath, store.directory], { stdio: ["ignore", "pipe", "inherit"] });
      const closed = once(child, "close");
      child.stdout.on("data", (lines) => reportedIds.push(...String(lines).split("\n").filter(Boolean)));
      await Promise.race([once(child.stdout, "data"), closed]);
      await setTimeout(milliseconds);
      child.kill("SIGKILL");
      await closed;
    };
    for (let round = 0; round < 8; round++) {
      await Promise.all([writeUntilKilled(round), writeUntilKilled(round * 3)]);
      const storedIds = new Set((await store.history.readEntries()).map(({ revision }) => revision));
      assert.deepEqual(
        reportedIds.filter((id) => !storedIds.has(id)),
        [],
      );
      (await store.readActiveRevision())!.verifyStoredFiles();
    }
    assert(reportedIds.length >= 16);
  });
});
