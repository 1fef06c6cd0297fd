import { COMMON_MEMBER_NAMES } from "../../python/semantics/builtins.js";
import { isAssignmentTarget } from "../../python/semantics/classes.js";
import { getLastName } from "../../python/syntax/node-queries.js";
import { isDottedName, getExternalPath, splitAccessPath } from "../../python/semantics/inferred-value.js";
import { summarizeArguments, findKeywordParameter, findArgumentMismatches } from "../../python/semantics/signature.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import { getQualifiedDefinitionName } from "../../release-api/api-symbol.js";

import type { ApiSymbol } from "../../release-api/types.js";
import type { ScannedFile } from "../source/scanned-file.js";
import type { UpgradedLibrary } from "../upgraded-libraries.js";
import { getRemovedMethods } from "../api-changes.js";
import { getCallArguments } from "./callees.js";
import { createCallMatch } from "./calls.js";
import type { ReleaseMatch } from "./release-match.js";
import { createNameMatch } from "./names.js";
import type { Reference } from "./references.js";

/** Returns the classes of `library` that the file uses or that `tracebackClasses` names. */
export function findUsedClasses(
  file: ScannedFile,
  library: UpgradedLibrary,
  references: Reference[],
  tracebackClasses: readonly string[],
): string[] {
  const oldRelease = library.releases?.from;
  if (!oldRelease) return [];
  const tracebackClassNames = tracebackClasses.flatMap((name) =>
    (oldRelease.getSymbolIndex().modulesByName.get(name) ?? []).map((module) =>
      oldRelease.getPublicName(`${module}.${name}`),
    ),
  );
  return [...tracebackClassNames, ...findReferencedClasses(file, library, references)];
}

/**
 * Matches possibly changed members on receivers of unknown type: members of `usedClasses`, and methods that no class of
 * the new version defines.
 */
export function matchMembers(
  file: ScannedFile,
  library: UpgradedLibrary,
  usedClasses: readonly string[],
): ReleaseMatch[] {
  const { releases } = library;
  if (!releases) return [];
  const { from } = releases;
  const classes = usedClasses.filter((name) => file.modules.libraries.findLibrary(name) === library);
  const classesByRemovedMember = new Map<string, string[]>();
  for (const name of classes) {
    for (const member of file.modules.apiChanges.getRemovedMembers(name))
      classesByRemovedMember.set(member, [...(classesByRemovedMember.get(member) ?? []), name]);
  }
  const removedMethods = getRemovedMethods(releases);
  return file.getNodesInFocus("attribute").flatMap((node) => {
    const name = getLastName(node);
    const call = node.field === "function" ? node.parent : null;
    const hasKeywords = classes.length > 0 && call !== null && summarizeArguments(call).keywords.length > 0;
    if (
      !(classesByRemovedMember.has(name) || removedMethods.has(name) || hasKeywords) ||
      isAssignmentTarget(node) ||
      !hasUntypedReceiver(file, node)
    )
      return [];
    const owners =
      classesByRemovedMember.get(name) ??
      (removedMethods.get(name) ?? []).slice(0, 3).map((owner) => from.getPublicName(owner));
    const removalMatch = matchRemovedMember(file, library, node, owners);
    const existsOnOtherClass = (): boolean =>
      !COMMON_MEMBER_NAMES.has(name) && classes.some((owner) => file.modules.exists(`${owner}().${name}`) === true);
    if (removalMatch)
      return [
        {
          ...removalMatch,
          quiet: removalMatch.quiet || existsOnOtherClass(),
          byName: classesByRemovedMember.has(name) ? undefined : name,
        },
      ];
    return call && hasKeywords ? matchRejectedKeywords(file, library, call, classes) : [];
  });
}

function findReferencedClasses(file: ScannedFile, library: UpgradedLibrary, references: Reference[]): string[] {
  const { libraries } = file.modules;
  const paths = new Set(
    references.flatMap(({ node, targets }) =>
      targets.flatMap(({ path }) => (node.field === "function" ? [path, `${path}()`] : [path])),
    ),
  );
  return [...paths].flatMap((path) => {
    const oldRelease = libraries.findLibrary(path) === library ? library.releases?.from : undefined;
    const knownClass = oldRelease && libraries.getClassName(path);
    if (!oldRelease || knownClass)
      return knownClass && libraries.findLibrary(knownClass) === library ? [knownClass] : [];
    return oldRelease.getValues(libraries.resolveAlias(path)).flatMap((value) => {
      if (value.kind === "class" && isDottedName(path)) return [path];
      const className = value.kind === "instance" && getQualifiedDefinitionName({ ...value, kind: "class" });
      return className && libraries.findLibrary(className) === library ? [oldRelease.getPublicName(className)] : [];
    });
  });
}

function hasUntypedReceiver(file: ScannedFile, { namedChildren: [receiver] }: SyntaxNode): boolean {
  if (!receiver || getLastName(receiver) === "super") return false;
  return file.inferValues(receiver).some((inferredValue) => {
    const path = getExternalPath(inferredValue);
    return path ? file.modules.libraries.isUntyped(path) : inferredValue.kind === "unknown";
  });
}

function matchRemovedMember(
  file: ScannedFile,
  library: UpgradedLibrary,
  node: SyntaxNode,
  owners: string[],
): ReleaseMatch | undefined {
  const { apiChanges } = file.modules;
  for (const owner of owners) {
    const path = `${owner}().${getLastName(node)}`;
    const symbolChange = apiChanges.exists(owner) === true ? apiChanges.getSymbolChange(path) : undefined;
    const usageFit = symbolChange?.kind === "removed" && rateOldMemberFit(library, node, path);
    if (usageFit)
      return {
        ...createNameMatch(file, library, node, path, symbolChange, false),
        quiet: usageFit === "weak" || splitAccessPath(owner).step.startsWith("_"),
      };
  }
  return undefined;
}

/** Rates how well the usage at `node` fits the old member at `path`. */
function rateOldMemberFit({ releases }: UpgradedLibrary, node: SyntaxNode, path: string): "strong" | "weak" | false {
  const oldLookup = releases?.from.lookUp(path);
  if (oldLookup?.state !== "present") return false;
  const call = node.field === "function" ? node.parent : null;
  if (
    call &&
    oldLookup.api.parameters &&
    findArgumentMismatches(oldLookup.api.parameters, summarizeArguments(call)).length > 0
  )
    return false;
  if ((oldLookup.api.kind === "function") !== (call !== null)) return "weak";
  if (!COMMON_MEMBER_NAMES.has(getLastName(node))) return "strong";
  // If the library's method returns a value, a bare `items.append(x)` statement is more likely a list method.
  const isResultDiscarded = call?.parent?.type === "expression_statement" && returnsValue(oldLookup.api);
  return isResultDiscarded || !call ? "weak" : "strong";
}

function returnsValue({ values: [method] }: ApiSymbol): boolean {
  return method?.kind === "function" && /^\s+return (?!None\b|self$)\S/m.test(method.module.getSourceText(method.node));
}

/** Matches keywords of `call` that every class with this method used to accept and now rejects or deprecates. */
function matchRejectedKeywords(
  file: ScannedFile,
  library: UpgradedLibrary,
  call: SyntaxNode,
  classes: string[],
): ReleaseMatch[] {
  const { keywords } = summarizeArguments(call);
  const matchesByClass = classes.flatMap((owner) => {
    const path = `${owner}().${getLastName(call)}`;
    const oldLookup = library.releases?.from.lookUp(path);
    const parameters = (oldLookup?.state === "present" && oldLookup.api.parameters) || [];
    const acceptedKeywords = keywords.filter((keyword) => findKeywordParameter(parameters, keyword));
    if (acceptedKeywords.length === 0) return [];
    const changes = file.modules.apiChanges
      .getCallChanges(path, getCallArguments(file, call))
      .filter(({ keyword }) => acceptedKeywords.includes(keyword ?? ""));
    return [changes.map((change) => createCallMatch(file, library, call, path, { ...change, isCertain: false }))];
  });
  return matchesByClass.every((matches) => matches.length > 0) ? (matchesByClass[0] ?? []) : [];
}
