import { isBuiltin } from "../python/semantics/builtins.js";
import type { ImportToAdd } from "../python/editing/import-edits.js";
import {
  getImportLocalName,
  getImportBoundPath,
  getImportTarget,
  type Import,
  type ImportItem,
} from "../python/semantics/imports.js";
import { hasPathPrefix } from "../python/semantics/inferred-value.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";
import { skipFix, type RewriteTarget } from "./fix.js";
import { preferTypingName } from "./typing-names.js";

/** Converts dotted names to references that are valid at `contextNode`, and collects the imports that they require. */
export class NameQualifier {
  readonly importsToAdd: ImportToAdd[] = [];
  /** The import that the old code used. New imports are added next to it, in the same style. */
  private readonly originalImport: ImportItem | undefined;

  /** `conventionalImports` are the usual imports of the library. `oldName` is the library reference in the old code. */
  constructor(
    private readonly target: RewriteTarget,
    private readonly conventionalImports: readonly Import[],
    private readonly contextNode: SyntaxNode,
    oldName = contextNode,
  ) {
    const root =
      oldName.type === "attribute" || oldName.type === "identifier"
        ? oldName.descendantsOfType("identifier")[0]
        : undefined;
    const item = root && findBindingImport(target, root);
    this.originalImport =
      item && !item.module.startsWith(".") && target.file.resolveExternalName(oldName) ? item : undefined;
  }

  qualifyName(requestedName: string): string {
    const { file } = this.target;
    const name = preferTypingName(this.target, requestedName);
    if (hasPathPrefix(name, "builtins")) {
      const builtin = name.slice("builtins.".length);
      return file.findBindings(builtin.split(".", 1)[0] ?? "", this.contextNode).length === 0 ? builtin : skipFix();
    }
    const conventionalImport = findConventionalImport(this.conventionalImports, name);
    const directImport = createDirectImport(name);
    const preferredImport = conventionalImport ?? directImport;
    const formatViaImport = (candidate: Import): string =>
      getImportLocalName(candidate) + name.slice(getImportBoundPath(candidate).length);
    const visibleImports = this.target.imports
      .filter((item) => item.name !== "*" && hasPathPrefix(name, getImportBoundPath(item)) && this.isVisible(item))
      .toSorted((a, b) => getImportBoundPath(b).length - getImportBoundPath(a).length);
    const [nearestImport] = visibleImports;
    const isExactImport =
      nearestImport && hasPathPrefix(getImportBoundPath(nearestImport), getImportTarget(directImport));
    const canExtendOriginalImport =
      this.originalImport?.name !== undefined &&
      this.originalImport.module === directImport.module &&
      this.canImport(directImport);
    if (canExtendOriginalImport && !isExactImport) return formatViaImport(this.addImport(directImport));

    // A package may not load its submodules, so a name in a submodule requires an import that loads it.
    const module =
      conventionalImport && getImportTarget(conventionalImport) !== name
        ? getImportTarget(conventionalImport)
        : preferredImport.module;
    const loadingImport = visibleImports.find(
      (item) => hasPathPrefix(getImportTarget(item), module) || this.isModuleReferenced(module),
    );
    if (loadingImport) return formatViaImport(loadingImport);
    const moduleImport = { module: directImport.module };
    const hasModuleImport = visibleImports.some((item) => item.name === undefined && item.alias === undefined);
    if (hasModuleImport && !conventionalImport) return formatViaImport(this.addImport(moduleImport));
    return formatViaImport(
      this.addImport(
        [preferredImport, directImport, moduleImport].find((candidate) => this.canImport(candidate)) ?? skipFix(),
      ),
    );
  }

  /** Whether importing `candidate` would shadow no existing name. */
  canImport(candidate: Import): boolean {
    const localName = getImportLocalName(candidate);
    const isSameImport = (node: SyntaxNode): boolean => {
      const item = findBindingImport(this.target, node);
      return item !== undefined && getImportBoundPath(item) === getImportBoundPath(candidate);
    };
    const isVariable = (node: SyntaxNode): boolean =>
      node.field !== "attribute" &&
      node.parent?.type !== "dotted_name" &&
      !(node.field === "name" && node.parent?.type === "keyword_argument");
    const isNameTaken = this.target.imports.some(
      (item) => getImportLocalName(item) === localName && getImportBoundPath(item) !== getImportBoundPath(candidate),
    );
    return (
      !isNameTaken &&
      !isBuiltin(localName) &&
      this.target.file.getIdentifiers(localName).filter(isVariable).every(isSameImport)
    );
  }

  private addImport(newImport: Import): Import {
    const { module, name, alias } = newImport;
    this.importsToAdd.push({ module, name, alias, anchorStatement: this.originalImport?.statement });
    return newImport;
  }

  /** Whether the old code already referenced `module`, which implies that it is loaded. */
  private isModuleReferenced(module: string): boolean {
    return this.contextNode
      .descendantsOfType("attribute")
      .some((node) => this.target.file.resolveExternalName(node) === module);
  }

  private isVisible(item: ImportItem): boolean {
    const { statement } = item;
    const runsFirst =
      statement.startIndex < this.contextNode.startIndex || this.contextNode.closest("function_definition") !== null;
    const isAlwaysExecuted =
      item.statement === this.originalImport?.statement ||
      (statement.parent?.contains(this.contextNode) === true && runsFirst);
    const isSameImport = (binding: SyntaxNode): boolean =>
      this.target.imports.some(
        (otherItem) => otherItem.node.contains(binding) && getImportBoundPath(otherItem) === getImportBoundPath(item),
      );
    const bindings = this.target.file.findBindings(getImportLocalName(item), this.contextNode);
    return isAlwaysExecuted && bindings.length > 0 && bindings.every(isSameImport);
  }
}

/** Returns the import that binds `identifier`, if nothing else binds that name in its scope. */
export function findBindingImport({ file, imports }: RewriteTarget, identifier: SyntaxNode): ImportItem | undefined {
  const items = file
    .findBindings(identifier.text, identifier)
    .map((binding) => imports.find(({ node }) => node.contains(binding)));
  const importedNames = new Set(items.map((item) => item && getImportBoundPath(item)));
  return importedNames.size === 1 ? items[0] : undefined;
}

export function findConventionalImport(conventionalImports: readonly Import[], name: string): Import | undefined {
  return conventionalImports
    .filter((conventionalImport) => hasPathPrefix(name, getImportTarget(conventionalImport)))
    .toSorted((a, b) => getImportTarget(b).length - getImportTarget(a).length)[0];
}

/**
 * Returns `from module import Name`. The first capitalized part is assumed to be a class; else the last is imported.
 */
export function createDirectImport(name: string): Import {
  const parts = name.split(".");
  if (parts.length === 1) return { module: name };
  const classIndex = parts.findIndex((part, index) => index > 0 && /^_?[A-Z]/.test(part));
  const nameIndex = classIndex === -1 ? parts.length - 1 : classIndex;
  return { module: parts.slice(0, nameIndex).join("."), name: parts[nameIndex] };
}
