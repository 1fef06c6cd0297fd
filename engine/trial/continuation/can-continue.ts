import type { TrialRecord } from "../storage/trial-schema.js";

/**
 * Whether a trial that did not pass can be committed as unverified. If the requirements already allow the new versions
 * and no rule applies, that commit is empty, and only its trailers record the upgrade.
 */
export function canContinue({ files, moves, base, verdict, reason }: TrialRecord): boolean {
  const needsManualFix = verdict === "fail" || reason === "unresolved";
  return files.length > 0 || (needsManualFix && moves.length > 0 && base === undefined);
}
