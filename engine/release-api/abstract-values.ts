import { getDefinitionName, getLastName, getStringValue } from "../python/syntax/node-queries.js";
import type { ModuleNode } from "../python/semantics/inferred-value.js";
import { parseFormatString } from "../python/syntax/literals.js";
import { memoizeWeakly } from "../python/syntax/memoize.js";
import type { Module } from "../python/semantics/module.js";
import type { Resolver } from "../python/semantics/resolver.js";
import { getArgumentNodes } from "../python/semantics/signature.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";

type Constant = string | number | boolean | null;

/** The statically known value of an expression in a library. Undefined means unknown. */
export type AbstractValue =
  | { kind: "constant"; value: Constant; isPartial?: boolean }
  /** A dictionary, or a list or set of constants. With `isOpen`, it may contain more than `entries`. */
  | { kind: "table"; entries: Map<Constant, () => AbstractValue>; isOpen: boolean; getItems?: () => AbstractValue[] }
  /** An argument that the caller passed. */
  | { kind: "supplied" }
  /** A global compared by identity, such as a sentinel for "no default". */
  | { kind: "symbol"; name: string }
  | ({ kind: "function"; outerFrame?: InterpreterFrame } & ModuleNode)
  | undefined;

export interface InterpreterFrame {
  resolver: Resolver;
  module: Module;
  variables: Map<string, AbstractValue>;
  depth: number;
}

export const UNKNOWN_TEXT = "…";
const MAX_DEPTH = 6;

export function createConstant(value: Constant): AbstractValue {
  return { kind: "constant", value };
}

export function getStringConstant(value: AbstractValue): string | undefined {
  return value?.kind === "constant" && typeof value.value === "string" ? value.value : undefined;
}

export function getTruthValue(value: AbstractValue): boolean | undefined {
  return value?.kind === "constant" ? Boolean(value.value) : undefined;
}

/** Evaluates a string, number, boolean or `None` literal. */
export function evaluateLiteral(node: SyntaxNode): AbstractValue {
  const text = getStringValue(node);
  if (text !== undefined) return createConstant(text);
  if (node.type === "integer" || node.type === "float") return createConstant(Number(node.text.replaceAll("_", "")));
  if (node.type === "true" || node.type === "false") return createConstant(node.type === "true");
  return node.type === "none" ? createConstant(null) : undefined;
}

export function evaluateExpression(frame: InterpreterFrame, node: SyntaxNode | null | undefined): AbstractValue {
  if (!node) return undefined;
  const [first, second, third] = node.namedChildren;
  const evaluateChild = (child: SyntaxNode | undefined): AbstractValue => evaluateExpression(frame, child);
  switch (node.type) {
    case "string":
    case "concatenated_string":
      return createStringConstant(
        getStringValue(node, (expression, isQuoted) => formatValue(evaluateChild(expression), isQuoted)) ??
          UNKNOWN_TEXT,
      );
    case "identifier":
      return frame.variables.has(node.text) ? frame.variables.get(node.text) : evaluateGlobal(frame, node);
    case "attribute":
      if (/^__(?:qual)?name__$/.test(second?.text ?? "")) return getFunctionName(evaluateChild(first));
      if (second?.text === "__dict__") return { kind: "table", entries: new Map(), isOpen: false };
      return frame.variables.has(/^\w*/.exec(node.text)?.[0] ?? "") ? undefined : evaluateGlobal(frame, node);
    case "parenthesized_expression":
      return evaluateChild(first);
    case "named_expression":
      frame.variables.set(first?.text ?? "", evaluateChild(second));
      return frame.variables.get(first?.text ?? "");
    case "not_operator": {
      const truth = getTruthValue(evaluateChild(first));
      return truth === undefined ? undefined : createConstant(!truth);
    }
    case "boolean_operator": {
      const [left, shortCircuitValue] = [evaluateChild(first), node.operator === "or"];
      if (getTruthValue(left) !== undefined)
        return getTruthValue(left) === shortCircuitValue ? left : evaluateChild(second);
      return getTruthValue(evaluateChild(second)) === shortCircuitValue && !/assignment$/.test(node.parent?.type ?? "")
        ? createConstant(shortCircuitValue)
        : undefined;
    }
    case "conditional_expression": {
      const truth = getTruthValue(evaluateChild(second));
      return truth === undefined ? undefined : evaluateChild(truth ? first : third);
    }
    case "comparison_operator":
      return third ? undefined : evaluateComparison(node.operator, evaluateChild(first), evaluateChild(second));
    case "binary_operator":
      return evaluateStringOperator(frame, node);
    case "subscript":
      return getEntry(evaluateChild(first), evaluateChild(second));
    case "dictionary":
    case "list":
    case "set":
    case "tuple":
      return evaluateCollection(frame, node);
    case "dictionary_comprehension":
    case "set_comprehension":
      return evaluateComprehension(frame, node);
    case "call":
      return evaluateCall(frame, node);
    default:
      return evaluateLiteral(node);
  }
}

function getFunctionName(value: AbstractValue): AbstractValue {
  return value?.kind === "function" ? createConstant(getDefinitionName(value.node)) : undefined;
}

function createStringConstant(value: string): AbstractValue {
  return { kind: "constant", value, isPartial: value.includes(UNKNOWN_TEXT) };
}

function formatValue(value: AbstractValue, isQuoted = false): string {
  if (value?.kind !== "constant" || value.value === null) return UNKNOWN_TEXT;
  return isQuoted && typeof value.value === "string" ? `'${value.value}'` : String(value.value);
}

/** Whether `source` mutates the collection `name` after creating it. */
export function isMutated(source: string, name: string): boolean {
  return new RegExp(
    `\\b${name}(?:\\[.*\\]\\s*=[^=]|\\s*[+|]=|\\.(?:update|add|append|extend|setdefault|insert)\\()`,
  ).test(source);
}

const getGlobalCacheEntry = memoizeWeakly<SyntaxNode, { value?: AbstractValue }>(() => ({}));

function evaluateGlobal(frame: InterpreterFrame, node: SyntaxNode): AbstractValue {
  if (node.text === "__name__") return createConstant(frame.module.name);
  const [inferredValue, otherValue] = frame.resolver.inferValues(frame.module, node);
  if (!inferredValue || otherValue) return undefined;
  const symbol: AbstractValue = { kind: "symbol", name: getLastName(node) };
  if (inferredValue.kind === "function" && !inferredValue.origin)
    return { kind: "function", module: inferredValue.module, node: inferredValue.node };
  const { origin } = inferredValue;
  if (!origin || origin.isPartial || frame.depth > MAX_DEPTH) return symbol;
  const cacheEntry = getGlobalCacheEntry(origin.node);
  if (!("value" in cacheEntry)) {
    const value = evaluateExpression(
      { ...frame, module: origin.module, variables: new Map(), depth: frame.depth + 1 },
      origin.node,
    );
    const name = origin.node.parent?.namedChildren[0]?.text.replace(/\W/g, "") ?? "";
    cacheEntry.value =
      value?.kind === "table" && isMutated(origin.module.file.text, name) ? { ...value, isOpen: true } : value;
  }
  return cacheEntry.value ?? symbol;
}

function evaluateCollection(frame: InterpreterFrame, node: SyntaxNode): AbstractValue {
  const entries = new Map<Constant, () => AbstractValue>();
  const addResults = node.namedChildren.map((item) => addEntry(frame, item, entries));
  // An empty collection is assumed to be populated later.
  const isOpen = addResults.length === 0 || addResults.includes(false);
  const getItems = (): AbstractValue[] =>
    node.namedChildren.map((item) => evaluateExpression(frame, item.type === "pair" ? item.namedChildren[0] : item));
  return { kind: "table", entries, isOpen, getItems };
}

/** Evaluates a comprehension over constants or tuples of constants. */
function evaluateComprehension(
  frame: InterpreterFrame,
  { namedChildren: [item, clause, extraClause] }: SyntaxNode,
): AbstractValue {
  const [target, iterable] = clause?.namedChildren ?? [];
  const source = extraClause ? undefined : evaluateExpression(frame, iterable);
  if (source?.kind !== "table" || !source.getItems || !item || !target) return undefined;
  const entries = new Map<Constant, () => AbstractValue>();
  const addResults = source.getItems().map((value) => {
    const variables = new Map(frame.variables).set(target.text, value);
    const row = value?.kind === "table" ? value.getItems?.() : undefined;
    target.namedChildren.forEach(({ text }, index) => variables.set(text, row?.[index]));
    return addEntry({ ...frame, variables }, item, entries);
  });
  return { kind: "table", entries, isOpen: source.isOpen || addResults.includes(false) };
}

/** Returns false when the key of `item` is not statically known. */
function addEntry(frame: InterpreterFrame, item: SyntaxNode, entries: Map<Constant, () => AbstractValue>): boolean {
  const [keyNode, valueNode] = item.type === "pair" ? item.namedChildren : [item];
  const key = evaluateExpression(frame, keyNode);
  if (key?.kind !== "constant" || key.isPartial) return false;
  entries.set(key.value, () => evaluateExpression(frame, valueNode));
  return true;
}

/** Returns undefined when membership is not statically known. */
export function containsKey(container: AbstractValue, key: AbstractValue): boolean | undefined {
  if (container?.kind !== "table" || key?.kind !== "constant" || key.isPartial) return undefined;
  return container.entries.has(key.value) || (container.isOpen ? undefined : false);
}

function getEntry(container: AbstractValue, key: AbstractValue): AbstractValue {
  return container?.kind === "table" && key?.kind === "constant" ? container.entries.get(key.value)?.() : undefined;
}

function evaluateComparison(operator: string, left: AbstractValue, right: AbstractValue): AbstractValue {
  const result = operator.endsWith("in")
    ? containsKey(right, left)
    : /^(?:is|[=!]=)/.test(operator)
      ? areValuesEqual(left, right, operator)
      : undefined;
  return result === undefined ? undefined : createConstant(result !== /not|!/.test(operator));
}

function areValuesEqual(left: AbstractValue, right: AbstractValue, operator: string): boolean | undefined {
  if (!left || !right) return undefined;
  if (left.kind === "symbol" && right.kind === "symbol") return left.name === right.name || undefined;
  if (left.kind !== "constant" || right.kind !== "constant")
    return operator.startsWith("is") && left.kind !== right.kind ? false : undefined;
  const isPartial = (left.isPartial ?? false) || (right.isPartial ?? false);
  return isPartial && left.value !== null && right.value !== null ? undefined : left.value === right.value;
}

function evaluateStringOperator(frame: InterpreterFrame, node: SyntaxNode): AbstractValue {
  const [first, second] = node.namedChildren;
  const left = getStringConstant(evaluateExpression(frame, first));
  if (node.operator === "+") {
    const right = getStringConstant(evaluateExpression(frame, second));
    return left === undefined && right === undefined
      ? undefined
      : createStringConstant((left ?? UNKNOWN_TEXT) + (right ?? UNKNOWN_TEXT));
  }
  if (node.operator !== "%" || left === undefined || !second) return undefined;
  const formatArguments = second.type === "tuple" ? [...second.namedChildren] : [second];
  return createStringConstant(
    left.replace(/%(?:\(\w+\))?([srd])/g, (_, conversion: string) =>
      formatValue(evaluateExpression(frame, formatArguments.shift()), conversion === "r"),
    ),
  );
}

function evaluateCall(frame: InterpreterFrame, call: SyntaxNode): AbstractValue {
  const [callee] = call.namedChildren;
  const args = getArgumentNodes(call);
  const name = getLastName(call);
  if (callee?.type === "identifier" && name === "globals") return { kind: "table", entries: new Map(), isOpen: false };
  if (/^(?:frozenset|set|tuple|list|dedent|str)$/.test(name)) return evaluateExpression(frame, args[0]);
  const isSupportedMethod = callee?.type === "attribute" && /^(?:keys|strip|format|get|pop)$/.test(name);
  if (!isSupportedMethod) return undefined;
  const receiver = evaluateExpression(frame, callee.namedChildren[0]);
  if (name === "keys" || name === "strip") return receiver;
  if (name === "format") return evaluateFormatCall(frame, getStringConstant(receiver), args);
  const key = evaluateExpression(frame, args[0]);
  const hasKey = containsKey(receiver, key);
  if (!hasKey)
    return hasKey === undefined ? undefined : args[1] ? evaluateExpression(frame, args[1]) : createConstant(null);
  const value = getEntry(receiver, key) ?? { kind: "supplied" };
  if (
    name === "pop" &&
    receiver?.kind === "table" &&
    key?.kind === "constant" &&
    frame.variables.has(callee.namedChildren[0]?.text ?? "")
  ) {
    receiver.entries.delete(key.value);
  }
  return value;
}

function evaluateFormatCall(
  frame: InterpreterFrame,
  template: string | undefined,
  args: readonly SyntaxNode[],
): AbstractValue {
  if (template === undefined) return undefined;
  const parts = parseFormatString(template).map((part) => {
    if (typeof part === "string") return part;
    const argument =
      typeof part.key === "number"
        ? args[part.key]
        : args.find((node) => node.childForFieldName("name")?.text === part.key)?.childForFieldName("value");
    return formatValue(evaluateExpression(frame, argument), part.suffix.startsWith("!r"));
  });
  return createStringConstant(parts.join(""));
}
