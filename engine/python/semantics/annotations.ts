import { hasDecorator } from "../syntax/node-queries.js";
import { createExternalReference, UNKNOWN, type InferredValue } from "./inferred-value.js";
import type { Module } from "./module.js";
import type { Resolver } from "./resolver.js";
import { getEnclosingScope, walkScope } from "./scopes.js";
import type { SyntaxNode } from "../syntax/syntax-node.js";

const TYPING_MEMBER = /^(?:typing|typing_extensions|collections\.abc)\.(\w+)$/;
const WRAPPER_TYPE = /^(?:Optional|Annotated|Final|ClassVar|Required|NotRequired|Awaitable)$/;
const CONTAINER_TYPE = /^(?:builtins\.(?:list|set)|(?:Async)?(?:Iterator|Iterable|Generator|ContextManager)|Sequence)$/;
const MAX_ALIAS_DEPTH = 6;

/** The possible values of a variable that has this `annotation`. */
export function inferFromAnnotation(
  resolver: Resolver,
  module: Module,
  annotation: SyntaxNode,
  depth = 0,
): InferredValue[] {
  const inferType = (node: SyntaxNode | undefined): InferredValue[] =>
    node ? inferFromAnnotation(resolver, module, node, depth) : [UNKNOWN];
  const [head, ...rest] = annotation.namedChildren;
  switch (annotation.type) {
    case "type":
    case "parenthesized_expression":
      return inferType(head);
    case "string":
      return inferType(module.parseQuotedExpression(annotation));
    case "none":
      return resolver.inferValues(module, annotation);
    case "binary_operator":
    case "union_type":
    case "tuple":
      return annotation.namedChildren.flatMap(inferType);
    case "identifier":
    case "attribute":
      return inferFromTypeName(resolver, module, annotation, [], depth);
    case "generic_type":
      return inferFromTypeName(resolver, module, head, rest[0]?.namedChildren ?? [], depth);
    case "subscript":
      return inferFromTypeName(resolver, module, head, rest, depth);
    default:
      return [UNKNOWN];
  }
}

function inferFromTypeName(
  resolver: Resolver,
  module: Module,
  name: SyntaxNode | undefined,
  args: readonly SyntaxNode[],
  depth: number,
): InferredValue[] {
  const inferType = (node: SyntaxNode | undefined): InferredValue[] =>
    node ? inferFromAnnotation(resolver, module, node, depth) : [UNKNOWN];
  return resolver.inferValues(module, name).flatMap((value): InferredValue[] => {
    const { origin } = value;
    if (origin && !origin.isPartial)
      return depth < MAX_ALIAS_DEPTH ? inferFromAnnotation(resolver, origin.module, origin.node, depth + 1) : [UNKNOWN];
    if (value.kind === "class") return resolver.inferCall([value]);
    if (value.kind !== "external") return [UNKNOWN];
    const typingName = TYPING_MEMBER.exec(value.path)?.[1];
    if (typingName === "Union") return args.flatMap(inferType);
    if (typingName && WRAPPER_TYPE.test(typingName)) return inferType(args[0]);
    const path =
      typingName && /^(?:List|Dict|Set|Tuple)$/.test(typingName) ? `builtins.${typingName.toLowerCase()}` : value.path;
    if (args[0] && (CONTAINER_TYPE.test(path) || CONTAINER_TYPE.test(typingName ?? ""))) {
      return [{ kind: "external", path: `${path}()`, items: inferType(args[0]) }];
    }
    return TYPING_MEMBER.test(path) || /^builtins\.(?:object|type)$/.test(path)
      ? [UNKNOWN]
      : [createExternalReference(`${path}()`)];
  });
}

/** Infers the result of calling `callee` from its return annotation, else its overloads, else its return statements. */
export function inferCallResult(resolver: Resolver, callee: InferredValue & { kind: "function" }): InferredValue[] {
  const { module, node, receiver } = callee;
  const self = receiver?.kind === "class" ? resolver.inferCall([receiver]) : receiver ? [receiver] : [UNKNOWN];
  const signatures =
    node.childForFieldName("return_type") && module.file.kind !== "stub" ? [node] : findOverloads(module, node);
  const declaredValues = signatures.flatMap((definition) => {
    const annotation = definition.childForFieldName("return_type");
    if (!annotation) return [];
    return isSelfType(definition, annotation) ? self : inferFromAnnotation(resolver, module, annotation);
  });
  if (declaredValues.length > 0) return declaredValues;
  const body = module.getBody(node);
  const results = body ? resolver.withCallDepthLimit(body, () => inferFromReturns(resolver, module, node)) : [UNKNOWN];
  const isReceiverInstance = (value: InferredValue): boolean =>
    receiver !== undefined && value.kind === "instance" && value.node.contains(node);
  return results.flatMap((value) => (isReceiverInstance(value) ? self : [value]));
}

function findOverloads(module: Module, definition: SyntaxNode): SyntaxNode[] {
  const name = definition.childForFieldName("name")?.text ?? "";
  const bindings = module.getScope(getEnclosingScope(definition)).bindings.get(name) ?? [];
  const siblings = bindings.flatMap(({ source }) => (source.kind === "definition" ? [source.node] : []));
  return siblings
    .filter((sibling) => sibling === definition || hasDecorator(sibling, /^overload$/))
    .map((sibling) => module.expandDefinition(sibling));
}

function isSelfType(definition: SyntaxNode, annotation: SyntaxNode): boolean {
  const stripTypeWrappers = (text = ""): string =>
    text.replace(/["']|^(?:\w+\.)?(?:Optional|[Tt]ype)\[|\]$|\s*\|\s*None/g, "");
  const firstParameter = definition.childForFieldName("parameters")?.namedChildren[0];
  const selfType = /^(?:self|cls)\b/.test(firstParameter?.text ?? "")
    ? stripTypeWrappers(firstParameter?.childForFieldName("type")?.text)
    : undefined;
  return /^(?:\w+\.)?Self$/.test(stripTypeWrappers(annotation.text)) || stripTypeWrappers(annotation.text) === selfType;
}

function inferFromReturns(resolver: Resolver, module: Module, definition: SyntaxNode): InferredValue[] {
  const returns: SyntaxNode[] = [];
  const yields: SyntaxNode[] = [];
  walkScope(definition, (node) => {
    const [value] = node.namedChildren;
    if (value && node.type === "return_statement") returns.push(value);
    if (value && node.type === "yield") yields.push(value);
  });
  const inferValues = (nodes: SyntaxNode[]): InferredValue[] =>
    nodes.flatMap((node) => resolver.inferValues(module, node));
  if (yields.length === 0) return returns.length > 0 ? inferValues(returns) : [UNKNOWN];
  if (!hasDecorator(definition, /contextmanager$/)) return [UNKNOWN];
  return [{ kind: "external", path: "typing.ContextManager()", items: inferValues(yields) }];
}
