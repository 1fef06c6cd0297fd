import type { TestRun } from "../../test-runs/types.js";
import { getOriginalLine } from "../edits/edit-set.js";
import type { TrialContext } from "../trial-context.js";
import type { TestedEditSet, UpgradeAttempt } from "../upgrade-attempt.js";

/** Removes the warnings in files that changed since the base, whose line numbers do not apply to the tested tree. */
export function dropStaleWarnings(baselineRun: TestRun, { plan, baseline, newCopy }: TrialContext): TestRun {
  if (!plan.base) return baselineRun;
  const warnings = baselineRun.warnings.filter(({ path }) => baseline.copy.getBlobId(path) === newCopy.getBlobId(path));
  return { ...baselineRun, warnings };
}

/**
 * Returns the run whose line coverage is numbered as in the tested tree before the trial's edits. The base's run is not,
 * so a trial with a base uses its final run.
 */
export function getCoverageRun({ context, baseline }: UpgradeAttempt, { editSet, run }: TestedEditSet): TestRun {
  if (!context.plan.base) return baseline;
  const lineEntries = Object.entries(run.lines ?? {}).map(
    ([path, lines]) => [path, lines.map((line) => getOriginalLine(editSet, path, line))] as const,
  );
  return { ...run, lines: run.lines && Object.fromEntries(lineEntries) };
}
