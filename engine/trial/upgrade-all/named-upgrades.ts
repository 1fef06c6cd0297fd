import type { UpgradeTarget } from "../../environments/types.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { formatList } from "../../system/text-format.js";
import { addRegressionCauses } from "../continuation/regression-causes.js";
import { runUpgradeAttempt, type AttemptResult, type TrialOutcome } from "../run-attempt.js";
import type { BaselineState, TrialContext } from "../trial-context.js";
import { createUncoveredHeldBack, withHeldBack } from "./held-back.js";
import { bisectVersions } from "./version-bisection.js";

/** Tries `targets` together. If no test exercises some of them, holds those back and tries the others again. */
export async function tryNamedUpgrades(
  context: TrialContext,
  baselineState: BaselineState,
  targets: readonly UpgradeTarget[],
): Promise<TrialOutcome> {
  const tryTargets = async (selectedTargets: readonly UpgradeTarget[]): Promise<AttemptResult> => {
    const result = await runUpgradeAttempt(context, baselineState, selectedTargets, {});
    return { ...result, outcome: await addRegressionCauses(context, result, baselineState.before.environment) };
  };
  const attemptResult = await tryTargets(targets);
  if (context.request.bisect) return bisectVersions(context, baselineState, attemptResult);
  const { outcome, uncoveredLibraries = [] } = attemptResult;
  const coveredTargets = targets.filter(({ name }) => !uncoveredLibraries.includes(normalizeName(name)));
  // With a base, the manifests already have the upgrades, so none can be held back.
  if (outcome.reason !== "not_exercised" || coveredTargets.length === 0 || context.plan.base) return outcome;

  context.reporter.reportStatus(`No test exercises ${formatList(uncoveredLibraries)}: trying the other upgrades.`);
  const heldBack = outcome.moves.flatMap(({ name, from, to }) =>
    uncoveredLibraries.includes(name) && to ? [createUncoveredHeldBack({ name, from: from ?? "", version: to })] : [],
  );
  return withHeldBack((await tryTargets(coveredTargets)).outcome, heldBack);
}
