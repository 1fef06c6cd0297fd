import { getImportBoundPath, getImportLocalName, parseImportStatement } from "../../semantics/imports.js";
import type { Node } from "../../syntax/parser.js";
import { lowerString } from "./string-lowering.js";
import { NOTHING, Term } from "./term.js";

const TYPE_ALIASES: Record<string, string> = {
  expression_list: "tuple",
  pattern_list: "tuple",
  tuple_pattern: "tuple",
  list_pattern: "tuple",
  list_splat_pattern: "list_splat",
  dictionary_splat_pattern: "dictionary_splat",
  not_operator: "not",
  module: "block",
};

/** Converts a syntax tree to terms. Function bodies are lowered lazily, so the tree must outlive the terms. */
export function lowerNode(node: Node | null | undefined): Term {
  if (!node) return NOTHING;
  const createTerm = (type: string, text = "", children: Term[] = []): Term =>
    new Term(type, text, children, node.startPosition.row + 1);
  const lowerField = (name: string): Term => lowerNode(node.childForFieldName(name));
  const getFieldText = (name: string): string => node.childForFieldName(name)?.text ?? "";
  const { type } = node;
  switch (type) {
    case "identifier":
      return createTerm("name", node.text);
    case "true":
    case "false":
    case "none":
    case "ellipsis":
      return createTerm("constant", node.text);
    case "integer":
    case "float":
      return createTerm("number", normalizeNumber(node.text));
    case "string":
    case "concatenated_string":
      return lowerString(node, lowerNode);
    case "expression_statement":
    case "parenthesized_expression":
    case "as_pattern_target":
    case "await":
    case "else_clause":
      return lowerNode(getNamedChildren(node)[0]);
    case "attribute":
      return createTerm(type, getFieldText("attribute"), [lowerField("object")]);
    case "call":
      return createTerm(type, "", [lowerField("function"), ...lowerArguments(node.childForFieldName("arguments"))]);
    case "keyword_argument":
      return createTerm("keyword", getFieldText("name"), [lowerField("value")]);
    case "boolean_operator":
      return createTerm(getFieldText("operator"), "", [lowerField("left"), lowerField("right")]);
    case "binary_operator":
      return createTerm("binary", getFieldText("operator"), [lowerField("left"), lowerField("right")]);
    case "unary_operator":
      return createTerm("unary", getFieldText("operator"), [lowerField("argument")]);
    case "comparison_operator":
      return lowerComparison(node);
    case "slice":
      return createTerm(
        type,
        node.children.map((part) => (part.isNamed ? "_" : ":")).join(""),
        getNamedChildren(node).map(lowerNode),
      );
    case "assignment":
      return node.childForFieldName("right")
        ? createTerm("assign", "", [lowerField("left"), lowerField("right")])
        : NOTHING;
    case "named_expression":
      return createTerm("assign", "", [lowerField("name"), lowerField("value")]);
    case "augmented_assignment": {
      const value = createTerm("binary", getFieldText("operator").slice(0, -1), [
        lowerField("left"),
        lowerField("right"),
      ]);
      return createTerm("assign", "", [lowerField("left"), value]);
    }
    case "if_statement":
      return lowerBranches([node, ...node.childrenForFieldName("alternative")]);
    case "for_statement":
      return createTerm("for", "", [
        lowerField("left"),
        lowerField("right"),
        lowerField("body"),
        lowerField("alternative"),
      ]);
    case "with_statement":
      return createTerm("with", "", [
        ...getNamedChildren(getNamedChildren(node)[0] ?? node).map(lowerNode),
        lowerField("body"),
      ]);
    case "with_item":
      return createTerm("item", "", splitAlias(lowerField("value")));
    case "except_clause":
    case "except_group_clause": {
      const parts = getNamedChildren(node).map(lowerNode);
      const types = parts.slice(0, -1);
      // `except A, B` is `except (A, B)` (PEP 758).
      const [caughtTypes = NOTHING, alias = NOTHING] =
        types.length > 1 ? [createTerm("tuple", "", types)] : types.flatMap(splitAlias);
      return createTerm("except", "", [caughtTypes, alias, parts.at(-1) ?? NOTHING]);
    }
    case "decorated_definition":
      return lowerDefinition(node.childForFieldName("definition") ?? node, node);
    case "function_definition":
    case "class_definition":
      return lowerDefinition(node, node);
    case "lambda": {
      const body = createTerm("block", "", [createTerm("return_statement", "", [lowerField("body")])]);
      return createTerm("def", "", [NOTHING, lowerParameters(node), body]);
    }
    case "import_statement":
    case "import_from_statement":
      return createTerm("imports", "", lowerImports(node));
    default: {
      const parts = getNamedChildren(node).map(lowerNode);
      // Docstrings do not affect what a test asserts.
      const children = type === "block" || type === "module" ? parts.filter((part) => part.type !== "string") : parts;
      return createTerm(TYPE_ALIASES[type] ?? type, "", children);
    }
  }
}

function getNamedChildren(node: Node): Node[] {
  return node.namedChildren.filter(({ type }) => type !== "comment" && type !== "line_continuation");
}

function normalizeNumber(text: string): string {
  const digits = text.replaceAll("_", "").toLowerCase();
  return Number.isNaN(Number(digits)) || /^\d{16,}$/.test(digits) ? digits : String(Number(digits));
}

function splitAlias(term: Term): Term[] {
  return term.type === "as_pattern" ? term.children : [term];
}

function lowerArguments(list: Node | null): Term[] {
  if (list?.type !== "argument_list") return list ? [lowerNode(list)] : [];
  const args = getNamedChildren(list).map(lowerNode);
  const keywords = args.filter(({ type }) => type === "keyword").sort((a, b) => (a.text < b.text ? -1 : 1));
  return [...args.filter(({ type }) => type !== "keyword"), ...keywords];
}

function lowerComparison(node: Node): Term {
  const operands = getNamedChildren(node).map(lowerNode);
  return node
    .childrenForFieldName("operators")
    .map(({ type }, index) => new Term("compare", type, operands.slice(index, index + 2), node.startPosition.row + 1))
    .reduce((left, right) => new Term("and", "", [left, right], left.line));
}

function lowerBranches([first, ...rest]: Node[]): Term {
  if (!first || first.type === "else_clause") return lowerNode(first);
  const parts = ["condition", "consequence"].map((name) => lowerNode(first.childForFieldName(name)));
  return new Term("if", "", [...parts, lowerBranches(rest)], first.startPosition.row + 1);
}

/** A `def` has decorators, parameters and a body; a `class` has decorators, bases and a body. */
function lowerDefinition(node: Node, decoratedNode: Node): Term {
  const isClass = node.type === "class_definition";
  const decorators = decoratedNode === node ? [] : getNamedChildren(decoratedNode).slice(0, -1);
  const body = node.childForFieldName("body");
  const parts = [
    new Term(
      "tuple",
      "",
      decorators.map((decorator) => lowerNode(getNamedChildren(decorator)[0])),
    ),
    isClass ? new Term("tuple", "", lowerArguments(node.childForFieldName("superclasses"))) : lowerParameters(node),
    new Term("block", "", () => lowerNode(body).children),
  ];
  const term = new Term(
    isClass ? "class" : "def",
    node.childForFieldName("name")?.text,
    parts,
    node.startPosition.row + 1,
  );
  term.source = decoratedNode.text;
  return term;
}

function lowerParameters(definition: Node): Term {
  const list = definition.childForFieldName("parameters");
  const parameters = (list ? getNamedChildren(list) : [])
    .filter(({ type }) => !type.endsWith("_separator"))
    .map((node) => {
      const defaultValue = node.childForFieldName("value");
      return new Term(
        "parameter",
        /^\**\s*[^\s:=]+/.exec(node.text)?.[0],
        defaultValue ? [lowerNode(defaultValue)] : [],
      );
    });
  return new Term("tuple", "", parameters);
}

/** Each `import` term has the bound name as its text, and the imported dotted name as its child. */
function lowerImports(node: Node): Term[] {
  return parseImportStatement(node).flatMap((item) => {
    if (!item.boundNode && item.name !== "*") return [];
    const target = new Term("global", item.boundNode ? getImportBoundPath(item) : item.module);
    return new Term("import", getImportLocalName(item), [target], node.startPosition.row + 1);
  });
}
