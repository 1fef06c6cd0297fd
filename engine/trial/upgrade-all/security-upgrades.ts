import { findSecurityFixes } from "../../environments/planning/security-fixes.js";
import { UvPip } from "../../environments/uv/uv-pip.js";
import { formatCount, formatList } from "../../system/text-format.js";
import type { BaselineState, TrialContext } from "../trial-context.js";
import { createInconclusiveVerdict, type VerdictDetails } from "../verdict.js";
import type { CandidateUpgrade } from "./bisection.js";

/** The smallest upgrades that fix the advisories of `approvedNames`, or the verdict if there is none to try. */
export async function listSecurityUpgrades(
  { plan, reporter, signal }: TrialContext,
  { before }: BaselineState,
  approvedNames: readonly string[],
): Promise<CandidateUpgrade[] | VerdictDetails> {
  const { freeze } = before.environment;
  const versions = Object.fromEntries(Object.entries(freeze).filter(([name]) => approvedNames.includes(name)));
  const uncheckedNames = [...new Set([...Object.keys(freeze), ...approvedNames])].filter((name) => !(name in versions));
  if (uncheckedNames.length > 0) reporter.addNotes(`Not checked for advisories: ${formatList(uncheckedNames, 20)}.`);
  const fixes = await findSecurityFixes(await UvPip.open(plan.project, plan.interpreter, signal), versions);
  for (const { name, from, version, advisories } of fixes) {
    const descriptions = advisories.map(({ id, fixedIn }) => `${id} (${fixedIn ? `fixed in ${fixedIn}` : "no fix"})`);
    const suffix = version ? "" : ` No release for Python ${plan.interpreter.version} fixes all of them.`;
    reporter.addNotes(`Advisories of ${name} ${from}: ${formatList(descriptions, 20)}.${suffix}`);
  }
  const candidates = fixes.flatMap(({ name, from, version }) => (version ? [{ name, from, version }] : []));
  if (candidates.length > 0) return candidates;
  return fixes.length > 0
    ? createInconclusiveVerdict(
        "same_release",
        `No available release fixes the advisories of ${formatList(fixes.map(({ name }) => name))}.`,
        "Read each advisory for a workaround. If it has a fix, upgrade Python first.",
      )
    : createInconclusiveVerdict(
        "same_release",
        `OSV has no advisory for the ${formatCount(Object.keys(versions).length, "package")} checked.`,
        "There is nothing to do.",
      );
}
