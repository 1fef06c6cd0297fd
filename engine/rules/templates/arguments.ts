import { parsePlaceholder } from "../../packs/pattern.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import { skipFix } from "../fix.js";

/** An existing item that is retained, or the source text of a new one. */
export type ArgumentItem = SyntaxNode | string;

export function getItemKey(item: SyntaxNode): string | undefined {
  return item.type === "keyword_argument" || item.type === "pair" ? item.namedChildren[0]?.text : undefined;
}

/** Whether the position of `item` in `list` is irrelevant. */
export function isKeyed(item: ArgumentItem, list: SyntaxNode): boolean {
  if (list.type === "dictionary") return true;
  if (typeof item === "string") return /^\w+=(?!=)|^\*\*/.test(item);
  return getItemKey(item) !== undefined || item.type === "dictionary_splat";
}

/** Returns, for each of `templateItems`, the item of `patternItems` that it replaces. */
export function matchTemplateItems(
  patternItems: readonly SyntaxNode[],
  templateItems: readonly SyntaxNode[],
): (SyntaxNode | undefined)[] {
  const origins: (SyntaxNode | undefined)[] = templateItems.map(() => undefined);
  const matchers: ((patternItem: SyntaxNode, templateItem: SyntaxNode) => boolean)[] = [
    (patternItem, templateItem) => patternItem.text === templateItem.text,
    (patternItem, templateItem) =>
      getItemKey(patternItem) !== undefined && getItemKey(patternItem) === getItemKey(templateItem),
    (patternItem, templateItem) => getItemKey(patternItem) !== undefined && getItemKey(templateItem) !== undefined,
    (patternItem, templateItem) =>
      isSinglePositional(patternItem) &&
      isSinglePositional(templateItem) &&
      patternItems.indexOf(patternItem) === templateItems.indexOf(templateItem),
  ];
  for (const isMatch of matchers) {
    templateItems.forEach((templateItem, index) => {
      origins[index] ??= patternItems.find(
        (patternItem) => !origins.includes(patternItem) && isMatch(patternItem, templateItem),
      );
    });
  }
  return origins;
}

function isSinglePositional(item: SyntaxNode): boolean {
  return getItemKey(item) === undefined && !parsePlaceholder(item)?.isVariadic;
}

/**
 * Keyword items keep their existing order, followed by new ones. Returns undefined if retained items would be
 * reordered.
 */
export function orderArguments(list: SyntaxNode, plannedItems: readonly ArgumentItem[]): ArgumentItem[] | undefined {
  const retainedItems = list.namedChildren.filter((item) => plannedItems.includes(item));
  const keyedItems: ArgumentItem[] = retainedItems.filter((item) => isKeyed(item, list));
  const splatIndex = keyedItems.findIndex((item) => typeof item !== "string" && item.type === "dictionary_splat");
  const addedItems = plannedItems.filter((item) => typeof item === "string" && isKeyed(item, list));
  keyedItems.splice(splatIndex === -1 ? keyedItems.length : splatIndex, 0, ...addedItems);
  const orderedItems = [...plannedItems.filter((item) => !isKeyed(item, list)), ...keyedItems];
  return orderedItems.filter((item) => typeof item !== "string").every((item, index) => item === retainedItems[index])
    ? orderedItems
    : undefined;
}

/**
 * Skips the fix if a positional argument would move while the code and the pattern differ in which arguments are
 * keywords.
 */
export function requireStablePositions(
  list: SyntaxNode,
  patternItems: readonly SyntaxNode[],
  getMatchedItems: (patternItem: SyntaxNode) => SyntaxNode[],
  orderedItems: readonly ArgumentItem[],
): void {
  const isPassedByPosition = (patternItem: SyntaxNode): boolean =>
    getItemKey(patternItem) !== undefined && getMatchedItems(patternItem).some((item) => !isKeyed(item, list));
  const isPassedByKeyword = (patternItem: SyntaxNode): boolean =>
    isSinglePositional(patternItem) &&
    !isKeyed(patternItem, list) &&
    getMatchedItems(patternItem).some((item) => isKeyed(item, list));
  const hasNewPosition = (item: ArgumentItem, position: number): boolean =>
    !isKeyed(item, list) && list.namedChildren[position] !== item;
  if (
    patternItems.some((patternItem) => isPassedByPosition(patternItem) || isPassedByKeyword(patternItem)) &&
    orderedItems.some(hasNewPosition)
  )
    skipFix();
}
