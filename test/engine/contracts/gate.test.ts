import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import { runUptrial } from "../../support/cli.js";
import { createTempDirectory } from "../../support/repository.js";
import { REGRESSING_TEST_FILES, PASSING_TEST_FILES, startSampleIndex } from "../../support/sample-library.js";
import { FEE_TESTS_PATH } from "./sample-project.js";
import { LoansRepository, getTestNames, getDefaultOptions } from "./support.js";

describe("runGate", () => {
  it("evaluates a branch against its merge base, and writes a summary", async () => {
    const loans = new LoansRepository();
    loans.git("branch", "change");
    loans.commit({ "tests/test_later.py": "def test_later():\n    assert 1 + 1 == 2\n" });
    loans.git("switch", "-q", "change");
    loans.resetAndEdit([FEE_TESTS_PATH, "== 180", "> 0"]).commit();
    const summaryPath = path.join(createTempDirectory(), "summary.md");
    const runGateCommand = (...extraArguments: string[]) =>
      runUptrial(loans.root, [
        "gate",
        "--base",
        "main",
        "--yes",
        "--json",
        "--python",
        getDefaultOptions().python,
        "--summary",
        summaryPath,
        ...extraArguments,
      ]);
    const { exit, json } = await runGateCommand();
    assert.deepEqual([exit, json.weakening.map(({ kind }: { kind: string }) => kind)], [3, ["loosened_assertion"]]);
    assert.match(readFileSync(summaryPath, "utf8"), /## Uptrial: BLOCKED[^]*\| tests\/test\\_fees\.py:9 \|/);
    assert.equal((await runGateCommand("--approve", json.weakening[0].id)).exit, 0);
    assert.match(
      (await runGateCommand("--contract", "contracts/0001-new.toml")).stderr,
      /does not exist in the base commit/,
    );
  });
});

describe("a change that upgrades a dependency", () => {
  let tally: Awaited<ReturnType<typeof startSampleIndex>>;
  before(async () => (tally = await startSampleIndex()));
  after(() => tally.index.stop());

  it("is reported by the gate for the tests that the new version breaks", async () => {
    const project = tally.project({ ...PASSING_TEST_FILES, ...REGRESSING_TEST_FILES });
    project.write({ "requirements.txt": "tally==2.0\n" });
    const { json } = await project.run("gate", "--base", "HEAD", "--yes", "--json");
    assert.deepEqual(
      [getTestNames(json.tests.broken), json.moves.find(({ name }: { name: string }) => name === "tally").to],
      [["test_half"], "2.0"],
    );
  });

  it("may apply the rules' migration to a locked test, and fails a trial that violates the contract @slow", async () => {
    const createTestFile = (name: string) => ({
      "test_pair.py": `import tally\n\n\ndef test_pair():\n    assert tally.${name}(2) == 4\n`,
    });
    const auditObligation = `[[obligations]]\nid = "audit"\nkind = "check"\nmandatory = true\ncommand = ["{python}", "-c", "import os, tally; os.path.exists('waived') or getattr(tally, 'audit')"]\n`;
    const project = tally.project({ ...createTestFile("twice"), "uptrial.toml": auditObligation });
    await project.run("contract", "lock", "--yes");
    const trial = await project.trial("tally==2.0");
    assert.deepEqual([trial.json.verdict, /audit/.test(trial.json.summary)], ["fail", true]);
    project.write({ ...createTestFile("double"), "requirements.txt": "tally==2.0\n", waived: "" });
    const { json } = await project.run("verify", "--yes", "--json");
    assert.deepEqual([json.verdict, json.moves], ["NO REGRESSIONS", [{ name: "tally", from: "1.0", to: "2.0" }]]);
  });
});
