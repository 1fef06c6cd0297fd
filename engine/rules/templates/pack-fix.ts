import { flattenCondition } from "../../packs/conditions.js";
import type { NameRule, PatternRule } from "../../packs/types.js";
import { parsePlaceholder } from "../../packs/pattern.js";
import type { InnerRewrite } from "../../scan/patterns/match-state.js";
import {
  getLibraryNameNodes,
  getNestedNameNodes,
  findNearestNameRule,
  type PackMatch,
} from "../../scan/patterns/pack-matcher.js";
import {
  findComments,
  getIndentAt,
  detectLineEnding,
  getLineStart,
  getEnclosingStatement,
} from "../../python/editing/whitespace.js";
import { editList } from "../../python/editing/list-edits.js";
import { hasPathPrefix } from "../../python/semantics/inferred-value.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { TextEdit } from "../../system/text-edits.js";
import { truncateText, getFirstLine } from "../../system/text-format.js";
import { skipFix, createNodeEdit, type Fix, type RewriteTarget } from "../fix.js";
import { renameSymbol } from "../rename.js";
import { diffTemplate } from "./template-diff.js";
import { NameQualifier } from "../name-qualifier.js";
import { renderTemplate, renderTemplateAt, duplicatesEvaluation, type TemplateContext } from "./template.js";
import { createInliningEdits } from "./variable-inlining.js";

export function createPackFix(target: RewriteTarget, match: PackMatch): Fix {
  return "matchState" in match ? createPatternFix(target, match) : createNameFix(target, match);
}

function createNameFix(target: RewriteTarget, { node, pack, matched }: PackMatch & { matched: NameRule }): Fix {
  const { symbol, to = skipFix(), requirements } = matched;
  // If the code reaches the symbol through an alias, write the new name through the same alias.
  const path = target.file.resolveExternalName(node) ?? symbol;
  const [alias = "", canonicalName = ""] =
    Object.entries(pack.aliases).find(
      ([aliasName, aliasedName]) => hasPathPrefix(path, aliasName) && hasPathPrefix(symbol, aliasedName),
    ) ?? [];
  const applyAlias = (name: string): string =>
    alias && hasPathPrefix(name, canonicalName) ? alias + name.slice(canonicalName.length) : name;
  const hasSeparateRule = (name: string): boolean => (findNearestNameRule(pack, name) ?? matched) !== matched;
  const changes = renameSymbol(target, node, {
    from: applyAlias(symbol),
    to: applyAlias(to),
    conventionalImports: pack.imports,
    hasSeparateRule,
  });
  return {
    ...changes,
    coveredNodes: [...changes.coveredNodes, ...node.descendantsOfType(["attribute", "identifier"])],
    title: `Use ${to.replace(/^builtins\./, "")}`,
    requirements: requirements,
  };
}

function createPatternFix(target: RewriteTarget, match: Extract<PackMatch, { matched: PatternRule }>): Fix {
  const { pack, matched: rule, enclosingNode: matchedNode, matchState: matchState } = match;
  if (rule.replace === undefined && matchState.innerRewrites.length === 0) skipFix();
  const qualifier = new NameQualifier(target, pack.imports, matchedNode, getLibraryNameNodes(match)[0]);
  const freshNames = new Map(rule.fresh.map((name) => [name, generateUniqueName(name, matchedNode)]));
  const baseContext: TemplateContext = {
    target,
    pack,
    qualifier,
    matchState,
    matchedNode,
    freshNames,
    innerEdits: [],
    copiedNodes: [],
  };
  const innerEdits = matchState.innerRewrites.flatMap((rewrite) => createInnerEdits(baseContext, rewrite));
  const context = { ...baseContext, innerEdits };
  const [pattern, template] = [pack.parse(rule.match), pack.parse(rule.replace ?? rule.match)];
  if (duplicatesEvaluation(context, pattern, template)) skipFix();

  const outerEdits = diffTemplate(context, pattern, template, matchedNode);
  const isInsideOuterEdit = (edit: TextEdit): boolean =>
    outerEdits.some(({ start, end }) => start <= edit.start && edit.end <= end);
  const inPlaceEdits = innerEdits.filter((edit) => !isInsideOuterEdit(edit));
  const deletedNodes = matchState.innerRewrites
    .map(({ node }) => node)
    .filter((node) => inPlaceEdits.some((edit) => deletesNode(edit, node)));
  const edits = [
    ...outerEdits,
    ...inPlaceEdits.filter((edit) => !deletedNodes.some((node) => deletesNode(edit, node))),
    ...removeListItems(target.file.text, deletedNodes),
  ];
  if (edits.length === 0 || breaksFString(matchedNode, edits)) skipFix();
  const literalNodes = matchState.pairs.flatMap(([patternNode, nodes]) => (parsePlaceholder(patternNode) ? [] : nodes));
  return {
    title: formatFixTitle(target.file.text, edits),
    edits: [
      ...createInliningEdits(context, edits),
      ...preserveComments(target.file.text, outerEdits, matchedNode),
      ...edits,
    ],
    importsToAdd: qualifier.importsToAdd,
    importsToRemove: [],
    coveredNodes: [
      match.node,
      ...getNestedNameNodes(match),
      ...literalNodes,
      ...matchState.innerRewrites.map(({ node }) => node),
    ],
    requirements: rule.requirements,
    patternMatch: {
      node: matchedNode,
      isExclusive: Object.values(rule.where)
        .flatMap(flattenCondition)
        .some(({ lacks }) => lacks),
    },
  };
}

function createInnerEdits(outerContext: TemplateContext, rewrite: InnerRewrite): TextEdit[] {
  const { node } = rewrite;
  if ("text" in rewrite) return [createNodeEdit(node, rewrite.text)];
  const context = { ...outerContext, matchState: rewrite.matchState, matchedNode: node };
  const [pattern, template] = [outerContext.pack.parse(rewrite.match), outerContext.pack.parse(rewrite.replace)];
  if (rewrite.match === rewrite.replace) return [];
  if (duplicatesEvaluation(context, pattern, template)) skipFix();
  // An item that moves to another list is copied as text, so it is replaced entirely instead of diffed.
  const isMoved =
    outerContext.matchedNode.contains(node) &&
    outerContext.matchState.bindings.some(([, nodes]) => nodes.includes(node));
  if (!isMoved || pattern.type.endsWith("_definition")) return diffTemplate(context, pattern, template, node);
  const indent = getIndentAt(outerContext.target.file.text, node.startIndex);
  return [
    createNodeEdit(
      node,
      node === getEnclosingStatement(node)
        ? renderTemplate(context, template, indent)
        : renderTemplateAt(context, template, node),
    ),
  ];
}

function deletesNode({ start, end, text }: TextEdit, node: SyntaxNode): boolean {
  return text === "" && start === node.startIndex && end === node.endIndex;
}

/** Removes `nodes` from their lists, each with its comma or its line. */
function removeListItems(text: string, nodes: SyntaxNode[]): TextEdit[] {
  return [...new Set(nodes.flatMap(({ parent }) => parent ?? []))].flatMap((list) => {
    const remainingItems = list.namedChildren.filter((item) => !nodes.includes(item));
    if (list.type === "block" && remainingItems.length === 0) return [createNodeEdit(list, "pass")];
    return editList(text, list.namedChildren, remainingItems, list.startIndex + 1);
  });
}

/** Returns `name`, or `name_2`, `name_3`... if the scope enclosing `node` already uses it. */
function generateUniqueName(name: string, node: SyntaxNode): string {
  const scope = node.closest("function_definition", "module") ?? node;
  const usedNames = new Set(
    scope
      .descendantsOfType("identifier")
      .flatMap((identifier) => (identifier.field === "attribute" ? [] : identifier.text)),
  );
  let candidate = name;
  for (let suffix = 2; usedNames.has(candidate); suffix++) candidate = `${name}_${suffix}`;
  return candidate;
}

/** Before Python 3.12, an f-string expression can contain neither the string's quote nor a line break. */
function breaksFString(node: SyntaxNode, edits: TextEdit[]): boolean {
  const openingQuote = node.closest("interpolation")?.parent?.namedChildren[0]?.text.replace(/^\w+/, "");
  return openingQuote !== undefined && edits.some(({ text }) => text.includes(openingQuote) || /[\n\\]/.test(text));
}

/** Moves the comments that `edits` would delete to lines above the statement. */
function preserveComments(text: string, edits: TextEdit[], node: SyntaxNode): TextEdit[] {
  const insertedComments = edits.flatMap((edit) => findComments(edit.text));
  const deletedComments = edits
    .flatMap(({ start, end }) => findComments(text.slice(start, end)))
    .filter((comment) => !insertedComments.includes(comment));
  const { startIndex } = getEnclosingStatement(node);
  const start = getLineStart(text, startIndex);
  return deletedComments.map((comment) => ({
    start,
    end: start,
    text: getIndentAt(text, startIndex) + comment + detectLineEnding(text),
  }));
}

function formatFixTitle(text: string, edits: TextEdit[]): string {
  const abbreviateCode = (code: string): string => truncateText(getFirstLine(code.replace(/^[\s,]+|[\s,]+$/g, "")), 60);
  const addingEdit = edits.find((edit) => abbreviateCode(edit.text) !== "");
  if (!addingEdit) return `Remove ${abbreviateCode(text.slice(edits[0]?.start, edits[0]?.end))}`;
  return `${addingEdit.start === addingEdit.end ? "Add" : "Use"} ${abbreviateCode(addingEdit.text)}`;
}
