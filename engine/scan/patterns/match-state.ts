import type { Pack } from "../../packs/types.js";
import type { Condition } from "../../packs/schema.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { ProjectFile } from "../types.js";
import type { LocalVariable } from "./local-variables.js";

export interface MatchContext {
  file: ProjectFile;
  pack: Pack;
  /** The parameter names of the call at the root of the pattern. */
  params: readonly string[];
  /** The rule's conditions, used to reject candidates early during unification. */
  where: Record<string, Condition>;
  /** The rule's pattern, whose parts may match through a variable. Undefined while conditions are checked. */
  rootPattern?: SyntaxNode;
}

/** The correspondence between pattern nodes and source nodes. It is immutable, so backtracking needs no undo. */
export interface MatchState {
  bindings: readonly (readonly [placeholder: string, nodes: readonly SyntaxNode[]])[];
  pairs: readonly (readonly [pattern: SyntaxNode, nodes: readonly SyntaxNode[]])[];
  /** The rewrites that conditions apply inside their placeholders. */
  innerRewrites: readonly InnerRewrite[];
  /** A receiver's type was unknown. */
  isUncertain: boolean;
  /** The variable whose value matched a part of the pattern. A match follows at most one. */
  followed?: FollowedVariable;
}

export type FollowedVariable = LocalVariable & { read: SyntaxNode };

export type InnerRewrite = { node: SyntaxNode } & (
  { text: string } | { match: string; replace: string; matchState: MatchState }
);

export const EMPTY_MATCH_STATE: MatchState = { bindings: [], pairs: [], innerRewrites: [], isUncertain: false };

export function getBoundNodes(state: MatchState, placeholder: string): readonly SyntaxNode[] | undefined {
  return state.bindings.find(([name]) => name === placeholder)?.[1];
}

export function getPairedNodes(state: MatchState, pattern: SyntaxNode): readonly SyntaxNode[] | undefined {
  return state.pairs.findLast(([patternNode]) => patternNode === pattern)?.[1];
}

export function withPair(state: MatchState, pattern: SyntaxNode, nodes: readonly SyntaxNode[]): MatchState {
  return { ...state, pairs: [...state.pairs, [pattern, nodes]] };
}

/** Threads `state` through `matchItem` for each item, stopping at the first failure. */
export function matchEvery<T>(
  items: readonly T[],
  state: MatchState | undefined,
  matchItem: (item: T, state: MatchState, index: number) => MatchState | undefined,
): MatchState | undefined {
  return items.reduce<MatchState | undefined>(
    (currentState, item, index) => currentState && matchItem(item, currentState, index),
    state,
  );
}

/** Returns the first certain match, otherwise the first uncertain match. */
export function matchSome<T>(
  items: readonly T[],
  matchItem: (item: T) => MatchState | undefined,
): MatchState | undefined {
  let uncertainState: MatchState | undefined;
  for (const item of items) {
    const state = matchItem(item);
    if (state && !state.isUncertain) return state;
    uncertainState ??= state;
  }
  return uncertainState;
}
