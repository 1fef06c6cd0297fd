import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import path from "node:path";
import { listTrials, readTrial } from "../../../engine/trial/storage/trial-store.js";
import { applyTrial } from "../../../engine/trial/apply/apply-trial.js";
import { Repository } from "../../support/repository.js";
import stored from "./format-1/trial.json";

describe("a trial stored in format 1", () => {
  it("is read completely, listed, and applied to the tested tree", async () => {
    const project = new Repository({
      "requirements.txt": "click==7.1.2\n",
      "test_a.py": 'import click\ndef test_a():\n    assert click.unstyle("a")=="a"\n',
    });
    cpSync(path.join(import.meta.dirname, "format-1"), path.join(project.root, ".uptrial/trials", stored.id), {
      recursive: true,
    });
    project.write({ ".uptrial/.gitignore": "*\n" });
    assert.deepEqual(await readTrial(project.root), { ...stored, behaviorChanges: [], weakening: [] });
    assert.deepEqual(
      (await listTrials(project.root)).map(({ id }) => id),
      [stored.id],
    );
    await applyTrial(project.root, stored.id, { to: "workingTree" });
    assert.equal(project.read("requirements.txt"), "click==8.1.7\n");
  });
});
