import { getCanonicalType } from "../../scan/patterns/node-kinds.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";

/** From the lowest precedence to the highest. */
const PRECEDENCE_LEVELS = [
  ["yield", "named_expression", "expression_list"],
  ["lambda"],
  ["conditional_expression"],
  ["or"],
  ["and"],
  ["not_operator"],
  ["comparison_operator"],
  ["|"],
  ["^"],
  ["&"],
  ["<<", ">>"],
  ["+", "-"],
  ["*", "/", "//", "%", "@"],
  ["unary_operator"],
  ["**"],
  ["await"],
  ["integer"],
];
const ATOM_PRECEDENCE = PRECEDENCE_LEVELS.length;

function getPrecedence(node: SyntaxNode): number {
  const isInfix = getCanonicalType(node) === "binary_operator" || node.type === "boolean_operator";
  const level = PRECEDENCE_LEVELS.findIndex((names) => names.includes(isInfix ? node.operator : node.type));
  return level === -1 ? ATOM_PRECEDENCE : level;
}

/** Whether `expression` must be parenthesized to preserve its grouping when it replaces `slot`. */
export function needsParentheses(expression: SyntaxNode, slot: SyntaxNode): boolean {
  const parent = slot.parent;
  const level = getPrecedence(expression);
  if (!parent || level === ATOM_PRECEDENCE) return false;
  const isFirstChild = parent.namedChildren[0] === slot;
  if (["attribute", "call", "subscript"].includes(parent.type) && isFirstChild) return true;
  if (parent.type.endsWith("_splat") || parent.type === "interpolation") return level < 7;
  const parentLevel = getPrecedence(parent);
  if (parentLevel === ATOM_PRECEDENCE || parentLevel === 0)
    return level === 0 && !/statement$|assignment$|^parenthesized/.test(parent.type);
  const isLeftAssociativeOperand =
    isFirstChild && parent.childForFieldName("right") !== null && parent.operator !== "**";
  return (
    level < parentLevel || (level === parentLevel && !isLeftAssociativeOperand && parent.type !== "boolean_operator")
  );
}
