import { isReference } from "../../packs/pattern.js";
import { toArray, type Condition } from "../../packs/schema.js";
import { getEnclosingStatement } from "../../python/editing/whitespace.js";
import { compareByPosition, walk, type SyntaxNode } from "../../python/syntax/syntax-node.js";
import { findAnchoredNodes } from "./candidate-nodes.js";
import { getBoundNodes, matchEvery, matchSome, type MatchContext, type MatchState } from "./match-state.js";
import { isSameOrSubclass, getEquivalentNames } from "./name-resolution.js";
import { unwrapNode, hasKind, hasText, isLongNode } from "./node-kinds.js";
import { unifyPattern } from "./unify.js";

type Nodes = readonly SyntaxNode[];

/** Checks `conditions` in declaration order, so that a condition can use the bindings of an earlier one. */
export function checkConditions(
  context: MatchContext,
  conditions: Record<string, Condition>,
  match: SyntaxNode,
  initialState: MatchState,
): MatchState | undefined {
  const conditionContext = { ...context, params: [], where: {}, rootPattern: undefined };
  return matchEvery(Object.entries(conditions), initialState, ([name, condition], state) => {
    const nodes = getBoundNodes(state, name) ?? getEnclosingNodes(context, name, match);
    if (nodes) return checkCondition(conditionContext, condition, nodes, state);
    return isPurelyNegative(condition) ? state : undefined;
  });
}

/** A purely negative condition is true when the enclosing class or function does not exist. */
function isPurelyNegative({ not, all = [], use, ...otherClauses }: Condition): boolean {
  const hasNoOtherClause = !use?.length && Object.values(otherClauses).every((clause) => clause === undefined);
  return hasNoOtherClause && (not ?? all[0]) !== undefined && all.every(isPurelyNegative);
}

export function getEnclosingNodes({ file }: MatchContext, name: string, match: SyntaxNode): Nodes | undefined {
  const nodeGetters: Record<string, () => SyntaxNode | null> = {
    match: () => match,
    statement: () => getEnclosingStatement(match),
    function: () => match.closest("function_definition"),
    class: () => match.closest("class_definition"),
    scope: () => match.closest("function_definition", "class_definition", "lambda", "module"),
    file: () => file.root,
  };
  const node = nodeGetters[name]?.();
  return node ? [node] : undefined;
}

function checkCondition(
  context: MatchContext,
  condition: Condition,
  nodes: Nodes,
  initialState: MatchState,
): MatchState | undefined {
  const { text, path, lacks, contains, any, all = [], not } = condition;
  if (path && !new RegExp(path).test(context.file.path)) return undefined;
  if (text && !hasText(nodes, text)) return undefined;
  if (lacks && nodes.some((node) => mayPassKeyword(node, toArray(lacks)))) return undefined;
  let state = matchEvery(nodes, initialState, (node, currentState) =>
    checkNodeCondition(context, condition, node, currentState),
  );
  if (state && contains) {
    const currentState = state;
    const findInnerCandidates = (pattern: SyntaxNode): Nodes =>
      nodes.flatMap((root) => findCandidateNodes(context, root, pattern, currentState));
    state = findFirstMatch(context, toArray(contains), findInnerCandidates, state);
  }
  state = matchEvery(all, state, (subcondition, currentState) =>
    checkCondition(context, subcondition, nodes, currentState),
  );
  if (!state) return undefined;
  const certainState = { ...state, isUncertain: false };
  // With several nodes, none may satisfy `not`.
  const isExcluded = (subcondition: Condition): boolean =>
    (subcondition.text || subcondition.lacks ? [nodes] : nodes.map((node) => [node])).some(
      (group) => checkCondition(context, subcondition, group, certainState)?.isUncertain === false,
    );
  if (toArray(not).some(isExcluded)) return undefined;
  const alternativeState = any
    ? matchSome(any, (subcondition) => checkCondition(context, subcondition, nodes, certainState))
    : state;
  const mergedState = alternativeState && {
    ...alternativeState,
    isUncertain: alternativeState.isUncertain || state.isUncertain,
  };
  return mergedState && collectInnerRewrites(context, condition, nodes, mergedState);
}

function mayPassKeyword(argument: SyntaxNode, keywords: string[]): boolean {
  return argument.type.endsWith("_splat") || keywords.includes(argument.childForFieldName("name")?.text ?? "");
}

function checkNodeCondition(
  context: MatchContext,
  condition: Condition,
  node: SyntaxNode,
  initialState: MatchState,
): MatchState | undefined {
  const { kind, is, type, known, matches, inside, value, parent } = condition;
  if (kind && !toArray(kind).some((nodeKind) => hasKind(node, nodeKind))) return undefined;
  if (is && !toArray(is).some((name) => isSameOrSubclass(context, unwrapNode(node), name))) return undefined;
  if (condition.unused !== undefined && condition.unused !== isUnused(context, node)) return undefined;
  const hasType = type ? isInstance(context, unwrapNode(node), toArray(type)) : true;
  if (hasType === false || (hasType === undefined && known)) return undefined;
  let state: MatchState | undefined = hasType ? initialState : { ...initialState, isUncertain: true };
  if (matches) state = findFirstMatch(context, toArray(matches), () => [node], state);
  if (state && inside) state = findFirstMatch(context, toArray(inside), () => getAncestors(node), state);
  if (state && value)
    state = checkCondition(context, value, [context.file.getAssignedValue(unwrapNode(node)) ?? node], state);
  if (state && parent) state = checkCondition(context, parent, getAncestors(node).slice(0, 1), state);
  return state;
}

function isUnused({ file }: MatchContext, node: SyntaxNode): boolean {
  if (node.type !== "identifier" || file.findReferences(node).length > 0) return false;
  const scope = node.closest("function_definition", "class_definition")?.type;
  return scope === undefined ? !file.isImportedElsewhere(node.text) : scope === "function_definition";
}

function isInstance({ file, pack }: MatchContext, node: SyntaxNode, classes: string[]): boolean | undefined {
  const results = classes.flatMap((name) => getEquivalentNames(pack, name)).map((name) => file.isInstance(node, name));
  return results.includes(true) || (results.includes(undefined) ? undefined : false);
}

function findFirstMatch(
  context: MatchContext,
  patterns: string[],
  getCandidates: (pattern: SyntaxNode) => Nodes,
  state: MatchState,
): MatchState | undefined {
  for (const pattern of patterns.map((text) => context.pack.parse(text))) {
    for (const node of getCandidates(pattern)) {
      const matchedState = unifyPattern(context, pattern, node, state);
      if (matchedState) return { ...matchedState, pairs: state.pairs };
    }
  }
  return undefined;
}

/** Returns the ancestors of `node`, nearest first, skipping wrappers, argument lists and blocks. */
function getAncestors(node: SyntaxNode): SyntaxNode[] {
  const ancestors: SyntaxNode[] = [];
  for (let ancestor = node.parent; ancestor; ancestor = ancestor.parent) {
    if (unwrapNode(ancestor) === ancestor && !["argument_list", "block"].includes(ancestor.type))
      ancestors.push(ancestor);
  }
  return ancestors;
}

function isMatchableNode(node: SyntaxNode): boolean {
  return unwrapNode(node) === node && (node.type !== "identifier" || isReference(node));
}

/** Uses anchors for a long `root`, because walking a class or file for every match in it takes quadratic time. */
function findCandidateNodes(
  context: MatchContext,
  root: SyntaxNode,
  pattern: SyntaxNode,
  state: MatchState,
): SyntaxNode[] {
  const anchoredCandidates = isLongNode(root) && findAnchoredNodes(context, pattern, state);
  if (anchoredCandidates)
    return [...anchoredCandidates]
      .filter((node) => isMatchableNode(node) && root.contains(node))
      .sort(compareByPosition);
  const nodes: SyntaxNode[] = [];
  walk(root, (node) => void (isMatchableNode(node) && nodes.push(node)));
  return nodes;
}

function collectInnerRewrites(
  context: MatchContext,
  { sub, each, within }: Condition,
  nodes: Nodes,
  initialState: MatchState,
): MatchState | undefined {
  const rewrites = [...initialState.innerRewrites];
  const tryRewrites = (pairs: [string, string][], node: SyntaxNode): boolean =>
    pairs.some(([match, replace]) => {
      const state = unifyPattern(context, context.pack.parse(match), node, {
        ...initialState,
        pairs: [],
        innerRewrites: [],
      });
      return state && rewrites.push({ node, match, replace, matchState: state });
    });
  if (sub) {
    for (const node of nodes) {
      const text = sub.reduce(
        (currentText, [regex, replacement]) => currentText.replace(new RegExp(regex, "g"), replacement),
        node.text,
      );
      if (text !== node.text) rewrites.push({ node, text });
    }
    if (rewrites.length === initialState.innerRewrites.length) return undefined;
  }
  if (each && !nodes.every((node) => tryRewrites(each, node))) return undefined;
  if (within) for (const root of nodes) walk(root, (node) => !(isMatchableNode(node) && tryRewrites(within, node)));
  return { ...initialState, innerRewrites: rewrites };
}
