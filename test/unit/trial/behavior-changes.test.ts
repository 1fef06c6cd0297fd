import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import path from "node:path";
import { AGENT_TOOLS } from "../../../engine/api/agent-tools.js";
import { formatTrialSummary } from "../../../engine/cli/trial-summary.js";
import { locateProject } from "../../../engine/project/project.js";
import type { BehaviorChange } from "../../../engine/test-runs/value-changes.js";
import { applyTrial } from "../../../engine/trial/apply/apply-trial.js";
import { formatValueChange } from "../../../engine/trial/reports/change-format.js";
import { formatMarkdownReport } from "../../../engine/trial/reports/markdown-report.js";
import { saveAcceptance } from "../../../engine/trial/storage/acceptances.js";
import type { TrialRecord, TrialWeakening } from "../../../engine/trial/storage/trial-schema.js";
import { readTrial, saveTrialRecord } from "../../../engine/trial/storage/trial-store.js";
import { runGit } from "../../../engine/system/git/git.js";
import { createTrialRecord } from "../../editor/support/trials.js";
import { Repository } from "../../support/repository.js";
import stored from "./format-1/trial.json";

const CHANGE: BehaviorChange = {
  id: "change-1",
  path: "app.py",
  line: 5,
  symbol: "compute_total",
  before: "12",
  after: "13",
  tests: ["test_app::test_total"],
};
const WEAKENING: TrialWeakening = {
  id: "weakening-1",
  kind: "loosened_assertion",
  path: "test_app.py",
  line: 4,
  message: "The assertion accepts more values.",
  tests: [],
};
const CHANGED = {
  verdict: "inconclusive",
  reason: "behavior_changed",
  behaviorChanges: [CHANGE],
} satisfies Partial<TrialRecord>;

/** Creates a repository with a stored trial that can be applied, with `overrides` in its record. */
async function createStoredTrial(overrides: Partial<TrialRecord>) {
  const repository = new Repository({
    "requirements.txt": "click==7.1.2\n",
    "test_a.py": 'import click\ndef test_a():\n    assert click.unstyle("a")=="a"\n',
  });
  const { root } = repository;
  repository.write({ ".uptrial/.gitignore": "*\n" });
  cpSync(path.join(import.meta.dirname, "format-1"), path.join(root, ".uptrial/trials", stored.id), {
    recursive: true,
  });
  const location = await locateProject(root);
  const trial = { ...(await readTrial(root)), ...overrides };
  await saveTrialRecord(location, trial);
  return { root, location, trial };
}

describe("accepting behavior changes", () => {
  it("commits a verified pass that lists what was accepted", async () => {
    const { root, trial } = await createStoredTrial({ ...CHANGED, reason: "tests_weakened", weakening: [WEAKENING] });
    await assert.rejects(applyTrial(root, trial.id, { to: "branch" }), /did not pass/);
    await applyTrial(root, trial.id, { to: "branch", name: "upgrade", acceptChanges: true });
    assert.match(
      await runGit(root, ["log", "-1", "--format=%B", "upgrade"]),
      /^Upgrade click[^]*Accepted behavior changes:\n- app.py:5 compute_total: 12 → 13[^]*Accepted weakened tests:\n- test_app.py:4/,
    );
    const acceptedTrial = await readTrial(root);
    assert.deepEqual([acceptedTrial.verdict, acceptedTrial.reason], ["pass", null]);
    assert.match(formatMarkdownReport(acceptedTrial), /## Accepted behavior changes[^]*## Accepted weakened tests/);
  });

  const refusedTrials: Record<string, Partial<TrialRecord>> = {
    "a regression": { verdict: "fail", reason: null },
    "another reason": { reason: "unresolved" },
    "a test that a contract protects": { reason: "tests_weakened", weakening: [{ ...WEAKENING, isProtected: true }] },
  };
  for (const [name, overrides] of Object.entries(refusedTrials)) {
    it(`does not override ${name}`, async () => {
      const { root, trial } = await createStoredTrial({ ...CHANGED, ...overrides });
      await assert.rejects(applyTrial(root, trial.id, { to: "branch", acceptChanges: true }), /did not pass/);
      assert.deepEqual(await readTrial(root), trial);
    });
  }

  it("applies a trial only after each change is accepted", async () => {
    const behaviorChanges = [CHANGE, { ...CHANGE, id: "change-2" }];
    const { root, location, trial } = await createStoredTrial({ ...CHANGED, behaviorChanges });
    await assert.rejects(saveAcceptance(location, trial, "change-3", true), /has no change change-3/);
    await saveAcceptance(location, trial, "change-1", true);
    await saveAcceptance(location, trial, "change-2", true);
    assert.deepEqual(await saveAcceptance(location, trial, "change-1", false), ["change-2"]);
    await assert.rejects(applyTrial(root, trial.id, { to: "workingTree" }), /did not pass/);
    await saveAcceptance(location, trial, "change-1", true);
    await applyTrial(root, trial.id, { to: "workingTree" });
    assert.equal((await readTrial(root)).verdict, "pass");
  });

  it("shows the changes to a coding agent, whose tools have no input that accepts them", async () => {
    const { root } = await createStoredTrial(CHANGED);
    const context = { directory: root, signal: new AbortController().signal, consent: () => Promise.resolve() };
    const result = await AGENT_TOOLS.find(({ name }) => name === "show_trial")?.call({}, context);
    assert.partialDeepStrictEqual(result, { reason: "behavior_changed", behaviorChanges: [CHANGE] });
    assert.doesNotMatch(JSON.stringify(result), /--accept-changes/);
    for (const { inputSchema } of AGENT_TOOLS)
      assert.equal("acceptChanges" in inputSchema.parse({ name: "a", packages: [], acceptChanges: true }), false);
  });
});

describe("displaying behavior changes", () => {
  const formatOutputs = (trial: TrialRecord) => [formatTrialSummary(trial, "", false), formatMarkdownReport(trial)];

  it("makes invisible differences visible", () => {
    const cases = [
      ["1\u00a0000", "1\u202f000", "1\\xa0000 → 1\\u202f000"],
      ["a\r\n", "\ufeffa\t", "a\\r\\n → \\ufeffa\\t"],
      [" a b ", "a  b", "␣a b␣ → a␣␣b"],
      ["caf\u00e9", "cafe\u0301", "caf\\xe9 → cafe\\u0301"],
      ["café", "", "café → (empty)"],
      ["\u001b[31m", "\u{e0041}", "\\x1b[31m → \\U000e0041"],
    ] as const;
    for (const [before, after, expected] of cases) assert.equal(formatValueChange({ before, after }), expected);
  });

  it("shows both values and the tests, and a regression's first differing value", () => {
    const difference = { ...CHANGE, symbol: "round_price", before: "'a\u200b'", after: "'a'" };
    const trial = createTrialRecord(CHANGED);
    trial.tests.broken.push({ id: "test_app::test_price", before: "passed", after: "failed", difference });
    for (const output of formatOutputs(trial)) {
      assert.match(output, /app.py:5 compute_total[^]*before: 12\n.*after: +13[^]*test_app::test_total/);
      assert.match(output, /app.py:5 round_price[^]*before: 'a\\u200b'\n.*after: +'a'/);
    }
  });

  it("groups more than 20 changes by file", () => {
    const behaviorChanges = Array.from({ length: 21 }, (_, index) => ({ ...CHANGE, path: `module_${index % 2}.py` }));
    for (const output of formatOutputs(createTrialRecord({ ...CHANGED, behaviorChanges }))) {
      assert.match(output, /11 changes in module_0.py[^]*10 changes in module_1.py/);
      assert.equal(output.match(/before: 12/g)?.length, 2);
    }
  });
});
