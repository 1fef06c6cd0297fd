import { getLastSegment, getParentName } from "../scan/patterns/name-resolution.js";
import { hasKind } from "../scan/patterns/node-kinds.js";
import {
  getImportLocalName,
  findNamesInString,
  getImportTarget,
  type Import,
  type ImportItem,
} from "../python/semantics/imports.js";
import { hasPathPrefix } from "../python/semantics/inferred-value.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";
import { skipFix, createNodeEdit, type Fix, type RewriteTarget } from "./fix.js";
import { findConventionalImport, createDirectImport, findBindingImport, NameQualifier } from "./name-qualifier.js";
import { preferTypingName } from "./typing-names.js";

interface RenameOptions {
  from: string;
  to: string;
  /** The usual imports of the new name's module. */
  conventionalImports: readonly Import[];
  /** Whether `name`, a member of a renamed module, has a separate rule. */
  hasSeparateRule?: (name: string) => boolean;
}

type RenameChanges = Pick<Fix, "edits" | "importsToAdd" | "importsToRemove" | "coveredNodes">;

const NO_CHANGES: RenameChanges = { edits: [], importsToAdd: [], importsToRemove: [], coveredNodes: [] };

/** Renames the symbol that `node` refers to. An imported name is changed in the import and at all its uses. */
export function renameSymbol(target: RewriteTarget, node: SyntaxNode, requestedOptions: RenameOptions): RenameChanges {
  const options = { ...requestedOptions, to: preferTypingName(target, requestedOptions.to) };
  if (node.type === "string") return renameInString(node, options);
  const items = findImportsToRename(target, node, options);
  if (items.length === 0) return renameUse(target, node, options);
  const changes = items.map((item) => renameImport(target, item, options));
  return mergeChanges([{ ...NO_CHANGES, coveredNodes: [node] }, ...changes]);
}

function mergeChanges(changes: RenameChanges[]): RenameChanges {
  return {
    edits: changes.flatMap(({ edits }) => edits),
    importsToAdd: changes.flatMap(({ importsToAdd }) => importsToAdd),
    importsToRemove: changes.flatMap(({ importsToRemove }) => importsToRemove),
    coveredNodes: changes.flatMap(({ coveredNodes }) => coveredNodes),
  };
}

/** Returns the imports that bind `node` and contain the old name. */
function findImportsToRename(
  target: RewriteTarget,
  node: SyntaxNode,
  { from, hasSeparateRule }: RenameOptions,
): ImportItem[] {
  const { imports, file } = target;
  if (node.type === "dotted_name") {
    const isModule = node.field === "module_name";
    const items = imports.filter((item) => (isModule ? item.statement === node.parent : item.node.contains(node)));
    const matchingImports = items.filter(
      (item) => hasPathPrefix(getImportTarget(item), from) && !(isModule && hasSeparateRule?.(getImportTarget(item))),
    );
    return matchingImports.length > 0 ? matchingImports : skipFix();
  }
  const root = node.descendantsOfType("identifier")[0] ?? skipFix();
  const bindings = file.findBindings(root.text, root);
  const matchingImports = imports.filter(
    (item) => bindings.some((binding) => item.node.contains(binding)) && hasPathPrefix(getImportTarget(item), from),
  );
  if (matchingImports.length > 0) return findBindingImport(target, root) ? matchingImports : skipFix();
  // A name that the project re-exports is fixed in the file that imports it from the library.
  return node === root && bindings.length > 0 ? skipFix() : [];
}

function renameUse(
  target: RewriteTarget,
  node: SyntaxNode,
  { from, to, conventionalImports }: RenameOptions,
): RenameChanges {
  const attributeNode = node.childForFieldName("attribute");
  if (attributeNode && getParentName(from) === getParentName(to)) {
    return { ...NO_CHANGES, edits: [createNodeEdit(attributeNode, getLastSegment(to))], coveredNodes: [node] };
  }
  if (hasKind(node, "target")) skipFix();
  const qualifier = new NameQualifier(target, conventionalImports, node);
  return {
    edits: [createNodeEdit(node, qualifier.qualifyName(to))],
    importsToAdd: qualifier.importsToAdd,
    importsToRemove: [],
    coveredNodes: [node],
  };
}

/**
 * Renames a `patch` target, within its module only: patching it in another would not affect the code that imports it.
 */
function renameInString(node: SyntaxNode, { from, to }: RenameOptions): RenameChanges {
  const content = node.namedChildren.find(({ type }) => type === "string_content");
  if (!content || !hasPathPrefix(content.text, from) || getParentName(from) !== getParentName(to)) skipFix();
  return {
    ...NO_CHANGES,
    edits: [createNodeEdit(content, to + content.text.slice(from.length))],
    coveredNodes: [node],
  };
}

function renameImport(target: RewriteTarget, item: ImportItem, options: RenameOptions): RenameChanges {
  const { from, to, conventionalImports } = options;
  const targetName = to + getImportTarget(item).slice(from.length);
  const uses = findImportUses(target, item);
  const replaceImport = (newImport: Import, edits: RenameChanges["edits"] = []): RenameChanges => ({
    edits,
    importsToAdd: [{ ...newImport, anchorStatement: item.statement }],
    importsToRemove: [item],
    coveredNodes: uses,
  });
  if (item.name === undefined) {
    return item.alias
      ? replaceImport({ module: targetName, alias: item.alias })
      : renamePlainImport(target, item, options, targetName);
  }
  if (!isImportable(item, options, targetName))
    return replaceImportUses(target, item, { conventionalImports, from: getImportTarget(item), to: targetName });

  const newImport = getParentName(targetName)
    ? { module: getParentName(targetName), name: getLastSegment(targetName) }
    : { module: targetName };
  const [oldLocalName, newLocalName] = [getImportLocalName(item), getImportLocalName(newImport)];
  if (newLocalName === oldLocalName) return replaceImport(newImport);
  const mustKeepLocalName =
    item.alias ??
    (isPossiblyExported(target, item) ||
      !new NameQualifier(target, conventionalImports, item.node).canImport(newImport));
  const edits = uses.map((use) => createNodeEdit(use, newLocalName));
  return mustKeepLocalName ? replaceImport({ ...newImport, alias: oldLocalName }) : replaceImport(newImport, edits);
}

/** Builtins and class members cannot be imported. */
function isImportable(item: ImportItem, { from, to, conventionalImports }: RenameOptions, targetName: string): boolean {
  if (hasPathPrefix(targetName, "builtins")) return false;
  if (from !== getImportTarget(item) || getParentName(from) === getParentName(to)) return true;
  const conventionalImport = findConventionalImport(conventionalImports, targetName);
  return [createDirectImport(targetName), ...(conventionalImport?.name ? [conventionalImport] : [])].every(
    (candidate) => getImportTarget(candidate) === targetName,
  );
}

/** Removes the import `item` and writes the new name at each use. */
function replaceImportUses(target: RewriteTarget, item: ImportItem, options: RenameOptions): RenameChanges {
  if (isPossiblyExported(target, item)) skipFix();
  const uses = findImportUses(target, item);
  const isSameNameAsBuiltin = options.to === `builtins.${getImportLocalName(item)}`;
  const useChanges = isSameNameAsBuiltin ? [] : uses.map((use) => renameUse(target, use, options));
  return mergeChanges([{ ...NO_CHANGES, importsToRemove: [item], coveredNodes: uses }, ...useChanges]);
}

/** Renames `import a.b`, whose uses contain the full dotted path. */
function renamePlainImport(
  target: RewriteTarget,
  item: ImportItem,
  { from, to }: RenameOptions,
  targetName: string,
): RenameChanges {
  const newImport = { module: targetName };
  const hasNewRoot = getImportLocalName(newImport) !== getImportLocalName(item);
  if (hasNewRoot && !new NameQualifier(target, [], item.node).canImport(newImport)) skipFix();
  const uses = findImportUses(target, item).map((use) => {
    let chain = use;
    while (chain.text.length < from.length && chain.field === "object" && chain.parent) chain = chain.parent;
    return chain;
  });
  const renamedUses = uses.filter((use) => use.text === from);
  // The remaining uses still need the root package that the old import bound.
  const areAllUsesBound = !hasNewRoot || renamedUses.length === uses.length;
  const imports = areAllUsesBound ? [newImport] : [newImport, { module: getImportLocalName(item) }];
  return {
    edits: renamedUses.map((use) => createNodeEdit(use, to)),
    importsToAdd: imports.map((newImport) => ({ ...newImport, anchorStatement: item.statement })),
    importsToRemove: [item],
    coveredNodes: renamedUses,
  };
}

export function findImportUses({ file }: RewriteTarget, item: ImportItem): SyntaxNode[] {
  const binding = item.node.childForFieldName("alias") ?? item.node.descendantsOfType("identifier")[0];
  return binding ? file.findReferences(binding) : [];
}

/** Whether code that rules cannot rewrite may access the name that `item` binds in this file. */
export function isPossiblyExported(target: RewriteTarget, item: ImportItem): boolean {
  const { file } = target;
  const localName = getImportLocalName(item);
  if (file.getNodes("string_content").some((content) => findNamesInString(content).includes(localName))) return true;
  if (item.statement.closest("function_definition")) return false;
  const isUnusedInPackageInit = /(?:^|\/)__init__\.pyi?$/.test(file.path) && findImportUses(target, item).length === 0;
  const isReExport = item.name !== undefined && (isUnusedInPackageInit || item.alias === item.name);
  return isReExport || file.isImportedElsewhere(localName);
}
