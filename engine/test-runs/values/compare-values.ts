import { computeHashKey } from "../../system/files.js";
import { formatCount } from "../../system/text-format.js";
import type { TestRun } from "../types.js";
import type { BehaviorChange, ValueDifference } from "../value-changes.js";
import { filterFields, foldDifferences, type CallDifference } from "./call-differences.js";
import { confirmDifferences, selectCandidates, type RerunRequest } from "./confirm-differences.js";
import { splitFunctionName } from "./recording.js";
import type { Recording } from "./recording-schema.js";
import type { FieldDifference } from "./value-diff.js";
import { formatDetails, formatSummaries } from "./value-format.js";

export interface ValueComparisonRequest extends RerunRequest {
  before: TestRun;
  after: TestRun;
  redact: (text: string) => string;
}

export interface ValueComparison {
  /** Each `line` refers to the files of the upgraded side. */
  changes: BehaviorChange[];
  /** By the id of a regressed test. */
  differences: Map<string, ValueDifference>;
  notes: string[];
}

/**
 * Compares the digests of two runs, then reruns the tests that differ on both sides to get their values. Only a
 * difference that every rerun reproduces is reported.
 */
export async function compareValues(request: ValueComparisonRequest): Promise<ValueComparison> {
  const { before, after, redact } = request;
  const comparison: ValueComparison = { changes: [], differences: new Map(), notes: [] };
  if (!before.values || !after.values) return comparison;
  comparison.notes.push(...describeOmissions(before.values, after.values, request));
  const candidates = selectCandidates(before.values, after.values, request);
  if (candidates.size === 0) return comparison;
  const { differences, unconfirmedIds, truncatedIds } = await confirmDifferences(candidates, request);
  if (unconfirmedIds.size > 0) {
    comparison.notes.push(
      `The results of ${formatCount(unconfirmedIds.size, "test")} differ, but could not be compared because the tests did not pass when rerun.`,
    );
  }
  if (truncatedIds.size > 0) {
    comparison.notes.push(
      `The results of ${formatCount(truncatedIds.size, "test")} may differ, but were compared only in part because they exceed the size limit of a run.`,
    );
  }
  const regressedIds = new Set(request.regressedTestIds);
  const causes: CallDifference[] = [];
  for (const [testId, testDifferences] of Map.groupBy(differences, (difference) => difference.testId)) {
    const changedValues = filterFields(testDifferences, ({ isTypeRename }) => !isTypeRename);
    const first = changedValues[0] ?? testDifferences[0];
    if (!regressedIds.has(testId)) causes.push(...foldDifferences(changedValues));
    else if (first) comparison.differences.set(testId, describeDifference(first, redact));
  }
  const sortedCauses = causes.toSorted((a, b) => Number(a.testId > b.testId) - Number(a.testId < b.testId));
  comparison.changes = [...Map.groupBy(sortedCauses, getChangeKey).values()]
    .map((group) => createChange(group, redact))
    .sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
  return comparison;
}

/** Returns notes on the results that were not compared. With a regression, they could not change the verdict. */
function describeOmissions(before: Recording, after: Recording, request: RerunRequest): string[] {
  if (request.passingTestIds.length === 0) return [];
  if (before.functions.length === 0)
    return [
      "No results were compared: the tests recorded no call of a function outside the test files, and no response.",
    ];
  const sampledIds = new Set([...before.tests, ...after.tests].flatMap(({ id, isSampled }) => (isSampled ? id : [])));
  const omissions = [
    after.skippedCount > 0 && `${formatCount(after.skippedCount, "result")} of an unsupported type`,
    sampledIds.size > 0 && `some calls in ${formatCount(sampledIds.size, "test")}, to limit the overhead of recording`,
  ].filter((omission) => omission !== false);
  if (omissions.length === 0 || request.regressedTestIds.length > 0) return [];
  return [
    `The results of ${formatCount(after.functions.length, "function")} were compared, except for ${omissions.join(", and ")}.`,
  ];
}

/** A response is located in the test that requested it, so its route identifies it across test files. */
function getChangeKey({ call }: CallDifference): string {
  return call.kind === "response" ? splitFunctionName(call.function).symbol : call.function;
}

function describeDifference(difference: CallDifference, redact: (text: string) => string): ValueDifference {
  const { call, fields } = difference;
  const summaries = formatSummaries(difference, fields[0] as FieldDifference, redact);
  return { ...splitFunctionName(call.function), line: call.line, ...summaries, ...formatDetails(difference, redact) };
}

/** The id covers the changed values and not the line, so an approval survives edits but not a different change. */
function createChange(group: CallDifference[], redact: (text: string) => string): BehaviorChange {
  const [first] = group as [CallDifference];
  return {
    id: computeHashKey("behavior_change", first.call.function, first.fields).slice(0, 10),
    ...describeDifference(first, redact),
    tests: [...new Set(group.map(({ testId }) => testId))],
  };
}
