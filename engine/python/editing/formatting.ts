import { diffSequences, splitLines } from "../../system/diffs.js";
import { mapChangedLines } from "../../system/line-map.js";
import { applyEdits, getLineNumber } from "../../system/text-edits.js";
import { findLogicalLines, getIndentAt, reindentCode, type LogicalLine } from "./whitespace.js";

/** Returns the 1-based numbers of the lines of `editedText` that `originalText` does not have. */
export function findEditedLines(originalText: string, editedText: string): Set<number> {
  const unchangedLines = new Set(
    [...mapChangedLines(originalText, editedText).values()].filter(({ same }) => same).map(({ to }) => to),
  );
  return new Set(editedText.split("\n").map((_, index) => index + 1)).difference(unchangedLines);
}

/**
 * Returns `text` with each statement taken from `formattedText`, a formatter's output for it, if that changes only
 * `editedLines`.
 */
export function mergeFormattedLines(text: string, formattedText: string, editedLines: ReadonlySet<number>): string {
  const [lines, formattedLines] = [findLogicalLines(text), findLogicalLines(formattedText)];
  const joinWords = (logicalLines: LogicalLine[]): string => logicalLines.map(({ words }) => words.join()).join("\n");
  const pairing = mapChangedLines(joinWords(lines), joinWords(formattedLines));
  const edits = lines.flatMap(({ start, end }, index) => {
    const pair = pairing.get(index + 1);
    const formattedLine = pair?.same ? formattedLines[pair.to - 1] : undefined;
    if (!formattedLine) return [];
    const code = text.slice(start, end);
    const formattedCode = reindentCode(
      formattedText.slice(formattedLine.start, formattedLine.end),
      getIndentAt(formattedText, formattedLine.start),
      getIndentAt(text, start),
    );
    if (code === formattedCode) return [];
    const [firstLine, physicalLines] = [getLineNumber(text, start), splitLines(code)];
    const splices = diffSequences(physicalLines, splitLines(formattedCode));
    const isEdited = (lineIndex: number): boolean => editedLines.has(firstLine + lineIndex);
    const changesOnlyEditedLines =
      physicalLines.some((_, lineIndex) => isEdited(lineIndex)) &&
      splices.every((splice) => [...physicalLines.keys()].slice(splice.start, splice.end).every(isEdited));
    return changesOnlyEditedLines ? [{ start, end, text: formattedCode }] : [];
  });
  return applyEdits(text, edits);
}
