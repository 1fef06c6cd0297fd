import { applyEdits, type TextEdit } from "../../system/text-edits.js";

const STRING = String.raw`"""(?:\\[^]|[^\\])*?"""|'''(?:\\[^]|[^\\])*?'''|"(?:\\\r?[^]|[^\\"\n])*"|'(?:\\\r?[^]|[^\\'\n])*'`;
const TOKEN = new RegExp(String.raw`${STRING}|#[^\n]*|\\\r?\n|[\p{ID_Continue}]+|\*\*|[=!<>:]=|\n|\S`, "gu");
/** After these tokens, `*` unpacks and `+` is a sign. */
const OPERAND_PREFIX = /^(?:[\n([{,;:=|]|return|yield|in|case|match)$/;
const NAME = /^\p{ID_Continue}+$/u;

interface Token {
  text: string;
  start: number;
  /** The innermost bracket pair around the token. */
  group?: Group;
  /** The first token of its logical line. */
  firstText: string;
}

interface Group {
  openingIndex: number;
  parent?: Group;
  isComprehension: boolean;
}

/**
 * Replaces the syntax that the tree-sitter grammar lacks with syntax that it has. The result has the same length, and
 * every name and literal keeps its offset, so its tree describes `text`.
 */
export function normalizeSyntax(text: string): string {
  const tokens = tokenize(text);
  const getText = (index: number): string => tokens[index]?.text ?? "\n";
  const isTypeParameterList = ({ openingIndex, parent }: Group): boolean =>
    !parent && getText(openingIndex) === "[" && /^(?:def|class|type)$/.test(getText(openingIndex - 2));
  const isSubscript = ({ openingIndex }: Group): boolean =>
    getText(openingIndex) === "[" && !OPERAND_PREFIX.test(getText(openingIndex - 1));

  const findReplacement = ({ text: current, start, group, firstText }: Token, index: number): string | undefined => {
    const [previous, next] = [getText(index - 1), getText(index + 1)];
    if (current === "lazy" && /^(?:import|from)$/.test(next) && /^[\n;:]$/.test(previous)) {
      // The keyword moves to the start, so that the statement's range includes `lazy`.
      return `${next}${text.slice(start + current.length, tokens[index + 1]?.start)}    `;
    }
    if (group && isTypeParameterList(group)) {
      // A default becomes a bound: both are evaluated lazily, in the same scope.
      if (current === "=") return ":";
      if (current === "*" && previous === "=") return " ";
    }
    if (current === "**" && previous === "{" && group?.isComprehension) return "0:";
    if (!OPERAND_PREFIX.test(previous)) return undefined;
    if (current === "+" && firstText === "case" && /^[\d.]/.test(next)) return " ";
    // Outside a display or an argument list, the grammar accepts `*` only before a name.
    const isRestricted = !group || group.isComprehension || isSubscript(group);
    const startsOperand = /^(?:[([{"']|await$)/.test(next) || (NAME.test(next) && /^["']/.test(getText(index + 2)));
    return current === "*" && isRestricted && startsOperand ? "~" : undefined;
  };

  const edits = tokens.flatMap((token, index): TextEdit[] => {
    const replacement = findReplacement(token, index);
    return replacement ? [{ start: token.start, end: token.start + replacement.length, text: replacement }] : [];
  });
  return applyEdits(text, edits);
}

/** Omits comments, line continuations and the newlines inside brackets. */
function tokenize(source: string): Token[] {
  const tokens: Token[] = [];
  let group: Group | undefined;
  let firstText: string | undefined;
  for (const { 0: text, index: start } of source.matchAll(TOKEN)) {
    if (/^[#\\]/.test(text) || (text === "\n" && group)) continue;
    if (/^[)\]}]$/.test(text)) group = group?.parent;
    firstText ??= text;
    tokens.push({ text, start, group, firstText });
    if (text === "\n") firstText = undefined;
    else if (text === "for" && group) group.isComprehension = true;
    else if (/^[([{]$/.test(text)) group = { openingIndex: tokens.length - 1, parent: group, isComprehension: false };
  }
  return tokens;
}
