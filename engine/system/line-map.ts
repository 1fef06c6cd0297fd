import { computeEdits, diffSequences, splitLines, type DiffLimits } from "./diffs.js";
import type { TextEdit } from "./text-edits.js";

/** For each line of an edited text, its 1-based line number in the original file. Index 0 is line 1. */
export type LineMap = readonly number[];

export function createIdentityLineMap(text: string): LineMap {
  return text.split("\n").map((_, index) => index + 1);
}

/** `lineMap` after `edits` are applied to `text`. A new line maps to the line that it replaces or precedes. */
export function updateLineMap(text: string, lineMap: LineMap, edits: readonly TextEdit[]): LineMap {
  const updatedMap: number[] = [];
  let isAtLineStart = true;
  const appendText = (fragment: string, firstLine: number, lastLine: number): void => {
    const parts = fragment.split("\n");
    parts.forEach((part, index) => {
      const endsWithNewline = index < parts.length - 1;
      if (isAtLineStart && (endsWithNewline || part !== ""))
        updatedMap.push(lineMap[Math.min(firstLine + index, lastLine)] ?? 1);
      isAtLineStart = endsWithNewline || (isAtLineStart && part === "");
    });
  };

  let offset = 0;
  let line = 0;
  for (const edit of edits.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    const unchangedText = text.slice(offset, edit.start);
    appendText(unchangedText, line, Infinity);
    line += countNewlines(unchangedText);
    const replacedText = text.slice(edit.start, edit.end);
    appendText(edit.text, line, line + countNewlines(replacedText.slice(0, -1)));
    line += countNewlines(replacedText);
    offset = edit.end;
  }
  appendText(text.slice(offset), line, Infinity);
  return isAtLineStart ? [...updatedMap, lineMap.at(-1) ?? 1] : updatedMap;
}

/** Derives the line map of `after` from a diff, for when the edits are not known. */
export function computeLineMap(before: string, after: string, limits?: DiffLimits): LineMap {
  return updateLineMap(
    before,
    createIdentityLineMap(before),
    computeEdits(splitLines(before), splitLines(after), limits),
  );
}

/**
 * Maps in the other direction: each line number in `before` to its number in `after`. A modified line has an entry, with `same` false, only if its block was replaced
 * line for line.
 */
export function mapChangedLines(before: string, after: string): Map<number, { to: number; same: boolean }> {
  const lines = before.split("\n");
  const mapping = new Map<number, { to: number; same: boolean }>();
  let [index, shift] = [0, 0];
  const mapLinesUpTo = (end: number, same: boolean): void => {
    for (; index < end; index++) mapping.set(index + 1, { to: index + 1 + shift, same });
  };
  for (const { start, end, items } of diffSequences(lines, after.split("\n"))) {
    mapLinesUpTo(start, true);
    if (items.length === end - start) mapLinesUpTo(end, false);
    index = end;
    shift += items.length - (end - start);
  }
  mapLinesUpTo(lines.length, true);
  return mapping;
}

function countNewlines(text: string): number {
  return text.split("\n").length - 1;
}
