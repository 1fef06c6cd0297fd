import { diffArrays, structuredPatch } from "diff";
import type { TextEdit } from "./text-edits.js";

/** Replaces the items from index `start` up to, but excluding, `end` with `items`. */
export interface Splice {
  start: number;
  end: number;
  items: string[];
}

/** Past either limit, the sequences are treated as entirely different. `timeout` is in milliseconds. */
export interface DiffLimits {
  maxEditLength?: number;
  timeout?: number;
}

/** Splits `text` into lines that keep their line endings. */
export function splitLines(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

/** Returns the splices that turn `before` into `after`, in ascending order. */
export function diffSequences(before: string[], after: string[], limits: DiffLimits = {}): Splice[] {
  const changes = diffArrays(before, after, { maxEditLength: Infinity, ...limits });
  if (!changes) return [{ start: 0, end: before.length, items: after }];
  const splices: Splice[] = [];
  let index = 0;
  for (const { added, removed, value } of changes) {
    const end = added ? index : index + value.length;
    if (added || removed) {
      const adjacent = splices.at(-1)?.end === index ? splices.pop() : undefined;
      splices.push({
        start: adjacent?.start ?? index,
        end,
        items: [...(adjacent?.items ?? []), ...(added ? value : [])],
      });
    }
    index = end;
  }
  return splices;
}

/** Returns the offset edits that turn `before` into `after`, both split into lines or tokens. */
export function computeEdits(before: string[], after: string[], limits?: DiffLimits): TextEdit[] {
  let length = 0;
  const offsets = [0, ...before.map((item) => (length += item.length))];
  return diffSequences(before, after, limits).map(({ start, end, items }) => ({
    start: offsets[start] ?? length,
    end: offsets[end] ?? length,
    text: items.join(""),
  }));
}

/** The patch of one file, for `git apply`. `before` is null for a new file. */
export function createFilePatch(path: string, before: string | null, after: string): string {
  const { hunks } = structuredPatch("", "", before ?? "", after, "", "", { context: 3 });
  const lines = hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${formatHunkRange(oldStart, oldLines)} +${formatHunkRange(newStart, newLines)} @@`,
    ...lines,
  ]);
  const formatPath = (prefix: string): string =>
    /["\\ \t\n]/.test(path) ? JSON.stringify(prefix + path) : prefix + path;
  return [`--- ${before === null ? "/dev/null" : formatPath("a/")}`, `+++ ${formatPath("b/")}`, ...lines, ""].join(
    "\n",
  );
}

function formatHunkRange(start: number, lineCount: number): string {
  return `${lineCount === 0 ? start - 1 : start},${lineCount}`;
}
