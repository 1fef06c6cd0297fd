import { getFirstLine } from "../../system/text-format.js";
import type { CandidateFinding } from "../file-analysis.js";
import { LineIndex, type LineRange } from "../line-index.js";
import type { ProjectFile } from "../types.js";

/** The exception class at the start of an error: `DeprecationWarning`, `PydanticDeprecatedSince20`. */
const WARNING_CLASS_PATTERN = /^[\w.]*(?:Warning|Deprecat)\w*(?::|$)/;

/** The deprecated uses to which `error`, raised by the statement at `span`, is attributed. */
export function findFailedDeprecations(
  file: ProjectFile,
  candidates: readonly CandidateFinding[],
  span: LineRange,
  error: string,
): CandidateFinding[] {
  if (!WARNING_CLASS_PATTERN.test(getFirstLine(error))) return [];
  const deprecations = candidates.filter(
    ({ severity, certainty, source }) => severity === "deprecated" && certainty === "certain" && source !== "run",
  );
  const errorTokens = new Set(error.toLowerCase().match(/\w+/g));
  const isMentionedInError = ({ symbol, start, end }: CandidateFinding): boolean =>
    [symbol, file.text.slice(start, end).split(/[=(:]/, 1)[0] ?? ""].some((name) =>
      errorTokens.has(/\w+$/.exec(name.trim())?.[0].toLowerCase() ?? ""),
    );
  const findOverlapping = (lastLine: number): CandidateFinding[] =>
    deprecations.filter(({ line, endLine }) => line <= lastLine && span.first <= endLine);
  const statementFindings = findOverlapping(span.last);
  if (statementFindings.length > 0)
    return statementFindings.some(isMentionedInError)
      ? statementFindings.filter(isMentionedInError)
      : statementFindings;

  // A metaclass warns about the class body from the line of the `class` statement.
  const lines = new LineIndex(file.text);
  const definition = file
    .getNodes("class_definition")
    .find(({ startIndex }) => lines.getLineNumber(startIndex) === span.first);
  return definition ? findOverlapping(lines.getLineNumber(definition.endIndex)).filter(isMentionedInError) : [];
}
