import { compareRuns } from "../../test-runs/compare.js";
import { confirmRegressions } from "../../test-runs/flaky-detection.js";
import { createBlockerLookup } from "../../test-runs/test-ids.js";
import type { RunComparison, TestRun, TestChange, TestResult } from "../../test-runs/types.js";
import { computeHashKey } from "../../system/files.js";
import { formatCount, formatList } from "../../system/text-format.js";
import { toTestRun } from "../definition/baseline.js";
import type { FileChanges, Overlay } from "./file-changes.js";
import { getTestFilePath, TestFileIndex } from "./test-file-index.js";
import { TestRenameTracker } from "./test-rename-tracker.js";
import type { WeakeningFinding, LockedObligation } from "../schema.js";
import type { RuleReplay } from "./rule-replay.js";
import { toWeakeningFinding, type WeakeningAnalysis } from "./weakening-analysis.js";
import type { ObligationRunner } from "./obligation-runner.js";

const MAX_REPLAY_COUNT = 3;

/** The state shared by all obligations of one verification. */
export interface EvaluationContext {
  changes: FileChanges;
  analysis: WeakeningAnalysis;
  runner: ObligationRunner;
  replay: RuleReplay | undefined;
  /** Restores the locked tests and their settings in the copy. Empty if they are unchanged. */
  lockedOverlay: Overlay;
}

export interface SuiteResult {
  tests: RunComparison;
  /** The changed files without which a locked test fails. */
  findings: WeakeningFinding[];
}

/**
 * Compares a suite with its baseline. `currentRun` is a run of the current tests; if they differ from the locked tests,
 * the locked tests also run against the current source.
 */
export async function evaluateSuite(
  obligation: LockedObligation,
  currentRun: TestRun,
  context: EvaluationContext,
): Promise<SuiteResult> {
  const { changes, analysis, runner, lockedOverlay } = context;
  const baseline = obligation.baseline?.tests ?? [];
  const rerunTests = (testIds?: string[]): Promise<TestRun> =>
    runner.run(obligation, "Rerunning the regressed tests", testIds);
  if (lockedOverlay.size === 0) {
    const tests = await confirmRegressions(
      toTestRun(excludeDeselectedTests(baseline, currentRun, context)),
      currentRun,
      rerunTests,
    );
    return { tests, findings: [] };
  }

  const [lockedIndex, currentIndex] = [changes.activeRevision.revision.files, changes.currentFileIds].map(
    (files) => new TestFileIndex(Object.keys(files)),
  ) as [TestFileIndex, TestFileIndex];
  const renameTracker = new TestRenameTracker(lockedIndex, currentIndex, analysis, currentRun.tests);
  const currentComparison = await confirmRegressions(
    toTestRun(excludeDeselectedTests(renameTracker.listRequiredTests(baseline), currentRun, context)),
    currentRun,
    rerunTests,
  );
  const lockedComparison = await runLockedTests(obligation, context, rerunTests);

  const currentlyBrokenKeys = new Set(
    currentComparison.broken.flatMap(({ id }) => [renameTracker.getTestKey(id), currentIndex.findTestKey(id)]),
  );
  const keysWithFindings = new Set(analysis.findings.flatMap(({ tests }) => tests));
  const unexplainedFailures = lockedComparison.broken.filter(
    ({ id }) =>
      !keysWithFindings.has(renameTracker.getTestKey(id)) &&
      !renameTracker.getRenamedKeys(id).some((key) => currentlyBrokenKeys.has(key)),
  );
  const findings = attributeFailures(unexplainedFailures, renameTracker, context);
  const findingsByTest = Map.groupBy(
    [...analysis.findings, ...findings].flatMap(({ id, tests }) => tests.map((key) => ({ id, key }))),
    ({ key }) => key,
  );
  const isApproved = ({ id }: TestChange): boolean =>
    findingsByTest
      .get(renameTracker.getTestKey(id))
      ?.every((finding) => changes.activeRevision.approved.includes(finding.id)) ?? false;

  const broken = deduplicateTests([
    ...lockedComparison.broken.filter((test) => !isApproved(test)),
    ...currentComparison.broken,
  ]);
  const brokenIds = new Set(broken.map(({ id }) => id));
  const held = lockedComparison.held.filter((id) => !brokenIds.has(id));
  const [flaky, fixed] = [
    deduplicateTests([...lockedComparison.flaky, ...currentComparison.flaky]),
    deduplicateTests([...lockedComparison.fixed, ...currentComparison.fixed]),
  ];
  return { tests: { ...lockedComparison, held, broken, flaky, fixed }, findings };
}

async function runLockedTests(
  obligation: LockedObligation,
  context: EvaluationContext,
  rerunTests: (testIds?: string[]) => Promise<TestRun>,
): Promise<RunComparison> {
  const { changes, runner, replay, lockedOverlay } = context;
  const tests = obligation.baseline?.tests ?? [];
  const baselineIds = new Set(tests.map(({ id }) => id));
  for (let round = 1; ; round++) {
    const comparison = await changes.withOverlay(new Map([...lockedOverlay, ...(replay?.overlay ?? [])]), async () => {
      const run = await runner.run(obligation, "Running the locked tests");
      const baseline = toTestRun(excludeDeselectedTests(tests, run, context));
      const { broken } = compareRuns(baseline, run);
      return broken.length > 0 && round < MAX_REPLAY_COUNT && replay?.recordFailures(broken)
        ? undefined
        : confirmRegressions(baseline, run, rerunTests);
    });
    // A test that is not in the baseline is evaluated in the run of the current tests.
    if (comparison) return { ...comparison, broken: comparison.broken.filter(({ id }) => baselineIds.has(id)) };
  }
}

/** Once the user has approved a change to pytest's test selection, the deselected tests are no longer required. */
function excludeDeselectedTests(
  requiredTests: TestResult[],
  run: TestRun,
  { analysis, changes }: EvaluationContext,
): TestResult[] {
  const selectionFindings = analysis.findings.filter(({ kind }) => kind === "pytest_options" || kind === "runner_hook");
  const isApproved =
    selectionFindings.length > 0 && selectionFindings.every(({ id }) => changes.activeRevision.approved.includes(id));
  const isCompleteRun = run.ending === "finished" && run.failures.length === 0 && run.tests.length > 0;
  if (!isApproved || !isCompleteRun) return requiredTests;
  const [reportedIds, findBlocker] = [new Set(run.tests.map(({ id }) => id)), createBlockerLookup(run.tests)];
  return requiredTests.filter(({ id }) => reportedIds.has(id) || findBlocker(id));
}

/**
 * Attributes each locked test that fails, while its current version passes, to a changed file: its test file if that
 * changed, otherwise every changed helper, data or settings file.
 */
function attributeFailures(
  broken: readonly TestChange[],
  renameTracker: TestRenameTracker,
  { changes, lockedOverlay }: EvaluationContext,
): WeakeningFinding[] {
  const supportFiles = [...lockedOverlay.keys()].filter(
    (file) => changes.paths.includes(file) && !changes.protectedFiles.isCollected(file),
  );
  const attributions = broken.flatMap(({ id }) => {
    const testFiles = renameTracker
      .getRenamedKeys(id)
      .map(getTestFilePath)
      .filter((file) => lockedOverlay.has(file));
    const candidateFiles =
      testFiles.length > 0 ? testFiles : supportFiles.length > 0 ? supportFiles : [...lockedOverlay.keys()];
    return candidateFiles.map((file) => ({ file, key: renameTracker.getTestKey(id) }));
  });
  return [...Map.groupBy(attributions, ({ file }) => file)].map(([path, group]) => {
    const tests = [...new Set(group.map(({ key }) => key))];
    const names = formatList(
      tests.map((key) => key.split("::").at(-1) ?? key),
      3,
    );
    const message = `${formatCount(tests.length, "locked test")} (${names}) ${tests.length === 1 ? "passes" : "pass"} only as changed since.`;
    const fingerprint = computeHashKey(changes.currentFileIds[path], tests);
    return toWeakeningFinding({ kind: "changed_test", path, line: 1, message, subject: path, tests, fingerprint });
  });
}

function deduplicateTests(tests: readonly TestChange[]): TestChange[] {
  return [...new Map(tests.toReversed().map((test) => [test.id, test])).values()].reverse();
}
