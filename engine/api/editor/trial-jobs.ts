import { getTrialConsentDetails, planTrial } from "../../trial/plan.js";
import type { TrialRequest } from "../../trial/storage/trial-schema.js";
import { resolveEffectiveInterpreter, type EditorProject } from "../../environments/interpreters/editor-selection.js";
import type { JobContext } from "./jobs.js";

export interface TrialPlanSummary {
  /** Includes the Python extension's interpreter, if it applies. */
  request: TrialRequest;
  /** Describes what would run. */
  consentDetails: Record<string, string | undefined>;
  pythonVersion: string;
  dirty: boolean;
  hasCommit: boolean;
  /** Whether the baseline is an earlier commit, so that the trial tests the user's changes. */
  hasBase: boolean;
}

export async function runPlanJob({
  request: initialRequest,
  ...editorProject
}: EditorProject & { request: TrialRequest }): Promise<TrialPlanSummary> {
  const request = {
    ...initialRequest,
    python: initialRequest.python ?? (await resolveEffectiveInterpreter(editorProject)),
  };
  // Consent for the model is requested separately.
  const trialPlan = await planTrial(editorProject.directory, { ...request, agent: undefined });
  const { interpreter, isDirty, source } = trialPlan;
  return {
    request,
    consentDetails: getTrialConsentDetails(trialPlan),
    pythonVersion: interpreter.version,
    dirty: isDirty,
    hasCommit: source.commit !== null,
    hasBase: trialPlan.base !== undefined,
  };
}

export interface TrialInput {
  directory: string;
  request: TrialRequest;
  /** The display name of the editor's language model, if one is used. */
  recipient: string | undefined;
}

/** Returns the trial's id. */
export async function runTrialJob(
  { directory, request, recipient }: TrialInput,
  { signal, emit, host }: JobContext,
): Promise<string> {
  const { runTrial } = await import("../../trial/trial.js");
  const editorBackend = recipient === undefined ? undefined : { recipient, send: host.model };
  return (
    await runTrial(directory, request, {
      signal,
      emit: (event) => event.type !== "finished" && emit(event),
      editorBackend,
    })
  ).id;
}
