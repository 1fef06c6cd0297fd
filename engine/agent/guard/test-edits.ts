import { findImports } from "../../python/semantics/imports.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import { diffSequences, splitLines } from "../../system/diffs.js";
import { getLineNumber } from "../../system/text-edits.js";
import { findEnclosingStatements, getLineContentOffset } from "../fix-request.js";
import type { ProposedEdit } from "../record.js";
import { replaceLines } from "./line-replacement.js";
import { findAddedItems, isInModules } from "./policy.js";
import { rejectEdit, type ValidationContext } from "./types.js";

const ASSERTION_CALLEE_PATTERN = /(?:^|\.)(?:assert\w*|raises|warns)$/;
const PATCH_CALL_PATTERN = /\b(?:patch(?:\.\w+)?|monkeypatch\.\w+)\(/;

export interface TestFileScope {
  /** The lines that reference an upgraded library. */
  libraryLines: ReadonlySet<number>;
  /** The lines with a finding. The weakening check decides whether an assertion there keeps its meaning. */
  flaggedLines: ReadonlySet<number>;
}

/**
 * Rejects edits of a test file that change an assertion, or a statement that neither uses the library nor patches a
 * name. The weakening check sees only one file, so it would miss a changed expected value that another file imports.
 */
export function checkTestEdits(
  { root, request, read: parse, upgradedModules }: ValidationContext,
  proposals: readonly ProposedEdit[],
  { libraryLines, flaggedLines }: TestFileScope,
): void {
  const editedText = replaceLines(root.text, request.lines, proposals);
  const includesAnyLine = (start: number, end: number, lines: ReadonlySet<number>): boolean => {
    const [firstLine, lastLine] = [getLineNumber(root.text, start), getLineNumber(root.text, end - 1)];
    return [...lines].some((line) => firstLine <= line && line <= lastLine);
  };
  const [changedAssertion] = findAddedItems(
    findAssertions(parse(editedText)),
    findAssertions(root).filter((node) => !includesAnyLine(node.startIndex, node.endIndex, flaggedLines)),
    (node) => node.text.replace(/\n\s*/g, "\n"),
  );
  if (changedAssertion)
    rejectEdit(`The response changes the assertion on line ${getLineNumber(root.text, changedAssertion.startIndex)}.`);

  const libraryImports = findImports(root).filter(({ module }) => isInModules(module, upgradedModules));
  const usesLibrary = (line: number): boolean => {
    const statement = findEnclosingStatements(root, line).at(-1);
    if (!statement) return false;
    if (libraryImports.some((item) => item.statement === statement)) return true;
    const offset = getLineContentOffset(root.text, line);
    const decorator = statement.namedChildren.find(({ type, endIndex }) => type === "decorator" && offset < endIndex);
    const { startIndex, endIndex, namedChildren } = decorator ?? statement;
    const headerEnd = namedChildren.find(({ type }) => type === "block")?.startIndex;
    const text = root.text.slice(startIndex, headerEnd ?? endIndex).trimEnd();
    return (
      PATCH_CALL_PATTERN.test(text) ||
      includesAnyLine(startIndex, startIndex + text.length, libraryLines.union(flaggedLines))
    );
  };
  const oldLines = splitLines(root.text);
  for (const { start, end, items } of diffSequences(oldLines, splitLines(editedText))) {
    const changedLines = oldLines.slice(start, end).flatMap((text, index) => (text.trim() ? start + index + 1 : []));
    // An insertion belongs to the statement that follows it.
    const affectedLines = changedLines.length > 0 || !items.join("").trim() ? changedLines : [end + 1];
    const line = affectedLines.find((affectedLine) => !usesLibrary(affectedLine));
    if (line !== undefined)
      rejectEdit(`In a test, only a use of the library or a patch may change, and line ${line} is neither.`);
  }
}

function findAssertions(root: SyntaxNode): SyntaxNode[] {
  return root
    .descendantsOfType(["assert_statement", "call"])
    .filter(
      (node) => node.type !== "call" || ASSERTION_CALLEE_PATTERN.test(node.childForFieldName("function")?.text ?? ""),
    );
}
