import { getLibraryName, parsePlaceholder } from "../../packs/pattern.js";
import { getBoundNodes, getPairedNodes } from "../../scan/patterns/match-state.js";
import { getLastSegment, getParentName } from "../../scan/patterns/name-resolution.js";
import { unwrapNode, getTextBetweenChildren, hasKind, getCanonicalType } from "../../scan/patterns/node-kinds.js";
import { getDecoratorNodes, unwrapDecorated } from "../../scan/patterns/unify.js";
import {
  getIndentAt,
  detectLineEnding,
  getLineStart,
  getNextLineStart,
  isAloneOnLine,
  getEnclosingStatement,
} from "../../python/editing/whitespace.js";
import { editList } from "../../python/editing/list-edits.js";
import { getArgumentNodes } from "../../python/semantics/signature.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { TextEdit } from "../../system/text-edits.js";
import {
  orderArguments,
  requireStablePositions,
  getItemKey,
  matchTemplateItems,
  type ArgumentItem,
} from "./arguments.js";
import { skipFix, createNodeEdit } from "../fix.js";
import { renderTemplate, renderTemplateAt, type TemplateContext } from "./template.js";

/** Returns edits of `node` only where `template` differs from the `pattern` that matched it. */
export function diffTemplate(
  context: TemplateContext,
  pattern: SyntaxNode,
  template: SyntaxNode,
  node: SyntaxNode,
): TextEdit[] {
  if (pattern.text === template.text) return [];
  const [oldName, newName] = [pattern, template].map((tree) => getLibraryName(tree, context.pack.roots));
  const attributeNode = node.childForFieldName("attribute");
  if (oldName && newName && attributeNode && getParentName(oldName) === getParentName(newName))
    return [createNodeEdit(attributeNode, getLastSegment(newName))];
  const { followed } = context.matchState;
  const isFollowedRead = followed?.read === node && !parsePlaceholder(pattern);
  const edits =
    oldName || newName || containsCall(pattern, template) || containsCall(template, pattern)
      ? undefined
      : diffChildren(context, pattern, template, isFollowedRead ? followed.value : node);
  return edits ?? [replaceEntireNode(context, template, node)];
}

/** Whether `inner` is a call that also occurs within `outer`. */
function containsCall(outer: SyntaxNode, inner: SyntaxNode): boolean {
  return inner.type === "call" && outer.descendantsOfType("call").some(({ text }) => text === inner.text);
}

function diffChildren(
  context: TemplateContext,
  pattern: SyntaxNode,
  template: SyntaxNode,
  node: SyntaxNode,
): TextEdit[] | undefined {
  if (pattern.type.endsWith("_definition")) return diffDefinition(context, pattern, template, node);
  if (pattern.type !== template.type || pattern.namedChildren.length === 0 || pattern.type === "string")
    return undefined;
  if (pattern.type === "call") return diffCall(context, pattern, template, node);
  if (["parameters", "argument_list", "dictionary", "list"].includes(pattern.type)) {
    return diffList(context, pattern.namedChildren, template.namedChildren, node);
  }
  if (pattern.type === "keyword_argument" && node.type !== "keyword_argument") {
    return diffPairs(context, pattern.namedChildren.slice(1), template.namedChildren.slice(1));
  }
  if (getTextBetweenChildren(pattern).join() !== getTextBetweenChildren(template).join()) return undefined;
  return diffPairs(context, pattern.namedChildren, template.namedChildren);
}

function diffPairs(
  context: TemplateContext,
  patternItems: readonly SyntaxNode[],
  templateItems: readonly SyntaxNode[],
): TextEdit[] | undefined {
  const edits = patternItems.map((patternItem, index) => {
    const [patternNode, template] = [unwrapNode(patternItem), unwrapNode(templateItems[index] ?? patternItem)];
    if (patternNode.text === template.text) return [];
    const [node, ...otherNodes] = getPairedNodes(context.matchState, patternNode) ?? [];
    const isSingle = node && otherNodes.length === 0 && !parsePlaceholder(template)?.isVariadic;
    return isSingle ? diffTemplate(context, patternNode, template, node) : undefined;
  });
  return edits.every((pairEdits) => pairEdits !== undefined) ? edits.flat() : undefined;
}

function diffCall(
  context: TemplateContext,
  pattern: SyntaxNode,
  template: SyntaxNode,
  call: SyntaxNode,
): TextEdit[] | undefined {
  const [callee, argumentList] = call.namedChildren;
  const calleeEdits =
    callee && diffPairs(context, pattern.namedChildren.slice(0, 1), template.namedChildren.slice(0, 1));
  if (!calleeEdits || !argumentList) return undefined;
  // A different callee may not accept the keyword by which an argument was passed.
  const isPassedByKeyword = (patternNode: SyntaxNode): boolean =>
    !getItemKey(patternNode) &&
    getPairedNodes(context.matchState, unwrapNode(patternNode))?.[0]?.parent?.type === "keyword_argument";
  if (calleeEdits.length > 0 && getArgumentNodes(pattern).some(isPassedByKeyword)) return undefined;
  if (pattern.namedChildren[1]?.text === template.namedChildren[1]?.text) return calleeEdits;
  const argumentEdits =
    argumentList.type === "argument_list" &&
    diffList(context, getArgumentNodes(pattern), getArgumentNodes(template), argumentList);
  return argumentEdits ? [...calleeEdits, ...argumentEdits] : undefined;
}

/** Returns undefined if the items are reordered, in which case the entire list must be replaced. */
function diffList(
  context: TemplateContext,
  patternItems: readonly SyntaxNode[],
  templateItems: readonly SyntaxNode[],
  list: SyntaxNode,
): TextEdit[] | undefined {
  const { text } = context.target.file;
  const items = list.namedChildren;
  const getMatchedItems = (patternNode: SyntaxNode): SyntaxNode[] =>
    (getPairedNodes(context.matchState, unwrapNode(patternNode)) ?? []).flatMap(
      (node) => items.find((item) => item.contains(node)) ?? [],
    );
  const edits: TextEdit[] = [];
  const origins = matchTemplateItems(patternItems, templateItems);
  const plannedItems = templateItems.flatMap((template, index): ArgumentItem[] => {
    const origin = origins[index];
    if (!origin)
      return [renderTemplate(context, template, getIndentAt(text, (items[0] ?? list).startIndex))].filter(Boolean);
    edits.push(...(diffPairs(context, [origin], [template]) ?? skipFix()));
    return getMatchedItems(origin);
  });
  const variadicNodes = templateItems
    .filter((template) => parsePlaceholder(template)?.isVariadic)
    .flatMap((variadicItem) => getBoundNodes(context.matchState, parsePlaceholder(variadicItem)?.name ?? "") ?? []);
  const keywords = [...templateItems, ...variadicNodes].flatMap((item) => getItemKey(item) ?? []);
  if (new Set(keywords).size < keywords.length) skipFix();
  const orderedItems = orderArguments(list, plannedItems);
  requireStablePositions(list, patternItems, getMatchedItems, orderedItems ?? plannedItems);
  return orderedItems && [...edits, ...editList(text, items, orderedItems, list.startIndex + 1)];
}

function diffDefinition(
  context: TemplateContext,
  pattern: SyntaxNode,
  template: SyntaxNode,
  node: SyntaxNode,
): TextEdit[] | undefined {
  const [oldDefinition, newDefinition] = [unwrapDecorated(pattern), unwrapDecorated(template)];
  const serializeFields = (definition: SyntaxNode): string => definition.namedChildren.map(({ field }) => field).join();
  if (oldDefinition.type !== newDefinition.type || serializeFields(oldDefinition) !== serializeFields(newDefinition))
    return undefined;
  const childEdits = diffPairs(context, oldDefinition.namedChildren, newDefinition.namedChildren) ?? skipFix();
  const { text } = context.target.file;
  const indent = getIndentAt(text, node.startIndex);
  const [oldDecorators, newDecorators] = [getDecoratorNodes(oldDefinition), getDecoratorNodes(newDefinition)];
  const removedDecorators = oldDecorators
    .slice(newDecorators.length)
    .flatMap((decorator) => getPairedNodes(context.matchState, decorator) ?? []);
  // New decorators go directly above the definition, below the existing ones.
  const start = unwrapDecorated(node).startIndex;
  const addedDecorators = newDecorators
    .slice(oldDecorators.length)
    .map((decorator) => renderTemplate(context, decorator, indent).trimEnd())
    .filter((code) => !getDecoratorNodes(node).some((decorator) => decorator.text.split(/\s/, 1)[0] === code));
  return [
    ...(diffPairs(context, oldDecorators.slice(0, newDecorators.length), newDecorators) ?? skipFix()),
    ...removedDecorators.map((decorator) => deleteNodeLines(text, decorator.namedChildren[0] ?? decorator)),
    ...addedDecorators.map((code) => ({ start, end: start, text: code + detectLineEnding(text) + indent })),
    ...childEdits,
  ];
}

function deleteNodeLines(text: string, node: SyntaxNode): TextEdit {
  return { start: getLineStart(text, node.startIndex), end: getNextLineStart(text, node.endIndex), text: "" };
}

function replaceEntireNode(context: TemplateContext, template: SyntaxNode, node: SyntaxNode): TextEdit {
  const { text } = context.target.file;
  const isStatement =
    /_statement$|_definition$|assignment$|^module$/.test(template.type) && node.type !== "keyword_argument";
  if (!isStatement) {
    const canBeTarget = ["identifier", "attribute", "subscript"].includes(getCanonicalType(template));
    return hasKind(node, "target") && !canBeTarget
      ? skipFix()
      : createNodeEdit(node, renderTemplateAt(context, template, node));
  }
  const statement = getEnclosingStatement(node);
  if (unwrapNode(unwrapDecorated(statement)) !== unwrapNode(unwrapDecorated(node))) skipFix();
  const code = renderTemplate(context, template, getIndentAt(text, statement.startIndex));
  if (/\n|^(?:with|if|for|try)\b/.test(code) && !isAloneOnLine(text, statement)) skipFix();
  if (code !== "") return createNodeEdit(statement, code);
  const canDeleteStatement = statement.parent?.type === "module" || statement.parent?.namedChildren.length !== 1;
  return canDeleteStatement && isAloneOnLine(text, statement)
    ? deleteNodeLines(text, statement)
    : createNodeEdit(statement, "pass");
}
