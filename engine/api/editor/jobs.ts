import type { BuiltInBackendName } from "../../agent/backends/backend-names.js";
import type { Prompt, BackendResult } from "../../agent/backends/backend.js";
import type { ContractProgress } from "../../contracts/schema.js";
import type { DebugTarget } from "../../trial/continuation/debugging.js";
import type { RerunResult } from "../../trial/continuation/rerun.js";
import type { TrialEvent } from "../../trial/events.js";

export { toErrorInfo } from "../../system/errors.js";

export type JobName = keyof typeof JOBS;
export type JobInput<Name extends JobName> = Parameters<(typeof JOBS)[Name]>[0];
export type JobResult<Name extends JobName> = Awaited<ReturnType<(typeof JOBS)[Name]>>;

/** Excludes "finished": the completed trial is read from its stored artifacts, like any other. */
export type JobEvent = Exclude<TrialEvent, { type: "finished" }> | ({ type: "step" } & ContractProgress);

/** The requests that a job can send to the extension host. A rejected request cancels the job. */
export interface HostRequests {
  model: (prompt: Prompt, signal: AbortSignal) => Promise<BackendResult>;
  /** `details` describes what would run. */
  consent: (details: Record<string, string | undefined>, signal: AbortSignal) => Promise<void>;
  /** Reports the `results` of the previous rerun. Resolves with the next test ids, or with null to end the job. */
  nextRerun: (results: RerunResult[] | null, signal: AbortSignal) => Promise<string[] | null>;
  attachDebugger: (target: DebugTarget, signal: AbortSignal) => Promise<void>;
}

export interface JobContext {
  signal: AbortSignal;
  emit: (event: JobEvent) => void;
  host: HostRequests;
}

type Job<Input, Result> = (input: Input, context: JobContext) => Promise<Result>;

/** Defers loading a job's module to the process that runs the job. */
function createLazyJob<Input, Result>(load: () => Promise<Job<Input, Result>>): Job<Input, Result> {
  return async (input, context) => (await load())(input, context);
}

/** Every job that runs in a worker process. Inputs and results are serialized as JSON. */
export const JOBS = {
  describe: createLazyJob(async () => (await import("./dependencies.js")).summarizeManifests),
  outdated: createLazyJob(async () => (await import("./dependencies.js")).planDependencies),
  advisoryQuery: createLazyJob(async () => (await import("./advisory-jobs.js")).runAdvisoryQueryJob),
  advisories: createLazyJob(async () => (await import("./advisory-jobs.js")).runAdvisoriesJob),
  releases: createLazyJob(async () => (await import("./dependencies.js")).listTargetVersions),
  fetchReleases: createLazyJob(async () => (await import("./dependencies.js")).downloadReleases),
  plan: createLazyJob(async () => (await import("./trial-jobs.js")).runPlanJob),
  trial: createLazyJob(async () => (await import("./trial-jobs.js")).runTrialJob),
  rerun: createLazyJob(async () => (await import("./side-jobs.js")).runRerunJob),
  debug: createLazyJob(async () => (await import("./side-jobs.js")).runDebugJob),
  sideConsent: createLazyJob(async () => (await import("./side-jobs.js")).runConsentJob),
  lock: createLazyJob(async () => (await import("./contract-jobs.js")).runLockJob),
  verify: createLazyJob(async () => (await import("./contract-jobs.js")).runVerifyJob),
  tool: createLazyJob(async () => (await import("./tool-jobs.js")).callTool),
  configuredAgent: async () => (await import("../../agent/backends/registry.js")).readConfiguredBackend(),
  recipient: async (name: BuiltInBackendName | "editor") =>
    (await (await import("../../agent/backends/registry.js")).openBackend(name)).recipient,
  findUv: async () => (await import("../../environments/uv/uv.js")).findUv(),
  installUv: async (_: undefined, { signal }: JobContext) =>
    (await import("../../environments/uv/uv.js")).installUv(signal),
  clean: async () => (await import("../../system/disk-cache.js")).cleanCache(),
};
