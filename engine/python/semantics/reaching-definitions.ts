import type { Binding } from "./scopes.js";
import { memoizeWeakly } from "../syntax/memoize.js";
import { findLastIndexAtMost, type SyntaxNode } from "../syntax/syntax-node.js";

const MAX_LINEAR_SEARCH_LENGTH = 64;

interface ReachingDefinitions {
  /** The latest first. */
  bindings: Binding[];
  /** Whether one of `bindings` has definitely been executed. */
  isDefinite: boolean;
}

/** Finds the bindings of a variable that can reach `use`, or the end of the scope if `use` is absent. */
export function findReachingDefinitions(allBindings: readonly Binding[], use?: SyntaxNode): ReachingDefinitions {
  const useOffset = use?.startIndex ?? Infinity;
  const bindings: Binding[] = [];
  let definiteBinding: Binding | undefined;
  for (let index = findLastPrecedingIndex(allBindings, useOffset); index >= 0 && !definiteBinding; index--) {
    const binding = allBindings[index] as Binding;
    if (binding.startOffset > useOffset) continue;
    const dominatesUse = !binding.block || (use !== undefined && binding.block.contains(use));
    if (dominatesUse || !bypassesUse(binding.block as SyntaxNode, use)) bindings.push(binding);
    if (dominatesUse && binding.source.kind !== "augmented") definiteBinding = binding;
  }
  const loopBody =
    allBindings.length > 1 ? use?.closest("for_statement", "while_statement")?.childForFieldName("body") : null;
  if (use && loopBody?.contains(use) && !(definiteBinding && loopBody.parent?.contains(definiteBinding.identifier))) {
    const precedingBindings = new Set(bindings);
    for (const candidate of allBindings)
      if (!precedingBindings.has(candidate) && loopBody.contains(candidate.identifier)) bindings.push(candidate);
  }
  const isImported = bindings.length > 1 && bindings.some(({ source }) => source.kind === "import");
  return {
    bindings: isImported ? bindings.filter((candidate) => !isImportFallback(candidate)) : bindings,
    isDefinite: definiteBinding !== undefined,
  };
}

/** An index after which no binding is in effect at `offset`. Uses a binary search if there are many `bindings`. */
function findLastPrecedingIndex(bindings: readonly Binding[], offset: number): number {
  return bindings.length > MAX_LINEAR_SEARCH_LENGTH
    ? findLastIndexAtMost(getIdentifierOffsets(bindings), offset)
    : bindings.length - 1;
}

const getIdentifierOffsets = memoizeWeakly((bindings: readonly Binding[]) =>
  bindings.map(({ identifier }) => identifier.startIndex),
);

/**
 * Whether the binding is an `except` handler's substitute for a failed import, which does not describe the imported
 * value.
 */
function isImportFallback({ source, block }: Binding): boolean {
  return source.kind !== "import" && block?.parent?.type === "except_clause";
}

/**
 * Whether running `block` means that `use` is not reached: it exits the function, or is another branch of the same
 * `if`.
 */
function bypassesUse(block: SyntaxNode, use: SyntaxNode | undefined): boolean {
  if (/^(?:return|raise)_statement$/.test(block.namedChildren.at(-1)?.type ?? "")) return true;
  const statement = block.parent?.field === "alternative" ? block.parent.parent : block.parent;
  return use !== undefined && statement?.type === "if_statement" && statement.contains(use);
}

/** Whether only a type checker runs the node. */
export function isTypeCheckingOnly(node: SyntaxNode): boolean {
  for (let block = node.closest("block"); block; block = block.closest("block")) {
    const condition = block.field === "consequence" ? block.parent?.childForFieldName("condition") : null;
    if (condition && /^(?:\w+\.)?(?:TYPE_CHECKING|MYPY)$/.test(condition.text)) return true;
  }
  return false;
}
