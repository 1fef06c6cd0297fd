import { formatCount, getFirstLine, formatList } from "../../system/text-format.js";
import type { HoldBackReason, CandidateUpgrade } from "./bisection.js";
import { formatValues, MAX_CHANGE_ENTRY_COUNT } from "../reports/change-format.js";
import { formatLocation, formatRequirementChain } from "../reports/format.js";
import type { TrialOutcome } from "../run-attempt.js";
import type { TrialRecord } from "../storage/trial-schema.js";
import { createNotCoveredVerdict } from "../verdict.js";

export type HeldBackUpgrade = TrialRecord["heldBack"][number];

export function createUncoveredHeldBack({ name, from, version }: CandidateUpgrade): HeldBackUpgrade {
  const { verdict, reason, summary } = createNotCoveredVerdict([name]);
  return { name, from, to: version, verdict, reason, summary, tests: [] };
}

/** An attempt's summary names all of its upgrades, so this builds a summary that names only one candidate. */
export function createFailingHeldBack(
  { name, from, version }: CandidateUpgrade,
  holdBackReason: HoldBackReason,
  heldBackNames: ReadonlySet<string>,
): HeldBackUpgrade {
  const { library, failureGroup, raisingDistribution, attemptResult } = holdBackReason;
  const { outcome, environment } = attemptResult;
  const commonFields = { name, from, to: version, tests: failureGroup.broken.map((test) => test.id) };
  const transitiveChange =
    library === name ? undefined : outcome.moves.find((versionChange) => versionChange.name === library);
  const transitiveDescription =
    transitiveChange &&
    (transitiveChange.to === null ? `removes ${library}` : `also installs ${library} ${transitiveChange.to}`);
  const chain = formatRequirementChain(outcome.moves, library);
  const chainSuffix = chain === library || chain === `${name} → ${library}` ? "" : ` (${chain})`;
  const subject = `${name} ${version}${transitiveDescription ? ` ${transitiveDescription}${chainSuffix}, which` : ""}`;

  const [test] = failureGroup.broken;
  if (test) {
    const raisingDescription =
      raisingDistribution &&
      `${raisingDistribution} ${environment?.freeze[raisingDistribution]}${heldBackNames.has(raisingDistribution) ? ", itself held back" : ""}`;
    const error = getFirstLine(test.error ?? "") || `now ${test.after.replace("_", " ")}`;
    const failingFinding = failureGroup.findings.find((candidateFinding) => candidateFinding.tests.includes(test.id));
    const location = failingFinding
      ? ` at ${formatLocation(failingFinding)}`
      : raisingDescription
        ? ` inside ${raisingDescription}`
        : "";
    return {
      ...commonFields,
      verdict: "fail",
      reason: null,
      summary: `${subject} breaks ${formatList(commonFields.tests, 1)}${location}: ${error}`,
    };
  }
  const { behaviorChange: change } = failureGroup;
  if (change) {
    const otherChanges = outcome.behaviorChanges.filter(({ id }) => id !== change.id);
    const suffix = otherChanges.length > 0 ? ` (and ${formatCount(otherChanges.length, "other result")})` : "";
    const values = formatValues(change);
    const summary = `${subject} changes the result of ${change.symbol} at ${formatLocation(change)} from ${values.before} to ${values.after}${suffix}`;
    const changes = [change, ...otherChanges]
      .slice(0, MAX_CHANGE_ENTRY_COUNT)
      .map(({ id, path, line, symbol, before, after }) => ({ id, path, line, symbol, before, after }));
    return { ...commonFields, tests: change.tests, verdict: outcome.verdict, reason: outcome.reason, summary, changes };
  }
  const [finding, ...otherFindings] = failureGroup.findings;
  if (!finding) return { ...commonFields, verdict: outcome.verdict, reason: outcome.reason, summary: outcome.summary };
  const othersSuffix = otherFindings.length > 0 ? ` and ${formatCount(otherFindings.length, "other finding")}` : "";
  const summary = `${subject} leaves ${formatLocation(finding)}${othersSuffix} unresolved: ${getFirstLine(finding.message)}`;
  return { ...commonFields, verdict: "inconclusive", reason: "unresolved", summary };
}

export function withHeldBack(outcome: TrialOutcome, allHeldBack: HeldBackUpgrade[]): TrialOutcome {
  // A package is not held back if another upgrade transitively takes it to the same version.
  const heldBack = allHeldBack.filter(
    (upgrade) => !outcome.moves.some(({ name, to }) => name === upgrade.name && to === upgrade.to),
  );
  const summarySuffix =
    heldBack.length > 0 ? ` ${formatCount(heldBack.length, "dependency was", "dependencies were")} held back.` : "";
  return { ...outcome, heldBack, summary: outcome.summary + summarySuffix };
}
