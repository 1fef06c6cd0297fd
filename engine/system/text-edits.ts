/** Replaces the UTF-16 offsets from `start` up to `end`. */
export interface TextEdit {
  start: number;
  end: number;
  text: string;
}

/** Applies edits that do not overlap. Insertions at one offset keep their order. */
export function applyEdits(text: string, edits: readonly TextEdit[]): string {
  let result = "";
  let offset = 0;
  for (const edit of edits.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    if (edit.start < offset) throw new Error(`Two edits overlap at offset ${edit.start}.`);
    result += text.slice(offset, edit.start) + edit.text;
    offset = edit.end;
  }
  return result + text.slice(offset);
}

/** The edit that turns `before` into `after`, excluding their common prefix and suffix. */
export function computeSingleEdit(before: string, after: string): TextEdit {
  const minLength = Math.min(before.length, after.length);
  let [start, suffixLength] = [0, 0];
  while (start < minLength && before.charCodeAt(start) === after.charCodeAt(start)) start++;
  while (
    suffixLength < minLength - start &&
    before.charCodeAt(before.length - 1 - suffixLength) === after.charCodeAt(after.length - 1 - suffixLength)
  )
    suffixLength++;
  return { start, end: before.length - suffixLength, text: after.slice(start, after.length - suffixLength) };
}

/** The 1-based number of the line that contains `offset`. */
export function getLineNumber(text: string, offset: number): number {
  let line = 1;
  for (let end = text.indexOf("\n"); end !== -1 && end < offset; end = text.indexOf("\n", end + 1)) line++;
  return line;
}
