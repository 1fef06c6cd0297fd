import { compareRuns } from "../../test-runs/compare.js";
import { runTests } from "../../test-runs/run.js";
import type { TestRun } from "../../test-runs/types.js";
import { compareValues } from "../../test-runs/values/compare-values.js";
import type { RerunWithValues } from "../../test-runs/values/confirm-differences.js";
import { formatValues } from "../../test-runs/values/value-display.js";
import type { ContractWorkspace } from "../contract-workspace.js";
import type { Revision, WeakeningFinding } from "../schema.js";
import type { ContractEvaluation } from "./evaluate-contract.js";
import { ObligationRunner } from "./obligation-runner.js";

interface BehaviorChangeRequest {
  baseWorkspace: ContractWorkspace;
  workspace: ContractWorkspace;
  revision: Revision;
  /** The base's run, by the id of its regression obligation. */
  baselineRuns: ReadonlyMap<string, TestRun>;
  evaluation: ContractEvaluation;
}

/**
 * Returns a finding for each result that differs from the base's, if the dependencies or the interpreter differ. As in
 * a trial, that includes the effects of the branch's edits, since a faulty migration is such an edit.
 */
export async function findBehaviorChanges(
  request: BehaviorChangeRequest,
): Promise<{ findings: WeakeningFinding[]; notes: string[] }> {
  const { baseWorkspace, workspace, revision, baselineRuns, evaluation } = request;
  const pythonVersions = { from: baseWorkspace.environment.pythonVersion, to: workspace.environment.pythonVersion };
  if (evaluation.versionChanges.length === 0 && pythonVersions.from === pythonVersions.to)
    return { findings: [], notes: [] };
  const findings = new Map<string, WeakeningFinding>();
  const notes = new Set<string>();
  for (const obligation of revision.obligations.filter(({ mandatory }) => mandatory)) {
    const [before, after] = [baselineRuns.get(obligation.id), evaluation.currentRuns.get(obligation.id)];
    if (!before || !after) continue;
    const createRerun =
      (side: ContractWorkspace): RerunWithValues =>
      (only, recordValues) => {
        const runRequest = new ObligationRunner(side, revision).createRunRequest(obligation, "Comparing the results");
        return runTests({ ...runRequest, only, recordValues });
      };
    const comparison = await compareValues({
      before,
      after,
      rerunBefore: createRerun(baseWorkspace),
      rerunAfter: createRerun(workspace),
      passingTestIds: compareRuns(before, after).held,
      regressedTestIds: [],
      versions: [...evaluation.versionChanges, pythonVersions],
      redact: (text) => workspace.redact(baseWorkspace.redact(text)),
    });
    for (const note of comparison.notes) notes.add(note);
    for (const change of comparison.changes) {
      const { id, path, line, symbol } = change;
      const values = formatValues(change);
      const editNote = evaluation.changes.paths.includes(path) ? " The branch also edits this file." : "";
      const message = `The result of ${symbol} changed from ${values.before} to ${values.after}.${editNote}`;
      findings.set(id, { id, kind: "behavior_change", path, line, message, tests: [] });
    }
  }
  return { findings: [...findings.values()], notes: [...notes] };
}
