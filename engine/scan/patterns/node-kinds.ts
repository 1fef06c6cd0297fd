import type { NodeKind } from "../../packs/schema.js";
import { memoize, memoizeWeakly } from "../../python/syntax/memoize.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";

const WRAPPER_TYPES = new Set(["type", "parenthesized_expression", "expression_statement", "as_pattern_target"]);

/** The grammar uses different node types for some expressions when they are annotations or assignment targets. */
const CANONICAL_TYPES: Record<string, string> = {
  generic_type: "subscript",
  union_type: "binary_operator",
  member_type: "attribute",
  pattern_list: "tuple",
  tuple_pattern: "tuple",
  expression_list: "tuple",
};

/** Removes parentheses and other wrapper nodes that do not affect semantics. */
export function unwrapNode(node: SyntaxNode): SyntaxNode {
  const [first, second] = node.namedChildren;
  return first && !second && WRAPPER_TYPES.has(node.type) ? unwrapNode(first) : node;
}

/** In a pattern, `name=value` with no spaces is a keyword argument. */
export function getPatternType(pattern: SyntaxNode): string {
  return pattern.type === "assignment" && /^[^\s:]+=\S/.test(pattern.text)
    ? "keyword_argument"
    : getCanonicalType(pattern);
}

export function getCanonicalType(node: SyntaxNode): string {
  return CANONICAL_TYPES[node.type] ?? node.type;
}

export function getGrammarTypes(type: string): string[] {
  return [type, ...Object.keys(CANONICAL_TYPES).filter((grammarType) => CANONICAL_TYPES[grammarType] === type)];
}

export function getMatchableChildren(node: SyntaxNode): readonly SyntaxNode[] {
  if (node.type !== "generic_type") return node.namedChildren;
  return node.namedChildren.flatMap((child) => (child.type === "type_parameter" ? child.namedChildren : [child]));
}

/** Returns the text before, between and after the named children of `node`. */
export function getTextBetweenChildren(node: SyntaxNode): string[] {
  const { text, startIndex } = node;
  const ends = [0, ...node.namedChildren.map((child) => child.endIndex - startIndex)];
  return ends.map((end, index) => text.slice(end, (node.namedChildren[index]?.startIndex ?? Infinity) - startIndex));
}

const compileRegex = memoize((source: string) => new RegExp(source));
const getCachedTextTester = memoizeWeakly((node: SyntaxNode) =>
  memoize((source: string) => compileRegex(source).test(node.text)),
);

/** Results for long nodes are cached, because a class or file is tested once per match in it. */
export function hasText(nodes: readonly SyntaxNode[], regex: string): boolean {
  const [first, second] = nodes;
  if (first && !second && isLongNode(first)) return getCachedTextTester(first)(regex);
  return compileRegex(regex).test(nodes.map((node) => node.text).join(", "));
}

export function isLongNode({ startIndex, endIndex }: SyntaxNode): boolean {
  return endIndex - startIndex > 500;
}

export function hasKind(wrappedNode: SyntaxNode, kind: NodeKind): boolean {
  const node = unwrapNode(wrappedNode);
  const type = getCanonicalType(node);
  const isTemplate = /^r?t/i.test(node.text);
  const prefix = type.endsWith("string") && !isTemplate ? (/^\w*/.exec(node.text)?.[0].toLowerCase() ?? "") : undefined;
  const hasInterpolation = (): boolean => node.descendantsOfType("interpolation").length > 0;
  switch (kind) {
    case "string":
      return prefix !== undefined && !prefix.includes("b") && !hasInterpolation();
    case "fstring":
      return prefix !== undefined && hasInterpolation();
    case "bytes":
      return prefix?.includes("b") ?? false;
    case "number":
      return /^[-+]?\.?\d[\w.]*(?:e[-+]\d+)?$/i.test(node.text) && type !== "attribute";
    case "constant":
      return ["true", "false", "none", "ellipsis"].includes(type);
    case "literal":
      return (["string", "bytes", "number", "constant"] as const).some((literalKind) => hasKind(node, literalKind));
    case "dict":
      return type === "dictionary";
    case "comprehension":
      return type.endsWith("_comprehension") || type === "generator_expression";
    case "name":
      return type === "identifier";
    case "simple":
      return isSideEffectFree(node);
    case "keyword":
      return type === "keyword_argument";
    case "splat":
      return /_splat(?:_pattern)?$/.test(type) || node.text.startsWith("*");
    case "statement":
      return wrappedNode.type === "expression_statement" || wrappedNode.parent?.type === "expression_statement";
    case "target":
      return isAssignmentTarget(wrappedNode);
    case "async":
      return /^async\b/.test(node.text);
    default:
      return type === kind;
  }
}

/** Whether evaluating `node` twice is equivalent to evaluating it once. */
function isSideEffectFree(node: SyntaxNode): boolean {
  return node.descendantsOfType(["call", "await", "yield", "named_expression", "generator_expression"]).length === 0;
}

function isAssignmentTarget(node: SyntaxNode): boolean {
  const { parent } = node;
  if (!parent) return false;
  if (getCanonicalType(parent) === "tuple" || parent.type === "list_pattern") return isAssignmentTarget(parent);
  if (parent.type === "delete_statement" || parent.type === "as_pattern_target") return true;
  return node.field === "left" && /assignment$|^for_/.test(parent.type);
}
