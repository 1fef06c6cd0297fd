import type { ScanFinding } from "../../scan/types.js";
import { formatCount } from "../../system/text-format.js";
import {
  dropChangingDeprecationEdits,
  fixChangedResults,
  runTestsWithoutRegression,
} from "./agent-behavior-changes.js";
import { requestBreakingFixes, requestRemainingFixes } from "./agent-findings.js";
import { hasEditedOutcome, markReverted } from "./agent-fix-session.js";
import type { UpgradeAttempt, TestedEditSet } from "../upgrade-attempt.js";
import { createDependentUpgradeStrategy } from "./dependent-upgrades.js";
import { createRewriteFilter, declareRemovedDependencies, replaceRemovedExtras } from "./dependency-fixes.js";
import { EMPTY_EDIT_SET, type EditSet } from "../edits/edit-set.js";
import type { FixStrategy } from "./fix-strategy.js";
import { createMissingDependencyStrategy } from "./missing-dependencies.js";
import { createAgentFixStrategy } from "./agent-test-failures.js";
import { createRuleStrategy, type RuleOptions } from "./confirmed-findings.js";
import type { PreparationFailure } from "../upgraded-workspace.js";

const MAX_ROUND_COUNT = 25;

/** Edits and tests until no strategy makes progress. The result is from a full run on the final edit set. */
export async function migrateAndTest(attempt: UpgradeAttempt): Promise<TestedEditSet | PreparationFailure> {
  if (attempt.context.request.noFix) return attempt.runTests(EMPTY_EDIT_SET);
  const ruleOptions: RuleOptions = { filter: createRewriteFilter(attempt) };
  let editSet = await attempt.context.reporter.runStage(
    "fix",
    () => attempt.builder.applyRules(EMPTY_EDIT_SET, ruleOptions.filter),
    ({ resolvedFindings }) => `${formatCount(resolvedFindings.length, "finding")} rewritten`,
  );
  editSet = await requestBreakingFixes(attempt, await addInitialRequirements(attempt, editSet));
  const initialResult = await runInitialTests(attempt, editSet);
  if (!initialResult.ok) return initialResult;
  const { all, targets } = attempt.context.request;
  const improvedResult = await runFixLoop(attempt, initialResult, [
    createRuleStrategy(attempt, ruleOptions),
    createMissingDependencyStrategy(attempt),
    // With --all, every direct dependency is already either upgraded or held back. A new Python may still break the
    // current version of any package.
    ...(all && targets.length === 0 ? [] : [createDependentUpgradeStrategy(attempt)]),
    createBreakingOnlyStrategy(attempt, ruleOptions),
    createAgentFixStrategy(attempt),
  ]);
  return fixChangedResults(attempt, await applyRemainingFixes(attempt, improvedResult));
}

/** The edit set that `migrateAndTest` tests first, unless the baseline's warnings or a model add to it. */
export async function predictInitialEditSet(attempt: UpgradeAttempt): Promise<EditSet> {
  if (attempt.context.request.noFix) return EMPTY_EDIT_SET;
  return addInitialRequirements(
    attempt,
    await attempt.builder.applyRules(EMPTY_EDIT_SET, createRewriteFilter(attempt)),
  );
}

function addInitialRequirements(attempt: UpgradeAttempt, editSet: EditSet): Promise<EditSet> {
  const { initialUpgrade } = attempt;
  return replaceRemovedExtras(attempt, declareRemovedDependencies(attempt, editSet, initialUpgrade), initialUpgrade);
}

/**
 * Once no test regresses, tries model fixes for the unresolved findings. They come last so that they cannot use up the
 * requests that failing tests need, and are reverted unless a full run verifies them.
 */
async function applyRemainingFixes(attempt: UpgradeAttempt, current: TestedEditSet): Promise<TestedEditSet> {
  if (!attempt.context.agent || attempt.scope || current.broken.length > 0) return current;
  const { editSet, requestRecords } = await requestRemainingFixes(attempt, current);
  if (editSet.files === current.editSet.files) return { ...current, editSet };
  const result = await runTestsWithoutRegression(attempt, editSet, current);
  if (result) return dropChangingDeprecationEdits(attempt, current, result, requestRecords);
  if (requestRecords.some(hasEditedOutcome))
    attempt.context.reporter.addNotes("The model's last edits made passing tests fail, so they were reverted.");
  markReverted(requestRecords);
  await attempt.restoreEditSet(current);
  return current;
}

/**
 * Discards the edits if a package that they require fails to install, so that the upgrade itself still gets a verdict.
 */
async function runInitialTests(attempt: UpgradeAttempt, editSet: EditSet): Promise<TestedEditSet | PreparationFailure> {
  const testedEditSet = await attempt.runTests(editSet);
  if (testedEditSet.ok) return testedEditSet;
  attempt.context.reporter.addNotes(
    `The edits were reverted, because their requirements failed to install. ${testedEditSet.message}`,
  );
  return attempt.runTests(EMPTY_EDIT_SET);
}

async function runFixLoop(
  attempt: UpgradeAttempt,
  initialResult: TestedEditSet,
  strategies: FixStrategy[],
): Promise<TestedEditSet> {
  let lastFullResult = initialResult;
  let current = initialResult;
  for (let round = 0; ; round++) {
    const improvedResult =
      current.broken.length > 0 && round < MAX_ROUND_COUNT
        ? await applyFirstEffectiveStrategy(attempt, current, strategies)
        : undefined;
    if (improvedResult) current = improvedResult;
    else if (current.isFullRun) return current;
    else {
      const fullResult = await attempt.runTests(current.editSet);
      if (!fullResult.ok || fullResult.broken.length > lastFullResult.broken.length)
        return attempt.restoreEditSet(lastFullResult).then(() => lastFullResult);
      current = fullResult;
    }
    if (current.isFullRun) lastFullResult = current;
  }
}

async function applyFirstEffectiveStrategy(
  attempt: UpgradeAttempt,
  current: TestedEditSet,
  strategies: FixStrategy[],
): Promise<TestedEditSet | undefined> {
  for (const strategy of strategies) {
    const search = strategy(current);
    let step = await search.next();
    while (!step.done) step = await search.next(await attempt.rerunTests(step.value.editSet, step.value.previous));
    if (step.value) return step.value;
    await attempt.restoreEditSet(current);
  }
  return undefined;
}

/** Retests with only the breaking findings rewritten: rewriting a deprecated API must never fail a trial. */
function createBreakingOnlyStrategy(attempt: UpgradeAttempt, ruleOptions: RuleOptions): FixStrategy {
  const isBreaking = (finding: ScanFinding): boolean => finding.severity === "breaking" || finding.hasFailed === true;
  let hasRun = false;
  return async function* (current) {
    const { resolvedFindings } = current.editSet;
    if (
      hasRun ||
      resolvedFindings.every(({ finding }) => isBreaking(finding)) ||
      resolvedFindings.some(({ outcome }) => outcome !== "rule")
    )
      return undefined;
    hasRun = true;
    const editSet = await attempt.builder.applyRules(
      { ...current.editSet, files: new Map(), resolvedFindings: [] },
      isBreaking,
    );
    const testedEditSet = yield { editSet, previous: current };
    if (!testedEditSet || testedEditSet.broken.length >= current.broken.length) return undefined;
    ruleOptions.filter = isBreaking;
    return testedEditSet;
  };
}
