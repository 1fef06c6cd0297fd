import type { SyntaxParser, SyntaxNode } from "../python/syntax/syntax-node.js";

/** Replaces `$` while a pattern is parsed, because Python accepts it in identifiers. */
const DOLLAR_SUBSTITUTE = "ǂ";

/** Implicit placeholders for the code enclosing a match. Conditions can refer to them. */
export const CONTEXT_PLACEHOLDERS = ["match", "statement", "function", "class", "scope", "file"];

export interface Placeholder {
  name: string;
  /** Whether it is written with `$$`, and so matches any number of items. */
  isVariadic: boolean;
}

/** Returns the single expression or statement of `pattern`, or the module node if it has zero or several statements. */
export function parsePattern(parseSource: SyntaxParser, pattern: string): SyntaxNode {
  const root = parseSource(pattern.trim().replaceAll("$", DOLLAR_SUBSTITUTE));
  const [statement, ...otherStatements] = root.namedChildren;
  if (!statement || otherStatements.length > 0) return root;
  return statement.type === "expression_statement" && statement.namedChildren.length === 1
    ? (statement.namedChildren[0] ?? statement)
    : statement;
}

/** Converts `text` from a parsed pattern back to the pack's source text. */
export function restoreDollarSigns(text: string): string {
  return text.replaceAll(DOLLAR_SUBSTITUTE, "$");
}

/** `**$$rest` is treated as `$$rest`, because that is the only valid syntax for it in a dictionary. */
export function parsePlaceholder(node: SyntaxNode): Placeholder | undefined {
  if (node.type !== "identifier" && node.type !== "expression_statement" && node.type !== "dictionary_splat") return;
  const [, prefix, name] = PLACEHOLDER_PATTERN.exec(node.text) ?? [];
  if (!name || (node.type === "dictionary_splat" && prefix?.length !== 2)) return undefined;
  return { name, isVariadic: prefix?.length === 2 };
}

const PLACEHOLDER_PATTERN = new RegExp(`^(?:\\*\\*)?(${DOLLAR_SUBSTITUTE}{1,2})(\\w+)$`);

/** Returns the dotted name of the pattern `node`, if it starts with one of `roots`. */
export function getLibraryName(node: SyntaxNode, roots: ReadonlySet<string>): string | undefined {
  if (!isReference(node) || !/^[\w.]+$/.test(node.text)) return undefined;
  return roots.has(node.text.split(".", 1)[0] ?? "") ? node.text : undefined;
}

/** Whether `node` is a name or attribute expression, as opposed to a keyword name or the identifier after a dot. */
export function isReference(node: SyntaxNode): boolean {
  if (node.type === "attribute") return true;
  return node.type === "identifier" && node.field !== "attribute" && node.field !== "name";
}

export function findPlaceholderNames(pattern: string): string[] {
  return Array.from(stripStringLiterals(pattern).matchAll(/\$(\w+)/g), (match) => match[1] ?? "");
}

/**
 * Returns the dotted names and other tokens in `pattern`. An attribute of any other expression keeps its leading dot.
 */
export function findPatternNames(pattern: string): string[] {
  return stripStringLiterals(pattern).match(/(?<![\w$])[A-Za-z_][\w.]*|\.[A-Za-z_][\w.]*/g) ?? [];
}

function stripStringLiterals(pattern: string): string {
  return pattern.replace(/(?:\b[rb])?(["']).*?\1/g, '""');
}
