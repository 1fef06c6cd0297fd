import { execa } from "execa";
import assert from "node:assert/strict";
import path from "node:path";
import type { WeakeningFinding } from "../../../engine/contracts/schema.js";
import { CLI_PATH } from "../../support/cli.js";
import { PASSING_TEST_FILES, startSampleIndex } from "../../support/sample-library.js";

const UNTESTED_SOURCE = "import tally\n\ndef run_audit():\n    tally.audit()\n";
const describeFindings = (findings: WeakeningFinding[]): string[] =>
  findings.map(({ kind, path, line }) => `${kind} ${path}:${line}`);

describe("an untested line that a new version breaks", () => {
  let tally: Awaited<ReturnType<typeof startSampleIndex>>;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  it("blocks the gate and verify until it is approved, under one stable id", async () => {
    const project = tally.project({ ...PASSING_TEST_FILES, "app.py": UNTESTED_SOURCE });
    const runJson = async (...args: string[]) => (await project.run(...args, "--yes", "--json")).json;
    await runJson("contract", "lock");
    project.write({ "requirements.txt": "tally==2.0\n" });
    const blocked = await runJson("verify");
    assert.deepEqual([blocked.verdict, describeFindings(blocked.weakening)], ["BLOCKED", ["breaking_change app.py:4"]]);

    project.write({ "app.py": `# Audits.\n${UNTESTED_SOURCE}` });
    const approved = await runJson("gate", "--base", "HEAD", "--approve", blocked.weakening[0].id);
    assert.deepEqual(
      [approved.verdict, describeFindings(approved.approved)],
      ["NO REGRESSIONS", ["breaking_change app.py:5"]],
    );
    const inputs = { INPUT_COMMAND: "gate", INPUT_BASE: "HEAD", INPUT_APPROVE: ` ${blocked.weakening[0].id}\n` };
    const { stdout } = await execa(process.execPath, [path.join(CLI_PATH, "../action.js")], {
      env: { ...tally.env, ...inputs, INPUT_PROJECT: project.root, GITHUB_STEP_SUMMARY: "", GITHUB_OUTPUT: "" },
    });
    assert.match(stdout, /^NO REGRESSIONS/m);
  });
});
