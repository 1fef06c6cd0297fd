import { lockTestSuite, type AcceptResult } from "../../contracts/definition/accept-contract.js";
import type { ContractOptions, ContractReport } from "../../contracts/schema.js";
import { verifyContract } from "../../contracts/verify.js";
import { resolveEffectiveInterpreter, type EditorProject } from "../../environments/interpreters/editor-selection.js";
import type { JobContext } from "./jobs.js";

export async function runLockJob(editorProject: EditorProject, context: JobContext): Promise<AcceptResult> {
  return lockTestSuite(editorProject.directory, await createContractOptions(editorProject, context));
}

export async function runVerifyJob(editorProject: EditorProject, context: JobContext): Promise<ContractReport> {
  return verifyContract(editorProject.directory, await createContractOptions(editorProject, context));
}

async function createContractOptions(
  editorProject: EditorProject,
  { signal, emit, host }: JobContext,
): Promise<ContractOptions> {
  return {
    python: await resolveEffectiveInterpreter(editorProject),
    signal,
    consent: (details) => host.consent(details, signal),
    onProgress: (progress) => emit({ type: "step", ...progress }),
  };
}
