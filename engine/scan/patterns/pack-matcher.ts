import type { NameRule, Pack, PatternRule } from "../../packs/types.js";
import { isReference, getLibraryName, parsePlaceholder } from "../../packs/pattern.js";
import { hasPathPrefix } from "../../python/semantics/inferred-value.js";
import { getArgumentNodes } from "../../python/semantics/signature.js";
import { memoizeWeakly } from "../../python/syntax/memoize.js";
import { compareByPosition, type SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { Match, ProjectFile } from "../types.js";
import { findCallsByCallee } from "./callee-groups.js";
import { findAnchoredNodes } from "./candidate-nodes.js";
import { checkConditions, getEnclosingNodes } from "./conditions.js";
import { getBoundNodes, EMPTY_MATCH_STATE, getPairedNodes, type MatchContext, type MatchState } from "./match-state.js";
import { getLastSegment, resolvePackName } from "./name-resolution.js";
import { getGrammarTypes, getPatternType } from "./node-kinds.js";
import { getDecoratorNodes, unwrapDecorated, unifyPattern } from "./unify.js";

/** A rule's match with the data needed to rewrite it. `node` is highlighted; `whole` matched the pattern. */
export type PackMatch = Match & { pack: Pack } & (
    { matched: NameRule } | { matched: PatternRule; enclosingNode: SyntaxNode; matchState: MatchState }
  );

type PatternMatch = Extract<PackMatch, { matched: PatternRule }>;

/** Finds the matches of `pack` in `file`. Per node, keeps the match with the highest certainty, then severity. */
export function matchPack(file: ProjectFile, pack: Pack): PackMatch[] {
  const identifiers = new Set(file.text.match(getTokenPattern(pack)));
  const patterns = pack.patterns.filter((rule) => rule.requiredTokens.every((token) => identifiers.has(token)));
  const matches = [...preferDirectMatches(matchPatterns(file, pack, patterns)), ...matchNames(file, pack, identifiers)];
  const getRank = ({ certainty, severity }: Match): number =>
    Number(certainty !== "certain") * 2 + Number(severity !== "breaking");
  const bestByNode = new Map<SyntaxNode, PackMatch>();
  for (const match of matches.toSorted((a, b) => getRank(a) - getRank(b))) {
    if (!bestByNode.has(match.node)) bestByNode.set(match.node, match);
  }
  const coveredNodes = new Set(
    [...bestByNode.values()].filter(({ certainty }) => certainty === "certain").flatMap(getNestedNameNodes),
  );
  return [...bestByNode.values()].filter(
    (match) => !coveredNodes.has(match.node) || "matchState" in match || needsNestedRename(match, bestByNode),
  );
}

/** Removes each match through a variable that competes with a direct match, unless only the former can be rewritten. */
function preferDirectMatches(matches: PatternMatch[]): PatternMatch[] {
  const directMatches = matches.filter(({ matchState }) => !matchState.followed);
  const isRewrite = ({ matched, matchState }: PatternMatch): boolean =>
    matched.replace !== undefined || matchState.innerRewrites.length > 0;
  const isSuperseded = (match: PatternMatch): boolean =>
    directMatches.some(
      (directMatch) =>
        (directMatch.node === match.node || directMatch.enclosingNode === match.enclosingNode) &&
        (isRewrite(directMatch) || !isRewrite(match) || !match.matchState.followed?.isSingleUse),
    );
  return matches.filter((match) => !match.matchState.followed || !isSuperseded(match));
}

/** Matches the tokens that a rule of the pack requires. */
const getTokenPattern = memoizeWeakly(({ patterns, names }: Pack) => {
  const tokens = [...patterns.flatMap(({ requiredTokens }) => requiredTokens), ...names.keys().map(getLastSegment)];
  return new RegExp(`\\b(?:${[...new Set(tokens)].join("|")})\\b`, "g");
});

/** Returns the source nodes that correspond to library names in the rule. */
export function getLibraryNameNodes(match: PackMatch): readonly SyntaxNode[] {
  if (!("matchState" in match)) return [match.node];
  return match.matchState.pairs.flatMap(([part, nodes]) => (getLibraryName(part, match.pack.roots) ? nodes : []));
}

/** Returns the names in a match other than the highlighted node: `old.module` in `old.module.name`. */
export function getNestedNameNodes(match: PackMatch): SyntaxNode[] {
  const parts = getLibraryNameNodes(match).flatMap((node) => node.descendantsOfType(["attribute", "identifier"]));
  return parts.filter((node) => node !== match.node);
}

/** A rename nested in another match still applies, unless the outer match renames the full expression. */
function needsNestedRename({ matched: rule, node }: PackMatch, matchesByNode: Map<SyntaxNode, PackMatch>): boolean {
  const outerMatchRule = node.field === "object" && node.parent ? matchesByNode.get(node.parent)?.matched : undefined;
  const to = outerMatchRule?.kind === "name" ? outerMatchRule.to : undefined;
  return rule.kind === "name" && rule.to !== undefined && !(to && !hasPathPrefix(to, rule.symbol));
}

function matchNames(file: ProjectFile, pack: Pack, identifiers: ReadonlySet<string>): PackMatch[] {
  const lastParts = new Set([...pack.names.keys()].map(getLastSegment).filter((token) => identifiers.has(token)));
  if (lastParts.size === 0) return [];
  const aliases = file.getNodes("aliased_import").flatMap((item) => item.childForFieldName("alias")?.text ?? []);
  const occurrences = [...new Set([...lastParts, ...aliases])].flatMap((token) => file.getIdentifiers(token));
  const uses = occurrences.flatMap((node) => {
    if (node.field === "attribute") return node.parent && lastParts.has(node.text) ? node.parent : [];
    const isUse = isReference(node) && node.parent?.type !== "dotted_name" && node.parent?.type !== "aliased_import";
    return isUse ? node : [];
  });
  return [...uses, ...file.getNodes("dotted_name")].sort(compareByPosition).flatMap((node) => {
    const name = file.isInFocus(node) && resolvePackName({ file, pack }, node);
    const isModule = node.field === "module_name" || node.closest("import_statement") !== null;
    const nameRule = name && (isModule ? findNearestNameRule(pack, name) : pack.names.get(name));
    if (!nameRule || hasNewName(file, node, nameRule)) return [];
    return [{ ...createMatch(nameRule, node, false), pack, matched: nameRule }];
  });
}

/** A pack alias may map the new name back to the old name. */
function hasNewName(file: ProjectFile, node: SyntaxNode, { symbol, to }: NameRule): boolean {
  return to !== undefined && hasPathPrefix(file.resolveExternalName(node) ?? "", to) && !hasPathPrefix(symbol, to);
}

/** Finds the rule for `name`, or for its nearest parent module. */
export function findNearestNameRule(pack: Pack, name: string): NameRule | undefined {
  const parts = name.split(".");
  return parts
    .map((_, droppedCount) => pack.names.get(parts.slice(0, parts.length - droppedCount).join(".")))
    .find(Boolean);
}

function matchPatterns(file: ProjectFile, pack: Pack, rules: readonly PatternRule[]): PatternMatch[] {
  return rules.flatMap((rule) => {
    const pattern = pack.parse(rule.match);
    const context = { file, pack, params: rule.params, where: rule.where, rootPattern: pattern };
    return findPatternCandidates(context, pattern).flatMap((enclosingNode) => {
      const unifiedState = unifyPattern(context, pattern, enclosingNode, EMPTY_MATCH_STATE);
      const state =
        unifiedState &&
        !isKeywordDeclaredByProject(context, pattern, enclosingNode) &&
        checkConditions(context, rule.where, enclosingNode, unifiedState);
      if (!state) return [];
      const match = createMatch(rule, getHighlightedNode(context, rule, enclosingNode, state), state.isUncertain);
      return [
        {
          ...match,
          quiet: match.quiet || state.followed?.isSingleUse === false,
          symbol: getMatchSymbol(context, rule, state),
          pack,
          matched: rule,
          enclosingNode: enclosingNode,
          matchState: state,
        },
      ];
    });
  });
}

function findPatternCandidates(context: MatchContext, pattern: SyntaxNode): SyntaxNode[] {
  const type = getLibraryName(pattern, context.pack.roots) ? "identifier" : getPatternType(unwrapDecorated(pattern));
  const types = type === "identifier" ? [type, "attribute"] : getGrammarTypes(type);
  const anchoredCandidates = findAnchoredNodes(context, pattern) ?? findCallsByCallee(context, pattern);
  const nodesOfType = anchoredCandidates
    ? [...anchoredCandidates].filter((node) => types.includes(node.type))
    : context.file.getNodes(...types);
  const nodes = nodesOfType.filter((node) => context.file.isInFocus(node));
  if (anchoredCandidates) nodes.sort(compareByPosition);
  if (type === "assignment") return nodes.filter((node) => node.parent?.type === "expression_statement");
  const isInImport = (node: SyntaxNode): boolean => ["dotted_name", "aliased_import"].includes(node.parent?.type ?? "");
  return type === "identifier" ? nodes.filter((node) => isReference(node) && !isInImport(node)) : nodes;
}

/** Whether `call` resolves to a project function or `__init__` that itself declares a keyword of `pattern`. */
function isKeywordDeclaredByProject({ file }: MatchContext, pattern: SyntaxNode, call: SyntaxNode): boolean {
  const keywords = getArgumentNodes(pattern).flatMap((part) => part.childForFieldName("name")?.text ?? []);
  return keywords.length > 0 && (file.getProjectParameters(call) ?? []).some(({ name }) => keywords.includes(name));
}

/** Returns the most specific node: a keyword argument, the callee, a decorator or the defined name. */
function getHighlightedNode(
  context: MatchContext,
  rule: PatternRule,
  enclosingNode: SyntaxNode,
  state: MatchState,
): SyntaxNode {
  const explicitNode =
    rule.at && (getBoundNodes(state, rule.at) ?? getEnclosingNodes(context, rule.at, enclosingNode))?.[0];
  if (explicitNode)
    return explicitNode.childForFieldName(explicitNode.type.endsWith("_definition") ? "name" : "") ?? explicitNode;
  const pattern = context.pack.parse(rule.match);
  const isLiteralKeyword = (part: SyntaxNode): boolean =>
    part.type === "keyword_argument" && !parsePlaceholder(part.namedChildren[0] ?? part);
  const distinctivePart = getDecoratorNodes(pattern)[0] ?? getArgumentNodes(pattern).find(isLiteralKeyword);
  const part = distinctivePart && getPairedNodes(state, distinctivePart)?.[0];
  const head =
    enclosingNode.type === "call" || /_(?:definition|statement)$/.test(enclosingNode.type)
      ? enclosingNode.namedChildren[0]
      : enclosingNode;
  return part ?? head ?? enclosingNode;
}

function getMatchSymbol({ file }: MatchContext, rule: PatternRule, state: MatchState): string {
  const callee = getBoundNodes(state, "callee")?.[0];
  return (callee && file.resolveExternalName(callee)) ?? rule.symbol;
}

function createMatch(rule: NameRule | PatternRule, node: SyntaxNode, isUncertain: boolean): Match {
  const { symbol, severity, message, needsEdit, quiet, error, id } = rule;
  return {
    node,
    symbol,
    severity,
    message,
    needsEdit,
    quiet,
    error,
    rule: id,
    certainty: isUncertain || rule.possible ? "possible" : "certain",
  };
}
