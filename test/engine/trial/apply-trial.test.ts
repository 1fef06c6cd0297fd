import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { applyTrial } from "../../../engine/trial/apply/apply-trial.js";
import { REGRESSING_TEST_FILES, FIXABLE_PROJECT_FILES, startSampleIndex } from "../../support/sample-library.js";

describe("applyTrial", () => {
  let tally, project, id, head;
  before(async () => {
    tally = await startSampleIndex();
    project = tally.project(FIXABLE_PROJECT_FILES);
    head = project.git("rev-parse", "HEAD");
    id = (await project.trial("tally")).json.id;
  });
  after(() => tally.index.stop());
  afterEach(() => {
    project.git("checkout", "-qfB", "main", head);
    project.git("clean", "-qfd");
  });
  const getRepositoryState = () => [
    project.git("show-ref", "--head"),
    project.git("status", "--porcelain"),
    project.read("sums.py"),
  ];
  const writeFiles = async (files) => files.forEach((file) => writeFileSync(file.path, file.text));

  it("commits the tested files to a new branch without changing the working tree", async () => {
    const { json } = await project.run("land", id, "--json");
    assert.equal(json.branch, "uptrial/tally-2.0");
    assert.equal(project.git("diff", "--name-only", "main", json.branch), "requirements.txt\nsums.py");
    assert.match(
      project.git("log", "-1", "--format=%B", json.branch),
      new RegExp(`^Upgrade tally to 2\\.0\n[^]*${id}$`),
    );
    assert.equal(project.git("status", "--porcelain", "--branch"), "## main");
    assert.equal((await project.run("land", id, "--branch", json.branch)).exit, 5);
  });

  it("writes the tested files to the working tree with --apply", async () => {
    assert.equal((await project.run("land", id, "--apply")).exit, 0);
    assert.equal(project.git("status", "--porcelain"), " M requirements.txt\n M sums.py");
  });

  it("switches to the branch when the editor wrote the tested content", async () => {
    await applyTrial(project.root, id, { to: "checkout", name: "accepted", write: writeFiles });
    assert.equal(project.git("status", "--porcelain", "--branch"), "## accepted");
    assert.match(project.git("show", "HEAD:sums.py"), /tally\.double/);
  });

  it("reverts its writes when saving fails", async () => {
    const stateBefore = getRepositoryState();
    const write = (files) => writeFiles(files).then(() => Promise.reject(new Error("save failed")));
    await assert.rejects(applyTrial(project.root, id, { to: "checkout", write }), /save failed/);
    assert.deepEqual(getRepositoryState(), stateBefore);
  });

  it("keeps what another program wrote or staged during a rollback, and reverts the other files", async () => {
    const refsBefore = project.git("show-ref", "--head");
    const write = async (files) => {
      await writeFiles(files);
      project.write({ "sums.py": "concurrent = 1\n", NOTES: "Staged.\n" });
      project.git("add", "NOTES");
    };
    await assert.rejects(applyTrial(project.root, id, { to: "checkout", write }), /Not reverted.*: sums\.py\. /);
    assert.deepEqual(getRepositoryState(), [refsBefore, "A  NOTES\n M sums.py", "concurrent = 1\n"]);
  });

  it("rejects a working tree that changed after the trial", async () => {
    project.write({ NOTES: "Untracked.\n" });
    assert.equal((await project.run("land", id)).exit, 5);
    project.commit();
    assert.equal((await project.run("land", id, "--apply")).exit, 5);
  });

  it("rejects stored edits that do not reproduce the tested bytes", async () => {
    const file = `.uptrial/trials/${id}/edits.json`;
    const [originalEdits, stateBefore] = [project.read(file), getRepositoryState()];
    project.write({ [file]: originalEdits.replace("double", "half") });
    const run = await project.run("land", id);
    project.write({ [file]: originalEdits });
    assert.deepEqual([run.exit, getRepositoryState()], [5, stateBefore]);
  });

  it("commits a failed trial only with --unverified, and marks the commit", async () => {
    project.commit(REGRESSING_TEST_FILES);
    const failedTrial = (await project.trial("tally", "--branch", "rest")).json;
    assert.deepEqual([failedTrial.verdict, failedTrial.branch], ["fail", null]);
    assert.equal((await project.run("land", failedTrial.id)).exit, 5);
    assert.equal((await project.run("land", failedTrial.id, "--unverified", "--branch", "rest")).exit, 0);
    assert.match(project.git("log", "-1", "--format=%B", "rest"), /^Unverified: [^]*test_half::test_half/);
  });
});
