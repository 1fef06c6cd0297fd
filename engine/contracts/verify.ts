import { locateProject, readProject } from "../project/project.js";
import { UptrialError } from "../system/errors.js";
import { formatList } from "../system/text-format.js";
import { isBreakingChange, isWeakening } from "./finding-kinds.js";
import { openContractWorkspace, type ContractWorkspace } from "./contract-workspace.js";
import { choosePython } from "./interpreter.js";
import { evaluateContract } from "./evaluation/evaluate-contract.js";
import type { ContractOptions, ContractReport } from "./schema.js";
import { getGitAuthor, NO_CONTRACT } from "./stored-reports.js";
import { findOutdatedPackages, collectSpecifiers } from "./evaluation/requirements.js";
import { applyApprovals } from "./evaluation/apply-approvals.js";
import { findStore } from "./store/lookup.js";
import { StoreIntegrityError } from "./store/objects.js";
import type { ContractStore, StoredRevision } from "./store/store.js";
import { createInvalidReport, isPassing, createContractReport } from "./evaluation/verdict.js";

/** Evaluates the working tree against the accepted contract, and stores the report. */
export async function verifyContract(directory: string, options: ContractOptions = {}): Promise<ContractReport> {
  const location = await locateProject(directory);
  try {
    const store = await findStore(location);
    const activeRevision = await store.readActiveRevision();
    if (!activeRevision) throw new UptrialError("usage", ...NO_CONTRACT);
    const { revision } = activeRevision;
    const project = await readProject(location);
    const python = await choosePython(
      project,
      { contract: revision.python, requested: options.python, configured: revision.settings.python },
      { python: revision.baselinePython },
    );
    // An environment that was not updated after a requirement changed would test the old version.
    const outdatedPackages = findOutdatedPackages(
      revision.required,
      collectSpecifiers(project),
      python.projectEnvironment?.freeze ?? {},
    );
    const notes =
      outdatedPackages.length > 0
        ? [
            `The project's environment does not have the required version of ${formatList(outdatedPackages)}, so a new environment was built.`,
          ]
        : [];
    await using workspace = await openContractWorkspace(
      {
        project,
        python: outdatedPackages.length > 0 ? { ...python, projectEnvironment: undefined } : python,
        definition: revision,
      },
      options,
    );
    return await evaluateAndStoreReport(store, activeRevision, workspace, [...notes, ...workspace.notes]);
  } catch (error) {
    if (error instanceof StoreIntegrityError) return createInvalidReport(location.root, error.message);
    throw error;
  }
}

async function evaluateAndStoreReport(
  store: ContractStore,
  activeRevision: StoredRevision,
  workspace: ContractWorkspace,
  notes: string[],
): Promise<ContractReport> {
  const evaluation = await evaluateContract(workspace, activeRevision, {
    duringFirstRun: () => activeRevision.verifyStoredFiles(),
  });
  const report = createContractReport(evaluation, notes, workspace.redact);
  const shouldCommitApprovals =
    isPassing(report) && report.approved.some(isWeakening) && store.inheritedBy === undefined;
  // The baseline keeps its versions, so a breaking change is reported again and still needs its approval.
  const retainedApprovals = report.approved.filter(isBreakingChange).map(({ id }) => id);
  const state = shouldCommitApprovals
    ? await store.commitApprovals(
        activeRevision.state,
        applyApprovals(evaluation),
        await getGitAuthor(report.root),
        retainedApprovals,
      )
    : activeRevision.state;
  await store.writeReport(report, state);
  return report;
}
