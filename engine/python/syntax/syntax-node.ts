import {
  END_SLOT,
  getFieldName,
  getGrammarNames,
  getTypeName,
  parseFlatTree,
  RECORD_LENGTH,
  SIZE_SLOT,
  START_SLOT,
  type FlatTree,
  type GrammarNames,
} from "./flat-tree.js";
import { loadParser, type Parse } from "./parser.js";

/** Python source, possibly extracted from a larger file. */
export interface MappedSource {
  text: string;
  /** Maps an offset in `text` to an offset in the file. Absent when `text` is the entire file. */
  offsetInFile?: (offset: number) => number;
}

/** Concatenates `fragments`, each of which starts at its `offset` in the file. */
export function joinSourceFragments(fragments: readonly { text: string; offset: number }[]): MappedSource {
  const starts: number[] = [];
  let text = "";
  for (const fragment of fragments) {
    starts.push(text.length);
    text += fragment.text;
  }
  const offsetInFile = (offset: number): number => {
    const index = findLastIndexAtMost(starts, offset);
    return (fragments[index]?.offset ?? 0) + offset - (starts[index] ?? 0);
  };
  return { text, offsetInFile };
}

/** The index of the last of the ascending `numbers` that is at most `limit`. */
export function findLastIndexAtMost(numbers: readonly number[], limit: number): number {
  let low = 0;
  for (let high = numbers.length - 1; low < high;) {
    const middle = (low + high + 1) >> 1;
    if ((numbers[middle] as number) <= limit) low = middle;
    else high = middle - 1;
  }
  return low;
}

export interface SyntaxParser {
  /** Returns the root node of `code`. Pass `flatTree` if `code` has already been parsed. */
  (code: string | MappedSource, flatTree?: FlatTree): SyntaxNode;
  parse: Parse;
}

/** A resolver's cached result, stored on the node: a WeakMap of millions of nodes slows down garbage collection. */
export interface NodeCache {
  owner: object;
  value: unknown;
}

/** The data that all nodes of one tree share. */
interface TreeData {
  code: MappedSource;
  records: Int32Array;
  names: GrammarNames;
}

const NO_CHILDREN: readonly SyntaxNode[] = [];

/** The left-recursive expressions, whose depth grows with their length: `a + b + c`, `a.b().c[d]`. */
function isChainType(type: string): boolean {
  return (
    type === "attribute" ||
    type === "call" ||
    type === "subscript" ||
    type === "binary_operator" ||
    type === "boolean_operator"
  );
}

/**
 * A named node of the Python grammar, created from a `FlatTree` on first access: it has an identity, knows its parent
 * and needs no freeing. Comments and punctuation are left out.
 */
export class SyntaxNode {
  readonly type: string;
  /** The name of its field in the parent node. */
  readonly field: string | null;
  /**
   * The outermost ancestor that always evaluates this node through operators, attributes, calls and subscripts, else
   * this node. Searching the ancestors from there takes constant time in an expression of any length.
   */
  readonly chainRoot: SyntaxNode;
  memo: NodeCache | undefined = undefined;
  private children: readonly SyntaxNode[] | undefined = undefined;

  constructor(
    private readonly tree: TreeData,
    private readonly index: number,
    public parent: SyntaxNode | null,
  ) {
    this.type = getTypeName(tree.names, tree.records, index);
    this.field = getFieldName(tree.names, tree.records, index);
    const isConditional = parent?.type === "boolean_operator" && this.field !== "left";
    this.chainRoot = parent && isChainType(parent.type) && !isConditional ? parent.chainRoot : this;
  }

  get namedChildren(): readonly SyntaxNode[] {
    return (this.children ??= this.createChildren());
  }

  set namedChildren(children: readonly SyntaxNode[]) {
    this.children = children;
  }

  get text(): string {
    return this.tree.code.text.slice(this.codeStart, this.codeEnd);
  }

  /** A UTF-16 offset of the file. */
  get startIndex(): number {
    return this.tree.code.offsetInFile?.(this.codeStart) ?? this.codeStart;
  }

  get endIndex(): number {
    return this.tree.code.offsetInFile && this.codeEnd > this.codeStart
      ? this.tree.code.offsetInFile(this.codeEnd - 1) + 1
      : this.startIndex + this.codeEnd - this.codeStart;
  }

  /** The first operator of a unary, binary, boolean or comparison expression, or of an augmented assignment. */
  get operator(): string {
    const [first, second] = this.namedChildren;
    const operatorText = second
      ? this.tree.code.text.slice(first?.codeEnd, second.codeStart)
      : this.tree.code.text.slice(this.codeStart, first?.codeStart);
    return operatorText
      .replace(/#.*|\\/g, "")
      .trim()
      .replace(/\s+/g, " ");
  }

  childForFieldName(field: string): SyntaxNode | null {
    for (const child of this.namedChildren) if (child.field === field) return child;
    return null;
  }

  childrenForFieldName(field: string): SyntaxNode[] {
    return this.namedChildren.filter((child) => child.field === field);
  }

  /** In source order, including this node. */
  descendantsOfType(types: string | readonly string[]): SyntaxNode[] {
    const requestedTypes = typeof types === "string" ? [types] : types;
    const descendants: SyntaxNode[] = [];
    walk(this, (node) => void (requestedTypes.includes(node.type) && descendants.push(node)));
    return descendants;
  }

  /** The nearest ancestor of one of the types. */
  closest(...types: string[]): SyntaxNode | null {
    const skipsChains = !types.some(isChainType);
    let ancestor = this.parent;
    while (ancestor && !types.includes(ancestor.type)) ancestor = (skipsChains ? ancestor.chainRoot : ancestor).parent;
    return ancestor;
  }

  contains(descendant: SyntaxNode): boolean {
    // An expanded definition or a quoted expression belongs to another tree than its parent.
    let node: SyntaxNode | null = descendant;
    while (node && node.tree !== this.tree) node = node.chainRoot.parent;
    return node !== null && node.index >= this.index && node.index < this.index + this.readSlot(SIZE_SLOT);
  }

  private get codeStart(): number {
    return this.readSlot(START_SLOT);
  }

  private get codeEnd(): number {
    return this.readSlot(END_SLOT);
  }

  private readSlot(slot: number): number {
    return this.tree.records[this.index + slot] as number;
  }

  private createChildren(): readonly SyntaxNode[] {
    const { tree } = this;
    const firstIndex = this.index + RECORD_LENGTH;
    const endIndex = this.index + this.readSlot(SIZE_SLOT);
    let childCount = 0;
    for (let index = firstIndex; index < endIndex; index += tree.records[index + SIZE_SLOT] as number) childCount++;
    if (childCount === 0) return NO_CHILDREN;
    // An array that grew by `push` has room for 16 more, which would double the size of the tree.
    const children = new Array<SyntaxNode>(childCount);
    for (let position = 0, index = firstIndex; position < childCount; position++) {
      children[position] = new SyntaxNode(tree, index, this);
      index += tree.records[index + SIZE_SLOT] as number;
    }
    return children;
  }
}

/** Orders nodes by start offset; of two with the same start, the outer node comes first. */
export function compareByPosition(a: SyntaxNode, b: SyntaxNode): number {
  return a.startIndex - b.startIndex || b.endIndex - a.endIndex;
}

/** Visits `root` and its descendants in source order. If `visit` returns false, the node's children are skipped. */
export function walk(root: SyntaxNode, visit: (node: SyntaxNode) => boolean | undefined): void {
  const pendingNodes = [root];
  for (let node = pendingNodes.pop(); node; node = pendingNodes.pop()) {
    if (visit(node) === false) continue;
    const children = node.namedChildren;
    for (let index = children.length - 1; index >= 0; index--) pendingNodes.push(children[index] as SyntaxNode);
  }
}

/** The parser represents invalid syntax as nodes of type `ERROR`. */
export async function loadSyntaxParser(): Promise<SyntaxParser> {
  const parse = await loadParser();
  const emptyTree = parse("");
  const names = getGrammarNames(emptyTree.language);
  emptyTree.delete();
  const parseSource = (source: string | MappedSource, flatTree?: FlatTree): SyntaxNode => {
    const code = typeof source === "string" ? { text: source } : source;
    const { records } = flatTree ?? parseFlatTree(parse, code.text);
    return new SyntaxNode({ code, records, names }, 0, null);
  };
  return Object.assign(parseSource, { parse });
}
