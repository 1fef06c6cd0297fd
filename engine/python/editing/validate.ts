import { applyEdits, type TextEdit } from "../../system/text-edits.js";
import { IMPORT_TYPES } from "../semantics/imports.js";
import { isTestPath } from "../syntax/source-file.js";
import type { SyntaxParser, SyntaxNode } from "../syntax/syntax-node.js";
import { findWeakeningInEdit, type WeakeningKind } from "../weakening/find-weakening.js";
import { isInvalidLazyImport } from "./laziness.js";

interface EditCandidate {
  path: string;
  text: string;
  edits: readonly TextEdit[];
  /** A rule may rewrite the library's calls in a test. A model may only change the names in `replaced`. */
  by: "rule" | "agent";
  /** The dotted names that the edits migrate. */
  replaced?: readonly string[];
  /** The ranges that the edits must stay within, for edits that were not derived from the syntax tree. */
  spans?: readonly { start: number; end: number }[];
}

interface ValidationFailure {
  kind: "out_of_range" | "syntax" | "weakening";
  /** A sentence that describes the failure. */
  reason: string;
}

const KINDS_ALLOWED_FOR_RULES: WeakeningKind[] = ["changed_input", "changed_test"];

/** Returns the edited text, or a failure if the edits exceed their spans, add a syntax error or weaken a test. */
export function validateEdits(
  parser: SyntaxParser,
  candidate: EditCandidate,
): { text: string } | { failure: ValidationFailure } {
  const { text: before, edits, spans = [{ start: 0, end: before.length }] } = candidate;
  const sortedEdits = edits.toSorted((a, b) => a.start - b.start || a.end - b.end);
  const isOutOfBounds = (edit: TextEdit, index: number): boolean =>
    edit.start < (sortedEdits[index - 1]?.end ?? 0) ||
    !spans.some(({ start, end }) => start <= edit.start && edit.end <= end);
  if (sortedEdits.some(isOutOfBounds))
    return createValidationFailure("out_of_range", "The edit changes text outside the lines that it may change.");

  const text = applyEdits(before, edits);
  const errorCount = countSyntaxErrors(parser, text);
  if (errorCount > 0 && errorCount > countSyntaxErrors(parser, before))
    return createValidationFailure("syntax", "The edited file does not parse.");
  // Rules never add the exception handlers and patches that the detectors report in non-test files.
  const { path, by, replaced } = candidate;
  const findings =
    by === "rule" && !isTestPath(path)
      ? []
      : findWeakeningInEdit(parser.parse, { path, before, after: text, replaced });
  const weakening = findings.find(({ kind }) => by !== "rule" || !KINDS_ALLOWED_FOR_RULES.includes(kind));
  return weakening ? createValidationFailure("weakening", `The edit weakens a check. ${weakening.message}`) : { text };
}

/** Also counts argument lists and lazy imports that the grammar accepts but Python rejects. */
function countSyntaxErrors(parser: SyntaxParser, text: string): number {
  const tree = parser.parse(text);
  const hasParseError = tree.rootNode.hasError;
  tree.delete();
  const nodes = parser(text).descendantsOfType(["ERROR", "argument_list", ...IMPORT_TYPES]);
  const isInvalid = (node: SyntaxNode): boolean =>
    node.type === "ERROR" || hasInvalidArguments(node) || isInvalidLazyImport(node);
  return Number(hasParseError) + nodes.filter(isInvalid).length;
}

function hasInvalidArguments({ namedChildren: items }: SyntaxNode): boolean {
  const keywords = items.flatMap((item) => (item.type === "keyword_argument" ? [item.namedChildren[0]?.text] : []));
  const firstKeywordIndex = items.findIndex(({ type }) => type === "keyword_argument" || type === "dictionary_splat");
  const misplacedArguments =
    firstKeywordIndex === -1
      ? []
      : items.slice(firstKeywordIndex).filter(({ type }) => !/^keyword_argument$|_splat$/.test(type));
  return misplacedArguments.length > 0 || new Set(keywords).size < keywords.length;
}

function createValidationFailure(kind: ValidationFailure["kind"], reason: string): { failure: ValidationFailure } {
  return { failure: { kind, reason } };
}
