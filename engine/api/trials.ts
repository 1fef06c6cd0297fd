import { createDirtyTreeError, type ApplyTarget } from "../trial/apply/apply-trial.js";
import { requireAvailableBranchName } from "../trial/apply/branch.js";
import type { TrialPlan } from "../trial/plan.js";
import type { TrialRequest } from "../trial/storage/trial-schema.js";

export { readConfiguredBackend } from "../agent/backends/registry.js";
export { formatAgentSummary } from "../agent/consent-text.js";
export { installUv } from "../environments/uv/uv.js";
export { applyTrial } from "../trial/apply/apply-trial.js";
export { formatEnvironmentUpdate } from "../trial/continuation/environment-update.js";
export { getTrialConsentDetails, planTrial } from "../trial/plan.js";
export {
  formatChangeReason,
  formatHeldBackNextStep,
  formatRequirementChain,
  formatLineRanges,
  formatLocation,
  formatVersionChange,
  groupBrokenTests,
  hasModelContribution,
  isBlockingTrialFinding,
} from "../trial/reports/format.js";
export {
  MAX_CHANGE_ENTRY_COUNT,
  canAcceptChanges,
  formatDifferenceSource,
  formatValues,
  getChangeTitles,
  groupBehaviorChanges,
} from "../trial/reports/change-format.js";
export { withEditedLines } from "../trial/reports/edited-lines.js";
export { formatMarkdownReport } from "../trial/reports/markdown-report.js";
export { trialSchema } from "../trial/storage/trial-schema.js";
export { getReportPath, readTrial } from "../trial/storage/trial-store.js";
export { runTrial } from "../trial/trial.js";

/** Fails early, before the tests run, if the trial could not be applied to `applyTarget`. */
export async function validateApplyTarget(
  { location, isDirty }: TrialPlan,
  { rev }: TrialRequest,
  applyTarget: ApplyTarget,
): Promise<void> {
  if (isDirty && rev === undefined) throw createDirtyTreeError();
  if (applyTarget.to === "branch" && applyTarget.name !== undefined)
    await requireAvailableBranchName(location.root, applyTarget.name);
}
