// Types and formatting. The panel bundles this module and activation loads it, so it must not import Node or zod.
export {
  createRefusedFailure,
  createUnreachableFailure,
  type Backend,
  type BackendResult,
  type Prompt,
} from "../../agent/backends/backend.js";
export { formatAgentConsentText } from "../../agent/consent-text.js";
export type { AgentRecord, FixRequestRecord } from "../../agent/record.js";
export type { AdvisoryReport, VulnerablePackage } from "./advisory-jobs.js";
export type { Dependency, DependencyPlan, ManifestSummary } from "./dependencies.js";
export type { Advisory } from "../../environments/planning/advisories.js";
export { groupConnected } from "../../environments/planning/connected-groups.js";
export type { FileFix, FixRequest, FixScope } from "./fixes.js";
export type { Hunk } from "./line-edits.js";
export type { ProjectPaths } from "./projects.js";
export type { TrialHistoryEntry } from "./repository-state.js";
export type { ProjectScanConfig } from "./watched-project.js";
export { isBreakingChange, isWeakening } from "../../contracts/finding-kinds.js";
export type {
  ContractProgress,
  ContractReport,
  ContractVerdict,
  ObligationResult,
  WeakeningFinding,
} from "../../contracts/schema.js";
export type { UpgradeTarget, VersionChange } from "../../environments/types.js";
export type { DisplayedFinding, TrialFindings } from "../../trial/reports/trial-findings-overlay.js";
export { getSuggestedNames } from "../../scan/suggested-names.js";
export type { FindingRecord, Upgrade } from "../../scan/types.js";
export type { ErrorInfo, ErrorKind } from "../../system/errors.js";
export type { NextAction, NextStepFields, SimpleActionCode } from "../../system/next-actions.js";
export { formatCount, formatList, getFirstLine, toPrintableText, truncateText } from "../../system/text-format.js";
export type { RunComparison, StackFrame, TestChange, TestOutcome } from "../../test-runs/types.js";
export type { BehaviorChange, ValueDifference } from "../../test-runs/value-changes.js";
export {
  canAcceptChanges,
  formatShortValueChange,
  formatValueChange,
  formatValues,
  listUnacceptedIds,
  escapeInvisibleCharacters,
} from "../../trial/reports/change-format.js";
export type { ApplyTarget, FileToWrite } from "../../trial/apply/apply-trial.js";
export type { BranchTrial } from "../../trial/continuation/branch-trial.js";
export { canContinue } from "../../trial/continuation/can-continue.js";
export type { DebugTarget } from "../../trial/continuation/debugging.js";
export type { TrialSide } from "../../trial/continuation/exec.js";
export type { RerunResult } from "../../trial/continuation/rerun.js";
export { STAGES, type Stage } from "../../trial/events.js";
export { withEditedLines } from "../../trial/reports/edited-lines.js";
export {
  formatChangeReason,
  formatRequirementChain,
  formatLineRanges,
  formatLocation,
  formatTrialTitle,
  formatVersionChange,
  groupBrokenTests,
  isBlockingTrialFinding,
} from "../../trial/reports/format.js";
export type {
  InconclusiveReason,
  TrialEdit,
  TrialFinding,
  TrialRecord,
  TrialRequest,
  TrialSummary,
} from "../../trial/storage/trial-schema.js";
