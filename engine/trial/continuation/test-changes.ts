import { createSuiteObligation } from "../../contracts/definition/contract-definition.js";
import { createBaseline } from "../../contracts/definition/baseline.js";
import { collectRevisionFiles } from "../../contracts/definition/create-revision.js";
import { ProtectedFiles } from "../../contracts/definition/protected-files.js";
import { openReplay } from "../../contracts/evaluation/evaluate-contract.js";
import { FileChanges } from "../../contracts/evaluation/file-changes.js";
import { TestFileIndex } from "../../contracts/evaluation/test-file-index.js";
import { TestRenameTracker } from "../../contracts/evaluation/test-rename-tracker.js";
import { analyzeWeakening } from "../../contracts/evaluation/weakening-analysis.js";
import type { WeakeningFinding } from "../../contracts/schema.js";
import { findStore } from "../../contracts/store/lookup.js";
import { translateIntegrityError } from "../../contracts/stored-reports.js";
import type { ProjectLocation } from "../../system/git/git.js";
import type { RunComparison, TestOutcome } from "../../test-runs/types.js";
import type { TrialWeakening } from "../storage/trial-schema.js";
import type { TestedEditSet, UpgradeAttempt } from "../upgrade-attempt.js";

const NOT_RUN_OUTCOMES: TestOutcome[] = ["missing", "skipped", "xfailed"];

export interface TestChangeReview {
  /** Without the regressions that a rename or an entry of `weakening` explains. */
  tests: RunComparison;
  weakening: TrialWeakening[];
}

/** Compares the tested tree's tests with those of the trial's base, as `gate` does. */
export async function reviewTestChanges(
  { context, baseline, baselineState }: UpgradeAttempt,
  { after, run }: TestedEditSet,
  tests: RunComparison,
): Promise<TestChangeReview> {
  const { plan, command, newCopy } = context;
  if (!plan.base) return { tests, weakening: [] };
  const obligations = [{ ...createSuiteObligation(command), baseline: createBaseline(baseline, () => false) }];
  const baseRevision = await collectRevisionFiles(
    context.baseline.withEnvironment(baselineState.before.environment),
    plan.base.project,
    { mode: "gate", title: "", changeSummary: "", contract: null, python: null, suite: command, obligations },
  );
  const changes = await FileChanges.compute({ ...baseRevision, id: plan.base.commit, approved: [] }, newCopy);
  const replay = await openReplay(context.candidate.withEnvironment(after.environment), changes, after.moves);
  const analysis = await analyzeWeakening(changes, after.environment.pythonVersion, replay).finally(() =>
    replay?.close(),
  );
  const renameTracker = new TestRenameTracker(
    new TestFileIndex(context.baseline.copy.files),
    new TestFileIndex(newCopy.files),
    analysis,
    run.tests,
  );
  const requiredIds = new Set(renameTracker.listRequiredTests(baseline.tests).map(({ id }) => id));
  const passedIds = new Set(baseline.tests.filter(({ outcome }) => outcome === "passed").map(({ id }) => id));
  const broken = tests.broken.filter(
    ({ id, after: outcome }) =>
      run.ending !== "finished" || !NOT_RUN_OUTCOMES.includes(outcome) || !passedIds.has(id) || requiredIds.has(id),
  );
  return {
    tests: { ...tests, broken },
    weakening: await markProtectedFindings(plan.location, analysis.findings),
  };
}

/** Sets `isProtected` on the findings in files that the accepted contract locks, unless they are approved there. */
async function markProtectedFindings(
  location: ProjectLocation,
  findings: readonly WeakeningFinding[],
): Promise<TrialWeakening[]> {
  if (findings.length === 0) return [];
  const activeRevision = await translateIntegrityError(async () => (await findStore(location)).readActiveRevision());
  if (!activeRevision) return [...findings];
  const { revision, approved } = activeRevision;
  const { isProtected } = new ProtectedFiles(location.folder, revision, Object.keys(revision.files));
  const isLocked = ({ path, kind }: WeakeningFinding): boolean =>
    kind === "pytest_options" || (Object.hasOwn(revision.files, path) && isProtected(path));
  return findings.map((finding) => ({ ...finding, isProtected: isLocked(finding) && !approved.includes(finding.id) }));
}
