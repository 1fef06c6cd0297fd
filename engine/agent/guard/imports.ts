import { editImports } from "../../python/editing/import-edits.js";
import {
  formatImport,
  findImports,
  getImportLocalName,
  getImportBoundPath,
  findUsedNames,
  getImportTarget,
  type Import,
  type ImportItem,
} from "../../python/semantics/imports.js";
import { buildScope } from "../../python/semantics/scopes.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import { applyEdits } from "../../system/text-edits.js";
import { getLineContentOffset } from "../fix-request.js";
import type { ProposedEdit } from "../record.js";
import { checkReplacementText } from "./line-replacement.js";
import { rejectEdit, type ValidationContext } from "./types.js";
import { findAddedItems, isUnsafeMember, isInModules } from "./policy.js";

const MAX_IMPORT_COUNT = 4;

/** Adds the imports of `proposals` to `editedRoot`, and removes the library imports that the edit left unused. */
export function updateImports(
  context: ValidationContext,
  editedRoot: SyntaxNode,
  proposals: readonly ProposedEdit[],
): string {
  const [usedBefore, usedAfter] = [findUsedNames(context.root), findUsedNames(editedRoot)];
  const existingImports = findImports(editedRoot);
  const neededNames = new Set([...usedAfter, ...findImports(context.root).map(getImportLocalName)]);
  const listedImports = proposals.flatMap(({ imports }) => parseProposedImports(context, imports));
  const proposedImports = [...new Map(listedImports.map((item) => [formatImport(item), item])).values()].filter(
    (newImport) => neededNames.has(getImportLocalName(newImport)),
  );
  const replacedImports = proposedImports.flatMap((newImport) =>
    findReplacedImports(context, editedRoot, newImport, existingImports),
  );
  const libraryImports = existingImports.filter((item) => isInModules(item.module, context.upgradedModules));
  const unusedImports = libraryImports.filter((item) => {
    const localName = getImportLocalName(item);
    return usedBefore.has(localName) && !usedAfter.has(localName) && !context.isImportedElsewhere(localName);
  });
  const firstLine = Math.min(...proposals.map(({ startLine }) => startLine));
  const anchorImport = findAnchorImport(libraryImports, getLineContentOffset(editedRoot.text, firstLine));
  const importsToAdd = proposedImports.map(({ module, name, alias }) => {
    const replaced = replacedImports.find(
      (item) => getImportLocalName(item) === getImportLocalName({ module, name, alias }),
    );
    return {
      module,
      name,
      alias,
      anchorStatement: (replaced ?? (isInModules(module, context.upgradedModules) ? anchorImport : undefined))
        ?.statement,
    };
  });
  return applyEdits(
    editedRoot.text,
    editImports(editedRoot.text, editedRoot, importsToAdd, [...replacedImports, ...unusedImports]),
  );
}

/** Returns the imports added in `after`. Throws `EditRejectedError` if one is not allowed. */
export function checkImports(context: ValidationContext, after: SyntaxNode): Import[] {
  const added = findAddedItems(findImports(context.root), findImports(after), formatImport);
  for (const newImport of added) checkImport(context, newImport);
  return added;
}

function checkImport(context: ValidationContext, newImport: Import): void {
  const target = getImportTarget(newImport);
  if (newImport.name === "*") rejectEdit("A star import is not allowed. Import each name.");
  if (!isInModules(target, context.request.modules) || target.split(".").slice(1).some(isUnsafeMember)) {
    rejectEdit(
      `\`${formatImport(newImport)}\` is not allowed. Import only from the request's modules, or a top-level definition of the project that was sent.`,
    );
  }
  const lookup = context.lookUp(target);
  if (lookup.state === "missing") rejectEdit(`The new release has no ${lookup.name}.`);
}

function parseProposedImports(context: ValidationContext, lines: readonly string[]): Import[] {
  if (lines.length > MAX_IMPORT_COUNT) rejectEdit(`A response may list at most ${MAX_IMPORT_COUNT} imports.`);
  return lines.flatMap((line) => {
    checkReplacementText("", line);
    const root = context.read(line.trim());
    const items = findImports(root);
    const isSingleImport = root.namedChildren.length === 1 && items[0]?.statement === root.namedChildren[0];
    if (!isSingleImport || root.descendantsOfType("ERROR").length > 0)
      rejectEdit("Each of the imports must be one import statement.");
    for (const item of findAddedItems(findImports(context.root), items, formatImport)) checkImport(context, item);
    return items;
  });
}

/**
 * Returns the library imports that bind the name of `newImport` to another target. Any other conflict rejects the edit.
 */
function findReplacedImports(
  context: ValidationContext,
  root: SyntaxNode,
  newImport: Import,
  existingImports: ImportItem[],
): ImportItem[] {
  const localName = getImportLocalName(newImport);
  const conflictingImports = existingImports.filter(
    (item) => getImportLocalName(item) === localName && getImportBoundPath(item) !== getImportBoundPath(newImport),
  );
  const bindings = buildScope(root).bindings.get(localName) ?? [];
  const isNameTaken =
    conflictingImports.some((item) => !isInModules(item.module, context.upgradedModules)) ||
    bindings.some(({ source }) => source.kind !== "import");
  return isNameTaken
    ? rejectEdit(`The file already has a \`${localName}\`. Import this one under another name.`)
    : conflictingImports;
}

/** Returns the library import in effect at `offset`. New imports go next to it, so that a lazy import stays lazy. */
function findAnchorImport(imports: ImportItem[], offset: number): ImportItem | undefined {
  const reachingImports = imports.filter(({ statement }) => {
    const enclosingDefinition = statement.closest("function_definition", "class_definition");
    const enclosingBranch = statement.closest("except_clause", "if_statement");
    const containsOffset = (node: SyntaxNode | null): boolean => !node || offset < node.endIndex;
    return (
      statement.endIndex <= offset &&
      containsOffset(enclosingDefinition) &&
      containsOffset(enclosingBranch && statement.parent)
    );
  });
  return reachingImports.find(({ statement }) => statement.parent?.type === "module") ?? reachingImports.at(-1);
}
