import { walk, type SyntaxNode } from "../syntax/syntax-node.js";

/** `import module`, or `from module import name`. A relative module starts with its dots, and `name` may be `*`. */
export interface Import {
  module: string;
  name?: string;
  alias?: string;
  /** Written with the `lazy` keyword (PEP 810). */
  isLazy?: boolean;
}

/** What the parser needs of a node; both a `SyntaxNode` and a tree-sitter node have it. */
interface ImportNode<Node> extends Pick<SyntaxNode, "type" | "text" | "startIndex"> {
  namedChildren: readonly Node[];
  childForFieldName(field: string): Node | null;
}

/** One imported name of an import statement in a file. */
export interface ImportItem<Node = SyntaxNode> extends Import {
  statement: Node;
  /** The name, with its alias. */
  node: Node;
  /** The name, without its alias. */
  nameNode: Node;
  /** The identifier that the import binds. Undefined for `*` and for invalid syntax. */
  boundNode: Node | undefined;
}

export const IMPORT_TYPES = ["import_statement", "import_from_statement"];
const TRIVIA_TYPES = new Set(["comment", "line_continuation"]);

export function parseImportStatement<Node extends ImportNode<Node>>(statement: Node): ImportItem<Node>[] {
  const moduleNode = statement.childForFieldName("module_name");
  const laziness = isLazyImport(statement) && { isLazy: true };
  return statement.namedChildren
    .filter(({ type, startIndex }) => startIndex !== moduleNode?.startIndex && !TRIVIA_TYPES.has(type))
    .map((node) => {
      const nameNode = node.childForFieldName("name") ?? node;
      const aliasNode = node.childForFieldName("alias");
      const boundNode = aliasNode ?? (node.type === "dotted_name" ? node.namedChildren[0] : undefined);
      const name = getDottedName(nameNode);
      const target = moduleNode ? { module: getDottedName(moduleNode), name } : { module: name };
      return { statement, node, nameNode, boundNode, alias: aliasNode?.text, ...laziness, ...target };
    });
}

/** Returns the items of `statement` that bind a variable. */
export function getImportBindings<Node extends ImportNode<Node>>(statement: Node): ImportItem<Node>[] {
  return parseImportStatement(statement).filter(({ boundNode }) => boundNode);
}

export function findImports(root: SyntaxNode): ImportItem[] {
  return root.descendantsOfType(IMPORT_TYPES).flatMap(parseImportStatement);
}

export function isLazyImport(statement: { text: string }): boolean {
  return statement.text.startsWith("lazy");
}

/** The module of a `from` statement. */
export function getFromImportModule(statement: SyntaxNode): string {
  return getDottedName(statement.childForFieldName("module_name"));
}

export function isStarImport(statement: SyntaxNode): boolean {
  return statement.namedChildren.at(-1)?.type === "wildcard_import";
}

function getDottedName(node: { text: string } | null): string {
  return node?.text.replace(/[\s\\]/g, "") ?? "";
}

/** The dotted name of what is imported. */
export function getImportTarget({ module, name }: Import): string {
  if (name === undefined) return module;
  return module.endsWith(".") ? module + name : `${module}.${name}`;
}

/** The name of the variable that the import binds. */
export function getImportLocalName({ module, name, alias }: Import): string {
  return alias ?? name ?? module.split(".", 1)[0] ?? "";
}

/** The dotted name that the bound variable refers to: `os` for `import os.path`. */
export function getImportBoundPath(entry: Import): string {
  return entry.name === undefined && entry.alias === undefined ? getImportLocalName(entry) : getImportTarget(entry);
}

/** What follows the keyword `import`. */
export function formatImportClause({ module, name = module, alias }: Import): string {
  return alias && alias !== name ? `${name} as ${alias}` : name;
}

export function formatImport(entry: Import): string {
  return `${entry.name === undefined ? "" : `from ${entry.module} `}import ${formatImportClause(entry)}`;
}

/** The variables that a file references outside its imports: in code, `__all__`, quoted annotations and doctests. */
export function findUsedNames(root: SyntaxNode): Set<string> {
  const usedNames = new Set<string>();
  walk(root, (node) => {
    const isMemberOrKeyword =
      node.field === "attribute" || (node.field === "name" && node.parent?.type === "keyword_argument");
    if (node.type === "identifier" && !isMemberOrKeyword) usedNames.add(node.text);
    if (node.type === "string_content") for (const name of findNamesInString(node)) usedNames.add(name);
    return !IMPORT_TYPES.includes(node.type);
  });
  return usedNames;
}

/** The variables that the string `content` may reference. */
export function findNamesInString(content: SyntaxNode): string[] {
  const isCode = content.closest("type") ?? content.closest("expression_statement")?.text.startsWith("__all__");
  const code = isCode ? content.text : (content.text.match(/^\s*(?:>>>|\.\.\.) .*/gm) ?? []).join("\n");
  return code.match(/(?<![\w.])[A-Za-z_]\w*/g) ?? [];
}

const IMPORT_LINE =
  /\bfrom[ \t]+([\w.\P{ASCII}]+)[ \t\\\r\n]*?\bimport\b[ \t]*(\([^()]*\)|(?:\\\r?\n|[^\n#;])*)|\bimport[ \t]+((?:\\\r?\n|[^\n#;])*)/gu;
const QUOTED_NAME = /["']([A-Za-z_]\w*(?:\.\w+)+)["']/g;

/**
 * Every dotted name that `text` may import or mention in a string. Does not parse, so it may return false positives.
 */
export function findMentionedNames(text: string): string[] {
  const names = new Set<string>();
  for (const [, fromModule, members, modules] of text.matchAll(IMPORT_LINE)) {
    const prefix = fromModule === undefined ? "" : fromModule.endsWith(".") ? fromModule : `${fromModule}.`;
    if (fromModule) names.add(fromModule);
    for (const item of (members ?? modules ?? "").replace(/#.*/g, "").split(",")) {
      const name = /[\w.\P{ASCII}]+/u.exec(item)?.[0];
      if (name) names.add(prefix + name);
    }
  }
  for (const [, name = ""] of text.matchAll(QUOTED_NAME)) names.add(name);
  return [...names];
}
