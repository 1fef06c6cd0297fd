import type { ScanFinding } from "../../scan/types.js";
import { formatList } from "../../system/text-format.js";
import type { RunComparison } from "../../test-runs/types.js";
import type { ValueDifference } from "../../test-runs/value-changes.js";
import { getOriginalLine } from "../edits/edit-set.js";
import type { TrialRecord } from "../storage/trial-schema.js";
import type { TestedEditSet, UpgradeAttempt } from "../upgrade-attempt.js";

/** Returns the behavior changes, and `tests` with each regression's first difference, at lines of the unedited files. */
export async function collectBehaviorChanges(
  attempt: UpgradeAttempt,
  testedEditSet: TestedEditSet,
  tests: RunComparison,
): Promise<Pick<TrialRecord, "behaviorChanges" | "tests" | "notes">> {
  if (!attempt.comparesValues) return { behaviorChanges: [], tests, notes: [] };
  const { changes, differences, notes } = await attempt.compareValues(
    // A flaky test is not a regression, and must not suppress the comparison of the passing tests.
    { ...testedEditSet, broken: tests.broken },
  );
  const toOriginalLocation = <Difference extends ValueDifference>(difference: Difference): Difference => ({
    ...difference,
    line: getOriginalLine(testedEditSet.editSet, difference.path, difference.line),
  });
  const broken = tests.broken.map((test) => {
    const difference = differences.get(test.id);
    return difference ? { ...test, difference: toOriginalLocation(difference) } : test;
  });
  const behaviorChanges = changes.map((change) => {
    const packageName = findCausingPackage(attempt, testedEditSet, change.path);
    return { ...toOriginalLocation(change), ...(packageName && { package: packageName }) };
  });
  return { behaviorChanges, tests: { ...tests, broken }, notes };
}

/** The only upgraded package, or the only one that the file at `path` uses. */
function findCausingPackage({ builder }: UpgradeAttempt, { after }: TestedEditSet, path: string): string | undefined {
  const names = after.moves.filter(({ from, to }) => from && to).map(({ name }) => name);
  const candidates =
    names.length > 1 ? names.filter((name) => path in builder.scanner.getLibraryUsage(name).lines) : names;
  return candidates.length === 1 ? candidates[0] : undefined;
}

/**
 * Retests without the rewrites of deprecated APIs, first those in the files of the changes and then all of them, and
 * prefers the first result that has fewer behavior changes.
 */
export async function dropChangingRewrites(attempt: UpgradeAttempt, current: TestedEditSet): Promise<TestedEditSet> {
  const isOptional = (finding: ScanFinding): boolean => finding.severity !== "breaking" && finding.hasFailed !== true;
  const { resolvedFindings, files } = current.editSet;
  const modelPaths = new Set(
    resolvedFindings.filter(({ outcome }) => outcome !== "rule").map(({ finding }) => finding.path),
  );
  const optionalPaths = new Set(
    resolvedFindings
      .filter(({ finding }) => isOptional(finding) && !modelPaths.has(finding.path))
      .map(({ finding }) => finding.path),
  );
  if (attempt.scope || current.broken.length > 0 || optionalPaths.size === 0) return current;
  const { changes } = await attempt.compareValues(current);
  if (changes.length === 0) return current;

  const changedPaths = optionalPaths.intersection(new Set(changes.map(({ path }) => path)));
  const isProperSubset = changedPaths.size > 0 && changedPaths.size < optionalPaths.size;
  for (const paths of isProperSubset ? [changedPaths, optionalPaths] : [optionalPaths]) {
    const editSet = await attempt.builder.applyRules(
      {
        ...current.editSet,
        files: new Map([...files].filter(([path]) => !paths.has(path))),
        resolvedFindings: resolvedFindings.filter(({ finding }) => !paths.has(finding.path)),
      },
      (finding) => paths.has(finding.path) && !isOptional(finding),
    );
    const result = await attempt.runTests(editSet);
    if (!result.ok || result.broken.length > 0 || result.run.ending !== current.run.ending) continue;
    if ((await attempt.compareValues(result)).changes.length >= changes.length) continue;
    attempt.context.reporter.addNotes(
      `The rewrites of deprecated APIs in ${formatList([...paths])} changed a result, so they were reverted.`,
    );
    return result;
  }
  await attempt.restoreEditSet(current);
  await attempt.workspace.writeEdits(current.editSet);
  return current;
}
