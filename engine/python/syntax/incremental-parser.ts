import { Edit, type Point } from "web-tree-sitter";
import { computeSingleEdit, getLineNumber } from "../../system/text-edits.js";
import {
  END_SLOT,
  flattenTree,
  getGrammarNames,
  getTypeName,
  isStatementListType,
  RECORD_LENGTH,
  SIZE_SLOT,
  START_SLOT,
  type FindReusableRecords,
  type GrammarNames,
} from "./flat-tree.js";
import type { Tree } from "./parser.js";
import type { SyntaxNode, SyntaxParser } from "./syntax-node.js";

/** Parses successive versions of a text, in time roughly proportional to the size of each edit. */
export class IncrementalParser {
  private previous: { text: string; tree: Tree; records: Int32Array } | undefined;

  constructor(private readonly parser: SyntaxParser) {}

  read(text: string): SyntaxNode {
    const { previous } = this;
    const edit = previous && computeTreeEdit(previous.text, text);
    if (edit) previous.tree.edit(edit);
    const tree = this.parser.parse(text, previous?.tree);
    const findReusableRecords = edit && createRecordFinder(getGrammarNames(tree.language), previous.records, edit);
    const flatTree = flattenTree(tree, text.length, findReusableRecords);
    this.reset();
    this.previous = { text, tree, records: flatTree.records };
    return this.parser(text, flatTree);
  }

  reset(): void {
    this.previous?.tree.delete();
    this.previous = undefined;
  }
}

/** `records` describes the text before `edit`. A statement with a syntax error in either tree is not reused. */
function createRecordFinder(names: GrammarNames, records: Int32Array, edit: Edit): FindReusableRecords {
  const unchangedStatements = findUnchangedStatements(names, records, edit);
  return (cursor) => {
    const statement = unchangedStatements.get(cursor.startIndex);
    if (!statement || getTypeName(names, statement, 0) !== names.types[cursor.nodeTypeId]) return undefined;
    const textLength = (statement[END_SLOT] as number) - (statement[START_SLOT] as number);
    if (textLength !== cursor.endIndex - cursor.startIndex || cursor.currentNode.hasError) return undefined;
    for (let index = 0; index < statement.length; index += RECORD_LENGTH)
      if (getTypeName(names, statement, index) === "ERROR") return undefined;
    return statement;
  };
}

/** The records of the statements outside the edited range, by their new start offset. */
function findUnchangedStatements(
  names: GrammarNames,
  records: Int32Array,
  { startIndex, oldEndIndex, newEndIndex }: Edit,
): Map<number, Int32Array> {
  const unchangedStatements = new Map<number, Int32Array>();
  const getNextSibling = (index: number): number => index + (records[index + SIZE_SLOT] as number);
  const parentIndexes = [0];
  for (const parentIndex of parentIndexes) {
    const isStatementList = isStatementListType(getTypeName(names, records, parentIndex));
    for (let index = parentIndex + RECORD_LENGTH; index < getNextSibling(parentIndex); index = getNextSibling(index)) {
      const start = records[index + START_SLOT] as number;
      const isAfter = start > oldEndIndex;
      if (isStatementList && (isAfter || (records[index + END_SLOT] as number) < startIndex)) {
        const newStart = start + (isAfter ? newEndIndex - oldEndIndex : 0);
        unchangedStatements.set(newStart, records.subarray(index, getNextSibling(index)));
      } else parentIndexes.push(index);
    }
  }
  return unchangedStatements;
}

function computeTreeEdit(before: string, after: string): Edit {
  const { start, end: oldEnd, text } = computeSingleEdit(before, after);
  const newEnd = start + text.length;
  return new Edit({
    startIndex: start,
    oldEndIndex: oldEnd,
    newEndIndex: newEnd,
    startPosition: toPoint(before, start),
    oldEndPosition: toPoint(before, oldEnd),
    newEndPosition: toPoint(after, newEnd),
  });
}

function toPoint(text: string, offset: number): Point {
  return {
    row: getLineNumber(text, offset) - 1,
    column: offset - (offset === 0 ? 0 : text.lastIndexOf("\n", offset - 1) + 1),
  };
}
