export type { AcceptResult } from "../contracts/definition/accept-contract.js";
export type { ContractOptions, ContractReport } from "../contracts/schema.js";
export type { OutdatedDependency } from "../environments/outdated.js";
export type { UpgradeTarget } from "../environments/types.js";
export type { ScanReport } from "../scan/scan-project.js";
export type { ApplyTarget } from "../trial/apply/apply-trial.js";
export type { Stage, TrialEvent, TrialEventListener } from "../trial/events.js";
export type { TrialRecord, TrialRequest, Verdict } from "../trial/storage/trial-schema.js";
