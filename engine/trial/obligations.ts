import { checkObligations } from "../contracts/check-obligations.js";
import { formatList } from "../system/text-format.js";
import type { UpgradeAttempt, TestedEditSet } from "./upgrade-attempt.js";
import { createInconclusiveVerdict, type VerdictDetails } from "./verdict.js";

/** Returns the verdict that replaces a pass if a required check of the accepted contract is not met, or undefined. */
export async function evaluateObligations(
  { context }: UpgradeAttempt,
  { after, run }: TestedEditSet,
): Promise<VerdictDetails | undefined> {
  const { plan, candidate, command } = context;
  const unsatisfiedChecks = await checkObligations({
    location: plan.location,
    ...candidate.withEnvironment(after.environment),
    reusableRun: { command, run },
  });
  if (unsatisfiedChecks.length === 0) return undefined;
  const hasUnmetCheck = unsatisfiedChecks.some(({ outcome }) => outcome === "unmet");
  const ids = formatList(unsatisfiedChecks.map(({ id }) => id));
  const verdictDetails = createInconclusiveVerdict(
    "no_results",
    `No test regressed, but the contract ${hasUnmetCheck ? "is not met" : "cannot be evaluated"} on the new version: ${ids}.`,
    "Satisfy those required checks, or accept a new revision of the contract, then try again.",
    unsatisfiedChecks.map(({ id, detail, output = "" }) => `${id}: ${detail}\n${output}`).join("\n"),
  );
  return hasUnmetCheck ? { ...verdictDetails, verdict: "fail", reason: null } : verdictDetails;
}
