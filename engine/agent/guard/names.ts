import { getTopLevelModule } from "../../python/semantics/inferred-value.js";
import { findImports, getImportBoundPath } from "../../python/semantics/imports.js";
import { getLineStart, getNextLineStart } from "../../python/editing/whitespace.js";
import {
  isVariableRead,
  buildScope,
  getEnclosingScope,
  type Binding,
  type Scope,
} from "../../python/semantics/scopes.js";
import { getArgumentNodes } from "../../python/semantics/signature.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import { rejectEdit, type ValidationContext } from "./types.js";
import {
  findAddedItems,
  SAFE_MODULE_MEMBERS,
  isSafeBuiltin,
  isUnsafeMember,
  isInModules,
  UNSAFE_BUILTINS,
  UNSAFE_MODULES,
} from "./policy.js";

/** A variable that is read. */
interface VariableUse {
  identifier: SyntaxNode;
  /** The text of its line. */
  line: string;
  bindings: Binding[];
  /** The dotted name, with the attributes that follow, when the variable is an import. */
  importedName: string | undefined;
  /** Whether it is a function's local variable, which can never resolve to a builtin. */
  isLocal: boolean;
}

/**
 * Rejects the edit if it adds a use of a forbidden name. The entire file is compared, because a stray quote in the
 * replacement can turn a later string into code.
 */
export function checkNames(context: ValidationContext, after: SyntaxNode): void {
  const [oldUses, newUses] = [findVariableUses(context.root), findVariableUses(after)];
  const [unsafeName] = findAddedItems(
    findUnsafeNames(context, context.root, oldUses),
    findUnsafeNames(context, after, newUses),
  );
  if (unsafeName)
    rejectEdit(`\`${unsafeName}\` is not allowed here: it reaches files, programs, the network or the interpreter.`);

  const { lines, context: contextLines } = context.request;
  const sentNames = new Set([...lines.map(({ text }) => text), ...contextLines].join("\n").match(/\p{ID_Continue}+/gu));
  const oldLines = new Set(context.root.text.split("\n").map((line) => line.trim()));
  const unboundNames = new Set(
    oldUses.filter(({ bindings }) => bindings.length === 0).map(({ identifier }) => identifier.text),
  );
  const starImports = findImports(after).filter(({ name }) => name === "*");
  const getUseKey = ({ identifier, importedName, line }: VariableUse): string =>
    `${importedName ?? identifier.text} ${line}`;

  for (const { identifier, bindings, importedName } of findAddedItems(oldUses, newUses, getUseKey)) {
    const name = identifier.text;
    const lookup = importedName === undefined ? undefined : context.lookUp(importedName);
    if (lookup?.state === "missing") rejectEdit(`The new release has no ${lookup.name}.`);
    const isAllowed =
      bindings.length > 0
        ? sentNames.has(name) ||
          bindings.some((binding) => !oldLines.has(getLineText(after, binding.identifier))) ||
          isInModules(importedName ?? "", context.request.modules)
        : isSafeBuiltin(name) ||
          isLiteralAttributeAccess(identifier) ||
          (unboundNames.has(name) && sentNames.has(name)) ||
          starImports.some(({ module }) => context.lookUp(`${module}.${name}`).state === "present");
    if (!isAllowed)
      rejectEdit(`\`${name}\` is not in the request, not imported by the response, and no ordinary builtin.`);
  }
}

function findVariableUses(root: SyntaxNode): VariableUse[] {
  const imports = findImports(root);
  const scopes = new Map<SyntaxNode, Scope>();
  const getScope = (scopeNode: SyntaxNode): Scope => {
    const scope = scopes.get(scopeNode) ?? buildScope(scopeNode);
    scopes.set(scopeNode, scope);
    return scope;
  };
  return root
    .descendantsOfType("identifier")
    .filter(isVariableRead)
    .map((identifier) => {
      const hasBinding = (scopeNode: SyntaxNode): boolean =>
        getScope(scopeNode).bindings.has(identifier.text) && !getScope(scopeNode).outerNames.has(identifier.text);
      let scopeNode = getEnclosingScope(identifier);
      while (scopeNode && !hasBinding(scopeNode)) scopeNode = getEnclosingScope(scopeNode);
      const bindings = (scopeNode && getScope(scopeNode).bindings.get(identifier.text)) ?? [];
      const binding = bindings.find(({ source }) => source.kind === "import");
      const item = binding && imports.find(({ node }) => node.contains(binding.identifier));
      const isLocal = scopeNode !== undefined && !["module", "class_definition"].includes(scopeNode.type);
      const importedName = item && [getImportBoundPath(item), ...listAttributeChain(identifier)].join(".");
      return { identifier, line: getLineText(root, identifier), bindings, isLocal, importedName };
    });
}

function listAttributeChain(identifier: SyntaxNode): string[] {
  const names: string[] = [];
  for (let node = identifier; node.field === "object" && node.parent; node = node.parent) {
    names.push(node.parent.childForFieldName("attribute")?.text ?? "");
  }
  return names;
}

/** Returns one entry for each reference to an unsafe module, builtin or attribute. */
function findUnsafeNames({ request }: ValidationContext, root: SyntaxNode, uses: VariableUse[]): string[] {
  const unsafeNames = uses.flatMap(({ identifier, importedName, isLocal }) => {
    if (importedName !== undefined) {
      const isSafe = isInModules(importedName, [...request.modules, ...SAFE_MODULE_MEMBERS]);
      return UNSAFE_MODULES.has(getTopLevelModule(importedName)) && !isSafe ? [importedName] : [];
    }
    const name = identifier.text.normalize("NFKC");
    return UNSAFE_BUILTINS.has(name) && !isLocal && !isLiteralAttributeAccess(identifier) ? [name] : [];
  });
  const members = root.descendantsOfType("attribute").map((node) => node.childForFieldName("attribute")?.text ?? "");
  return [...unsafeNames, ...members.filter(isUnsafeMember).map((member) => `.${member}`)];
}

/** `getattr(value, "name")` and `setattr` with a literal name are equivalent to attribute access. */
function isLiteralAttributeAccess({ text, field, parent }: SyntaxNode): boolean {
  if (!["getattr", "setattr"].includes(text) || field !== "function" || !parent) return false;
  const member = /^(["'])(\w+)\1$/.exec(getArgumentNodes(parent)[1]?.text ?? "")?.[2];
  return member !== undefined && !isUnsafeMember(member);
}

function getLineText({ text }: SyntaxNode, { startIndex }: SyntaxNode): string {
  return text.slice(getLineStart(text, startIndex), getNextLineStart(text, startIndex)).trim();
}
