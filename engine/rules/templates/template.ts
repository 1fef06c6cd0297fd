import type { Pack } from "../../packs/types.js";
import { isReference, getLibraryName, parsePlaceholder, restoreDollarSigns } from "../../packs/pattern.js";
import { getBoundNodes, type MatchState } from "../../scan/patterns/match-state.js";
import { unwrapNode, getTextBetweenChildren, hasKind } from "../../scan/patterns/node-kinds.js";
import { isBuiltin } from "../../python/semantics/builtins.js";
import {
  getIndentAt,
  detectIndentUnit,
  detectLineEnding,
  reindentCode,
  hasUnbracketedNewline,
} from "../../python/editing/whitespace.js";
import { getParameterIdentifier } from "../../python/semantics/signature.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import { applyEdits, type TextEdit } from "../../system/text-edits.js";
import { isKeyed, getItemKey } from "./arguments.js";
import { skipFix, type RewriteTarget } from "../fix.js";
import { needsParentheses } from "./precedence.js";
import type { NameQualifier } from "../name-qualifier.js";

/** The inputs for rendering a template. */
export interface TemplateContext {
  target: RewriteTarget;
  pack: Pack;
  qualifier: NameQualifier;
  matchState: MatchState;
  /** The node that the pattern matched. */
  matchedNode: SyntaxNode;
  /** The names of the new variables, by placeholder. */
  freshNames: ReadonlyMap<string, string>;
  /** The edits within placeholder bindings. They are applied wherever the bound text is copied. */
  innerEdits: readonly TextEdit[];
  /** The source nodes that have been copied into rendered text. Rendering appends to it. */
  copiedNodes: SyntaxNode[];
}

const BRACKETED_NODE_TYPES = [
  "argument_list",
  "list",
  "tuple",
  "set",
  "dictionary",
  "parenthesized_expression",
  "parameters",
];
const TEMPLATE_INDENT_WIDTH = 4;

/** Renders `template` as a replacement for `slot`, parenthesized if necessary. */
export function renderTemplateAt(context: TemplateContext, template: SyntaxNode, slot: SyntaxNode): string {
  const code = renderTemplate(context, template, getIndentAt(context.target.file.text, slot.startIndex));
  const expression = findSourceNodes(context, template)?.[0] ?? template;
  return needsParentheses(expression, slot) ||
    (hasUnbracketedNewline(code) && isUnbracketedExpression(expression, slot))
    ? `(${code})`
    : code;
}

function isUnbracketedExpression(expression: SyntaxNode, slot: SyntaxNode): boolean {
  const isExpression = !/statement$|definition$|assignment$|^module$|^block$|^decorator$/.test(expression.type);
  return isExpression && !slot.closest(...BRACKETED_NODE_TYPES, "subscript");
}

/** Renders `template` for a line that is indented by `indent`. */
export function renderTemplate(context: TemplateContext, template: SyntaxNode, indent: string): string {
  const { text } = context.target.file;
  const templateText = (template.closest("module") ?? template).text;
  const getIndentWidth = (node: SyntaxNode): number => getIndentAt(templateText, node.startIndex).length;
  const getIndent = (indentWidth: number): string =>
    indent +
    detectIndentUnit(text).repeat(
      Math.max(0, Math.round((indentWidth - getIndentWidth(template)) / TEMPLATE_INDENT_WIDTH)),
    );
  const formatGap = (gap: string): string =>
    restoreDollarSigns(gap).replace(
      /\n( *)(?!\n)|\n/g,
      (_, spaces?: string) => detectLineEnding(text) + (spaces === undefined ? "" : getIndent(spaces.length)),
    );

  const renderNode = (node: SyntaxNode): string => {
    const sourceNodes = findSourceNodes(context, node);
    if (sourceNodes)
      return copySourceText(context, node, sourceNodes, getIndent(getIndentWidth(node)), node !== template);
    const placeholder = parsePlaceholder(node);
    if (placeholder) return context.freshNames.get(placeholder.name) ?? skipFix();
    const name = getLibraryName(node, context.pack.roots);
    if (name) return context.qualifier.qualifyName(name);
    if (node.type === "string" && hasKind(node, "string"))
      return normalizeQuotes(context, restoreDollarSigns(node.text));
    if (isReference(node) && isBuiltin(node.text)) return context.qualifier.qualifyName(`builtins.${node.text}`);
    if (node.type === "argument_list" && hasPositionalAfterKeyword(context, node))
      return `(${renderPositionalFirst(node).join(", ")})`;
    return joinParts(getTextBetweenChildren(node).map(formatGap), node.namedChildren.map(renderNode), node);
  };
  const renderPositionalFirst = (list: SyntaxNode): string[] => {
    const renderItem = (item: SyntaxNode): string[] =>
      findSourceNodes(context, item)?.map((sourceNode) =>
        copySourceText(context, item, [sourceNode], indent, true),
      ) ?? [renderNode(item)];
    const items = list.namedChildren.flatMap(renderItem).filter(Boolean);
    return items.toSorted((a, b) => Number(isKeyed(a, list)) - Number(isKeyed(b, list)));
  };
  return renderNode(template);
}

/** Detects `f(new=1, $$rest)` where `$$rest` has positional arguments, which must be moved first. */
function hasPositionalAfterKeyword(context: TemplateContext, list: SyntaxNode): boolean {
  const keyedFlags = list.namedChildren
    .flatMap((item) => findSourceNodes(context, item) ?? [item])
    .map((item) => isKeyed(item, list));
  return (
    keyedFlags.includes(true) &&
    keyedFlags.lastIndexOf(false) > keyedFlags.indexOf(true) &&
    list.namedChildren.some((item) => getItemKey(item))
  );
}

/** Interleaves `parts` with `gaps`. An empty part is omitted together with its separator. */
function joinParts(gaps: string[], parts: string[], node: SyntaxNode): string {
  const nonEmptyParts = parts.flatMap((part, index) => (part === "" ? [] : [{ part, gap: gaps[index] ?? "" }]));
  if (nonEmptyParts.length === 0 && parts.length > 0) {
    return node.type === "block" ? "pass" : (gaps[0] ?? "").trimEnd() + (gaps.at(-1) ?? "").replace(/^[\s,]+/, "");
  }
  return (
    nonEmptyParts.map(({ part, gap }, index) => (index === 0 ? (gaps[0] ?? "") : gap) + part).join("") +
    (gaps.at(-1) ?? "")
  );
}

/** Returns the source nodes to copy for `template`: a placeholder's binding, or the match of identical pattern text. */
function findSourceNodes(
  { matchState, pack }: TemplateContext,
  template: SyntaxNode,
): readonly SyntaxNode[] | undefined {
  const placeholder = parsePlaceholder(template);
  const boundNodes = placeholder && getBoundNodes(matchState, placeholder.name);
  if (boundNodes) return boundNodes;
  const canRepeat = placeholder ?? getLibraryName(template, pack.roots) ?? template.type === "call";
  return canRepeat ? matchState.pairs.find(([patternNode]) => patternNode.text === template.text)?.[1] : undefined;
}

function copySourceText(
  context: TemplateContext,
  template: SyntaxNode,
  nodes: readonly SyntaxNode[],
  indent: string,
  isNested: boolean,
): string {
  const { text } = context.target.file;
  const getSourceText = (first: SyntaxNode, last = first): string => {
    const [start, end] = [first.startIndex, last.endIndex];
    const innerEdits = context.innerEdits.filter((edit) => start <= edit.start && edit.end <= end);
    const shiftedEdits = innerEdits.map((edit) => ({ ...edit, start: edit.start - start, end: edit.end - start }));
    return reindentCode(applyEdits(text.slice(start, end), shiftedEdits), getIndentAt(text, start), indent);
  };
  context.copiedNodes.push(...nodes);
  const [first, last] = [nodes[0], nodes.at(-1)];
  if (!first || !last) return "";
  if (first.parent?.type === "parameters" && template.parent?.type !== "parameters") {
    return nodes.map((node) => getParameterIdentifier(node)?.text).join(", ");
  }
  if (!parsePlaceholder(template)?.isVariadic) {
    const code = getSourceText(first);
    const isUnbracketedMultiline =
      hasUnbracketedNewline(code) &&
      first.startIndex !== context.matchedNode.startIndex &&
      isUnbracketedExpression(first, template);
    return isNested && (needsParentheses(first, template) || isUnbracketedMultiline) ? `(${code})` : code;
  }
  const isInBlock = template.type === "expression_statement" || template.parent?.type === "expression_statement";
  if (isInBlock && first.parent?.type === "block") return getSourceText(first, last);
  const templateText = (template.closest("module") ?? template).text;
  const isOnOwnLine = /\n\s*$/.test(templateText.slice(0, template.startIndex));
  const items = nodes.map((node) => getSourceText(node)).filter(Boolean);
  return items.join(isOnOwnLine ? `,${detectLineEnding(text)}${indent}` : ", ");
}

/** Requotes a plain `literal` with the file's most common quote, or the one that an enclosing f-string does not use. */
function normalizeQuotes({ target, matchedNode }: TemplateContext, literal: string): string {
  const content = /^(["'])([^"'\\]*)\1$/.exec(literal)?.[2];
  if (content === undefined) return literal;
  const getQuote = (node: SyntaxNode): string => node.text.at(-1) ?? "";
  const enclosingStringStart = matchedNode.closest("interpolation")?.parent?.namedChildren[0];
  const stringStarts = target.file.getNodes("string_start").filter((start) => !/["']{3}$/.test(start.text));
  const useSingleQuotes = enclosingStringStart
    ? getQuote(enclosingStringStart) === '"'
    : stringStarts.filter((start) => getQuote(start) === "'").length * 2 > stringStarts.length;
  return useSingleQuotes ? `'${content}'` : `"${content}"`;
}

/** Whether `template` evaluates a non-trivial expression more often than `pattern` did. */
export function duplicatesEvaluation(
  { matchState }: TemplateContext,
  pattern: SyntaxNode,
  template: SyntaxNode,
): boolean {
  const countUses = (tree: SyntaxNode, name: string): number =>
    tree.descendantsOfType("identifier").filter((node) => parsePlaceholder(node)?.name === name).length;
  return matchState.bindings.some(
    ([name, nodes]) =>
      countUses(template, name) > Math.max(1, countUses(pattern, name)) &&
      !nodes.every((node) => hasKind(unwrapNode(node), "simple")),
  );
}
