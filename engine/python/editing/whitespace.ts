import type { SyntaxNode } from "../syntax/syntax-node.js";

const STRING = String.raw`"""(?:\\[^]|[^\\])*?"""|'''(?:\\[^]|[^\\])*?'''|"(?:\\[^]|[^\\"\n])*"|'(?:\\[^]|[^\\'\n])*'`;
const TOKEN = new RegExp(String.raw`${STRING}|#[^\r\n]*|\n[ \t]*(?=\S)`, "g");

export function detectLineEnding(text: string): string {
  return /\r?\n/.exec(text)?.[0] ?? "\n";
}

const MIN_CACHED_LINE_LENGTH = 1000;
/** Searching a long line for its boundaries once per edit on it would take quadratic time. */
let cachedLongLine = { text: "", start: 0, nextStart: 0 };

function findLine(text: string, offset: number): { start: number; nextStart: number } {
  if (cachedLongLine.start <= offset && offset < cachedLongLine.nextStart && cachedLongLine.text === text)
    return cachedLongLine;
  const start = offset === 0 ? 0 : text.lastIndexOf("\n", offset - 1) + 1;
  const line = { text, start, nextStart: text.indexOf("\n", offset) + 1 || text.length };
  if (line.nextStart - start >= MIN_CACHED_LINE_LENGTH) cachedLongLine = line;
  return line;
}

export function getLineStart(text: string, offset: number): number {
  return findLine(text, offset).start;
}

/** The offset just past the end of the line that contains `offset`. */
export function getNextLineStart(text: string, offset: number): number {
  return findLine(text, offset).nextStart;
}

/** The indentation of the line that contains `offset`. */
export function getIndentAt(text: string, offset: number): string {
  return /^[ \t]*/.exec(text.slice(getLineStart(text, offset), getNextLineStart(text, offset)))?.[0] ?? "";
}

/** One level of the file's indentation. */
export function detectIndentUnit(text: string): string {
  return /^(?:def|class|if|for|with|try)\b.*:\s*\n([ \t]+)\S/m.exec(text)?.[1] ?? "    ";
}

export function isFirstOnLine(text: string, node: SyntaxNode): boolean {
  return text.slice(getLineStart(text, node.startIndex), node.startIndex).trim() === "";
}

/** Whether the lines of `node` contain nothing else except a trailing comma and a comment. */
export function isAloneOnLine(text: string, node: SyntaxNode): boolean {
  const restOfLine = text.slice(node.endIndex, getNextLineStart(text, node.endIndex));
  return isFirstOnLine(text, node) && /^\s*,?\s*(?:#.*\s*)?$/.test(restOfLine);
}

/** Replaces `oldIndent` with `newIndent` on every line but the first. String contents are unchanged. */
export function reindentCode(code: string, oldIndent: string, newIndent: string): string {
  return code.replace(TOKEN, (token) =>
    token.startsWith(`\n${oldIndent}`) ? `\n${newIndent}${token.slice(oldIndent.length + 1)}` : token,
  );
}

export function findComments(code: string): string[] {
  return (code.match(TOKEN) ?? []).filter((token) => token.startsWith("#"));
}

/** Whether `code` has a newline outside brackets, so that it is a valid expression only when parenthesized. */
export function hasUnbracketedNewline(code: string): boolean {
  let depth = 0;
  for (const character of code.replace(TOKEN, (token) => (token.startsWith("\n") ? "\n" : ""))) {
    if ("([{".includes(character)) depth++;
    else if (")]}".includes(character)) depth--;
    else if (character === "\n" && depth === 0) return true;
  }
  return false;
}

/** The statement that contains `node`, including its decorators. */
export function getEnclosingStatement(node: SyntaxNode): SyntaxNode {
  let statement = node;
  while (statement.parent && !["block", "module"].includes(statement.parent.type))
    statement = statement.parent.chainRoot;
  return statement;
}

const LOGICAL_LINE_TOKEN = new RegExp(String.raw`${STRING}|#[^\r\n]*|\\\r?\n|\n|\w+|\S`, "g");

/** A simple statement or the header of a compound one, with its trailing comment and without its indentation. */
export interface LogicalLine {
  start: number;
  end: number;
  /** Its identifiers and keywords, which a formatter does not change. */
  words: string[];
}

export function findLogicalLines(code: string): LogicalLine[] {
  const lines: LogicalLine[] = [];
  let current: LogicalLine | undefined;
  let depth = 0;
  for (const { 0: token, index } of code.matchAll(LOGICAL_LINE_TOKEN)) {
    if (token === "\n" && depth <= 0) current = undefined;
    if (token === "\n" || (token.startsWith("#") && !current)) continue;
    if (!current) lines.push((current = { start: index, end: index, words: [] }));
    current.end = index + token.length;
    if ("([{".includes(token)) depth++;
    else if (")]}".includes(token)) depth--;
    else if (/^[a-z_]/i.test(token) && !/["']/.test(code.charAt(current.end))) current.words.push(token);
  }
  return lines;
}
