import { execa } from "execa";
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import path from "node:path";
import { CLI_PATH } from "../../support/cli.js";
import { startSampleIndex } from "../../support/sample-library.js";

describe("uptrial scan", () => {
  let tally: Awaited<ReturnType<typeof startSampleIndex>>;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  it("lists findings for the latest version and fails only for findings that are not ignored", async () => {
    const project = tally.project({ "sums.py": "import tally\n\ntally.audit()\n" });
    const { exit, stdout } = await project.run("scan", "Tally");
    assert.equal(exit, 3);
    assert.match(
      stdout,
      /`tally.audit` is removed in tally 2.0.\n +sums.py:3:1\n[^]*tally 1.0 → 2.0: 1 finding \(1 breaking\)/,
    );

    project.write({ "sums.py": "import tally\n\ntally.audit()  # uptrial: ignore\n" });
    const ignoredResult = await project.run("scan", "tally==2.0", "--sarif");
    assert.deepEqual(
      [ignoredResult.exit, ignoredResult.json.runs[0].results[0].suppressions],
      [0, [{ kind: "inSource" }]],
    );
  });

  it("prints a patch that preserves encodings and line endings without modifying files", async () => {
    const createSource = (name: string) =>
      Buffer.from(`# coding: latin-1\r\nimport tally\r\nprint("é", tally.${name}(1))`, "latin1");
    const project = tally.project({ "día uno.py": createSource("twice") });
    const options = {
      cwd: project.root,
      env: tally.env,
      encoding: "buffer",
      reject: false,
      stripFinalNewline: false,
    } as const;
    const { stdout: patch } = await execa(process.execPath, [CLI_PATH, "scan", "tally==2.0", "--diff"], options);
    assert.equal(project.git("status", "--porcelain"), "");
    execFileSync("git", ["apply"], { cwd: project.root, input: patch, stdio: "pipe" });
    assert.deepEqual(readFileSync(path.join(project.root, "día uno.py")), createSource("double"));
  });

  it("reports an error for an undeclared package or an unknown version", async () => {
    const project = tally.project({ "requirements.txt": "" });
    const undeclaredResult = await project.run("scan", "tally==2.0", "--json");
    const unknownVersionResult = await project.run("scan", "tally==9.0", "--from", "1.0", "--json");
    assert.deepEqual(
      [undeclaredResult.exit, undeclaredResult.json.error.nextAction],
      [2, { code: "specifyCurrentVersion" }],
    );
    assert.deepEqual([unknownVersionResult.exit, unknownVersionResult.json.error.kind], [2, "unknown_release"]);
  });
});
