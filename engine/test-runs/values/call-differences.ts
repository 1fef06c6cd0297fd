import { computeHashKey } from "../../system/files.js";
import { splitFunctionName } from "./recording.js";
import type { RecordedCall, Recording } from "./recording-schema.js";
import { diffValues, subtractItems, type FieldDifference, type Value, type VersionPair } from "./value-diff.js";

/** Shorter texts occur inside unrelated values by chance. */
const MIN_EMBEDDED_LENGTH = 2;

/** Later calls with different arguments are not paired, since the limit on calls may have cut off their counterparts. */
const MAX_POSITIONAL_CALL_COUNT = 5;

/** A call whose result differs between the two sides. */
export interface CallDifference {
  testId: string;
  /** The call on the upgraded side. */
  call: RecordedCall;
  before: Value;
  after: Value;
  fields: FieldDifference[];
  hasDifferentInputs: boolean;
}

/** Returns the differences of each test in order of completion, so a callee precedes its callers. */
export function findCallDifferences(
  before: Recording | undefined,
  after: Recording | undefined,
  versions: readonly VersionPair[],
): CallDifference[] {
  const callsByTest = new Map(before?.tests.map(({ id, calls }) => [id, calls]));
  return (after?.tests ?? []).flatMap(({ id: testId, calls = [] }) => {
    const baselineCalls = Map.groupBy(callsByTest.get(testId) ?? [], (call) => call.function);
    const counterparts = new Map(
      [...Map.groupBy(calls, (call) => call.function)].flatMap(([name, functionCalls]) =>
        pairCalls(baselineCalls.get(name) ?? [], functionCalls),
      ),
    );
    return calls.flatMap((call) => {
      const baselineCall = counterparts.get(call);
      if (!baselineCall) return [];
      const values = { before: JSON.parse(baselineCall.json) as Value, after: JSON.parse(call.json) as Value };
      const fields = diffValues(values.before, values.after, versions);
      const hasDifferentInputs = call.inputs !== baselineCall.inputs;
      return fields.length > 0 ? { testId, call, ...values, fields, hasDifferentInputs } : [];
    });
  });
}

type CallPair = [upgraded: RecordedCall, baseline: RecordedCall];

/** Pairs the calls of one function whose results differ: by their arguments, and the remaining ones by their order. */
function pairCalls(before: RecordedCall[], after: RecordedCall[]): CallPair[] {
  const beforeByInputs = Map.groupBy(before, ({ inputs }) => inputs);
  const afterByInputs = Map.groupBy(after, ({ inputs }) => inputs);
  const pairs = [...afterByInputs].flatMap(([inputs, calls]) => pairByOrder(beforeByInputs.get(inputs) ?? [], calls));
  const positionalPairs = pairByOrder(
    before.filter(({ inputs }) => !afterByInputs.has(inputs)),
    after.filter(({ inputs }) => !beforeByInputs.has(inputs)),
  ).filter(
    ([call, baselineCall]) => Math.max(after.indexOf(call), before.indexOf(baselineCall)) < MAX_POSITIONAL_CALL_COUNT,
  );
  return [...pairs, ...positionalPairs];
}

/** Equal results are removed first, so neither the order nor the number of calls matters. */
function pairByOrder(before: RecordedCall[], after: RecordedCall[]): CallPair[] {
  const getResult = ({ json }: RecordedCall): string => json;
  const [baselineResults, upgradedResults] = [new Set(before.map(getResult)), new Set(after.map(getResult))];
  const unmatchedCalls = subtractItems(before, after, getResult);
  return subtractItems(after, before, getResult).flatMap((call, index): CallPair[] => {
    const baselineCall = unmatchedCalls[index];
    // If both results occur on both sides, only the number of repeated calls differs.
    if (!baselineCall || (baselineResults.has(call.json) && upgradedResults.has(baselineCall.json))) return [];
    return [[call, baselineCall]];
  });
}

/** The fields of `differences` that have the same old and new value in `repeated`. */
export function intersectDifferences(
  differences: readonly CallDifference[],
  repeated: readonly CallDifference[],
): CallDifference[] {
  const keys = new Set(listFieldKeys(repeated));
  return filterFields(differences, (field, difference) => keys.has(getFieldKey(difference, field)));
}

/** Identifies each field of `differences` by its test, its function and both of its values. */
export function listFieldKeys(differences: readonly CallDifference[]): string[] {
  return differences.flatMap((difference) => difference.fields.map((field) => getFieldKey(difference, field)));
}

function getFieldKey({ testId, call }: CallDifference, field: FieldDifference): string {
  return computeHashKey(testId, call.function, field);
}

/**
 * Removes the fields that take both their old and their new value in `variations`, the differences between runs of the
 * same side. A random value with few states can otherwise repeat by chance in one of many calls.
 */
export function removeRandomFields(
  differences: readonly CallDifference[],
  variations: readonly CallDifference[],
): CallDifference[] {
  const listKeys = (field: FieldDifference, { testId, call }: CallDifference): string[] => {
    const keys = field.field.filter((key) => typeof key === "string");
    return [field.before, field.after].map((value) => JSON.stringify([testId, call.function, keys, value]));
  };
  const randomKeys = new Set(
    variations.flatMap((variation) => variation.fields.flatMap((field) => listKeys(field, variation))),
  );
  return filterFields(
    differences,
    (field, difference) => !listKeys(field, difference).every((key) => randomKeys.has(key)),
  );
}

export function filterFields(
  differences: readonly CallDifference[],
  predicate: (field: FieldDifference, difference: CallDifference) => boolean,
): CallDifference[] {
  return differences
    .map((difference) => ({ ...difference, fields: difference.fields.filter((field) => predicate(field, difference)) }))
    .filter(({ fields }) => fields.length > 0);
}

/**
 * Removes from the `differences` of one test those that an earlier one explains: a field that contains the earlier
 * values, a caller whose result is computed from them, and a later call that receives different arguments.
 */
export function foldDifferences(differences: readonly CallDifference[]): CallDifference[] {
  return differences.flatMap((difference, index) => {
    const earlier = differences.slice(0, index).filter(({ call }) => call !== difference.call);
    const earlierFields = earlier.flatMap(({ fields }) => fields);
    const fields = difference.fields.filter((field) => !earlierFields.some((cause) => containsChange(field, cause)));
    const { path, symbol } = splitFunctionName(difference.call.function);
    const callerName = `${path}::${symbol.split(".").at(-1)}`;
    const isDerived =
      fields.length === difference.fields.length &&
      earlier.some(({ call }) =>
        difference.call.kind === "response" ? call.kind !== "response" : call.callers.includes(callerName),
      );
    const isDownstream = difference.hasDifferentInputs && earlier.length > 0;
    return fields.length === 0 || isDerived || isDownstream ? [] : { ...difference, fields };
  });
}

function containsChange(field: FieldDifference, cause: FieldDifference): boolean {
  return (["before", "after"] as const).every((side) => {
    const [text, causeText] = [field[side], cause[side]].map((value) =>
      typeof value === "string" ? value : JSON.stringify(value ?? null),
    ) as [string, string];
    return text === causeText || (causeText.length >= MIN_EMBEDDED_LENGTH && text.includes(causeText));
  });
}
