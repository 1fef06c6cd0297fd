import { decodeStringContent } from "./literals.js";
import type { SyntaxNode } from "./syntax-node.js";

/**
 * The value of a string literal. `formatExpression` supplies the text of f-string fields; without it, a string with
 * fields yields undefined.
 */
export function getStringValue(
  node: SyntaxNode | null | undefined,
  formatExpression?: (expression: SyntaxNode, isRepr: boolean) => string,
): string | undefined {
  if (node?.type !== "string" && node?.type !== "concatenated_string") return undefined;
  let value = "";
  for (const string of node.type === "string" ? [node] : node.namedChildren) {
    const prefix = string.namedChildren[0]?.text.toLowerCase() ?? "";
    for (const part of string.namedChildren.slice(1)) {
      const expression = part.childForFieldName("expression");
      if (!expression) value += decodeStringContent(part.text, prefix);
      else if (formatExpression)
        value += formatExpression(expression, part.childForFieldName("type_conversion")?.text === "!r");
      else return undefined;
    }
  }
  return value;
}

export function stripParentheses(node: SyntaxNode): SyntaxNode {
  let inner = node;
  while (inner.type === "parenthesized_expression" && inner.namedChildren[0]) inner = inner.namedChildren[0];
  return inner;
}

/** The last identifier of a name, an attribute or a callee: `c` for `a.b.c(d)`. */
export function getLastName(node: SyntaxNode | null | undefined): string {
  if (node?.type === "call") return getLastName(node.childForFieldName("function"));
  if (node?.type === "attribute") return node.childForFieldName("attribute")?.text ?? "";
  return node?.type === "identifier" ? node.text : "";
}

/** The expressions that decorate a `def` or a class. */
export function getDecorators(definition: SyntaxNode): SyntaxNode[] {
  if (definition.parent?.type !== "decorated_definition") return [];
  return definition.parent.namedChildren.slice(0, -1).map((decorator) => decorator.namedChildren[0] ?? decorator);
}

export function hasDecorator(definition: SyntaxNode, name: RegExp): boolean {
  return getDecorators(definition).some((decorator) => name.test(getLastName(decorator)));
}

export function getDefinitionName(definition: SyntaxNode): string {
  return definition.childForFieldName("name")?.text ?? "";
}

/** The class whose body directly contains `definition`. */
export function getEnclosingClass(definition: SyntaxNode): SyntaxNode | undefined {
  const enclosingDefinition = definition.closest("class_definition", "function_definition");
  return enclosingDefinition?.type === "class_definition" ? enclosingDefinition : undefined;
}

const LITERAL_TYPES: Record<string, string> = {
  string: "str",
  concatenated_string: "str",
  integer: "int",
  float: "float",
  true: "bool",
  false: "bool",
  not_operator: "bool",
  list: "list",
  list_comprehension: "list",
  dictionary: "dict",
  dictionary_comprehension: "dict",
  set: "set",
  set_comprehension: "set",
  tuple: "tuple",
  expression_list: "tuple",
};

/** The builtin class of a literal or a comprehension. */
export function getLiteralType(node: SyntaxNode): string | undefined {
  const type = LITERAL_TYPES[node.type];
  // A t-string is a `string.templatelib.Template`.
  if (type === "str" && /^r?t/i.test(node.text)) return undefined;
  return type === "str" && /^r?b/i.test(node.text) ? "bytes" : type;
}
