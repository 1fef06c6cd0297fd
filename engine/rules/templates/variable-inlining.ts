import {
  findComments,
  getEnclosingStatement,
  getLineStart,
  getNextLineStart,
  isAloneOnLine,
} from "../../python/editing/whitespace.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { FollowedVariable } from "../../scan/patterns/match-state.js";
import type { TextEdit } from "../../system/text-edits.js";
import { skipFix } from "../fix.js";
import type { TemplateContext } from "./template.js";

/** Expressions and statements that evaluate a part conditionally or repeatedly. */
const DEFERRED_TYPE_PATTERN = /_comprehension$|^generator_expression$|^conditional_expression$|^boolean_op|^while_/;

/**
 * For a match that followed a variable, returns the edit that deletes its assignment if `edits` inline its value.
 * Skips the fix if `edits` would change what another read sees, or the order of evaluation.
 */
export function createInliningEdits(
  { target, matchState, copiedNodes }: TemplateContext,
  edits: TextEdit[],
): TextEdit[] {
  if (!matchState.followed) return [];
  const { read, value, statement, isSingleUse } = matchState.followed;
  const isValueEdited = edits.some(({ start, end }) => value.startIndex <= start && end <= value.endIndex);
  const isValueCopied = copiedNodes.some((node) => value.contains(node));
  const isReadRemoved =
    edits.some(({ start, end }) => start <= read.startIndex && read.endIndex <= end) &&
    !copiedNodes.some((node) => node.contains(read));
  if (isValueEdited) {
    const isSelfContained = copiedNodes.every((node) => value.contains(node));
    return isSingleUse && isSelfContained && !isReadRemoved ? [] : skipFix();
  }
  if (!isValueCopied && !isReadRemoved) return [];
  const { text } = target.file;
  const [start, end] = [getLineStart(text, statement.startIndex), getNextLineStart(text, statement.endIndex)];
  const canDeleteLines = isAloneOnLine(text, statement) && findComments(text.slice(start, end)).length === 0;
  return isSingleUse && isReadRemoved && canDeleteLines && isReadImmediately(matchState.followed)
    ? [{ start, end, text: "" }]
    : skipFix();
}

/** Whether the next statement evaluates `read` exactly once, before any call. */
function isReadImmediately({ read, statement }: FollowedVariable): boolean {
  const readingStatement = getEnclosingStatement(read);
  const siblings = statement.parent?.namedChildren ?? [];
  if (siblings[siblings.indexOf(statement) + 1] !== readingStatement) return false;
  for (let node: SyntaxNode | null = read; node && readingStatement.contains(node); node = node.parent) {
    if (DEFERRED_TYPE_PATTERN.test(node.type) || /^(?:elif|except)_clause$/.test(node.type)) return false;
  }
  return readingStatement.descendantsOfType(["call", "await"]).every(({ endIndex }) => endIndex > read.startIndex);
}
