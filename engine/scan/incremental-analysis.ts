import { IMPORT_TYPES } from "../python/semantics/imports.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";
import { computeSingleEdit } from "../system/text-edits.js";
import { analyzeFile, type FileAnalysis, type AnalysisContext } from "./file-analysis.js";
import type { ScannedFile } from "./source/scanned-file.js";
import { LineIndex } from "./line-index.js";

interface Span {
  start: number;
  end: number;
}

/**
 * Analyzes only the statements that an edit touched and shifts the offsets of the other findings. The effect of the
 * edit on other statements appears in the next full scan.
 */
export function analyzeEditedRange(
  file: ScannedFile,
  previous: { text: string; analysis: FileAnalysis },
  context: AnalysisContext,
): FileAnalysis {
  const edit = computeSingleEdit(previous.text, file.text);
  // Start at the beginning of the line, because a trailing ignore comment affects every finding on it.
  const editedSpan = { start: file.text.lastIndexOf("\n", edit.start - 1) + 1, end: edit.start + edit.text.length };
  const editedStatements = findStatementsInSpan(file.root, editedSpan);
  if (editedStatements.some(({ type }) => IMPORT_TYPES.includes(type))) return analyzeFile(file, context);
  const start = Math.min(editedSpan.start, editedStatements[0]?.startIndex ?? Infinity);
  const end = Math.max(editedSpan.end, editedStatements.at(-1)?.endIndex ?? 0);
  const rangeAnalysis = analyzeFile(file.withFocus(start, end), { ...context, classes: previous.analysis.classes });

  const lines = new LineIndex(file.text);
  const lengthDelta = editedSpan.end - edit.end;
  const { candidates } = previous.analysis;
  const shiftedCandidates = candidates
    .filter((candidate) => candidate.start >= end - lengthDelta)
    .map((candidate) => ({
      ...candidate,
      ...lines.getRange(candidate.start + lengthDelta, candidate.end + lengthDelta),
    }));
  const rangeCandidates = rangeAnalysis.candidates.filter(
    (candidate) => candidate.start >= start && candidate.start < end,
  );
  return {
    ...rangeAnalysis,
    candidates: [...candidates.filter((candidate) => candidate.end <= start), ...rangeCandidates, ...shiftedCandidates],
  };
}

/** Returns the statements that overlap `span`. A function is included in full; a class only if its header overlaps. */
function findStatementsInSpan(body: SyntaxNode, span: Span): SyntaxNode[] {
  const statements = body.namedChildren;
  const firstIndex = statements.findLastIndex(({ startIndex }) => startIndex <= span.start);
  const editedStatements = statements.filter(({ startIndex }, index) => index >= firstIndex && startIndex <= span.end);
  const [firstStatement, secondStatement] = editedStatements.map(
    (statement) => statement.childForFieldName("definition") ?? statement,
  );
  const classBody =
    firstStatement?.type === "class_definition" && !secondStatement ? firstStatement.childForFieldName("body") : null;
  return classBody && classBody.startIndex < span.start ? findStatementsInSpan(classBody, span) : editedStatements;
}
