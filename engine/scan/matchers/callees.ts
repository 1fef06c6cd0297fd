import { inferMember, linearizeBases } from "../../python/semantics/classes.js";
import type { ExternalReference, InferredValue, ModuleNode } from "../../python/semantics/inferred-value.js";
import { getArgumentNodes, getParameters, summarizeArguments } from "../../python/semantics/signature.js";
import { getLastName, getStringValue } from "../../python/syntax/node-queries.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import { evaluateLiteral, type AbstractValue } from "../../release-api/abstract-values.js";
import { evaluateArguments, type CallArguments } from "../../release-api/call-interpreter.js";
import { getOpaqueDecorators } from "../../release-api/callee.js";
import type { ScannedFile } from "../source/scanned-file.js";
import { resolveReExport } from "./re-exports.js";
import { findUnpackedKeywords } from "./unpacked-keywords.js";

const MAX_FORWARDING_DEPTH = 8;

/** An external function that a call invokes, and the arguments of the call that reach it. */
export interface ResolvedCall {
  target: ExternalReference;
  callArguments: CallArguments;
  /** Set if only the keywords reach `target`: the keywords that the functions in between take or pass themselves. */
  reservedKeywords?: string[];
}

export function getCallArguments(file: ScannedFile, call: SyntaxNode): CallArguments {
  const evaluateArgument = (argument: SyntaxNode): AbstractValue => evaluateLiteral(argument) ?? { kind: "supplied" };
  const callArguments = evaluateArguments(call, evaluateArgument);
  for (const { nameNode, value } of findUnpackedKeywords(file, call))
    callArguments.keywords.set(nameNode.text, evaluateArgument(value));
  return callArguments;
}

/** Returns an entry for each possible callee of `call`: undefined unless it leads to an upgraded library. */
export function resolveCallees(file: ScannedFile, call: SyntaxNode): (ResolvedCall | undefined)[] {
  const [calleeNode] = call.namedChildren;
  const callees = calleeNode ? inferCallees(file, calleeNode) : [];
  const isPartial = callees.length === 1 && callees[0]?.kind === "external" && callees[0].path === "functools.partial";
  const [boundFunction] = isPartial ? getArgumentNodes(call) : [];
  return boundFunction
    ? inferCallees(file, boundFunction).map((callee) => followCall(file, call, callee, []))
    : callees.map((callee) => followCall(file, call, callee));
}

function inferCallees(file: ScannedFile, node: SyntaxNode): InferredValue[] {
  const entryValues = findDictionaryValues(file, file.getAssignedValue(node) ?? node);
  return entryValues ? entryValues.flatMap((value) => file.inferValues(value)) : file.inferValues(node);
}

/** Returns the expressions that `table[key]` or `table.get(key)` can yield, if nothing else accesses `table`. */
function findDictionaryValues(file: ScannedFile, lookup: SyntaxNode): SyntaxNode[] | undefined {
  const isGetCall = lookup.type === "call" && getLastName(lookup) === "get";
  if (!isGetCall && lookup.type !== "subscript") return undefined;
  const [table, key, fallback] = isGetCall
    ? [lookup.namedChildren[0]?.childForFieldName("object"), ...getArgumentNodes(lookup)]
    : lookup.namedChildren;
  const dictionary = table && file.getAssignedValue(table);
  if (!table || dictionary?.type !== "dictionary") return undefined;
  const pairs = dictionary.namedChildren;
  const isRead = ({ parent, field }: SyntaxNode): boolean =>
    parent?.type === "subscript"
      ? field === "value" && parent.field !== "left"
      : parent?.type === "comparison_operator" || (parent?.type === "attribute" && getLastName(parent) === "get");
  const references = file.findBindings(table.text, table).flatMap((binding) => file.findReferences(binding));
  if (pairs.some(({ type }) => type !== "pair") || !references.every(isRead)) return undefined;
  const keyText = getStringValue(key);
  const matchingPairs = pairs.filter(
    ({ namedChildren: [pairKey] }) => (getStringValue(pairKey) ?? keyText) === keyText,
  );
  const values = (keyText === undefined ? pairs : matchingPairs).flatMap((pair) => pair.namedChildren.slice(1));
  return fallback ? [...values, fallback] : values;
}

/** Follows `call` through the project's subclasses, and through its functions that only pass `**kwargs` on. */
function followCall(
  file: ScannedFile,
  call: SyntaxNode,
  callee: InferredValue,
  initialReservedKeywords?: string[],
): ResolvedCall | undefined {
  let reservedKeywords = initialReservedKeywords;
  let current: InferredValue | undefined = callee;
  for (let depth = 0; current && current.kind !== "external" && depth < MAX_FORWARDING_DEPTH; depth++) {
    if (current.kind === "class") {
      current = findInitializer(file, current);
      continue;
    }
    const { keywords, hasStarKwargs } = summarizeArguments(call);
    if (current.kind !== "function" || (keywords.length === 0 && !hasStarKwargs)) return undefined;
    const innerCall = findKeywordForwardingCall(current);
    if (!innerCall) return undefined;
    const parameterNames = getParameters(current.node).map(({ name }) => name);
    reservedKeywords = [...(reservedKeywords ?? []), ...parameterNames, ...summarizeArguments(innerCall).keywords];
    const innerCallees = file.resolver.inferValues(current.module, innerCall.namedChildren[0]);
    current = innerCallees.length === 1 ? innerCallees[0] : undefined;
  }
  if (current?.kind !== "external") return undefined;
  const { libraries } = file.modules;
  const path = libraries.findLibrary(current.path) ? current.path : resolveReExport(libraries, current.path);
  if (!path) return undefined;
  const [target, callArguments] = [{ ...current, path }, getCallArguments(file, call)];
  if (!reservedKeywords) return { target, callArguments };
  const keywords = new Map([...callArguments.keywords].filter(([name]) => !reservedKeywords.includes(name)));
  return { target, callArguments: { positional: [], keywords, hasUnknownArguments: true }, reservedKeywords };
}

/** Returns the `__init__` of the project class `owner`, unless a decorator may replace it. */
function findInitializer({ resolver }: ScannedFile, owner: ModuleNode): InferredValue | undefined {
  const isDecorated = (value: InferredValue): boolean =>
    value.kind === "class" && getOpaqueDecorators(value.node).length > 0;
  if (linearizeBases(resolver, owner).some(isDecorated)) return undefined;
  return inferMember(resolver, { ...owner, kind: "instance" }, "__init__")[0];
}

/** Returns the call that unpacks the function's `**kwargs`, if that is their only use. */
function findKeywordForwardingCall({ module, node }: ModuleNode): SyntaxNode | undefined {
  const kwargs = getParameters(node).find(({ kind }) => kind === "kwargs")?.name;
  if (!kwargs || getOpaqueDecorators(node).length > 0) return undefined;
  const identifiers = module.getBody(node)?.descendantsOfType("identifier") ?? [];
  const [firstUse, secondUse] = identifiers.filter(({ text }) => text === kwargs);
  const list = firstUse?.parent?.type === "dictionary_splat" && !secondUse ? firstUse.parent.parent : null;
  return list?.parent?.type === "call" ? list.parent : undefined;
}
