import type { Pack } from "../../packs/types.js";
import { hasPathPrefix, splitAccessPath } from "../../python/semantics/inferred-value.js";
import { memoize, memoizeWeakly } from "../../python/syntax/memoize.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { MatchContext } from "./match-state.js";

/** Resolves `node` to a dotted name, with the pack's aliases applied. */
export function resolvePackName(
  { file, pack }: Pick<MatchContext, "file" | "pack">,
  node: SyntaxNode,
): string | undefined {
  const name = file.resolveExternalName(node);
  return name && resolvePackAlias(pack, name);
}

function resolvePackAlias({ aliases }: Pack, name: string): string {
  for (const alias in aliases) if (hasPathPrefix(name, alias)) return aliases[alias] + name.slice(alias.length);
  return name;
}

export function getLastSegment(name: string): string {
  return splitAccessPath(name).step;
}

export function getParentName(name: string): string {
  return splitAccessPath(name).before;
}

/**
 * Whether `node` refers to `name`. A different import path counts, but a different last segment does not, although
 * `numpy.float_` is `numpy.float64` in the old version.
 */
export function refersToName(context: MatchContext, node: SyntaxNode, name: string): boolean {
  if (node.type === "attribute" && node.childForFieldName("attribute")?.text !== getLastSegment(name)) return false;
  const resolvedName = resolvePackName(context, node);
  if (resolvedName === undefined || resolvedName === name) return resolvedName === name;
  const [actualParent, expectedParent] = [getParentName(resolvedName), getParentName(name)];
  const isClass =
    /^[A-Z]/.test(getLastSegment(name)) && actualParent.split(".", 1)[0] === expectedParent.split(".", 1)[0];
  const mayBeReexported =
    (hasPathPrefix(actualParent, expectedParent) || hasPathPrefix(expectedParent, actualParent)) &&
    !/\.[A-Z]/.test(actualParent + expectedParent);
  return (
    (isClass || mayBeReexported) &&
    getLastSegment(resolvedName) === getLastSegment(name) &&
    context.file.refersTo(node, name)
  );
}

/** Whether `node` refers to `name` or to a subclass of it. */
export function isSameOrSubclass(context: MatchContext, node: SyntaxNode, name: string): boolean {
  if (refersToName(context, node, name)) return true;
  return getEquivalentNames(context.pack, name).some((equivalentName) => context.file.isSubclass(node, equivalentName));
}

/** Returns `name` and its aliases in `pack`. */
export function getEquivalentNames(pack: Pack, name: string): string[] {
  return getEquivalentNameCache(pack)(name);
}

const getEquivalentNameCache = memoizeWeakly(({ aliases }: Pack) =>
  memoize((name: string): string[] => {
    const matchingAliases = Object.entries(aliases).filter(([, target]) => hasPathPrefix(name, target));
    return [name, ...matchingAliases.map(([alias, target]) => alias + name.slice(target.length))];
  }),
);
