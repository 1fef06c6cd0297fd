import type { VersionChange } from "../../environments/types.js";
import { findInterpreter } from "../../environments/interpreters/selection.js";
import { listOutdated } from "../../environments/outdated.js";
import { getUpdateType } from "../../environments/planning/update-type.js";
import type { Lockfile } from "../../project/types.js";
import type { TestRun } from "../../test-runs/types.js";
import { computeHashKey } from "../../system/files.js";
import { formatCount, formatList } from "../../system/text-format.js";
import { isAcceptableOutcome } from "./failure-groups.js";
import { attributeFailures } from "./failure-attribution.js";
import { bisectUpgrades, type CandidateUpgrade, type RunAttempt, type AttributedAttempt } from "./bisection.js";
import { createFailingHeldBack, createUncoveredHeldBack, withHeldBack, type HeldBackUpgrade } from "./held-back.js";
import { listSecurityUpgrades } from "./security-upgrades.js";
import { runUpgradeAttempt, createTrialOutcome, type TrialOutcome } from "../run-attempt.js";
import { createSameVersionUpgrade } from "../../scan/scanner-setup.js";
import { isPythonTarget } from "../plan.js";
import { createTrialScanner } from "../scanner-setup.js";
import {
  createInconclusiveVerdict,
  isLibraryCovered,
  checkBaselineUsable,
  checkInstalledVersions,
  type VerdictDetails,
} from "../verdict.js";
import type { BaselineState, TrialContext } from "../trial-context.js";
import { toNextStepFields } from "../../system/next-actions.js";

/** A defective or malicious release is usually yanked within this time. */
const MIN_RELEASE_AGE_DAYS = 3;
/** These tools take about `SLOW_LOCK_SECONDS` to lock, so with a faster test suite only passing upgrades are locked. */
const SLOW_LOCK_TOOLS: Lockfile["tool"][] = ["poetry", "pdm", "pipenv"];
const SLOW_LOCK_SECONDS = 30;

/** Upgrades every outdated direct dependency, and holds back those that the tests do not verify. */
export async function tryAllUpgrades(context: TrialContext, baselineState: BaselineState): Promise<TrialOutcome> {
  const { advisoryPackages, includeUntested } = context.request;
  const candidateUpgrades = advisoryPackages
    ? await listSecurityUpgrades(context, baselineState, advisoryPackages)
    : await listCandidateUpgrades(context, baselineState);
  if (!Array.isArray(candidateUpgrades)) return createTrialOutcome(candidateUpgrades);
  const pythonTargets = context.request.targets.filter(isPythonTarget);
  const tryPythonUpgrade = async (): Promise<TrialOutcome> =>
    (await runUpgradeAttempt(context, baselineState, pythonTargets, {})).outcome;
  if (candidateUpgrades.length === 0) {
    if (pythonTargets.length > 0) return tryPythonUpgrade();
    return createTrialOutcome(
      createInconclusiveVerdict(
        "same_release",
        "Every direct dependency is at its latest version.",
        "There is nothing to do.",
      ),
    );
  }
  const baseline = await baselineState.baseline;
  const versionChanges = candidateUpgrades.map(({ name, from, version }): VersionChange => ({
    name,
    from,
    to: version,
    why: "asked",
  }));
  const baselineError =
    checkBaselineUsable(baseline, context.command.display, context.timeoutSeconds) ??
    checkInstalledVersions(baseline, baselineState.before.environment, versionChanges);
  if (baselineError) return createTrialOutcome(baselineError);

  const uncoveredCandidates = (await findUncoveredCandidates(context, baselineState, candidateUpgrades)).filter(
    ({ from, version }) => !includeUntested || getUpdateType(from, version) !== "patch",
  );
  const coveredCandidates = candidateUpgrades.filter((candidate) => !uncoveredCandidates.includes(candidate));
  const bisection = await bisectUpgrades(
    coveredCandidates,
    createAttemptRunner(context, baselineState, baseline),
    pythonTargets.length > 0,
  );
  const { holdBackReasons } = bisection;
  const heldBackNames = new Set([...holdBackReasons.keys(), ...uncoveredCandidates.map(({ name }) => name)]);
  const heldBack = [
    ...coveredCandidates.flatMap((candidate) => {
      const holdBackReason = holdBackReasons.get(candidate.name);
      return holdBackReason ? [createFailingHeldBack(candidate, holdBackReason, heldBackNames)] : [];
    }),
    ...uncoveredCandidates.map(createUncoveredHeldBack),
  ];
  if (!bisection.ok) {
    const { outcome, environment } = bisection.failedAttempt;
    if (environment) context.reporter.attachFreeze("after", environment);
    context.reporter.addNotes(
      pythonTargets.length > 0
        ? "The upgrade of Python alone does not pass either, so no package is held back for this result."
        : "Three upgrades, each tried alone, fail with this same error, so none is reported as the cause.",
    );
    return withHeldBack(outcome, heldBack);
  }
  const { passingAttempt } = bisection;
  if (passingAttempt?.environment) {
    context.reporter.attachFreeze("after", passingAttempt.environment);
    return withHeldBack(passingAttempt.outcome, heldBack);
  }
  if (pythonTargets.length > 0) return withHeldBack(await tryPythonUpgrade(), heldBack);
  const passedBefore = baseline.tests.filter((test) => test.outcome === "passed").length;
  const emptyOutcome = createTrialOutcome(createAllHeldBackVerdict(heldBack), { heldBack });
  return { ...emptyOutcome, tests: { ...emptyOutcome.tests, passedBefore } };
}

/**
 * Caches results by targets and scope. A passing result was tested with its regenerated lockfile, unless a scope was
 * given.
 */
function createAttemptRunner(context: TrialContext, baselineState: BaselineState, baseline: TestRun): RunAttempt {
  const resultCache = new Map<string, AttributedAttempt>();
  const [lockfile] = context.plan.project.locks;
  const defersLocking = lockfile && SLOW_LOCK_TOOLS.includes(lockfile.tool) && baseline.seconds < SLOW_LOCK_SECONDS;
  return async (candidates, { scope, comparesValues } = {}) => {
    const targets = [...candidates, ...context.request.targets.filter(isPythonTarget)];
    const key = computeHashKey(targets, scope, comparesValues);
    const cachedResult = resultCache.get(key);
    if (cachedResult) return cachedResult;
    const names = formatList(targets.map(({ name }) => name));
    context.reporter.reportStatus(
      scope ? `Bisecting ${names}.` : `Trying ${names}${candidates.length > 0 ? " together" : " alone"}.`,
    );
    const skipsRelock = Boolean(defersLocking) || Boolean(scope?.length);
    let attemptResult = await runUpgradeAttempt(context, baselineState, targets, {
      scope,
      comparesValues,
      unlocked: skipsRelock,
    });
    if (skipsRelock && !scope?.length && isAcceptableOutcome(attemptResult.outcome)) {
      context.reporter.reportStatus(`No test regressed: regenerating ${lockfile?.path} and testing its versions.`);
      attemptResult = await runUpgradeAttempt(context, baselineState, targets, { scope });
    }
    const attributions = isAcceptableOutcome(attemptResult.outcome)
      ? []
      : (await attributeFailures(attemptResult, baselineState.before.environment)).map((attribution) => ({
          ...attribution,
          // The interpreter is part of every attempt, so it cannot be held back.
          candidateCauses: attribution.candidateCauses
            .map((cause) => ({
              ...cause,
              responsibleNames: cause.responsibleNames.filter((name) => !isPythonTarget({ name })),
            }))
            .filter(({ responsibleNames }) => responsibleNames.length > 0),
        }));
    resultCache.set(key, { ...attemptResult, attributions });
    return { ...attemptResult, attributions };
  };
}

async function listCandidateUpgrades(
  { plan, request }: TrialContext,
  { before }: BaselineState,
): Promise<CandidateUpgrade[]> {
  const { freeze } = before.environment;
  const pythonTarget = request.targets.find(isPythonTarget);
  const interpreter = pythonTarget ? await findInterpreter(plan.project, pythonTarget.version) : plan.interpreter;
  const outdated = await listOutdated(plan.project, interpreter, {
    minAgeDays: MIN_RELEASE_AGE_DAYS,
    knownVersions: freeze,
  });
  return outdated.map(({ name, from, to }) => ({ name, from, version: to }));
}

async function findUncoveredCandidates(
  context: TrialContext,
  baselineState: BaselineState,
  candidateUpgrades: CandidateUpgrade[],
): Promise<CandidateUpgrade[]> {
  const { environment } = baselineState.before;
  const installedCandidates = candidateUpgrades.filter(({ name }) => name in environment.freeze);
  const scanner = await createTrialScanner(
    context,
    installedCandidates.map(({ name, from }) => createSameVersionUpgrade(name, from, environment.sitePackages)),
    environment.pythonVersion,
  );
  const baseline = await baselineState.baseline;
  try {
    return candidateUpgrades.filter(
      ({ name }) => !(name in environment.freeze) || !isLibraryCovered(scanner.getLibraryUsage(name), baseline),
    );
  } finally {
    scanner.dispose();
  }
}

function createAllHeldBackVerdict(heldBack: HeldBackUpgrade[]): VerdictDetails {
  const mostSevereUpgrade = ["fail", "conflict", "inconclusive"].flatMap((verdict) =>
    heldBack.filter((upgrade) => upgrade.verdict === verdict),
  )[0];
  return {
    verdict: mostSevereUpgrade?.verdict ?? "inconclusive",
    reason: mostSevereUpgrade?.reason ?? null,
    summary: `No upgrade passes: ${formatCount(heldBack.length, "dependency is", "dependencies are")} outdated and held back.`,
    ...toNextStepFields("Try each upgrade separately to see its regressions."),
    detail: null,
  };
}
