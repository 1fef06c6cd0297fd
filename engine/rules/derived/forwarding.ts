import type { ModuleNode } from "../../python/semantics/inferred-value.js";
import { findKeywordParameter, getPositionalParameters, type Parameter } from "../../python/semantics/signature.js";
import { getDecorators, getLastName } from "../../python/syntax/node-queries.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { ApiSymbol } from "../../release-api/types.js";

const TRANSPARENT_DECORATOR_PATTERN = /deprecat|^(?:staticmethod|classmethod)$/i;

/** Returns the call that the function `api` returns, if it does nothing else but warn. `callee` is source text. */
export function findForwardingCall(
  api: ApiSymbol,
): { call: SyntaxNode; callee: string; moduleName: string } | undefined {
  const definition = findDefinition(api);
  if (!definition) return undefined;
  const [statement, ...otherStatements] = listEffects(definition.module.getBody(definition.node));
  const call =
    statement?.type === "return_statement" && otherStatements.length === 0 ? statement.namedChildren[0] : undefined;
  const callee = call?.type === "call" ? call.childForFieldName("function")?.text : undefined;
  return call && callee ? { call, callee, moduleName: definition.module.name } : undefined;
}

/** Whether each parameter is passed unchanged to one with the same position, name and default. */
export function forwardsParameters(
  call: SyntaxNode,
  sourceParameters?: Parameter[],
  targetParameters?: Parameter[],
): boolean {
  const argumentList = call.childForFieldName("arguments")?.namedChildren ?? [];
  if (!sourceParameters || argumentList.length !== sourceParameters.length) return false;
  return sourceParameters.every((source, index) => {
    const argument = argumentList[index];
    if (source.kind === "args") return argument?.text === `*${source.name}`;
    if (source.kind === "kwargs") return argument?.text === `**${source.name}`;
    if (!targetParameters) return false;
    const keyword = argument?.type === "keyword_argument" ? argument.childForFieldName("name")?.text : undefined;
    const value = keyword ? argument?.childForFieldName("value") : argument;
    const target = keyword
      ? findKeywordParameter(targetParameters, keyword)
      : getPositionalParameters(targetParameters)[index];
    const keepsPosition = source.kind === "keyword" || target === getPositionalParameters(targetParameters)[index];
    const keepsName = target?.name === source.name || source.kind === "positional";
    return value?.text === source.name && keepsPosition && keepsName && target?.default === source.default;
  });
}

/** Returns the single synchronous function that defines `api`, unless a decorator may change its result. */
export function findDefinition(api: ApiSymbol | undefined): ModuleNode | undefined {
  const [value, ...otherValues] = api?.values ?? [];
  if (value?.kind !== "function" || otherValues.length > 0 || value.node.text.startsWith("async")) return undefined;
  return getDecorators(value.node).every((node) => TRANSPARENT_DECORATOR_PATTERN.test(getLastName(node)))
    ? value
    : undefined;
}

/** The statements of `block` other than docstrings, warnings and `import warnings`. */
export function listEffects(block: SyntaxNode | null): SyntaxNode[] {
  return (block?.namedChildren ?? []).filter(({ type, text, namedChildren: [expression] }) => {
    if (type !== "expression_statement") return text !== "import warnings";
    return (
      expression?.type !== "string" && !(expression?.type === "call" && /warn|deprecat/i.test(getLastName(expression)))
    );
  });
}
