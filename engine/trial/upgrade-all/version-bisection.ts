import { findMiddleVersion } from "../../environments/planning/middle-version.js";
import { UvPip } from "../../environments/uv/uv-pip.js";
import { runUpgradeAttempt, type AttemptResult, type TrialOutcome } from "../run-attempt.js";
import type { InconclusiveReason } from "../storage/trial-schema.js";
import type { BaselineState, TrialContext } from "../trial-context.js";
import type { HeldBackUpgrade } from "./held-back.js";

/** The inconclusive reasons that another version may not have. */
const VERSION_DEPENDENT_REASONS: (InconclusiveReason | null)[] = ["unresolved", "behavior_changed", "install_failed"];

/**
 * If the one requested upgrade in `firstAttempt` failed, finds the newest earlier version that passes. The search runs
 * only the regressed tests, and a full run decides the verdict.
 */
export async function bisectVersions(
  context: TrialContext,
  baselineState: BaselineState,
  firstAttempt: AttemptResult,
): Promise<TrialOutcome> {
  const { name, from, to } = firstAttempt.outcome.moves.find(({ why }) => why === "asked") ?? {};
  if (!name || !from || !to || !isVersionFailure(firstAttempt.outcome)) return firstAttempt.outcome;
  const pip = await UvPip.open(context.plan.project, context.plan.interpreter, context.signal);
  const fullResults = new Map<string, AttemptResult>();
  const tryVersion = async (version: string, scope?: string[]): Promise<AttemptResult> => {
    const cachedResult = fullResults.get(version);
    if (cachedResult) return cachedResult;
    context.reporter.reportStatus(`${scope ? "Bisecting" : "Trying"} ${name} ${version}.`);
    const options = { scope, unlocked: scope !== undefined };
    const result = await runUpgradeAttempt(context, baselineState, [{ name, version }], options);
    if (!scope) fullResults.set(version, result);
    return result;
  };

  let failing = { version: to, outcome: firstAttempt.outcome };
  const createHeldBack = (passingVersion: string): HeldBackUpgrade => {
    const { verdict, reason, summary, tests } = failing.outcome;
    const testIds = tests.broken.map(({ id }) => id);
    return { name, from: passingVersion, to, firstFailing: failing.version, verdict, reason, summary, tests: testIds };
  };
  // A full run may fail tests outside the scope, in which case the search repeats below that version with those tests.
  for (;;) {
    const brokenIds = failing.outcome.tests.broken.map(({ id }) => id);
    let passingVersion: string = from;
    for (;;) {
      const version = await findMiddleVersion(pip, name, [passingVersion, failing.version]);
      if (!version) break;
      const { outcome } = await tryVersion(version, brokenIds.length > 0 ? brokenIds : undefined);
      if (isVersionFailure(outcome)) failing = { version, outcome };
      else passingVersion = version;
    }
    const { outcome, environment } = passingVersion === from ? firstAttempt : await tryVersion(passingVersion);
    if (passingVersion === from || !isVersionFailure(outcome)) {
      if (environment) context.reporter.attachFreeze("after", environment);
      const summary = `${outcome.summary} The first version that fails is ${failing.version}.`;
      return { ...outcome, summary, heldBack: [createHeldBack(passingVersion)] };
    }
    failing = { version: passingVersion, outcome };
  }
}

function isVersionFailure({ verdict, reason }: TrialOutcome): boolean {
  return verdict === "fail" || verdict === "conflict" || VERSION_DEPENDENT_REASONS.includes(reason);
}
