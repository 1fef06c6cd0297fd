import type { ApiChange, ScanFinding, ReleaseApiPair, Scanner } from "../../scan/types.js";
import { getLastSegment, getParentName } from "../../scan/patterns/name-resolution.js";
import { findUnpackedKeywords, type UnpackedKeyword } from "../../scan/matchers/unpacked-keywords.js";
import { hasKind } from "../../scan/patterns/node-kinds.js";
import { getImportLocalName, type Import } from "../../python/semantics/imports.js";
import { getNextLineStart } from "../../python/editing/whitespace.js";
import { editList } from "../../python/editing/list-edits.js";
import {
  summarizeArguments,
  findKeywordParameter,
  getPositionalParameters,
  findArgumentMismatches,
} from "../../python/semantics/signature.js";
import { memoizeWeakly } from "../../python/syntax/memoize.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import { findPreviousPath } from "../../release-api/diff/call-changes.js";
import { UnpackedRelease } from "../../release-api/unpacked-release.js";
import type { TextEdit } from "../../system/text-edits.js";
import type { ApiSymbol, ReleaseApi } from "../../release-api/types.js";
import { parseReplacementName, isNoEffectMessage } from "./deprecation-message.js";
import { convertMovedArguments } from "./positional-arguments.js";
import { skipFix, getNodeRangeKey, getRangeKey, createNodeEdit, type Fix, type RewriteTarget } from "../fix.js";
import { isPossiblyExported, renameSymbol, findImportUses } from "../rename.js";
import { findApiSymbol, findSplitPackage, findReplacementName, type SymbolApiChange } from "./replacement-symbol.js";

type KeywordChange = Extract<ApiChange, { kind: "keyword" }>;

const EMPTY_FIX = { edits: [], importsToAdd: [], importsToRemove: [], coveredNodes: [], requirements: [] };

/** Returns factories for the fixes of `finding` that can be derived from the two releases, best first. */
export function listDerivedFixes(scanner: Scanner, target: RewriteTarget, finding: ScanFinding): (() => Fix)[] {
  const node = getNodesByRange(target.file).get(getRangeKey(finding))?.[0];
  if (!node) return [];
  const { change, library, rule } = finding;
  const releases = scanner.getReleases(library);
  const unusedImportFixes = finding.needsEdit
    ? [removeUnusedNameImport, removeUnusedModuleImport].map((createFix) => () => createFix(target, node))
    : [];
  // A pack rule without a fix takes precedence over the replacement in the library's deprecation message.
  if (!releases || rule !== undefined) return unusedImportFixes;
  if (!change) return [() => createPositionFix(target, releases, node, finding), ...unusedImportFixes];
  if (change.kind === "keyword") return [() => createKeywordFix(target, releases, node, change)];
  const directory = scanner.upgrades.find(({ name }) => name === library)?.directories?.to ?? "";
  const createSplitPackageFix = (): Fix => {
    const { module, requirement } = findSplitPackage(releases.to, directory, change.name) ?? skipFix();
    const changes = renameSymbol(target, node, { from: change.name, to: module, conventionalImports: [] });
    return { ...changes, title: `Use ${module}`, requirements: [requirement] };
  };
  return [() => createNameFix(target, releases, node, change), createSplitPackageFix, ...unusedImportFixes];
}

/** Of the nodes with one range, the first has the earliest type in this list. */
const FINDING_NODE_TYPES = ["dotted_name", "identifier", "attribute", "string", "keyword_argument", "pair"];

const getNodesByRange = memoizeWeakly((file: RewriteTarget["file"]) =>
  Map.groupBy(
    FINDING_NODE_TYPES.flatMap((type) => file.getNodes(type)),
    getNodeRangeKey,
  ),
);

function createNameFix(
  target: RewriteTarget,
  releases: ReleaseApiPair,
  node: SyntaxNode,
  change: SymbolApiChange,
): Fix {
  const newName = findReplacementName(releases, change) ?? skipFix();
  const nameNode = change.isMember ? node.childForFieldName("attribute") : undefined;
  const changes = change.isMember
    ? { edits: [createNodeEdit(nameNode ?? skipFix(), getLastSegment(newName))], coveredNodes: [node] }
    : renameSymbol(target, node, {
        from: change.name,
        to: newName,
        conventionalImports: getOwnerClassImports(releases.to, newName),
      });
  const [oldSymbol, newSymbol] = [findApiSymbol(releases.from, change.name), findApiSymbol(releases.to, newName)];
  const calls = changes.coveredNodes.flatMap((use) => (use.field === "function" && use.parent ? [use.parent] : []));
  // The next scan reports the keywords that a moved symbol no longer accepts.
  const { from, to } = releases;
  const rescansKeywords =
    from instanceof UnpackedRelease && to instanceof UnpackedRelease && findPreviousPath({ from, to }, newName);
  const argumentEdits = calls.flatMap((call) => bindArguments(call, oldSymbol, newSymbol, Boolean(rescansKeywords)));
  return { ...EMPTY_FIX, ...changes, edits: [...changes.edits, ...argumentEdits], title: `Use ${newName}` };
}

/** Passes by keyword the arguments whose parameters the new release reordered or made keyword-only. */
function createPositionFix(
  { file }: RewriteTarget,
  { from, to }: ReleaseApiPair,
  calleeNode: SyntaxNode,
  { symbol, source }: ScanFinding,
): Fix {
  const call = (source === "release" && calleeNode.field === "function" && calleeNode.parent) || skipFix();
  const [oldSymbol, newSymbol] = [findApiSymbol(from, symbol), findApiSymbol(to, symbol)];
  const externalName = file.resolveExternalName(calleeNode);
  const isMethod = findApiSymbol(from, getParentName(symbol))?.kind === "class";
  // A method that is called on its class takes the instance first, and a variable may hold one of several functions.
  const hasOtherParameters = externalName
    ? isMethod || getLastSegment(externalName) === "__init__"
    : calleeNode.type !== "attribute";
  if (hasOtherParameters || file.getProjectParameters(call)) skipFix();
  const edits = bindArguments(call, oldSymbol, newSymbol);
  return edits.length > 0
    ? { ...EMPTY_FIX, title: "Pass the arguments by keyword", edits, coveredNodes: [calleeNode] }
    : skipFix();
}

/** If `name` is a class member, returns the import of that class. */
function getOwnerClassImports(release: ReleaseApi, name: string): Import[] {
  const owner = getParentName(name);
  return findApiSymbol(release, owner)?.kind === "class"
    ? [{ module: getParentName(owner), name: getLastSegment(owner) }]
    : [];
}

/** Returns the edits after which each argument of `call` binds to the same parameter as before, or skips the fix. */
function bindArguments(
  call: SyntaxNode,
  oldSymbol: ApiSymbol | undefined,
  newSymbol: ApiSymbol | undefined,
  allowsUnknownKeywords = false,
): TextEdit[] {
  if (!newSymbol?.parameters) return [];
  const { edits, callArguments } = convertMovedArguments(call, oldSymbol?.parameters ?? [], newSymbol.parameters);
  const mismatches = findArgumentMismatches(newSymbol.parameters, callArguments);
  const isDeferred = allowsUnknownKeywords && mismatches.every(({ kind }) => kind === "unknown_keyword");
  return mismatches.length === 0 || isDeferred ? edits : skipFix();
}

function createKeywordFix(
  { file }: RewriteTarget,
  { to }: ReleaseApiPair,
  node: SyntaxNode,
  change: KeywordChange,
): Fix {
  const { call, nameNode, value } = findKeywordUse(file, node);
  const argumentList = node.parent ?? skipFix();
  const { keyword, libraryMessage: message = "", renamedTo } = change;
  const parameters = findApiSymbol(to, change.name)?.parameters ?? [];
  const callArguments = summarizeArguments(call);
  const entries = findUnpackedKeywords(file, call);
  const unpackedNames = entries.map((entry) => entry.nameNode.text);
  const otherEntries = entries.filter((entry) => entry.nameNode.text === keyword && entry.node !== node);
  const isUnboundParameter = (name: string | undefined): boolean => {
    const parameter = name === undefined || name === keyword ? undefined : findKeywordParameter(parameters, name);
    const boundNames = [
      ...getPositionalParameters(parameters)
        // `renamedTo` has the index of the old parameter, which no positional argument bound.
        .slice(0, name === renamedTo ? 0 : callArguments.positionalCount)
        .map((positionalParameter) => positionalParameter.name),
      ...callArguments.keywords,
      ...unpackedNames,
    ];
    return parameter !== undefined && !boundNames.includes(parameter.name);
  };
  const name = [parseReplacementName(message), renamedTo].find(isUnboundParameter);
  if (name) {
    const edits = [nameNode, ...otherEntries.map((entry) => entry.nameNode)].map((key) => createNodeEdit(key, name));
    return { ...EMPTY_FIX, title: `Use ${name}=`, edits, coveredNodes: [node] };
  }
  if (!isNoEffectMessage(message) || !hasKind(value, "simple") || node.type === "string") skipFix();
  const remainingArguments = argumentList.namedChildren.filter((argument) => argument !== node);
  const edits = editList(file.text, argumentList.namedChildren, remainingArguments, argumentList.startIndex + 1);
  return { ...EMPTY_FIX, title: `Remove ${keyword}=`, edits, coveredNodes: [node] };
}

/** Returns the call that receives the keyword argument or dictionary entry `node`, and the parts of `node`. */
function findKeywordUse(file: RewriteTarget["file"], node: SyntaxNode): UnpackedKeyword & { call: SyntaxNode } {
  for (const call of file.getNodes("dictionary_splat").flatMap((splat) => splat.closest("call") ?? [])) {
    const entry = findUnpackedKeywords(file, call).find((candidate) => candidate.node === node);
    if (entry) return { ...entry, call };
  }
  const [nameNode = skipFix(), value = skipFix()] = node.type === "keyword_argument" ? node.namedChildren : [];
  return { node, nameNode, value, call: node.parent?.parent ?? skipFix() };
}

/** Removes `from module import name` if the library removed `name` and nothing uses it. */
function removeUnusedNameImport(target: RewriteTarget, node: SyntaxNode): Fix {
  const { file, imports } = target;
  const isAffected = ({ statement, node: itemNode }: RewriteTarget["imports"][number]): boolean =>
    node.field === "module_name" ? statement === node.parent : itemNode.contains(node);
  const items = imports.filter(isAffected);
  const statement = items[0]?.statement ?? skipFix();
  const isUnused = (item: (typeof items)[number]): boolean =>
    item.name !== undefined &&
    item.name !== "*" &&
    findImportUses(target, item).length === 0 &&
    !isPossiblyExported(target, item);
  if (isIntentionalImport(file, statement) || !items.every(isUnused)) skipFix();
  return { ...EMPTY_FIX, title: "Remove the unused import", importsToRemove: items };
}

/** Removes `import package.module` if the library removed the module and the file uses only the package. */
function removeUnusedModuleImport(target: RewriteTarget, node: SyntaxNode): Fix {
  const { file, imports } = target;
  const item =
    imports.find((candidate) => candidate.name === undefined && !candidate.alias && candidate.node.contains(node)) ??
    skipFix();
  const uses = findImportUses(target, item);
  const isModuleReferenced = file.getNodes("attribute").some(({ text }) => text === item.module);
  if (
    !getParentName(item.module) ||
    uses.length === 0 ||
    isModuleReferenced ||
    isIntentionalImport(file, item.statement)
  )
    skipFix();
  // Importing the module also loaded its parent packages, which may still be needed.
  const parent = getParentName(item.module);
  const isParentUsed = file.getNodes("attribute").some(({ text }) => text === parent);
  const importsToAdd = [{ module: isParentUsed ? parent : getImportLocalName(item), anchorStatement: item.statement }];
  return { ...EMPTY_FIX, title: "Remove the unused import", importsToAdd, importsToRemove: [item] };
}

/** Whether the import may exist for its side effects or as an availability check. */
function isIntentionalImport({ text }: RewriteTarget["file"], statement: SyntaxNode): boolean {
  const line = text.slice(statement.startIndex, getNextLineStart(text, statement.endIndex));
  return statement.parent?.type !== "module" || /#\s*noqa/i.test(line);
}
