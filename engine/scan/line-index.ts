import { memoize } from "../python/syntax/memoize.js";
import { findLastIndexAtMost, type SyntaxNode } from "../python/syntax/syntax-node.js";
import type { ScanFinding } from "./types.js";
import { IGNORE_COMMENT_PATTERN } from "./finding.js";

export type TextRange = Pick<ScanFinding, "line" | "column" | "endLine" | "endColumn" | "start" | "end">;

export interface LineRange {
  first: number;
  last: number;
}

const STATEMENT_NODE_TYPE = /_(?:statement|definition)$|^decorator$|^(?:elif|except|case)_clause$/;

/** Converts offsets in a text to 1-based lines and columns. */
export class LineIndex {
  /** Cached, because a long line may have thousands of findings. */
  readonly isIgnored = memoize((line: number) => IGNORE_COMMENT_PATTERN.test(this.getLineText(line)));
  private readonly lineStarts = [0];

  constructor(private readonly text: string) {
    for (let end = text.indexOf("\n"); end !== -1; end = text.indexOf("\n", end + 1)) this.lineStarts.push(end + 1);
  }

  getLineNumber(offset: number): number {
    return findLastIndexAtMost(this.lineStarts, offset) + 1;
  }

  getRange(start: number, end: number): TextRange {
    const [line, endLine] = [this.getLineNumber(start), this.getLineNumber(end)];
    return {
      line,
      column: start - this.getLineStart(line) + 1,
      endLine,
      endColumn: end - this.getLineStart(endLine) + 1,
      start,
      end,
    };
  }

  /** The range of `line` without leading and trailing whitespace. */
  getLineRange(line: number): TextRange {
    const text = this.getLineText(line);
    const start = this.getLineStart(line) + text.length - text.trimStart().length;
    return text.trim()
      ? this.getRange(start, start + text.trim().length)
      : this.getRange(this.getLineStart(line), this.getLineStart(line));
  }

  /** The lines of the simple statement, or of the compound statement's header, that contains `line`. */
  getStatementLines(root: SyntaxNode, line: number): LineRange {
    const { start } = this.getLineRange(line);
    const containsLineStart = ({ startIndex, endIndex }: SyntaxNode): boolean =>
      startIndex <= start && start < endIndex;
    let statement: SyntaxNode | undefined;
    for (
      let node = root.namedChildren.find(containsLineStart);
      node;
      node = node.namedChildren.find(containsLineStart)
    ) {
      if (STATEMENT_NODE_TYPE.test(node.type)) statement = node;
    }
    // Each line of a doctest counts as a separate statement.
    if (!statement || statement.namedChildren[0]?.type === "string") return { first: line, last: line };
    const bodyIndex = statement.namedChildren.findIndex(({ type }) => type === "block");
    const end = bodyIndex === -1 ? statement.endIndex : (statement.namedChildren[bodyIndex - 1]?.endIndex ?? start);
    return {
      first: Math.min(line, this.getLineNumber(statement.startIndex)),
      last: Math.max(line, this.getLineNumber(end)),
    };
  }

  private getLineText(line: number): string {
    return this.text.slice(this.getLineStart(line), this.getLineStart(line + 1));
  }

  private getLineStart(line: number): number {
    return this.lineStarts[line - 1] ?? this.text.length;
  }
}
