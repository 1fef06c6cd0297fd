import { getLineNumber } from "../../system/text-edits.js";
import type { BehaviorChange } from "../../test-runs/value-changes.js";
import { getOriginalLine, type EditSet } from "../edits/edit-set.js";
import type { TestedEditSet, UpgradeAttempt } from "../upgrade-attempt.js";
import { createLineFinding, findEnclosingFunction } from "./agent-failure-sites.js";
import { AgentFixSession, hasEditedOutcome, markReverted, type AgentFixResult } from "./agent-fix-session.js";

/**
 * Sends each result that a model's edit changed back to the model, once. The new edits are kept only if a full run has
 * no regression and fewer behavior changes.
 */
export async function fixChangedResults(attempt: UpgradeAttempt, current: TestedEditSet): Promise<TestedEditSet> {
  const hasModelEdits = current.editSet.resolvedFindings.some(({ outcome }) => outcome === "agent");
  if (!hasModelEdits || attempt.scope || attempt.context.request.acceptChanges || current.broken.length > 0)
    return current;
  const { changes } = await attempt.compareValues(current);
  const causedChanges = changes.filter((change) => isCausedByModelEdit(attempt, current.editSet, change));
  const { editSet, requestRecords } = await AgentFixSession.run(
    attempt,
    current.editSet,
    current.after.environment,
    [...new Set(causedChanges.map(({ path }) => path))],
    async (fixSession, path) => {
      for (const change of causedChanges.filter((item) => item.path === path).sort((a, b) => b.line - a.line))
        await requestResultFix(attempt, fixSession, current.editSet, change);
    },
  );
  if (!requestRecords.some(hasEditedOutcome)) return current;
  const result = await runTestsWithoutRegression(attempt, editSet, current);
  if (result && (await attempt.compareValues(result)).changes.length < changes.length) return result;
  markReverted(requestRecords);
  await attempt.restoreEditSet(current);
  return current;
}

/**
 * `edited` is `base` with the model's last edits. If they change a result, reverts them in the files where they fix only
 * deprecations: first in the files of the changes, then in all.
 */
export async function dropChangingDeprecationEdits(
  attempt: UpgradeAttempt,
  base: TestedEditSet,
  edited: TestedEditSet,
  requestRecords: AgentFixResult["requestRecords"],
): Promise<TestedEditSet> {
  const baseEntries = new Set(base.editSet.resolvedFindings);
  const newEntries = edited.editSet.resolvedFindings.filter(
    (entry) => !baseEntries.has(entry) && entry.outcome !== "unchanged",
  );
  const requiredPaths = new Set(
    newEntries.flatMap(({ finding }) => (finding.severity === "breaking" ? finding.path : [])),
  );
  const optionalPaths = new Set(newEntries.map(({ finding }) => finding.path)).difference(requiredPaths);
  if (optionalPaths.size === 0 || (await attempt.compareValues(edited)).changes.length === 0) return edited;

  const getChangeKey = ({ path, symbol, after }: BehaviorChange): string => JSON.stringify([path, symbol, after]);
  const baseKeys = new Set((await attempt.compareValues(base)).changes.map(getChangeKey));
  const listNewChanges = async (result: TestedEditSet): Promise<BehaviorChange[]> =>
    (await attempt.compareValues(result)).changes.filter((change) => !baseKeys.has(getChangeKey(change)));
  const newChanges = await listNewChanges(edited);
  const changedPaths = optionalPaths.intersection(new Set(newChanges.map(({ path }) => path)));
  const isProperSubset = changedPaths.size > 0 && changedPaths.size < optionalPaths.size;
  for (const paths of isProperSubset ? [changedPaths, optionalPaths] : [optionalPaths]) {
    if (newChanges.length === 0) break;
    const editSet: EditSet = {
      ...edited.editSet,
      files: new Map([
        ...[...edited.editSet.files].filter(([path]) => !paths.has(path)),
        ...[...base.editSet.files].filter(([path]) => paths.has(path)),
      ]),
      resolvedFindings: edited.editSet.resolvedFindings.filter(
        (entry) => !(paths.has(entry.finding.path) && newEntries.includes(entry)),
      ),
      requirements: (paths === optionalPaths && requiredPaths.size === 0 ? base : edited).editSet.requirements,
    };
    const result = await runTestsWithoutRegression(attempt, editSet, base);
    const allowedChangeCount = paths === optionalPaths ? newChanges.length - 1 : 0;
    if (!result || (await listNewChanges(result)).length > allowedChangeCount) continue;
    attempt.context.reporter.addNotes("The model's edits of deprecated code changed a result, so they were reverted.");
    markReverted(requestRecords.filter(({ path }) => paths.has(path)));
    return result;
  }
  await attempt.restoreEditSet(edited);
  return edited;
}

/** Runs all tests on `editSet`. Returns undefined if one regresses, or if the run ends differently from `previous`. */
export async function runTestsWithoutRegression(
  attempt: UpgradeAttempt,
  editSet: EditSet,
  previous: TestedEditSet,
): Promise<TestedEditSet | undefined> {
  const result = await attempt.runTests(editSet);
  return result.ok && result.broken.length === 0 && result.run.ending === previous.run.ending ? result : undefined;
}

/** Whether the model edited the function of `change`, or code outside any function in its file. */
function isCausedByModelEdit({ builder }: UpgradeAttempt, editSet: EditSet, change: BehaviorChange): boolean {
  const { path } = change;
  const file = editSet.files.get(path);
  if (!file) return false;
  const findFunctionLine = (line: number): number | undefined => {
    const definition = findEnclosingFunction(builder.scanner, { path, line });
    return definition && getLineNumber(file.text, definition.startIndex);
  };
  return editSet.resolvedFindings
    .filter(({ finding, outcome }) => outcome === "agent" && finding.path === path)
    .map(({ finding }) => findFunctionLine(file.lineMap.findIndex((line) => line >= finding.line) + 1))
    .some((functionLine) => functionLine === undefined || functionLine === findFunctionLine(change.line));
}

async function requestResultFix(
  { builder, libraryUsages }: UpgradeAttempt,
  fixSession: AgentFixSession,
  testedSet: EditSet,
  change: BehaviorChange,
): Promise<void> {
  const { path, symbol, before, after } = change;
  const file = fixSession.editSet.files.get(path);
  const originalLine = getOriginalLine(testedSet, path, change.line);
  const line = file === testedSet.files.get(path) ? change.line : (file?.lineMap.lastIndexOf(originalLine) ?? -1) + 1;
  if (!file || line === 0 || fixSession.isLineReplaced(path, line)) return;
  const note = `The tests pass, but after your earlier edit ${symbol} gives ${after} where it gave ${before}. Restore the old result.`;
  const [library = ""] = [...builder.scanner.scanFile(path).map((finding) => finding.library), ...libraryUsages.keys()];
  await fixSession.requestFix({
    ...{ kind: "repair", path, line, symbol, note },
    difference: { symbol, before, after },
    earlierEdits: fixSession.formatEditsSince(path, file.originalText),
    findings: [createLineFinding(file.text, { path, line, library, symbol, message: note })],
  });
}
