import { isBuiltin } from "../../python/semantics/builtins.js";
import { isAssignmentTarget } from "../../python/semantics/classes.js";
import { getLastName } from "../../python/syntax/node-queries.js";
import { isDottedName, splitAccessPath, type ExternalReference } from "../../python/semantics/inferred-value.js";
import { memoizeWeakly } from "../../python/syntax/memoize.js";
import { getArgumentNodes } from "../../python/semantics/signature.js";
import { isTestPath } from "../../python/syntax/source-file.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import { mayInheritFrom } from "../../release-api/symbol-index.js";
import type { ScannedFile } from "../source/scanned-file.js";
import { isModuleOrStdlibValue, type UpgradedLibrary } from "../upgraded-libraries.js";
import type { SourcedSymbolChange } from "../api-changes.js";
import {
  isClassMember,
  joinSentences,
  formatSymbolName,
  formatTargetVersion,
  type ReleaseMatch,
} from "./release-match.js";
import type { Reference } from "./references.js";

/** Matches a name that the new version removed or deprecated. */
export function matchName(file: ScannedFile, reference: Reference): ReleaseMatch | undefined {
  const { node, kind, targets } = reference;
  const symbolChanges = targets.map((target) => getReferenceChange(file, reference, target));
  const index = symbolChanges.findIndex(Boolean);
  const [symbolChange, target] = [symbolChanges[index], targets[index]];
  const library = target && file.modules.libraries.findLibrary(target.path);
  if (!symbolChange || !target || !library || (kind === "string" && symbolChange.kind === "deprecated"))
    return undefined;
  const hasUniformChange = symbolChanges.every((change) => change?.kind === symbolChange.kind && change.isCertain);
  const isCertainMatch =
    reference.isCertain &&
    hasUniformChange &&
    kind !== "string" &&
    !isAssignedHere(file, node) &&
    (isDottedName(target.path) || !isPatched(node, library));
  return createNameMatch(file, library, node, target.path, symbolChange, isCertainMatch);
}

/** Matches a call of a method that is now a property, or a read of a property that is now a method. */
export function matchChangedKind(
  file: ScannedFile,
  { node, kind: how, targets, isCertain }: Reference,
): ReleaseMatch | undefined {
  const [{ path } = { path: "" }, second] = targets;
  const kind = how === "code" && !isDottedName(path) ? file.modules.apiChanges.getChangedKind(path) : undefined;
  const library = file.modules.libraries.findLibrary(path);
  if (!kind || !library || (kind === "property") !== (node.field === "function")) return undefined;
  const symbol = formatSymbolName(file, path);
  const kindDescription = kind === "property" ? "a property, to be read without a call" : "a method, to be called";
  const certainty = isCertain && !second ? "certain" : "possible";
  const message = `In ${formatTargetVersion(library)}, \`${symbol}\` is ${kindDescription}.`;
  return {
    node,
    library: library.name,
    source: "release",
    symbol,
    severity: "breaking",
    certainty,
    message,
    needsEdit: false,
  };
}

export function createNameMatch(
  file: ScannedFile,
  library: UpgradedLibrary,
  node: SyntaxNode,
  path: string,
  symbolChange: SourcedSymbolChange,
  isCertain: boolean,
): ReleaseMatch {
  const { kind, source } = symbolChange;
  const { apiChanges } = file.modules;
  const symbol = formatSymbolName(file, path);
  const isRemoved = kind === "removed";
  const isMemberAccess = isClassMember(file, node, path);
  const movedTo = isMemberAccess || symbolChange.onlyRaises ? undefined : apiChanges.getMovedName(path);
  const message = symbolChange.message || undefined;
  const removalText = symbolChange.isCertain || symbolChange.onlyRaises ? "removed" : "no longer declared";
  const summary = `\`${symbol}\` is ${isRemoved ? removalText : "deprecated"} in ${formatTargetVersion(library)}.`;
  return {
    node,
    library: library.name,
    source,
    symbol,
    severity: isRemoved ? "breaking" : "deprecated",
    certainty: isCertain ? "certain" : "possible",
    message: joinSentences(
      summary,
      message,
      isRemoved && movedTo && !message?.includes(movedTo) ? `It is now \`${movedTo}\`.` : undefined,
    ),
    closest: isRemoved && !movedTo ? apiChanges.getClosestNames(path) : [],
    // A test that passes despite a missing member is using a mock of the library.
    needsEdit: isRemoved && (isDottedName(path) || !isTestPath(file.path)),
    change: { kind, name: symbol, isMember: isMemberAccess, libraryMessage: message, movedTo },
  };
}

function getReferenceChange(
  file: ScannedFile,
  { node, kind }: Reference,
  target: ExternalReference,
): SourcedSymbolChange | undefined {
  const { apiChanges } = file.modules;
  const { path } = target;
  const symbolChange =
    (kind === "import" ? getRemovedModuleChange(file, node, path) : undefined) ??
    apiChanges.getSymbolChange(path) ??
    getStarImportChange(file, node, target);
  if (!symbolChange) return undefined;
  const { before, step } = splitAccessPath(path);
  if (target.imported?.node.field === "module_name" && node.type === "identifier" && isBuiltin(step)) return undefined;
  // For `removed.module.name`, report the full name; for `RemovedClass.member`, report the class.
  if (
    node.field === "object" &&
    apiChanges.wasModule(path) &&
    apiChanges.getSymbolChange(`${path}.${node.parent?.namedChildren[1]?.text}`)
  )
    return undefined;
  if (node.field === "object" && symbolChange.kind === "deprecated" && apiChanges.wasModule(path)) return undefined;
  const isOwnerRemoved =
    before !== "" && (apiChanges.exists(before) === false || apiChanges.getSymbolChange(before)?.kind === "removed");
  if (isOwnerRemoved && node.type !== "string" && !apiChanges.wasModule(before)) return undefined;
  if (isOwnerRemoved && kind === "import" && isMemberImport(node, before) && !apiChanges.getMovedName(path))
    return undefined;
  if (symbolChange.kind === "deprecated" || (isDottedName(path) && !target.otherBasePaths)) return symbolChange;
  const isDefinedElsewhere = isDefinedInRelatedClass(file, target);
  return isDefinedElsewhere === true
    ? undefined
    : { ...symbolChange, isCertain: symbolChange.isCertain && isDefinedElsewhere === false };
}

/** Whether `node` is a name in `from module import ...`, where `module` gets its own finding. */
function isMemberImport(node: SyntaxNode, module: string): boolean {
  return node.field !== "module_name" && node.closest("import_from_statement")?.namedChildren[0]?.text === module;
}

/** An imported module needs a file, even if its package defines names dynamically. */
function getRemovedModuleChange(
  { modules }: ScannedFile,
  node: SyntaxNode,
  path: string,
): SourcedSymbolChange | undefined {
  const releases =
    node.field === "module_name" || node.closest("import_statement")
      ? modules.libraries.findLibrary(path)?.releases
      : undefined;
  if (releases?.to.hasModule(path) !== false || !releases.from.hasModule(path)) return undefined;
  const knownChange = modules.apiChanges.getSymbolChange(path);
  return { source: "release", message: "", ...knownChange, kind: "removed", isCertain: true };
}

/** Detects a name that the module still defines but no longer exports to `import *`. */
function getStarImportChange(
  file: ScannedFile,
  node: SyntaxNode,
  { path, imported }: ExternalReference,
): SourcedSymbolChange | undefined {
  const { before, step } = splitAccessPath(path);
  if (node.type !== "identifier" || imported?.node.field !== "module_name" || imported.path !== before)
    return undefined;
  const releases = file.modules.libraries.findLibrary(path)?.releases;
  if (!releases?.from.exportsName(before, step) || releases.to.exportsName(before, step) !== false) return undefined;
  return {
    kind: "removed",
    isCertain: true,
    message: `\`from ${before} import *\` no longer imports it.`,
    source: "release",
  };
}

/**
 * Whether another base of the project's class, or a library subclass, provides the removed member. Undefined if
 * unknown.
 */
export function isDefinedInRelatedClass(
  file: ScannedFile,
  { path, otherBasePaths }: ExternalReference,
): boolean | undefined {
  const { apiChanges, libraries } = file.modules;
  if (otherBasePaths) {
    const results = otherBasePaths.map(
      (candidate) =>
        candidate && (isModuleOrStdlibValue(splitAccessPath(candidate).before) ? false : apiChanges.exists(candidate)),
    );
    return results.includes(true) || (results.every((result) => result === false) ? false : undefined);
  }
  const { before, step } = splitAccessPath(path);
  const newRelease = libraries.findLibrary(path)?.releases?.to;
  const receivers = newRelease?.getValues(before).map((value) => newRelease.getAncestorNames(value)[0]) ?? [];
  const isReceiverSubclass = (owner: string): boolean =>
    newRelease?.getValues(owner).some((value) =>
      newRelease
        .getAncestorNames(value)
        .slice(1)
        .some((ancestor) => ancestor && receivers.includes(ancestor)),
    ) ?? false;
  const owners = newRelease?.getSymbolIndex().classesByMember.get(step) ?? [];
  const names = receivers.flatMap((name) => (name ? [splitAccessPath(name).step] : []));
  return newRelease &&
    owners.some(
      (owner) =>
        mayInheritFrom(newRelease.getSymbolIndex(), splitAccessPath(owner).step, names) && isReceiverSubclass(owner),
    )
    ? undefined
    : false;
}

/** Whether the library is patched around `node`, in which case an apparent instance may be a mock. */
function isPatched(node: SyntaxNode, { modules }: UpgradedLibrary): boolean {
  const isLibraryPatch = (call: SyntaxNode): boolean =>
    getLastName(call) === "patch" &&
    (getArgumentNodes(call).length === 0 || modules.some((module) => call.text.includes(module)));
  const getEnclosingStatement = (inner: SyntaxNode): SyntaxNode | null =>
    inner.closest("decorated_definition", "with_statement");
  for (let ancestor = getEnclosingStatement(node); ancestor; ancestor = getEnclosingStatement(ancestor)) {
    const headers = ancestor.namedChildren.filter(({ type }) => type === "decorator" || type === "with_clause");
    if (headers.some((header) => header.descendantsOfType("call").some(isLibraryPatch))) return true;
  }
  return false;
}

/** Assigning a missing attribute does not raise, and neither does reading it afterwards. */
function isAssignedHere(file: ScannedFile, node: SyntaxNode): boolean {
  return node.type === "attribute" && getAssignedAttributes(file).has(node.text);
}

const getAssignedAttributes = memoizeWeakly(
  (file: ScannedFile) =>
    new Set(
      file
        .getNodes("attribute")
        .filter(isAssignmentTarget)
        .map(({ text }) => text),
    ),
);
