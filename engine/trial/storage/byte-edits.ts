import * as z from "zod";
import { computeEdits, splitLines } from "../../system/diffs.js";
import { applyEdits, type TextEdit } from "../../system/text-edits.js";

/**
 * Only the changed tokens of an edited file are stored, because the rest may contain a secret. Offsets are in bytes,
 * and `text` is Latin-1: one character per byte.
 */
export const byteEditsSchema = z.array(z.object({ start: z.int(), end: z.int(), text: z.string() }));

const DIFF_LIMITS = { maxEditLength: 2000 };

export function computeByteEdits(before: Buffer, after: Buffer): TextEdit[] {
  const oldText = before.toString("latin1");
  const splitTokens = (text: string): string[] => text.match(/\w+|[^]/g) ?? [];
  return computeEdits(splitLines(oldText), splitLines(after.toString("latin1")), DIFF_LIMITS).flatMap((hunk) =>
    computeEdits(splitTokens(oldText.slice(hunk.start, hunk.end)), splitTokens(hunk.text), DIFF_LIMITS).map(
      ({ start, end, text }) => ({ start: hunk.start + start, end: hunk.start + end, text }),
    ),
  );
}

export function applyByteEdits(before: Buffer, byteEdits: readonly TextEdit[]): Buffer {
  return Buffer.from(applyEdits(before.toString("latin1"), byteEdits), "latin1");
}
