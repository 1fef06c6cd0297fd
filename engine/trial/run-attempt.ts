import type { Environment, VersionChange, UpgradeTarget } from "../environments/types.js";
import { compareRuns } from "../test-runs/compare.js";
import { confirmRegressions } from "../test-runs/flaky-detection.js";
import type { RunComparison } from "../test-runs/types.js";
import { decodeFile } from "../system/encoding.js";
import { formatList } from "../system/text-format.js";
import { UpgradeAttempt, type AttemptOptions, type TestedEditSet } from "./upgrade-attempt.js";
import type { EditedFile } from "./storage/trial-store.js";
import { buildTrialEdits, buildTrialFindings } from "./reports/finding-outcomes.js";
import { listEditedLines, withEditedLines } from "./reports/edited-lines.js";
import { collectReleaseNotes } from "./reports/release-notes.js";
import { migrateAndTest, predictInitialEditSet } from "./fixes/fix-loop.js";
import { collectBehaviorChanges, dropChangingRewrites } from "./fixes/behavior-changes.js";
import { getCoverageRun } from "./continuation/base-run.js";
import { reviewTestChanges } from "./continuation/test-changes.js";
import { evaluateObligations } from "./obligations.js";
import { formatLocation } from "./reports/format.js";
import type { TrialRecord, TrialFinding } from "./storage/trial-schema.js";
import { isPythonTarget } from "./plan.js";
import {
  isAwaitingReview,
  isLibraryCovered,
  computeVerdict,
  checkBaselineUsable,
  createPreparationFailureVerdict,
  checkInstalledVersions,
  withUntestedSummary,
  type VerdictDetails,
} from "./verdict.js";
import type { BaselineState, TrialContext } from "./trial-context.js";

/** The result of trying a set of upgrades. */
export interface TrialOutcome
  extends
    VerdictDetails,
    Pick<TrialRecord, "moves" | "behaviorChanges" | "heldBack" | "tests" | "places" | "edits" | "unwritten" | "notes"> {
  weakening?: TrialRecord["weakening"];
  files: EditedFile[];
  editedLines?: TrialRecord["editedLines"];
  untested?: string[];
  releaseNotes?: TrialRecord["releaseNotes"];
}

export function createTrialOutcome(verdictDetails: VerdictDetails, fields: Partial<TrialOutcome> = {}): TrialOutcome {
  const tests = { passedBefore: 0, held: [], broken: [], flaky: [], fixed: [], unblamed: [] };
  return {
    moves: [],
    behaviorChanges: [],
    heldBack: [],
    tests,
    places: [],
    edits: [],
    unwritten: [],
    notes: [],
    files: [],
    ...fields,
    ...verdictDetails,
  };
}

/** An outcome, with the additional data that failure attribution needs. */
export interface AttemptResult {
  outcome: TrialOutcome;
  /** Undefined if no test ran. The next attempt modifies this environment's files. */
  environment?: Environment;
  /** The findings that require an edit, whatever the test results. */
  editRequiredFindings: TrialFinding[];
  /** The requested packages that no passing test exercises. */
  uncoveredLibraries?: string[];
}

export async function runUpgradeAttempt(
  context: TrialContext,
  baselineState: BaselineState,
  targets: readonly UpgradeTarget[],
  options: AttemptOptions,
): Promise<AttemptResult> {
  const createUntestedResult = (verdictDetails: VerdictDetails, versionChanges: VersionChange[]): AttemptResult => ({
    outcome: createTrialOutcome(verdictDetails, { moves: versionChanges }),
    editRequiredFindings: [],
  });
  const attempt = await UpgradeAttempt.start(context, baselineState, targets, options);
  if (!(attempt instanceof UpgradeAttempt))
    return createUntestedResult(createPreparationFailureVerdict(attempt), attempt.moves);
  try {
    await attempt.waitForBaseline(() => predictInitialEditSet(attempt));
    const { baseline } = attempt;
    const { moves: versionChanges } = attempt.initialUpgrade;
    const baselineError =
      checkBaselineUsable(baseline, context.command.display, context.timeoutSeconds) ??
      checkInstalledVersions(baseline, baselineState.before.environment, versionChanges);
    if (baselineError) return createUntestedResult(baselineError, versionChanges);
    const testedEditSet = await migrateAndTest(attempt);
    return testedEditSet.ok
      ? await finalizeAttempt(attempt, await dropChangingRewrites(attempt, testedEditSet))
      : createUntestedResult(createPreparationFailureVerdict(testedEditSet), versionChanges);
  } finally {
    attempt.dispose();
  }
}

async function finalizeAttempt(attempt: UpgradeAttempt, testedEditSet: TestedEditSet): Promise<AttemptResult> {
  const { context, baseline, builder } = attempt;
  const { editSet, after, run } = testedEditSet;
  const { moves: versionChanges, environment } = after;
  context.reporter.attachFreeze("after", environment);
  const files = await attempt.workspace.readEditedFiles(editSet, after);
  const confirmedTests = await excludeFlakyTests(attempt, testedEditSet);
  const { tests: reviewedTests, weakening } = await reviewTestChanges(attempt, testedEditSet, confirmedTests);
  const {
    behaviorChanges,
    tests,
    notes: comparisonNotes,
  } = await collectBehaviorChanges(attempt, testedEditSet, reviewedTests);
  attempt.recordTestResults({ ...testedEditSet, broken: tests.broken });

  const { findings, skipped } = builder.scanner.scan();
  const finalState = { editSet, after, findings, lines: run.lines, broken: tests.broken, files };
  const manifestLines = new Map<string, string[]>();
  for (const { path } of [...after.removedExtras, ...editSet.replacedExtras]) {
    manifestLines.set(
      path,
      decodeFile((await context.newCopy.readOriginal(path)) ?? Buffer.alloc(0)).text.split(/\r?\n/),
    );
  }
  // Code that keeps its own pinned version is unaffected, unless the tests may have run it in this environment.
  const isUnaffected = ({ path, outcome }: TrialFinding): boolean =>
    outcome === "open" &&
    attempt.findIsolatedScope(path) !== undefined &&
    [baseline, run].every(({ lines }) => lines !== null && !lines[path]?.length);
  const allFindings = buildTrialFindings(finalState, (path, line) => manifestLines.get(path)?.[line - 1] ?? "");
  const trialFindings = allFindings.map((finding): TrialFinding =>
    isUnaffected(finding) ? { ...finding, outcome: "ignored" } : finding,
  );
  const uncoveredLibraries = [...attempt.libraryUsages]
    .filter(
      ([name, usage]) => !isPythonTarget({ name }) && !isLibraryCovered(usage, getCoverageRun(attempt, testedEditSet)),
    )
    .map(([name]) => name);
  const results = { places: trialFindings, behaviorChanges, tests };
  const editedLines = listEditedLines(editSet, results);
  const displayedResults = withEditedLines({ ...results, editedLines });
  const testVerdict =
    checkInstalledVersions(run, environment, versionChanges) ??
    computeVerdict({
      versionChanges,
      baseline,
      run,
      tests,
      findings: displayedResults.places,
      uncoveredLibraries: context.request.includeUntested ? [] : uncoveredLibraries,
      weakening,
      hasBase: context.plan.base !== undefined,
      timeoutSeconds: context.timeoutSeconds,
      behaviorChanges: displayedResults.behaviorChanges,
      acceptChanges: context.request.acceptChanges,
    });
  const verdictDetails =
    ((testVerdict.verdict === "pass" || isAwaitingReview(testVerdict)) &&
      !attempt.scope &&
      (await evaluateObligations(attempt, testedEditSet))) ||
    testVerdict;

  const unwrittenLocations = after.unwritten.map(formatLocation);
  const isolatedScripts = (after.isolatedScripts ?? []).filter((script) =>
    allFindings.some(({ path, outcome }) => path === script && outcome === "open"),
  );
  const nestedDirectories = new Set(
    allFindings
      .filter(({ outcome }) => outcome === "open")
      .flatMap(({ path }) => attempt.findNestedProject(path) ?? []),
  );
  const notes = [
    ...after.notes,
    ...comparisonNotes,
    editedLines.length > 0 && "The edits shift some lines. Line numbers in this report are those of the edited files.",
    nestedDirectories.size > 0 &&
      `Nested projects were not edited, because this trial does not upgrade their requirements: ${formatList([...nestedDirectories])}. Run a trial in each of them first.`,
    isolatedScripts.length > 0 &&
      `Scripts that pin their own versions were not edited: ${formatList(isolatedScripts)}. Fix their findings when you update their pins.`,
    unwrittenLocations.length > 0 &&
      `These requirements could not be rewritten, so update them manually: ${formatList(unwrittenLocations, 20)}.`,
    skipped.length > 0 && `Not scanned: ${formatList(skipped.map(({ path, why }) => `${path} (${why})`))}.`,
    baseline.lines === null &&
      "This test command could not be instrumented, so line coverage is unknown, including whether the tests use the library.",
  ].filter((note) => note !== false);
  const outcome = createTrialOutcome(verdictDetails, {
    moves: versionChanges,
    behaviorChanges,
    tests,
    untested: context.request.includeUntested ? uncoveredLibraries : undefined,
    releaseNotes: await collectReleaseNotes(attempt, after),
    weakening,
    places: trialFindings,
    edits: buildTrialEdits(finalState),
    editedLines,
    unwritten: unwrittenLocations,
    notes,
    files,
  });
  const editRequiredSymbols = new Set(findings.filter(({ needsEdit }) => needsEdit).map(({ symbol }) => symbol));
  return {
    outcome: withUntestedSummary(outcome),
    environment,
    uncoveredLibraries,
    editRequiredFindings: trialFindings.filter(({ symbol }) => editRequiredSymbols.has(symbol)),
  };
}

async function excludeFlakyTests(
  { context, baseline, scope }: UpgradeAttempt,
  { run, after, broken }: TestedEditSet,
): Promise<RunComparison> {
  // With --all, skip the flakiness reruns if a module fails to import or the entire suite fails: neither is flaky, and
  // a later run decides the verdict.
  const comparison = compareRuns(baseline, run);
  const hasOnlyCollectionErrors = broken.every(({ error }) => run.failures.some((failure) => failure.error === error));
  const isDeterministic = hasOnlyCollectionErrors || (comparison.held.length === 0 && broken.length > 1);
  if (scope || (context.request.all && isDeterministic)) return { ...comparison, broken };
  return confirmRegressions(baseline, run, (testIds) =>
    context.runUpgradedTests("confirm", after.environment, testIds),
  );
}
