import { createBaseline } from "../definition/baseline.js";
import { readOriginalBytes } from "./file-changes.js";
import { isWeakening } from "../finding-kinds.js";
import type { ContractEvaluation } from "./evaluate-contract.js";
import { getTestFilePath } from "./test-file-index.js";
import { containsPath } from "../definition/protected-files.js";
import type { PendingRevision } from "../store/store.js";

/**
 * Returns the revision updated with the files and results of a change that passed because of approvals, so that later
 * changes are compared with the approved tests. Files protected by an acceptance test or a check keep their locked
 * content unless their change was approved.
 */
export function applyApprovals({ changes, findings, currentRuns }: ContractEvaluation): PendingRevision {
  const { activeRevision, copy, currentFileIds } = changes;
  const { revision } = activeRevision;
  const approvedPaths = new Set(
    findings.filter(isWeakening).flatMap(({ path, tests }) => [path, ...tests.map(getTestFilePath)]),
  );
  const isStillLocked = (file: string): boolean =>
    !approvedPaths.has(file) &&
    revision.obligations.some(
      (obligation) =>
        obligation.kind !== "regression" &&
        obligation.protected !== undefined &&
        containsPath(obligation.protected, file),
    );
  const replacedPaths = new Set(changes.paths.filter((file) => !isStillLocked(file)));
  const files = [
    ...Object.entries(revision.files).filter(([file]) => !replacedPaths.has(file)),
    ...Object.entries(currentFileIds).filter(([file]) => replacedPaths.has(file)),
  ];
  const obligations = revision.obligations.map((obligation) => {
    const run = currentRuns.get(obligation.id);
    if (!run) return obligation;
    // A test that was flaky in this run must still pass in later runs.
    const passedIds = new Set(
      obligation.baseline?.tests.filter(({ outcome }) => outcome === "passed").map(({ id }) => id),
    );
    const tests = run.tests.map((test) =>
      passedIds.has(test.id) && test.outcome === "failed" ? { ...test, outcome: "passed" as const } : test,
    );
    return { ...obligation, baseline: createBaseline({ ...run, tests }) };
  });
  return {
    revision: { ...revision, obligations, files: Object.fromEntries(files) },
    read: (file) => (replacedPaths.has(file) ? readOriginalBytes(copy, file) : activeRevision.read(file)),
  };
}
