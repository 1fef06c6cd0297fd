import { isReference, getLibraryName, parsePlaceholder } from "../../packs/pattern.js";
import { IMPORT_TYPES, getImportBindings } from "../../python/semantics/imports.js";
import { memoizeWeakly } from "../../python/syntax/memoize.js";
import { walk, type SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { ProjectFile } from "../types.js";
import { getAssignedVariable, getFollowableTypes } from "./local-variables.js";
import { getBoundNodes, EMPTY_MATCH_STATE, type MatchContext } from "./match-state.js";
import { getLastSegment, resolvePackName } from "./name-resolution.js";
import { unwrapNode } from "./node-kinds.js";

const ALIAS_VALUE_TYPES = new Set(["identifier", "attribute", "conditional_expression", "boolean_operator"]);

/**
 * Returns the only nodes that `pattern` can match: the ancestors of the occurrences of its rarest identifier, including
 * identifiers bound to its placeholders. Undefined if it has no such identifier.
 */
export function findAnchoredNodes(
  context: MatchContext,
  pattern: SyntaxNode,
  state = EMPTY_MATCH_STATE,
): Set<SyntaxNode> | undefined {
  const { identifiers, placeholders } = getPatternTokens(context.pack)(pattern);
  const boundIdentifiers = placeholders.flatMap(
    (name) => getBoundNodes(state, name)?.[0]?.descendantsOfType("identifier")[0]?.text ?? [],
  );
  // A keyword that may be passed positionally need not appear in the source.
  const requiredIdentifiers = [
    ...identifiers.filter((identifier) => !context.params.includes(identifier)),
    ...boundIdentifiers,
  ];
  const [rarestOccurrences] = requiredIdentifiers
    .map((identifier) => findOccurrences(context, identifier))
    .sort((a, b) => a.length - b.length);
  if (!rarestOccurrences) return undefined;
  const candidates = new Set<SyntaxNode>();
  const followableTypes = rarestOccurrences.length > 0 ? getFollowableTypes(context) : new Set<string>();
  // The reads of a variable whose value contains an anchor are appended while iterating.
  const anchors = [...rarestOccurrences];
  for (const anchor of anchors) {
    for (let node: SyntaxNode | null = anchor; node && !candidates.has(node); node = node.parent) {
      candidates.add(node);
      if (node.field === "right" && node.parent && followableTypes.has(unwrapNode(node).type))
        anchors.push(...(getAssignedVariable(context.file, node.parent)?.reads ?? []));
      const definition = node.childForFieldName("definition");
      if (definition && node.type === "decorated_definition") candidates.add(definition);
    }
  }
  return candidates;
}

const getPatternTokens = memoizeWeakly(({ roots }: MatchContext["pack"]) =>
  memoizeWeakly((pattern: SyntaxNode) => {
    const tokens = { identifiers: [] as string[], placeholders: [] as string[] };
    walk(pattern, (node) => {
      const [name, placeholder] = [getLibraryName(node, roots), parsePlaceholder(node)];
      if (placeholder) tokens.placeholders.push(placeholder.name);
      else if (name || node.type === "identifier") tokens.identifiers.push(getLastSegment(name ?? node.text));
      return !name && node.type !== "string";
    });
    return tokens;
  }),
);

/** Returns the identifiers whose text is `word`, or that resolve to a dotted name ending in `word`. */
function findOccurrences(context: Pick<MatchContext, "file" | "pack">, identifier: string): readonly SyntaxNode[] {
  const [directUses, aliasedUses] = [
    context.file.getIdentifiers(identifier),
    getAliasedUses(context.file)(context.pack).get(identifier),
  ];
  return aliasedUses ? [...directUses, ...aliasedUses] : directUses;
}

const getAliasedUses = memoizeWeakly((file: ProjectFile) =>
  memoizeWeakly((pack: MatchContext["pack"]) => {
    const getResolvedWord = (node: SyntaxNode): string =>
      getLastSegment(resolvePackName({ file, pack }, node) ?? node.text);
    const uses = [...findAliasNames(file)].flatMap((alias) => file.getIdentifiers(alias));
    return Map.groupBy(
      uses.filter((node) => isReference(node) && file.isInFocus(node) && getResolvedWord(node) !== node.text),
      getResolvedWord,
    );
  }),
);

/** Returns the variable names that may be aliases of a library symbol. */
function findAliasNames(file: ProjectFile): Set<string> {
  const importedNames = file.getNodes(...IMPORT_TYPES).flatMap(getImportBindings);
  const assignments = file
    .getNodes("assignment")
    .filter((node) => ALIAS_VALUE_TYPES.has(node.childForFieldName("right")?.type ?? ""));
  const targets = [
    ...importedNames.map(({ boundNode }) => boundNode),
    ...assignments.map((node) => node.namedChildren[0]),
  ];
  return new Set(targets.flatMap((node) => (node?.type === "identifier" ? node.text : [])));
}
