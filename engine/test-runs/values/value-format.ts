import { isRecord, LITERAL_PREFIX, parseJsonContainer, type FieldDifference, type Value } from "./value-diff.js";

const MAX_SUMMARY_LENGTH = 120;
const CONTEXT_LENGTH = 40;
const MAX_DETAIL_LENGTH = 8000;

type Redact = (text: string) => string;

/** Short display strings around `difference`: the whole values if they fit, otherwise only the differing field. */
export function formatSummaries(
  values: { before: Value; after: Value },
  difference: FieldDifference,
  redact: Redact,
): { before: string; after: string } {
  const [before, after] = [formatValue(values.before, redact), formatValue(values.after, redact)];
  if (Math.max(before.length, after.length) <= MAX_SUMMARY_LENGTH) return { before, after };
  const name = difference.field.map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`)).join("");
  const label = name && `${redact(name).replace(/^\./, "").slice(-CONTEXT_LENGTH)}: `;
  // A line is taken from a text only after redaction, because a secret can span several lines.
  const isRedacted = [values.before, values.after].some((value) => hasMultilineSecret(value, redact));
  const [left, right] = isRedacted
    ? [before, after]
    : [formatValue(difference.before, redact), formatValue(difference.after, redact)];
  const [leftExcerpt, rightExcerpt] = createExcerpts(left, right, CONTEXT_LENGTH, MAX_SUMMARY_LENGTH);
  return { before: label + leftExcerpt, after: label + rightExcerpt };
}

/** Multi-line texts for a diff view. */
export function formatDetails(
  { before, after }: { before: Value; after: Value },
  redact: Redact,
): { beforeDetail: string; afterDetail: string; format: "text" | "json" | "table" } {
  const [leftTable, rightTable] = [formatTable(before, redact), formatTable(after, redact)];
  const isText = [before, after].every((value) => typeof value === "string" && !parseJsonContainer(value));
  const formatDetail = (value: Value): string =>
    isText && typeof value === "string"
      ? redact(value.replace(LITERAL_PREFIX, ""))
      : breakEscapedLines(redact(JSON.stringify(toDisplayedJson(value, redact), null, 2)));
  const isTable = leftTable !== undefined && rightTable !== undefined;
  const [beforeDetail, afterDetail] = createExcerpts(
    isTable ? leftTable : formatDetail(before),
    isTable ? rightTable : formatDetail(after),
    MAX_DETAIL_LENGTH / 4,
    MAX_DETAIL_LENGTH,
  );
  return { beforeDetail, afterDetail, format: isTable ? "table" : isText ? "text" : "json" };
}

/** Starts a line after each `\n` in a string of `json`, so that a line diff shows the changed part of a page. */
function breakEscapedLines(json: string): string {
  return json.replace(/\\./g, (escape) => (escape === "\\n" ? "\\n\n" : escape));
}

/** Python-like notation on one line. Strings are redacted before escaping changes them. */
function formatValue(value: Value | undefined, redact: Redact): string {
  if (value === undefined) return "(absent)";
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value === "number") return redact(String(value));
  if (typeof value === "string")
    return value.startsWith(LITERAL_PREFIX) ? redact(value.slice(1)) : JSON.stringify(redact(value));
  if (Array.isArray(value)) return `[${value.map((item) => formatValue(item, redact)).join(", ")}]`;
  const entries = Object.entries(value);
  if (entries.length === 1 && "raises" in value) return `raises ${formatValue(value.raises, redact)}`;
  return `{${entries.map(([key, item]) => `${formatValue(key, redact)}: ${formatValue(item, redact)}`).join(", ")}}`;
}

function hasMultilineSecret(value: Value, redact: Redact): boolean {
  if (typeof value === "string")
    return value.includes("\n") && redact(value) !== value.split("\n").map(redact).join("\n");
  return typeof value === "object" && Object.values(value ?? {}).some((item) => hasMultilineSecret(item, redact));
}

function toDisplayedJson(value: Value, redact: Redact): Value {
  if (typeof value === "string") {
    const data = parseJsonContainer(value);
    return data ? toDisplayedJson(data, redact) : redact(value.replace(LITERAL_PREFIX, ""));
  }
  if (Array.isArray(value)) return value.map((item) => toDisplayedJson(item, redact));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [redact(key), toDisplayedJson(item, redact)]));
}

/** Tab-separated rows, or undefined if `value` is not a DataFrame or a Series. */
function formatTable(value: Value, redact: Redact): string | undefined {
  if (!isRecord(value) || !isRecord(value.columns) || !Array.isArray(value.index)) return undefined;
  const columns = Object.entries(value.columns).flatMap(([name, column]) =>
    isRecord(column) && Array.isArray(column.values) ? { name, column, cells: column.values } : [],
  );
  const summaryRows = ["dtype", "nan_count", "absolute_sum"]
    .filter((key) => columns.some(({ column }) => key in column))
    .map((key) => [key, ...columns.map(({ column }) => column[key] ?? "")]);
  const rows = [
    ["", ...columns.map(({ name }) => name)],
    ...value.index.map((label, index) => [label, ...columns.map(({ cells }) => cells[index])]),
    ...summaryRows,
    ["shape", value.shape],
  ];
  const formatCell = (cell: Value | undefined): string => formatValue(cell, redact).replace(/^"(.*)"$/, "$1");
  return rows.map((row) => row.map(formatCell).join("\t")).join("\n");
}

/** Cuts both texts to `maxLength`, starting `contextLength` before their first difference. */
function createExcerpts(left: string, right: string, contextLength: number, maxLength: number): [string, string] {
  let index = 0;
  while (index < left.length && left[index] === right[index]) index++;
  const start = Math.max(left.length, right.length) <= maxLength ? 0 : Math.max(0, index - contextLength);
  const truncateExcerpt = (text: string): string =>
    (start > 0 ? "…" : "") + text.slice(start, start + maxLength) + (text.length > start + maxLength ? "…" : "");
  return [truncateExcerpt(left), truncateExcerpt(right)];
}
