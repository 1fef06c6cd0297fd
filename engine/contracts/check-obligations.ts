import type { ProjectLocation } from "../system/git/git.js";
import type { ContractWorkspace } from "./contract-workspace.js";
import type { ObligationResult } from "./schema.js";
import { translateIntegrityError } from "./stored-reports.js";
import type { ReusableRun } from "./evaluation/obligation-runner.js";
import { findStore } from "./store/lookup.js";

interface ObligationsRequest extends ContractWorkspace {
  /** The user's project, which owns the contract. */
  location: ProjectLocation;
  /** The trial's full run of the unmodified copy. A suite with the same command is not run again. */
  reusableRun?: ReusableRun;
}

/** Returns the mandatory obligations that a trial's upgraded copy does not meet. Empty if there is no contract. */
export function checkObligations({
  location,
  reusableRun,
  ...workspace
}: ObligationsRequest): Promise<ObligationResult[]> {
  return translateIntegrityError(async () => {
    const activeRevision = await (await findStore(location)).readActiveRevision();
    if (!activeRevision) return [];
    const { evaluateContract } = await import("./evaluation/evaluate-contract.js");
    const { evaluations } = await evaluateContract(workspace, activeRevision, {
      reusableRun,
      mandatoryOnly: true,
      skipScan: true,
      duringFirstRun: () => activeRevision.verifyStoredFiles(),
    });
    return evaluations.map(({ result }) => result).filter(({ outcome }) => outcome !== "met");
  });
}
