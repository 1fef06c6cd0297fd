/** A value as the probe encodes it. */
export type Value = null | boolean | number | string | Value[] | { [key: string]: Value };

/** Prefixes a string that is displayed without quotes. */
export const LITERAL_PREFIX = "\0";
const OPAQUE = `${LITERAL_PREFIX}<object>`;
const RELATIVE_TOLERANCE = 1e-11;
const ABSOLUTE_TOLERANCE = 1e-13;
const MAX_DIFFERENCE_COUNT = 200;
const VERSION = /\d+(?:\.\d+)+(?:\.?(?:a|b|rc|post|dev)\d+)*/g;

/** One differing part of a value. A side that lacks the part is undefined. */
export interface FieldDifference {
  /** The keys and indexes that lead to the part. */
  field: (string | number)[];
  before: Value | undefined;
  after: Value | undefined;
  /** Only the name of a dtype differs. This can explain a regression, but is not a change by itself. */
  isTypeRename?: boolean;
}

/** The old and the new version of a package or of Python. */
export interface VersionPair {
  from: string | null;
  to: string | null;
}

export function isRecord(value: Value | undefined): value is Record<string, Value> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Compares field by field, so that a volatile field does not mask a change beside it. */
export function diffValues(before: Value, after: Value, versions: readonly VersionPair[]): FieldDifference[] {
  const differences: FieldDifference[] = [];

  function compareParts(field: FieldDifference["field"], left: Value | undefined, right: Value | undefined): void {
    if (left === right || differences.length >= MAX_DIFFERENCE_COUNT) return;
    // An object of unknown type may be equivalent to any value except None.
    if ((left === OPAQUE && right !== null) || (right === OPAQUE && left !== null)) return;
    if (Array.isArray(left) && Array.isArray(right)) {
      for (let index = 0; index < Math.max(left.length, right.length); index++)
        compareParts([...field, index], left[index], right[index]);
    } else if (isRecord(left) && isRecord(right) && "raises" in left === "raises" in right) {
      const [leftEntries, rightEntries] = [new Map(Object.entries(left)), new Map(Object.entries(right))];
      for (const key of new Set([...leftEntries.keys(), ...rightEntries.keys()]))
        compareParts([...field, key], leftEntries.get(key), rightEntries.get(key));
    } else if (typeof left === "string" && typeof right === "string") compareTexts(field, left, right);
    else if (!(typeof left === "number" && typeof right === "number" && isWithinTolerance(left, right)))
      differences.push({ field, before: left, after: right });
  }

  function compareTexts(field: FieldDifference["field"], left: string, right: string): void {
    if (isSameExceptVersions(left, right, versions)) return;
    const [leftData, rightData] = [parseJsonContainer(left), parseJsonContainer(right)];
    if (leftData && rightData) return compareParts(field, leftData, rightData);
    const [leftLines, rightLines] = [left.split("\n"), right.split("\n")];
    const [removed, added] = [listUnmatchedLines(leftLines, rightLines), listUnmatchedLines(rightLines, leftLines)];
    const lineCount = Math.min(Math.max(removed.length, added.length), MAX_DIFFERENCE_COUNT);
    if (lineCount === 0 || (leftLines.length === 1 && rightLines.length === 1)) {
      const isTypeRename = field.at(-1) === "dtype" && normalizeDtype(left) === normalizeDtype(right);
      differences.push({ field, before: left, after: right, isTypeRename });
      return;
    }
    for (let index = 0; index < lineCount; index++) {
      const [leftLine, rightLine] = [removed[index], added[index]];
      if (leftLine === undefined || rightLine === undefined || !isSameExceptVersions(leftLine, rightLine, versions))
        differences.push({ field, before: leftLine, after: rightLine });
    }
  }

  compareParts([], before, after);
  return differences;
}

/** Blank lines come last, so that an inserted one is not paired with a changed line. */
function listUnmatchedLines(lines: readonly string[], otherLines: readonly string[]): string[] {
  return subtractItems(lines, otherLines).sort((a, b) => Number(!a.trim()) - Number(!b.trim()));
}

/** Multiset difference, in the order of `items`. */
export function subtractItems<T>(items: readonly T[], others: readonly T[], getKey: (item: T) => string = String): T[] {
  const counts = new Map<string, number>();
  for (const key of others.map((item) => getKey(item))) counts.set(key, (counts.get(key) ?? 0) + 1);
  return items.filter((item) => {
    const count = counts.get(getKey(item)) ?? 0;
    counts.set(getKey(item), count - 1);
    return count <= 0;
  });
}

export function parseJsonContainer(text: string): Value | undefined {
  try {
    // JSON.parse rounds an integer of 16 digits or more, which would hide a change in it.
    return /^\s*[[{]/.test(text) && !/[:,[]\s*-?\d{16}/.test(text) ? (JSON.parse(text) as Value) : undefined;
  } catch {
    return undefined;
  }
}

function isWithinTolerance(left: number, right: number): boolean {
  if (Number.isSafeInteger(left) && Number.isSafeInteger(right)) return false;
  const tolerance = RELATIVE_TOLERANCE * Math.max(Math.abs(left), Math.abs(right));
  return Math.abs(left - right) <= Math.max(tolerance, ABSOLUTE_TOLERANCE);
}

function isSameExceptVersions(left: string, right: string, versions: readonly VersionPair[]): boolean {
  if (left.replace(VERSION, "\0") !== right.replace(VERSION, "\0")) return false;
  const rightVersions = right.match(VERSION) ?? [];
  const isPrefix = (text: string, version: string | null): boolean => `${version}.`.startsWith(`${text}.`);
  return (left.match(VERSION) ?? []).every((leftVersion, index) => {
    const rightVersion = rightVersions[index] ?? "";
    return (
      leftVersion === rightVersion ||
      versions.some(({ from, to }) => isPrefix(leftVersion, from) && isPrefix(rightVersion, to))
    );
  });
}

/** The items are compared separately, so the storage of strings and the unit of timestamps do not matter. */
function normalizeDtype(dtype: string): string {
  return dtype.replace(/^(?:object|str|string|[<>]U\d+)$/, "str").replace(/\[(?:s|ms|us|ns)\b/, "[");
}
