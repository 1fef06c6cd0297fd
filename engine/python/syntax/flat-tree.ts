import type { Language, TreeCursor } from "web-tree-sitter";
import type { Tree } from "./parser.js";

/**
 * The named nodes of a syntax tree in preorder, without comments and punctuation. It needs no freeing, takes 16 bytes
 * per node and can be transferred between threads.
 */
export interface FlatTree {
  /** One record per node. A node's index is the offset of its record, and its first child follows it directly. */
  records: Int32Array<ArrayBuffer>;
  hasError: boolean;
}

/** A record starts with the node's type id in the low 16 bits and its field id in the high 16 bits. */
export const RECORD_LENGTH = 4;
export const START_SLOT = 1;
export const END_SLOT = 2;
/** The total length of the records of the node and its descendants. */
export const SIZE_SLOT = 3;

/** The names of the grammar's node types and fields, by id. Omitted types have an empty name. */
export interface GrammarNames {
  types: readonly string[];
  fields: readonly (string | null)[];
}

/** Returns the records of the statement at `cursor` from an earlier tree, if that statement is unchanged. */
export type FindReusableRecords = (cursor: TreeCursor) => Int32Array | undefined;

const OMITTED_TYPES = new Set(["comment", "line_continuation", "string_end", "escape_sequence"]);
const LEAF_TYPES = new Set(["identifier", "string_start", "string_content", "integer", "float"]);

let grammarNames: GrammarNames | undefined;
/** Shared by all calls of `flattenTree`, which copies its result out. */
let buffer = new Int32Array(1 << 16);

export function getGrammarNames(language: Language): GrammarNames {
  return (grammarNames ??= {
    types: Array.from({ length: language.nodeTypeCount }, (_, id) => {
      const name = language.nodeTypeForId(id) ?? "";
      return language.nodeTypeIsNamed(id) && !OMITTED_TYPES.has(name) ? internString(name) : "";
    }),
    fields: language.fields.map((name) => (name ? internString(name) : null)),
  });
}

/** V8 interns property keys, and compares two interned strings by address. */
function internString(text: string): string {
  return Object.keys({ [text]: true })[0] as string;
}

export function getTypeName({ types }: GrammarNames, records: Int32Array, index: number): string {
  return types[(records[index] as number) & 0xffff] ?? "ERROR";
}

export function getFieldName({ fields }: GrammarNames, records: Int32Array, index: number): string | null {
  return fields[(records[index] as number) >>> 16] ?? null;
}

export function isStatementListType(type: string): boolean {
  return type === "block" || type === "module";
}

/** Copies `tree`, which was parsed from a text of `textLength` UTF-16 code units. */
export function flattenTree(tree: Tree, textLength: number, findReusableRecords?: FindReusableRecords): FlatTree {
  const cursor = tree.walk();
  try {
    buffer.set([tree.language.idForNodeType("module", true) ?? 0, 0, textLength]);
    const length = appendDescendants(cursor, getGrammarNames(tree.language), findReusableRecords);
    buffer[SIZE_SLOT] = length;
    return { records: buffer.slice(0, length), hasError: tree.rootNode.hasError };
  } finally {
    cursor.delete();
  }
}

/**
 * Writes the descendants of the root to `buffer`, and returns the end of the last record. Iterative, because a long
 * chain of operators is a tree deep enough to overflow the stack.
 */
function appendDescendants(cursor: TreeCursor, names: GrammarNames, findReusableRecords?: FindReusableRecords): number {
  const ancestorIndexes = cursor.gotoFirstChild() ? [0] : [];
  let length = RECORD_LENGTH;
  while (ancestorIndexes.length > 0) {
    const typeId = cursor.nodeTypeId;
    const type = names.types[typeId] ?? "ERROR";
    if (type) {
      const index = length;
      const isReusable =
        findReusableRecords && isStatementListType(getTypeName(names, buffer, ancestorIndexes.at(-1) as number));
      const reusedRecords = isReusable ? findReusableRecords(cursor) : undefined;
      length += reusedRecords?.length ?? RECORD_LENGTH;
      if (length > buffer.length) growBuffer(length);
      if (reusedRecords) copyRecords(reusedRecords, index, cursor.startIndex);
      buffer[index] = typeId | (cursor.currentFieldId << 16);
      buffer[index + START_SLOT] = cursor.startIndex;
      buffer[index + END_SLOT] = cursor.endIndex;
      buffer[index + SIZE_SLOT] = length - index;
      if (!reusedRecords && !LEAF_TYPES.has(type) && cursor.gotoFirstChild()) {
        ancestorIndexes.push(index);
        continue;
      }
    }
    while (ancestorIndexes.length > 0 && !cursor.gotoNextSibling()) {
      cursor.gotoParent();
      const parentIndex = ancestorIndexes.pop() as number;
      buffer[parentIndex + SIZE_SLOT] = length - parentIndex;
    }
  }
  return length;
}

function growBuffer(minLength: number): void {
  const previousBuffer = buffer;
  buffer = new Int32Array(minLength * 2);
  buffer.set(previousBuffer);
}

/** Copies `records` to `buffer` at `targetIndex`, shifting their text offsets so that the first is `start`. */
function copyRecords(records: Int32Array, targetIndex: number, start: number): void {
  const shift = start - (records[START_SLOT] as number);
  buffer.set(records, targetIndex);
  for (let index = 0; index < records.length; index += RECORD_LENGTH) {
    buffer[targetIndex + index + START_SLOT] = (records[index + START_SLOT] as number) + shift;
    buffer[targetIndex + index + END_SLOT] = (records[index + END_SLOT] as number) + shift;
  }
}

/** Parses `text` with `parse`, and frees the parser's tree. */
export function parseFlatTree(parse: (text: string) => Tree, text: string): FlatTree {
  const tree = parse(text);
  try {
    return flattenTree(tree, text.length);
  } finally {
    tree.delete();
  }
}
