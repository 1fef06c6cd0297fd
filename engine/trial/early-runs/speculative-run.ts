import { availableParallelism } from "node:os";
import { setTimeout } from "node:timers/promises";
import type { Environment } from "../../environments/types.js";
import { computeHashKey } from "../../system/files.js";
import { ISOLATION_EXIT_CODE } from "../../system/sandbox/isolation.js";
import { compareRuns } from "../../test-runs/compare.js";
import type { LinesByPath, TestResult, TestRun } from "../../test-runs/types.js";
import { getOriginalLine, type EditSet } from "../edits/edit-set.js";
import type { TrialContext } from "../trial-context.js";
import type { UpgradeAttempt } from "../upgrade-attempt.js";
import { createPassedBeforeMatcher } from "./first-regression.js";

/** A baseline whose tests are half finished after this long leaves no time to save. */
const OBSERVATION_MILLISECONDS = 1000;
const POLL_INTERVAL_MILLISECONDS = 100;

/** The outcome of running the upgraded tests in isolation, while the baseline runs. */
export interface Speculation {
  /** Set if the run can replace an ordinary full run with the same `computeRunKey`. */
  result?: { key: string; run: TestRun; isEquivalent: (baseline: TestRun) => boolean };
  /** The tests that failed in a discarded run, and passed in the baseline. */
  suspectedIds: string[];
}

/** Identifies what a run of the upgraded copy tests. */
export function computeRunKey({ newCopy }: TrialContext, { freeze, pythonVersion }: Environment): string {
  return computeHashKey(newCopy.getContentId(), Object.entries(freeze).sort(), pythonVersion);
}

/**
 * Tests the edit set that `predictEditSet` returns, if the baseline is still running and the sandbox can isolate the two
 * from each other. Returns undefined if no test was started.
 */
export async function runSpeculatively(
  attempt: UpgradeAttempt,
  predictEditSet: () => Promise<EditSet>,
): Promise<Speculation | undefined> {
  const { context, baselineState, builder } = attempt;
  if (attempt.scope || !canIsolateRun(context) || !(await isBaselineSlow(attempt))) return undefined;

  const editSet = await predictEditSet();
  const isFailureExpected = builder.scanner
    .scan()
    .findings.some(
      ({ severity, certainty, ignored }) => severity === "breaking" && certainty === "certain" && !ignored,
    );
  // Other packages would replace the scanner, and with it the findings that the real edit set is derived from.
  if (isFailureExpected || editSet.requirements.length > 0 || editSet.replacedExtras.length > 0) return undefined;
  const after = await attempt.install(editSet);
  if (!after.ok) return undefined;
  await attempt.workspace.writeEdits(editSet);
  const key = computeRunKey(context, after.environment);

  context.reporter.reportStatus("Running the upgraded tests at the same time, in isolation.");
  const { run, suspectedIds } = await runUntilRegression(context, after.environment, baselineState.baseline);
  const baseline = await baselineState.baseline;
  const discardReason = !run && suspectedIds.length > 0 ? "a test failed" : findDiscardReason(baseline, run, editSet);
  if (run && !discardReason) {
    const isEquivalent = (finalBaseline: TestRun): boolean =>
      finalBaseline === baseline || !findDiscardReason(finalBaseline, run, editSet);
    return { result: { key, run, isEquivalent }, suspectedIds };
  }
  context.reporter.reportStatus(`An ordinary run replaces the isolated one, because ${discardReason}.`);
  return { suspectedIds };
}

/** Returns why `run` may differ from an ordinary run, or undefined if it cannot. */
function findDiscardReason(baseline: TestRun, run: TestRun | undefined, editSet: EditSet): string | undefined {
  if (run?.exitCode === ISOLATION_EXIT_CODE || run?.denials)
    return "the tests use the network, a service or a shared path";
  if (run?.ending !== "finished") return "it did not finish";
  if (compareRuns(baseline, run).broken.length > 0) return "a test failed";
  // A denied write that the project handles leaves no other trace.
  if (!baseline.lines || !run.lines || formatLines(baseline.lines) !== formatLines(run.lines, editSet))
    return "the tests ran other lines than before";
  return undefined;
}

function canIsolateRun({ plan, baseline, newCopy }: TrialContext): boolean {
  const { backend, writablePaths } = plan.sandbox;
  // Line coverage is comparable only between equal files.
  const hasSameCode = (): boolean =>
    newCopy.files.every((file) => !file.endsWith(".py") || newCopy.getBlobId(file) === baseline.copy.getBlobId(file));
  return (
    availableParallelism() > 1 &&
    backend?.canIsolateNetwork === true &&
    writablePaths.length === 0 &&
    (!plan.base || hasSameCode())
  );
}

async function isBaselineSlow({ context, baselineState }: UpgradeAttempt): Promise<boolean> {
  const baselineEnded = baselineState.baseline.then(() => true);
  while (!(await Promise.race([baselineEnded, setTimeout(POLL_INTERVAL_MILLISECONDS, false, { ref: false })]))) {
    const { collectedAt = Infinity, finishedShare = 0 } = context.baselineProgress ?? {};
    if (performance.now() - collectedAt > OBSERVATION_MILLISECONDS) return finishedShare < 0.5;
  }
  return false;
}

/** Stops the run once a test has failed in it and passed in the baseline, or once it is far slower than the baseline. */
async function runUntilRegression(
  context: TrialContext,
  environment: Environment,
  pendingBaseline: Promise<TestRun>,
): Promise<{ run: TestRun | undefined; suspectedIds: string[] }> {
  const controller = new AbortController();
  const failures: TestResult[] = [];
  let hasPassedBefore: (test: TestResult) => boolean = () => false;
  const stopRun = (): void => controller.abort();
  const baselineHandled = pendingBaseline.then((baseline) => {
    hasPassedBefore = createPassedBeforeMatcher(baseline);
    if (failures.some(hasPassedBefore)) stopRun();
    else globalThis.setTimeout(stopRun, 2000 * baseline.seconds).unref();
  }, stopRun);
  const run = await context
    .runProvisionalTests(environment, {
      isIsolated: true,
      signal: AbortSignal.any([context.signal, controller.signal]),
      onFailure(test) {
        failures.push(test);
        if (hasPassedBefore(test)) stopRun();
      },
    })
    .catch(async (error: unknown) => {
      if (error !== controller.signal.reason) throw error;
      await context.newCopy.restoreCheckpoint();
      return undefined;
    });
  await baselineHandled;
  return { run, suspectedIds: failures.filter(hasPassedBefore).map(({ id }) => id) };
}

/** A canonical form of `lines`, numbered as before the edits. */
function formatLines(lines: LinesByPath, editSet?: EditSet): string {
  const entries = Object.entries(lines).map(([path, numbers]) => {
    const originalLines = new Set(numbers.map((line) => (editSet ? getOriginalLine(editSet, path, line) : line)));
    return `${path}:${[...originalLines].sort((a, b) => a - b).join()}`;
  });
  return entries.sort().join("\n");
}
