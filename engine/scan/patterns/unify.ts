import { getLibraryName, parsePlaceholder, restoreDollarSigns, type Placeholder } from "../../packs/pattern.js";
import { toArray, type Condition } from "../../packs/schema.js";
import { memoizeWeakly } from "../../python/syntax/memoize.js";
import { getArgumentNodes, getParameterIdentifier } from "../../python/semantics/signature.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import { findReadVariable, isFollowablePattern } from "./local-variables.js";
import { getBoundNodes, matchEvery, withPair, matchSome, type MatchContext, type MatchState } from "./match-state.js";
import { isSameOrSubclass, refersToName } from "./name-resolution.js";
import {
  unwrapNode,
  getTextBetweenChildren,
  hasKind,
  hasText,
  getMatchableChildren,
  getPatternType,
  getCanonicalType,
} from "./node-kinds.js";

const OPERATOR_TYPE_PATTERN = /_operator$|^augmented_assignment$/;

/** Matches a pattern against a source node, extending `state`. */
export function unifyPattern(
  context: MatchContext,
  wrappedPattern: SyntaxNode,
  wrappedNode: SyntaxNode,
  state: MatchState,
): MatchState | undefined {
  const pattern = unwrapNode(wrappedPattern);
  const placeholder = parsePlaceholder(pattern);
  if (placeholder) return bindPlaceholder(context, placeholder, pattern, [wrappedNode], state);
  const node = unwrapNode(wrappedNode);
  const name = getLibraryName(pattern, context.pack.roots);
  if (name) return refersToName(context, node, name) ? withPair(state, pattern, [node]) : undefined;
  const childState = unifyParts(context, pattern, node, state) ?? unifyVariableValue(context, pattern, node, state);
  return childState && withPair(childState, pattern, [node]);
}

/** Matches `pattern` against the value of the variable that `read` names. Another read makes the match uncertain. */
function unifyVariableValue(
  context: MatchContext,
  pattern: SyntaxNode,
  read: SyntaxNode,
  state: MatchState,
): MatchState | undefined {
  if (read.type !== "identifier" || state.followed || !isFollowablePattern(context, pattern)) return undefined;
  const variable = findReadVariable(context.file, read);
  if (!variable) return undefined;
  const isUncertain = state.isUncertain || !variable.isSingleUse;
  return unifyParts(context, pattern, variable.value, { ...state, isUncertain, followed: { ...variable, read } });
}

function unifyParts(
  context: MatchContext,
  pattern: SyntaxNode,
  node: SyntaxNode,
  state: MatchState,
): MatchState | undefined {
  const type = getPatternType(pattern);
  if (type === "identifier" && node.parent?.type === "parameters") {
    return node.text.match(/^\w+/)?.[0] === pattern.text ? state : undefined;
  }
  if (type.endsWith("_definition")) return unifyDefinition(context, pattern, node, state);
  if (type !== getCanonicalType(node)) return undefined;
  const [parts, nodes] = [getMatchableChildren(pattern), getMatchableChildren(node)];
  if (type === "string") return getStringMatcher(pattern)(node.text) ? state : undefined;
  if (type === "call") return unifyCall(context, pattern, node, state);
  if (type === "dictionary") return unifyKeyed(context, parts, nodes, [], state);
  if (type === "attribute") return unifyAttribute(context, pattern, node, state);
  if (type === "keyword_argument")
    return unifyLabel(context, parts[0], nodes[0], unifyLast(context, parts, nodes, state));
  if (OPERATOR_TYPE_PATTERN.test(type) && pattern.operator !== node.operator) return undefined;
  if ((type === "slice" || type === "assignment") && getPunctuation(pattern) !== getPunctuation(node)) return undefined;
  if (parts.length + nodes.length === 0 && /^\w/.test(pattern.text) && pattern.text !== node.text) return undefined;
  return unifySequence(context, parts, nodes, state);
}

/** Compares string literals regardless of their quotes. A substring search rejects most without normalizing them. */
const getStringMatcher = memoizeWeakly((pattern: SyntaxNode) => {
  const expected = normalizeStringLiteral(restoreDollarSigns(pattern.text));
  const content = expected.slice(expected.indexOf(":") + 1);
  return (literal: string): boolean => literal.includes(content) && normalizeStringLiteral(literal) === expected;
});

function normalizeStringLiteral(literal: string): string {
  return literal.replace(/^(\w*?)[ur]?("""|'''|"|')([^]*)\2$/i, "$1:$3");
}

const getPunctuation = memoizeWeakly((node: SyntaxNode): string =>
  getTextBetweenChildren(node).join("_").replace(/\s/g, ""),
);

function bindPlaceholder(
  context: MatchContext,
  { name, isVariadic }: Placeholder,
  pattern: SyntaxNode,
  nodes: readonly SyntaxNode[],
  state: MatchState,
): MatchState | undefined {
  const isPositional = (node: SyntaxNode): boolean => node.type !== "keyword_argument" && !node.type.endsWith("_splat");
  if (!isVariadic && pattern.parent?.type === "argument_list" && !nodes.every(isPositional)) return undefined;
  if (!isVariadic && !nodes.every((node) => passesQuickConditions(context, context.where[name], node)))
    return undefined;
  const previousNodes = name === "_" ? nodes : getBoundNodes(state, name);
  if (previousNodes && previousNodes !== nodes && getComparableText(previousNodes) !== getComparableText(nodes))
    return undefined;
  return withPair(previousNodes ? state : { ...state, bindings: [...state.bindings, [name, nodes]] }, pattern, nodes);
}

/** Checks the cheap conditions early, so that unification can backtrack to another keyword or item. */
function passesQuickConditions(context: MatchContext, condition: Condition | undefined, node: SyntaxNode): boolean {
  if (!condition) return true;
  const { text, kind, is, all = [] } = condition;
  if (text && !hasText([node], text)) return false;
  if (kind && !toArray(kind).some((nodeKind) => hasKind(node, nodeKind))) return false;
  if (is && !toArray(is).some((name) => isSameOrSubclass(context, unwrapNode(node), name))) return false;
  return all.every((subcondition) => passesQuickConditions(context, subcondition, node));
}

function getComparableText(nodes: readonly SyntaxNode[]): string {
  return nodes
    .map((node) => (node.parent?.type === "parameters" ? getParameterIdentifier(node) : unwrapNode(node))?.text)
    .join();
}

/** Matches a keyword or attribute name by text, because imports cannot rebind it. */
function unifyLabel(
  context: MatchContext,
  pattern: SyntaxNode | undefined,
  node: SyntaxNode | undefined,
  state?: MatchState,
): MatchState | undefined {
  if (!pattern || !node || !state) return undefined;
  const placeholder = parsePlaceholder(pattern);
  if (placeholder) return bindPlaceholder(context, placeholder, pattern, [node], state);
  return pattern.text === node.text ? withPair(state, pattern, [node]) : undefined;
}

type Nodes = readonly SyntaxNode[];

function unifyLast(context: MatchContext, parts: Nodes, nodes: Nodes, state: MatchState): MatchState | undefined {
  return unifySequence(context, parts.slice(-1), nodes.slice(-1), state);
}

function unifyAttribute(
  context: MatchContext,
  pattern: SyntaxNode,
  node: SyntaxNode,
  state: MatchState,
): MatchState | undefined {
  const [parts, nodes] = [pattern.namedChildren, node.namedChildren];
  const labelState = unifyLabel(context, parts[1], nodes[1], state);
  const finalState = labelState && unifySequence(context, parts.slice(0, 1), nodes.slice(0, 1), labelState);
  const isLibraryMemberPattern = parts[0] && parsePlaceholder(parts[0]) && parts[1] && !parsePlaceholder(parts[1]);
  return finalState && isLibraryMemberPattern && context.file.isProjectMember(node) ? undefined : finalState;
}

function unifySequence(context: MatchContext, parts: Nodes, nodes: Nodes, state: MatchState): MatchState | undefined {
  const [first, ...restParts] = parts;
  if (!first) return nodes.length === 0 ? state : undefined;
  const placeholder = parsePlaceholder(first);
  if (!placeholder?.isVariadic) {
    const headState = nodes[0] && unifyPattern(context, first, nodes[0], state);
    return headState && unifySequence(context, restParts, nodes.slice(1), headState);
  }
  for (let consumedCount = restParts.length === 0 ? nodes.length : 0; consumedCount <= nodes.length; consumedCount++) {
    const headState = bindPlaceholder(context, placeholder, unwrapNode(first), nodes.slice(0, consumedCount), state);
    const finalState = headState && unifySequence(context, restParts, nodes.slice(consumedCount), headState);
    if (finalState) return finalState;
  }
  return undefined;
}

function unifyCall(
  context: MatchContext,
  pattern: SyntaxNode,
  call: SyntaxNode,
  state: MatchState,
): MatchState | undefined {
  const params = pattern.closest("call") ? [] : context.params;
  const calleeState = unifySequence(context, pattern.namedChildren.slice(0, 1), call.namedChildren.slice(0, 1), state);
  return calleeState && unifyKeyed(context, getArgumentNodes(pattern), getArgumentNodes(call), params, calleeState);
}

function isKeyed(node: SyntaxNode): boolean {
  return ["keyword_argument", "pair", "dictionary_splat"].includes(node.type);
}

/**
 * Matches call arguments or dictionary entries. Keyed items match in any order, and the last `$$rest` placeholder
 * captures those that the pattern does not name.
 */
function unifyKeyed(
  context: MatchContext,
  parts: Nodes,
  nodes: Nodes,
  params: readonly string[],
  initialState: MatchState,
): MatchState | undefined {
  const restPlaceholder = parts.findLast((part) => parsePlaceholder(part)?.isVariadic);
  const positionalParts = parts.filter((part) => part === restPlaceholder || !isKeyed(part));
  const splatIndex = nodes.findIndex((node) => node.type === "list_splat");
  const positional = nodes.filter((node) => !isKeyed(node));
  const unmatchedNodes = new Set(nodes);
  const consumeNode = (node: SyntaxNode | undefined, state: MatchState | undefined): MatchState | undefined =>
    node && state && unmatchedNodes.delete(node) ? state : undefined;

  let state = matchEvery(
    parts.filter((part) => !positionalParts.includes(part)),
    initialState,
    (part, currentState) => {
      const [key, value] = part.namedChildren;
      const position = params.indexOf(key?.text ?? "");
      const positionalArgument = splatIndex === -1 || position < splatIndex ? positional[position] : undefined;
      if (!positionalArgument || !value)
        return matchSome([...unmatchedNodes], (node) =>
          consumeNode(node, unifyPattern(context, part, node, currentState)),
        );
      const matchedState = consumeNode(
        positionalArgument,
        unifyPattern(context, value, positionalArgument, currentState),
      );
      return matchedState && withPair(matchedState, part, [positionalArgument]);
    },
  );
  // An argument that is positional in the pattern may be passed by keyword in the source.
  const remainingParts = positionalParts.filter((part, index) => {
    const keyword =
      part !== restPlaceholder &&
      [...unmatchedNodes].find((node) => node.childForFieldName("name")?.text === params[index]);
    if (!keyword || !params[index]) return true;
    state = state && consumeNode(keyword, unifyLast(context, [part], keyword.namedChildren, state));
    return false;
  });
  const extraKeyedNodes = [...unmatchedNodes].filter(isKeyed);
  if (!state || (!restPlaceholder && extraKeyedNodes.length > 0)) return undefined;
  const remainingPositional = [...unmatchedNodes].filter((node) => !isKeyed(node));
  if (!restPlaceholder || remainingParts.at(-1) === restPlaceholder)
    return unifySequence(context, remainingParts, [...remainingPositional, ...extraKeyedNodes], state);
  return extraKeyedNodes.length === 0 ? unifySequence(context, remainingParts, remainingPositional, state) : undefined;
}

export function getDecoratorNodes(definition: SyntaxNode): Nodes {
  const wrapper = definition.type === "decorated_definition" ? definition : definition.parent;
  return wrapper?.type === "decorated_definition" ? wrapper.namedChildren.slice(0, -1) : [];
}

export function unwrapDecorated(definition: SyntaxNode): SyntaxNode {
  return definition.childForFieldName("definition") ?? definition;
}

/** Decorators, base classes and a return type that `pattern` omits match anything. */
function unifyDefinition(
  context: MatchContext,
  pattern: SyntaxNode,
  node: SyntaxNode,
  state: MatchState,
): MatchState | undefined {
  const [expected, actual] = [unwrapDecorated(pattern), unwrapDecorated(node)];
  if (expected.type !== actual.type) return undefined;
  const decoratorState = matchEvery(getDecoratorNodes(expected), state, (decorator, currentState) =>
    matchSome(getDecoratorNodes(actual), (actualDecorator) =>
      unifyPattern(context, decorator, actualDecorator, currentState),
    ),
  );
  return matchEvery(expected.namedChildren, decoratorState, (part, currentState) => {
    const actualPart = actual.childForFieldName(part.field ?? "");
    if (part.field === "name") return unifyLabel(context, part, actualPart ?? undefined, currentState);
    if (part.field !== "superclasses")
      return actualPart ? unifyPattern(context, part, actualPart, currentState) : undefined;
    const basesState = unifyKeyed(context, part.namedChildren, actualPart?.namedChildren ?? [], [], currentState);
    return basesState && actualPart ? withPair(basesState, part, [actualPart]) : basesState;
  });
}
