import { getImportBindings, isStarImport, type ImportItem } from "./imports.js";
import { getParameterIdentifier } from "./signature.js";
import { walk, type NodeCache, type SyntaxNode } from "../syntax/syntax-node.js";

export type BindingSource =
  | { kind: "import"; imported: ImportItem }
  | { kind: "definition" | "parameter"; node: SyntaxNode }
  | { kind: "assignment"; value: SyntaxNode | null; annotation: SyntaxNode | null }
  /** `value` is what is iterated, entered, caught, unpacked or added. */
  | { kind: "for" | "with" | "except" | "unpacked" | "augmented"; value: SyntaxNode | null }
  | { kind: "deleted" };

export interface Binding {
  identifier: SyntaxNode;
  source: BindingSource;
  /** The offset from which the binding is in effect. */
  startOffset: number;
  /** The block that must run for the binding to take effect. Null if it is unconditional. */
  block: SyntaxNode | null;
  memo?: NodeCache;
}

export interface Scope {
  /** By name, in source order. */
  bindings: Map<string, Binding[]>;
  /** Its `from m import *` statements. */
  starImports: SyntaxNode[];
  /** The names that it declares `global` or `nonlocal`. */
  outerNames: Set<string>;
}

const COMPREHENSIONS = new Set([
  "list_comprehension",
  "set_comprehension",
  "dictionary_comprehension",
  "generator_expression",
]);
const SCOPES_WITH_BODY = new Set(["function_definition", "class_definition", "lambda"]);
/** Only a `:=` binds a variable inside these expressions. */
const NON_BINDING_TYPES = new Set(["call", "attribute", "subscript", "list", "dictionary", "string"]);
const UNPACKING_TARGET =
  /^(?:pattern_list|(?:tuple|list|list_splat)_pattern|tuple|list|list_splat|expression_list|parenthesized_expression)$/;

/** The node of the scope in which `node` is evaluated. Defaults, annotations and bases belong to the outer scope. */
export function getEnclosingScope(node: SyntaxNode): SyntaxNode | undefined {
  for (let child = node.chainRoot; child.parent; child = child.parent.chainRoot) {
    const { parent } = child;
    if (!parent.parent || (child.field === "body" && SCOPES_WITH_BODY.has(parent.type))) return parent;
    if (COMPREHENSIONS.has(parent.type) && !parent.namedChildren[1]?.childForFieldName("right")?.contains(node))
      return parent;
  }
  return undefined;
}

/**
 * Visits the nodes that `scope` executes directly, excluding the contents of nested scopes. If `visit` returns false,
 * the node's children are skipped.
 */
export function walkScope(scope: SyntaxNode, visit: (node: SyntaxNode) => unknown): void {
  const body = SCOPES_WITH_BODY.has(scope.type) ? scope.childForFieldName("body") : scope;
  if (!body) return;
  walk(body, (node) => {
    if (visit(node) === false) return false;
    return node === scope || !(SCOPES_WITH_BODY.has(node.type) || COMPREHENSIONS.has(node.type));
  });
}

export function buildScope(owner: SyntaxNode): Scope {
  const scope: Scope = { bindings: new Map(), starImports: [], outerNames: new Set() };
  const bind = (
    target: SyntaxNode | null | undefined,
    source: BindingSource,
    startOffset: number,
    block?: SyntaxNode | null,
  ): void => {
    if (target?.type === "identifier") {
      const binding = { identifier: target, source, startOffset, block: block ?? findConditionalBlock(target, owner) };
      const existingBindings = scope.bindings.get(target.text);
      if (existingBindings) existingBindings.push(binding);
      else scope.bindings.set(target.text, [binding]);
    } else if (target && UNPACKING_TARGET.test(target.type)) {
      const partialSource: BindingSource = "value" in source ? { kind: "unpacked", value: source.value } : source;
      const values =
        source.kind === "assignment" && source.value?.type === "expression_list" ? source.value.namedChildren : [];
      const isPaired = values.length === target.namedChildren.length && !target.text.includes("*");
      for (const [index, child] of target.namedChildren.entries()) {
        bind(
          child,
          isPaired ? { kind: "assignment", value: values[index] ?? null, annotation: null } : partialSource,
          startOffset,
          block,
        );
      }
    }
  };
  for (const node of owner.childForFieldName("parameters")?.namedChildren ?? []) {
    bind(getParameterIdentifier(node), { kind: "parameter", node }, -1);
  }
  const hasNamedExpression = owner.text.includes(":=");
  walkScope(owner, (node) => {
    if (node !== owner) collectBindings(node, scope, bind);
    return hasNamedExpression || !NON_BINDING_TYPES.has(node.type);
  });
  return scope;
}

type BindTarget = (
  target: SyntaxNode | null | undefined,
  source: BindingSource,
  startOffset: number,
  block?: SyntaxNode | null,
) => void;

function collectBindings(node: SyntaxNode, scope: Scope, bind: BindTarget): void {
  switch (node.type) {
    case "import_statement":
    case "import_from_statement":
      if (isStarImport(node)) scope.starImports.push(node);
      for (const imported of getImportBindings(node)) {
        bind(imported.boundNode, { kind: "import", imported }, node.endIndex);
      }
      return;
    case "function_definition":
    case "class_definition":
      return bind(node.childForFieldName("name"), { kind: "definition", node }, node.endIndex);
    case "assignment":
    case "named_expression":
      return bind(node.namedChildren[0], toAssignmentSource(node), node.endIndex);
    case "augmented_assignment":
      return bind(node.namedChildren[0], { kind: "augmented", value: node.childForFieldName("right") }, node.endIndex);
    case "for_statement":
    case "for_in_clause": {
      const value = node.childForFieldName("right");
      const startOffset = node.type === "for_statement" ? (value?.endIndex ?? 0) : -1;
      return bind(node.namedChildren[0], { kind: "for", value }, startOffset, node.childForFieldName("body"));
    }
    case "as_pattern": {
      const [value = null, alias] = node.namedChildren;
      const handler = node.parent?.type === "except_clause" ? node.parent.namedChildren.at(-1) : undefined;
      const kind = handler ? "except" : node.parent?.type === "case_pattern" ? "unpacked" : "with";
      return bind(alias?.namedChildren[0] ?? alias, { kind, value }, node.endIndex, handler);
    }
    case "dotted_name":
    case "splat_pattern":
      if (node.namedChildren.length === 1 && isCapturePattern(node)) {
        bind(node.namedChildren[0], { kind: "unpacked", value: null }, node.endIndex);
      }
      return;
    case "delete_statement":
      return bind(node.namedChildren[0], { kind: "deleted" }, node.endIndex);
    case "global_statement":
    case "nonlocal_statement":
      for (const name of node.namedChildren) scope.outerNames.add(name.text);
  }
}

export function toAssignmentSource(node: SyntaxNode): BindingSource & { kind: "assignment" } {
  let value = node.childForFieldName(node.type === "assignment" ? "right" : "value");
  while (value?.type === "assignment") value = value.childForFieldName("right");
  return { kind: "assignment", value, annotation: node.childForFieldName("type") };
}

function isCapturePattern(node: SyntaxNode): boolean {
  return /^(?:case|keyword|dict|union)_pattern$/.test(node.parent?.type ?? "");
}

function findConditionalBlock(node: SyntaxNode, scope: SyntaxNode): SyntaxNode | null {
  for (let block = node.parent; block && block !== scope; block = block.parent) {
    if (block.type === "block" && block.parent !== scope && block.parent?.type !== "with_statement") return block;
  }
  return null;
}

/** Whether an identifier reads a variable, rather than naming a member, a keyword, an import or a new variable. */
export function isVariableRead(identifier: SyntaxNode): boolean {
  const { parent, field } = identifier;
  if (!parent || field === "attribute" || field === "name" || field === "alias") return false;
  if (parent.type === "dotted_name") {
    const isPatternReference =
      parent.parent?.type === "class_pattern" || (isCapturePattern(parent) && parent.namedChildren.length > 1);
    return isPatternReference && parent.namedChildren[0] === identifier;
  }
  if (field === "left") return !/^(?:assignment|for_statement|for_in_clause)$/.test(parent.type);
  return !/(?:_pattern|parameters|_parameter|pattern_list|_target|(?:global|nonlocal)_statement)$/.test(parent.type)
    ? true
    : field === "value" || (parent.type === "as_pattern" && parent.namedChildren[0] === identifier);
}
