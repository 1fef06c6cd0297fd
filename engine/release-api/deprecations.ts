import { getDecorators, getLastName, getStringValue } from "../python/syntax/node-queries.js";
import type { ModuleNode, InferredValue } from "../python/semantics/inferred-value.js";
import type { Module } from "../python/semantics/module.js";
import type { Resolver } from "../python/semantics/resolver.js";
import { getArgumentNodes } from "../python/semantics/signature.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";
import { resolveCallee, getOpaqueDecorators, traceCallEffects } from "./callee.js";
import { UNKNOWN_ARGUMENTS, resolveFunction, resolveReturnedFunction, traceCall } from "./call-interpreter.js";
import { UNKNOWN_TEXT, type InterpreterFrame } from "./abstract-values.js";

const PARAMETER_DECORATOR_PATTERN = /param|arg|kw|option|positional|keyword/i;

/** Returns the deprecation message if every use of the value is deprecated; empty if the library gives no message. */
export function getDeprecationMessage(resolver: Resolver, values: InferredValue[]): string | undefined {
  const [first] = values;
  if (first?.kind === "module") return getModuleWarning(first.module);
  const wrapperCalls = first?.origin?.node.type === "call" ? [first.origin.node] : [];
  const callee = resolveCallee(resolver, values);
  const definitions = [first, callee].flatMap((value) =>
    value?.kind === "class" || value?.kind === "function" ? [value.node] : [],
  );
  const decorator = [...wrapperCalls, ...definitions.flatMap(getDecorators)].find((node) => {
    const name = getLastName(node);
    return (
      /deprecat(?!ors)/i.test(name) && !PARAMETER_DECORATOR_PATTERN.test(name) && !/warning$|filter|ignore/i.test(name)
    );
  });
  const getIssuedWarning = (): string | undefined =>
    traceCallEffects(resolver, values)?.warning ?? (callee && getWrapperWarning(resolver, callee));
  return (decorator && extractDeprecationMessage(decorator)) || (getIssuedWarning() ?? (decorator && ""));
}

/** Returns the warning that a library-defined decorator issues on every call of `decorated`. */
function getWrapperWarning(resolver: Resolver, decorated: ModuleNode): string | undefined {
  const { module, node } = decorated;
  const frame: InterpreterFrame = { resolver, module, variables: new Map(), depth: 0 };
  const warnings = getOpaqueDecorators(node).map((expression) => {
    const decoratorFunction = resolveFunction(
      frame,
      expression.type === "call" ? expression.namedChildren[0] : expression,
    );
    if (!decoratorFunction || !/warn/.test(decoratorFunction.module.getSourceText(decoratorFunction.node)))
      return undefined;
    const decorator = expression.type === "call" ? resolveReturnedFunction(frame, expression) : decoratorFunction;
    const callArguments = {
      positional: [{ kind: "function", module, node } as const],
      keywords: new Map(),
      hasUnknownArguments: false,
    };
    const wrapper = decorator && traceCall(resolver, decorator, callArguments).exit?.value;
    return wrapper?.kind === "function" && wrapper.node !== node
      ? traceCall(resolver, wrapper, UNKNOWN_ARGUMENTS).warning
      : undefined;
  });
  return warnings.find((warning) => warning !== undefined);
}

/** Extracts the deprecation message from the arguments of `call`; empty if there is none. */
export function extractDeprecationMessage(call: SyntaxNode): string {
  const args = getArgumentNodes(call).map((node) => {
    const value = node.childForFieldName("value") ?? node;
    return { name: node.childForFieldName("name")?.text ?? "", text: getStringValue(value, () => UNKNOWN_TEXT) };
  });
  const alternative = args.find(({ name }) => /^(?:alternative|replacement|new_name|instead|use)$/.test(name))?.text;
  const sentence = args.find(({ text }) => text?.includes(" ") && text !== alternative)?.text;
  return [sentence, alternative && `Use ${alternative} instead.`].filter(Boolean).join(" ").replace(/\s+/g, " ").trim();
}

function getModuleWarning(module: Module): string | undefined {
  if (!/^(?:\w+\.)*warn\w*\(/m.test(module.file.text)) return undefined;
  const calls = module.root.namedChildren.flatMap(({ type, namedChildren }) =>
    type === "expression_statement" ? namedChildren : [],
  );
  const warning = calls.find(
    (node) => getLastName(node).startsWith("warn") && /deprecat|FutureWarning|Removed/i.test(node.text),
  );
  return warning && extractDeprecationMessage(warning);
}

/** Finds the decorator of `definition` that deprecates or renames `keyword`. */
export function findKeywordDecorator(definition: SyntaxNode, keyword: string): SyntaxNode | undefined {
  return getOpaqueDecorators(definition).find((decorator) => {
    if (
      !/deprecat|renam|delete|remov|alias|legacy/i.test(getLastName(decorator)) ||
      /nonkeyword|positional|keyword_only/.test(getLastName(decorator))
    )
      return false;
    const names = getArgumentNodes(decorator).flatMap((node) => {
      const value = node.childForFieldName("value") ?? node;
      if (value.type === "dictionary") return value.namedChildren.map((pair) => getStringValue(pair.namedChildren[0]));
      return [node.childForFieldName("name")?.text === keyword ? keyword : getStringValue(value)];
    });
    // In a pair of names, the first is the old name and the second is the new name.
    const isRenamePair =
      getArgumentNodes(decorator).every(({ type }) => type !== "dictionary") && !/params$/.test(getLastName(decorator));
    const identifiers = names.filter((name) => /^[a-z_]\w*$/i.test(name ?? ""));
    return isRenamePair ? identifiers[0] === keyword : identifiers.includes(keyword);
  });
}
