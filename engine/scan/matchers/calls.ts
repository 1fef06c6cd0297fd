import { isProperty, linearizeBases, inferMember, getMethods } from "../../python/semantics/classes.js";
import { getDefinitionName } from "../../python/syntax/node-queries.js";
import { getArgumentNodes, getParameters } from "../../python/semantics/signature.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import { getOpaqueDecorators } from "../../release-api/callee.js";
import { compareOverride, type CallChange } from "../../release-api/diff/call-changes.js";
import { takesReceiver } from "../../release-api/call-interpreter.js";
import type { ScannedFile } from "../source/scanned-file.js";
import type { UpgradedLibrary } from "../upgraded-libraries.js";
import {
  isClassMember,
  joinSentences,
  formatSymbolName,
  formatTargetVersion,
  type ReleaseMatch,
} from "./release-match.js";
import { resolveCallees, type ResolvedCall } from "./callees.js";
import { isDefinedInRelatedClass } from "./names.js";
import { findUnpackedKeywords } from "./unpacked-keywords.js";

/** Matches the arguments of `call` that the new version rejects, deprecates or binds to a different parameter. */
export function matchCall(file: ScannedFile, call: SyntaxNode): ReleaseMatch[] {
  const matchesByCallee = resolveCallees(file, call).map((resolvedCall) =>
    resolvedCall ? matchResolvedCall(file, call, resolvedCall) : [],
  );
  const matches = matchesByCallee.find((calleeMatches) => calleeMatches.length > 0) ?? [];
  return matches.map((match) => {
    if (matchesByCallee.some((calleeMatches) => calleeMatches.length === 0)) return { ...match, certainty: "possible" };
    const isUniform = matchesByCallee.every((calleeMatches) =>
      calleeMatches.some((other) => other.node === match.node && getRewriteKey(other) === getRewriteKey(match)),
    );
    // A rewrite for one callee could break another.
    return isUniform ? match : { ...match, change: undefined };
  });
}

function getRewriteKey({ change, symbol }: ReleaseMatch): string {
  return change?.kind === "keyword" ? [change.renamedTo, change.libraryMessage].join() : symbol;
}

function matchResolvedCall(
  file: ScannedFile,
  call: SyntaxNode,
  { target: { path, otherBasePaths = [] }, callArguments, reservedKeywords }: ResolvedCall,
): ReleaseMatch[] {
  const { libraries, apiChanges } = file.modules;
  const library = libraries.findLibrary(path);
  if (!library?.releases) return [];
  const isCertain = otherBasePaths.every((basePath) => basePath !== null && libraries.findLibrary(basePath));
  return apiChanges
    .getCallChanges(path, callArguments)
    .filter(({ keyword }) => !reservedKeywords || keyword !== undefined)
    .map((change) => {
      const match = createCallMatch(file, library, call, path, { ...change, isCertain: change.isCertain && isCertain });
      const replacementTokens = `${change.renamedTo} ${change.message}`.split(/\W+/);
      const isReplacementReserved = reservedKeywords?.some((keyword) => replacementTokens.includes(keyword));
      return isReplacementReserved ? { ...match, change: undefined } : match;
    });
}

export function createCallMatch(
  file: ScannedFile,
  library: UpgradedLibrary,
  call: SyntaxNode,
  path: string,
  change: CallChange,
): ReleaseMatch {
  const { keyword, renamedTo, severity, isCertain, description } = change;
  const name = formatSymbolName(file, path);
  const symbol = name.replace(/\.__init__$/, "");
  const message = change.message || undefined;
  const callee = call.namedChildren[0] ?? call;
  const removalChange =
    change.rejectsEveryCall && name === symbol
      ? ({ kind: "removed", name, isMember: isClassMember(file, callee, path), libraryMessage: message } as const)
      : undefined;
  const argument =
    keyword &&
    (getArgumentNodes(call).find((node) => node.childForFieldName("name")?.text === keyword) ??
      findUnpackedKeywords(file, call).find(({ nameNode }) => nameNode.text === keyword)?.node);
  return {
    node: argument || callee,
    enclosingNode: call,
    library: library.name,
    source: "release",
    symbol,
    severity,
    certainty: isCertain ? "certain" : "possible",
    message: joinSentences(`In ${formatTargetVersion(library)}, \`${symbol}\` ${description}.`, message),
    needsEdit: change.rejectsEveryCall ?? false,
    change:
      keyword === undefined ? removalChange : { kind: "keyword", name, keyword, libraryMessage: message, renamedTo },
  };
}

/** Matches overrides of methods that the new version removed or calls with different arguments. */
export function matchOverrides(file: ScannedFile, definition: SyntaxNode): ReleaseMatch[] {
  const { resolver, module, modules } = file;
  const owner = { kind: "instance", module, node: definition } as const;
  if (
    !linearizeBases(resolver, owner).some(
      (classValue) => classValue.kind === "external" && modules.libraries.getOldRelease(classValue.path),
    )
  )
    return [];
  return getMethods(owner).flatMap((method): ReleaseMatch[] => {
    const name = getDefinitionName(method);
    const [base] =
      name.startsWith("__") || isProperty({ ...owner, kind: "function", node: method })
        ? []
        : inferMember(resolver, owner, name, 1);
    const library =
      base?.kind === "external" && base.otherBasePaths ? modules.libraries.findLibrary(base.path) : undefined;
    if (base?.kind !== "external" || !library?.releases) return [];
    const symbol = formatSymbolName(file, base.path);
    const commonFields = {
      node: method.childForFieldName("name") ?? method,
      library: library.name,
      source: "release",
      symbol,
      severity: "breaking",
    } as const;
    const symbolChange = modules.apiChanges.getSymbolChange(base.path);
    if (symbolChange?.kind === "removed") {
      const classExists = modules.exists(base.path.slice(0, base.path.lastIndexOf("."))) === true;
      if (!symbolChange.isCertain || !classExists || isDefinedInRelatedClass(file, base)) return [];
      const message = joinSentences(
        `\`${symbol}\` is not in ${formatTargetVersion(library)}, which may no longer call this override.`,
        symbolChange.message,
      );
      return [
        {
          ...commonFields,
          certainty: "possible",
          message,
          needsEdit: false,
          closest: modules.apiChanges.getClosestNames(base.path),
        },
      ];
    }
    const change = compareOverride(
      library.releases,
      base.path,
      getParameters(method).slice(takesReceiver(method) ? 1 : 0),
    );
    if (!change) return [];
    const isCertain = change.isCertain && getOpaqueDecorators(method).length === 0;
    const message = `In ${formatTargetVersion(library)}, \`${symbol}\` ${change.description}, which this override does not expect.`;
    // A `def` line executes on import, so test coverage of it does not verify the override.
    return [{ ...commonFields, certainty: isCertain ? "certain" : "possible", message, needsEdit: true }];
  });
}
