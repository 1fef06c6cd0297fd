import type { FindingRecord } from "./finding.js";

/** Returns the similar new names to display with a finding. A pack's message already says what to use instead. */
export function getSuggestedNames({ source, closest }: Pick<FindingRecord, "source" | "closest">): string[] {
  return source === "pack" ? [] : closest;
}
