import type { TextEdit } from "../../system/text-edits.js";
import type { SyntaxNode } from "../syntax/syntax-node.js";
import {
  getIndentAt,
  detectLineEnding,
  getLineStart,
  getNextLineStart,
  isAloneOnLine,
  isFirstOnLine,
} from "./whitespace.js";

/**
 * Edits the comma-separated `items` into `newItems`, where a node is a retained item (in its original order) and a
 * string is a new item. Preserves the layout: a single line, or one item per line. `emptyListOffset` is the insertion
 * offset if the list is empty.
 */
export function editList(
  text: string,
  items: readonly SyntaxNode[],
  newItems: readonly (SyntaxNode | string)[],
  emptyListOffset: number,
): TextEdit[] {
  const edits: TextEdit[] = [];
  let previous: SyntaxNode | undefined;
  let addedItems: string[] = [];
  for (const next of [...newItems, undefined]) {
    if (typeof next === "string") {
      addedItems.push(next);
      continue;
    }
    const removedItems = items.slice(previous ? items.indexOf(previous) + 1 : 0, next && items.indexOf(next));
    edits.push(...editGap(text, { previous, next, removedItems, addedItems }, emptyListOffset));
    previous = next;
    addedItems = [];
  }
  return edits;
}

/** The changes between two retained items. */
interface Gap {
  previous: SyntaxNode | undefined;
  next: SyntaxNode | undefined;
  removedItems: readonly SyntaxNode[];
  addedItems: string[];
}

function editGap(text: string, { previous, next, removedItems, addedItems }: Gap, emptyListOffset: number): TextEdit[] {
  const [first, last] = [removedItems[0], removedItems.at(-1)];
  const layoutNode = first ?? next ?? previous;
  const lineBreak =
    layoutNode && isAloneOnLine(text, layoutNode) && detectLineEnding(text) + getIndentAt(text, layoutNode.startIndex);
  const separator = `,${lineBreak || " "}`;
  const addedText = addedItems.join(separator);
  if (first && last) {
    if (addedItems.length > 0) return [{ start: first.startIndex, end: last.endIndex, text: addedText }];
    return [createItemRemoval(text, first, last, previous, next)];
  }
  const createInsertion = (start: number, insertedText: string): TextEdit[] => [
    { start, end: start, text: insertedText },
  ];
  if (addedItems.length === 0) return [];
  if (next) return createInsertion(next.startIndex, addedText + separator);
  if (!previous) return createInsertion(emptyListOffset, addedText);
  const restOfLine = /^\s*,[^\r\n]*/.exec(
    text.slice(previous.endIndex, getNextLineStart(text, previous.endIndex)),
  )?.[0];
  if (lineBreak && restOfLine)
    return createInsertion(previous.endIndex + restOfLine.length, `${lineBreak}${addedText},`);
  return createInsertion(previous.endIndex, separator + addedText);
}

function createItemRemoval(
  text: string,
  first: SyntaxNode,
  last: SyntaxNode,
  previous?: SyntaxNode,
  next?: SyntaxNode,
): TextEdit {
  const createDeletion = (start: number, end: number): TextEdit => ({ start, end, text: "" });
  if (!previous && !next) {
    const leadingWhitespace = /\s*$/.exec(text.slice(Math.max(0, first.startIndex - 200), first.startIndex))?.[0] ?? "";
    const trailingSeparator = /^[\s,]*/.exec(text.slice(last.endIndex))?.[0] ?? "";
    const followsOpeningBracket = "([{".includes(text[first.startIndex - leadingWhitespace.length - 1] ?? "");
    return createDeletion(
      first.startIndex - (followsOpeningBracket ? leadingWhitespace.length : 0),
      last.endIndex + trailingSeparator.length,
    );
  }
  if (isFirstOnLine(text, first) && isAloneOnLine(text, last)) {
    return createDeletion(getLineStart(text, first.startIndex), getNextLineStart(text, last.endIndex));
  }
  return next
    ? createDeletion(first.startIndex, next.startIndex)
    : createDeletion(previous?.endIndex ?? 0, last.endIndex);
}
