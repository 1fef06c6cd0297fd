import { structuredPatch } from "diff";
import { diffSequences, splitLines } from "../../system/diffs.js";
import { computeLineMap } from "../../system/line-map.js";

export interface Hunk {
  newStart: number;
  /** Each begins with a space, `-` or `+`. */
  lines: string[];
}

/** Replaces the zero-based lines from `start` up to, but excluding, `end` with `text`. */
export interface LineEdit {
  start: number;
  end: number;
  text: string;
}

/** If diffing exceeds `timeout` milliseconds, the texts are treated as entirely different. */
const DIFF_OPTIONS = { timeout: 500 };
const MAX_PREVIEW_LINE_COUNT = 2000;

/** Returns edits from `before` to `after` that skip equal lines, so that cursors and breakpoints are preserved. */
export function computeLineEdits(before: string, after: string): LineEdit[] {
  return diffSequences(splitLines(before), splitLines(after), DIFF_OPTIONS).map(({ start, end, items }) => ({
    start,
    end,
    text: items.join(""),
  }));
}

/** Maps the one-based `line` of `after` to its line in `before`. An added line maps to the line that it replaces. */
export function mapLineToOriginal(before: string, after: string, line: number): number {
  return computeLineMap(before, after, DIFF_OPTIONS)[line - 1] ?? line;
}

/** Returns undefined for a change that is too large to preview. */
export function computeHunks(before: string, after: string): Hunk[] | undefined {
  const hunks = structuredPatch("", "", before, after, "", "", { ...DIFF_OPTIONS, context: 2 })?.hunks.map((hunk) => ({
    newStart: hunk.newStart,
    lines: hunk.lines.filter((line) => !line.startsWith("\\")).map((line) => line.replace(/\r$/, "")),
  }));
  return hunks && hunks.flatMap(({ lines }) => lines).length <= MAX_PREVIEW_LINE_COUNT ? hunks : undefined;
}
