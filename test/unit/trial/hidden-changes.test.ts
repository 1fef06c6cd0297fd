import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { readWorkingTree } from "../../../engine/workspace/source-tree.js";
import { computeSha256 } from "../../../engine/system/files.js";
import { listHiddenChanges } from "../../../engine/system/git/git-index.js";
import { saveTrialArtifacts } from "../../../engine/trial/storage/trial-store.js";
import { applyTrial, type FileToWrite } from "../../../engine/trial/apply/apply-trial.js";
import { trialSchema } from "../../../engine/trial/storage/trial-schema.js";
import { Repository } from "../../support/repository.js";

const STORED_TRIAL = trialSchema.parse(
  JSON.parse(readFileSync(path.join(import.meta.dirname, "format-1", "trial.json"), "utf8")),
);
const FILES = { "requirements.txt": "tally==1.0\n", "settings.py": "DEBUG = False\n", ".gitignore": "*.lock\n" };
const LOCAL_CONTENT = "tally==1.0\n# local edit\n";

/** Stores a passing trial of the current working tree that rewrites `file`, and returns its id. */
async function savePassingTrial({ root }: Repository, file: string, original: string | null) {
  const location = { root, folder: "" };
  const { tree, commit } = await readWorkingTree(location);
  const before = original === null ? null : Buffer.from(original);
  const after = Buffer.from("tally==2.0\n");
  const files = [{ path: file, before: before && computeSha256(before), after: computeSha256(after) }];
  const trial = { ...STORED_TRIAL, verdict: "pass" as const, request: { targets: [] }, tree, commit, files };
  await saveTrialArtifacts(location, trial, [{ path: file, before, after }], {});
  return trial.id;
}

async function writeFiles(files: FileToWrite[]) {
  for (const file of files) writeFileSync(file.path, file.bytes);
}

describe("local changes that git status omits", () => {
  for (const flag of ["--skip-worktree", "--assume-unchanged"]) {
    it(`are neither overwritten nor committed with ${flag}`, async () => {
      const repository = new Repository(FILES);
      repository.git("update-index", flag, "requirements.txt");
      repository.write({ "requirements.txt": LOCAL_CONTENT });
      const id = await savePassingTrial(repository, "requirements.txt", LOCAL_CONTENT);
      for (const to of ["workingTree", "branch", "checkout"] as const) {
        await assert.rejects(applyTrial(repository.root, id, { to, write: writeFiles }), /omits: requirements\.txt/);
      }
      assert.equal(repository.read("requirements.txt"), LOCAL_CONTENT);
      assert.equal(repository.git("rev-list", "--all", "--count"), "1");
    });

    it(`make the tested tree differ from the commit with ${flag}, even once reverted`, async () => {
      const repository = new Repository(FILES);
      repository.git("update-index", flag, "settings.py");
      repository.write({ "settings.py": "DEBUG = True\n" });
      const id = await savePassingTrial(repository, "requirements.txt", FILES["requirements.txt"]);
      repository.write(FILES);
      await assert.rejects(applyTrial(repository.root, id, { to: "branch" }), /differs from the one that trial/);
    });

    it(`are absent from an unedited file with ${flag}, which is checked out and keeps its flag`, async () => {
      const repository = new Repository(FILES);
      repository.git("update-index", flag, "requirements.txt");
      const expectedFlags = repository.git("ls-files", "-v");
      const id = await savePassingTrial(repository, "requirements.txt", FILES["requirements.txt"]);
      await applyTrial(repository.root, id, { to: "checkout", write: writeFiles });
      assert.equal(repository.git("show", "HEAD:requirements.txt"), "tally==2.0");
      assert.equal(repository.git("ls-files", "-v"), expectedFlags);
    });
  }

  it("include an ignored file at the path of a new file", async () => {
    const repository = new Repository(FILES);
    const id = await savePassingTrial(repository, "new.lock", null);
    repository.write({ "new.lock": LOCAL_CONTENT });
    await assert.rejects(applyTrial(repository.root, id, { to: "workingTree" }), /not overwritten/);
    assert.equal(repository.read("new.lock"), LOCAL_CONTENT);
  });

  it("exclude converted line endings and files outside a sparse checkout", async () => {
    const repository = new Repository({ ...FILES, ".gitattributes": "*.txt text eol=crlf\n" });
    repository.git("update-index", "--skip-worktree", "requirements.txt", "settings.py");
    repository.write({ "requirements.txt": "tally==1.0\r\n", "settings.py": null });
    assert.deepEqual(await listHiddenChanges(repository.root), []);
  });
});
