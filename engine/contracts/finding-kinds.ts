import type { WeakeningFinding } from "./schema.js";

/** Whether `finding` is about a line that a changed dependency breaks, as opposed to a weakened test. */
export function isBreakingChange(finding: Pick<WeakeningFinding, "kind">): boolean {
  return finding.kind === "breaking_change";
}

/** Whether `finding` is about a result that differs from the base's. Only `gate` reports these. */
export function isBehaviorChange(finding: Pick<WeakeningFinding, "kind">): boolean {
  return finding.kind === "behavior_change";
}

export function isWeakening(finding: Pick<WeakeningFinding, "kind">): boolean {
  return !isBreakingChange(finding) && !isBehaviorChange(finding);
}
