import { getEnclosingClass, getDefinitionName, hasDecorator, getLastName } from "../python/syntax/node-queries.js";
import type { ModuleNode } from "../python/semantics/inferred-value.js";
import type { Resolver } from "../python/semantics/resolver.js";
import {
  getArgumentNodes,
  getPositionalParameters,
  getParameterIdentifier,
  getParameters,
} from "../python/semantics/signature.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";
import {
  evaluateExpression,
  UNKNOWN_TEXT,
  containsKey,
  isMutated,
  getTruthValue,
  getStringConstant,
  type InterpreterFrame,
  type AbstractValue,
} from "./abstract-values.js";

/** The arguments of a call, excluding `self`. With `hasUnknownArguments`, any other parameter may be passed too. */
export interface CallArguments {
  positional: AbstractValue[];
  keywords: Map<string, AbstractValue>;
  hasUnknownArguments: boolean;
}

/** The definite effects of calling a library function, determined statically. */
export interface CallEffects {
  /** The message of a deprecation warning that the call issues. */
  warning?: string;
  /** The statement that exits the function, if control flow could be traced to it. */
  exit?: { kind: "return" | "raise"; node: SyntaxNode; error?: string; message?: string; value?: AbstractValue };
  /** The function may return before reaching `exit`. */
  mayReturnEarly: boolean;
}

type Callee = ModuleNode & { outerFrame?: InterpreterFrame };

export const UNKNOWN_ARGUMENTS: CallArguments = { positional: [], keywords: new Map(), hasUnknownArguments: true };

const MAX_CALL_DEPTH = 3;
const HELPER_NAME_PATTERN = /deprec|warn|remov|raise|expire|migrat|getattr/i;
const DEPRECATION_PATTERN =
  /deprecat|FutureWarning|Removed\w*Warning|(?:will|to) be removed|has been (?:moved|renamed)/i;

/** Interprets `callee`, following only the branches that `callArguments` determine. */
export function traceCall(resolver: Resolver, callee: Callee, callArguments: CallArguments, depth = 0): CallEffects {
  const effects: CallEffects = { mayReturnEarly: false };
  const variables = new Map(callee.outerFrame?.variables);
  const frame: InterpreterFrame = { resolver, module: callee.module, variables, depth };
  const body = callee.module.getBody(callee.node);
  const defaultsFrame = { ...frame, variables: new Map<string, AbstractValue>() };
  for (const name of callee.module.getScope(callee.node).bindings.keys()) variables.set(name, undefined);
  bindArguments(callee, callArguments, frame, defaultsFrame);
  if (body) interpretBlock(frame, body, effects);
  return effects;
}

export function takesReceiver(definition: SyntaxNode): boolean {
  return getEnclosingClass(definition) !== undefined && !hasDecorator(definition, /^staticmethod$/);
}

function bindArguments(
  { module, node }: Callee,
  callArguments: CallArguments,
  { variables }: InterpreterFrame,
  defaultsFrame: InterpreterFrame,
): void {
  const parameters = getParameters(node).slice(takesReceiver(node) ? 1 : 0);
  const positionalParameters = getPositionalParameters(parameters);
  const parameterNodes = node.childForFieldName("parameters")?.namedChildren ?? [];
  for (const parameter of parameters) {
    const { name, kind } = parameter;
    const position = positionalParameters.indexOf(parameter);
    if (kind === "kwargs") {
      const extraKeywords = [...callArguments.keywords].filter(
        ([key]) => !parameters.some((candidate) => candidate.name === key),
      );
      const isOpen = callArguments.hasUnknownArguments || isMutated(module.getSourceText(node), name);
      variables.set(name, {
        kind: "table",
        entries: new Map(extraKeywords.map(([key, value]) => [key, () => value])),
        isOpen,
      });
    } else if (position !== -1 && position < callArguments.positional.length)
      variables.set(name, callArguments.positional[position]);
    else if (callArguments.keywords.has(name)) variables.set(name, callArguments.keywords.get(name));
    else if (!callArguments.hasUnknownArguments) {
      variables.set(
        name,
        evaluateExpression(
          defaultsFrame,
          parameterNodes
            .find((parameterNode) => getParameterIdentifier(parameterNode)?.text === name)
            ?.childForFieldName("value"),
        ),
      );
    }
  }
}

function interpretBlock(frame: InterpreterFrame, block: SyntaxNode, effects: CallEffects): void {
  for (const statement of block.namedChildren) {
    if (effects.exit) return;
    const [first] = statement.namedChildren;
    if (statement.type === "if_statement") interpretIfStatement(frame, statement, effects);
    else if (statement.type === "try_statement") interpretTryStatement(frame, statement, effects);
    else if (statement.type === "expression_statement" && first) interpretExpression(frame, first, effects);
    else if (statement.type === "function_definition") {
      frame.variables.set(getDefinitionName(statement), {
        kind: "function",
        module: frame.module,
        node: statement,
        outerFrame: frame,
      });
    } else if (statement.type === "raise_statement") {
      const message = getStringConstant(evaluateExpression(frame, first && getArgumentNodes(first)[0]));
      effects.exit = {
        kind: "raise",
        node: statement,
        error: getLastName(first),
        message: message && normalizeWhitespace(message),
      };
    } else if (statement.type === "return_statement") {
      const value = first && interpretExpression(frame, first, effects);
      effects.exit ??= { kind: "return", node: statement, value };
    } else if (/^(?:for|while|with|match)_statement$/.test(statement.type))
      interpretConditionalCode(frame, statement, effects);
    else if (/^import/.test(statement.type))
      for (const name of statement.text.split(/\W+/)) frame.variables.delete(name);
  }
}

/** Handles `code` that may not run: invalidates the variables it modifies and records a possible early return. */
function interpretConditionalCode(frame: InterpreterFrame, code: SyntaxNode, effects: CallEffects): void {
  for (const node of code.descendantsOfType(["return_statement", "assignment", "augmented_assignment", "call"])) {
    const target = node.namedChildren[0];
    if (node.type === "return_statement") effects.mayReturnEarly = true;
    else if (node.type !== "call" || getLastName(node) === "pop") {
      for (const { text } of target?.descendantsOfType("identifier") ?? []) {
        if (frame.variables.has(text)) frame.variables.set(text, undefined);
      }
    }
  }
}

function interpretIfStatement(frame: InterpreterFrame, statement: SyntaxNode, effects: CallEffects): void {
  let isReached = true;
  for (const branch of [statement, ...statement.childrenForFieldName("alternative")]) {
    const condition = branch.childForFieldName("condition");
    const block = branch.childForFieldName(condition ? "consequence" : "body");
    const truth = condition ? getTruthValue(evaluateExpression(frame, condition)) : true;
    if (!block || truth === false) continue;
    if (truth && isReached) return interpretBlock(frame, block, effects);
    interpretConditionalCode(frame, block, effects);
    if (truth) return;
    // If this branch returns or raises, any execution that continues did not take it.
    isReached &&= /^(?:raise|return)_statement$/.test(block.namedChildren.at(-1)?.type ?? "");
  }
}

function interpretTryStatement(frame: InterpreterFrame, statement: SyntaxNode, effects: CallEffects): void {
  const [body, ...clauses] = statement.namedChildren;
  if (!body) return;
  const handlers = clauses.filter(({ type }) => type === "except_clause");
  const subscriptParts = body.namedChildren[0]?.descendantsOfType("subscript")[0]?.namedChildren;
  const hasKey =
    subscriptParts &&
    containsKey(evaluateExpression(frame, subscriptParts[0]), evaluateExpression(frame, subscriptParts[1]));
  const keyErrorHandler = handlers.find((handler) =>
    handler.childrenForFieldName("value").some(({ text }) => /KeyError|LookupError/.test(text)),
  );
  if (hasKey === false && keyErrorHandler)
    return interpretBlock(frame, keyErrorHandler.namedChildren.at(-1) as SyntaxNode, effects);
  if (!hasKey) return interpretConditionalCode(frame, statement, effects);
  interpretBlock(frame, body, effects);
  const elseBlock = clauses.find(({ type }) => type === "else_clause")?.childForFieldName("body");
  if (elseBlock) interpretBlock(frame, elseBlock, effects);
}

/** Records the effects of `node` in `effects` and returns its value. */
function interpretExpression(frame: InterpreterFrame, node: SyntaxNode, effects: CallEffects): AbstractValue {
  const [target] = node.namedChildren;
  if (node.type === "assignment" || node.type === "augmented_assignment") {
    const right = node.childForFieldName("right");
    const value = right ? interpretExpression(frame, right, effects) : undefined;
    const prefix = getStringConstant(frame.variables.get(target?.text ?? ""));
    if (target?.type !== "identifier") interpretConditionalCode(frame, node, effects);
    else if (node.type === "assignment") frame.variables.set(target.text, openIfMutated(frame, node, value));
    else
      frame.variables.set(
        target.text,
        prefix === undefined
          ? undefined
          : { kind: "constant", value: prefix + (getStringConstant(value) ?? UNKNOWN_TEXT), isPartial: true },
      );
    return value;
  }
  if (node.type === "call" && HELPER_NAME_PATTERN.test(getLastName(node)))
    return interpretHelperCall(frame, node, effects);
  return evaluateExpression(frame, node);
}

function openIfMutated({ module }: InterpreterFrame, assignment: SyntaxNode, value: AbstractValue): AbstractValue {
  const enclosingFunction = assignment.closest("function_definition");
  const isModified =
    value?.kind === "table" &&
    enclosingFunction &&
    isMutated(module.getSourceText(enclosingFunction), assignment.namedChildren[0]?.text ?? "");
  return isModified ? { ...value, isOpen: true } : value;
}

/** Interprets a call to a helper that may warn or raise on behalf of its caller. */
function interpretHelperCall(frame: InterpreterFrame, call: SyntaxNode, effects: CallEffects): AbstractValue {
  const name = getLastName(call);
  const callArguments = evaluateArguments(call, (argument) => evaluateExpression(frame, argument));
  const texts = [...callArguments.positional, ...callArguments.keywords.values()].flatMap(
    (value) => getStringConstant(value) ?? [],
  );
  const callee =
    /^warn(?:ing)?$/.test(name) || frame.depth >= MAX_CALL_DEPTH
      ? undefined
      : resolveFunction(frame, call.namedChildren[0]);
  const calleeEffects = callee && traceCall(frame.resolver, callee, callArguments, frame.depth + 1);
  if (
    calleeEffects?.exit?.kind === "raise" &&
    (!calleeEffects.mayReturnEarly || call.parent?.type === "return_statement")
  ) {
    effects.exit = calleeEffects.exit;
    effects.mayReturnEarly ||= calleeEffects.mayReturnEarly;
  }
  if (effects.mayReturnEarly && !/getattr/.test(getEnclosingFunctionName(call))) return calleeEffects?.exit?.value;
  const sentence = texts.find((text) => text.includes(" "));
  const isWarningFunction = /^_?(?:warn(?!ing)|\w*deprecat(?:ed?|ion)(?:_warn\w*)?$)/.test(name) || name === "warn";
  const hasTracedWarning =
    calleeEffects?.warning !== undefined && calleeEffects.warning.split(UNKNOWN_TEXT).join("").trim().length > 0;
  if (hasTracedWarning && !(sentence && !calleeEffects.warning?.includes(normalizeWhitespace(sentence))))
    effects.warning ??= calleeEffects.warning;
  else if (
    isWarningFunction &&
    (!calleeEffects || calleeEffects.mayReturnEarly || sentence) &&
    DEPRECATION_PATTERN.test(`${call.text} ${sentence}`)
  ) {
    effects.warning ??= normalizeWhitespace(sentence ?? "");
  }
  return calleeEffects?.exit?.value;
}

function getEnclosingFunctionName(node: SyntaxNode): string {
  const enclosingFunction = node.closest("function_definition");
  return enclosingFunction ? getDefinitionName(enclosingFunction) : "";
}

/** Resolves `node` to a function, including a closure returned by a module-level call. */
export function resolveFunction(frame: InterpreterFrame, node: SyntaxNode | undefined): Callee | undefined {
  const value = evaluateExpression(frame, node);
  if (value?.kind === "function") return value;
  const [inferredValue] = frame.resolver.inferValues(frame.module, node);
  if (inferredValue?.origin?.node.type === "call")
    return resolveReturnedFunction({ ...frame, module: inferredValue.origin.module }, inferredValue.origin.node);
  return inferredValue?.kind === "function" ? inferredValue : undefined;
}

export function resolveReturnedFunction(outerFrame: InterpreterFrame, call: SyntaxNode): Callee | undefined {
  const frame = { ...outerFrame, variables: new Map<string, AbstractValue>(), depth: outerFrame.depth + 1 };
  const factory = frame.depth > MAX_CALL_DEPTH ? undefined : resolveFunction(frame, call.namedChildren[0]);
  const returnValue =
    factory &&
    traceCall(
      frame.resolver,
      factory,
      evaluateArguments(call, (argument) => evaluateExpression(frame, argument)),
      frame.depth,
    ).exit?.value;
  return returnValue?.kind === "function" ? returnValue : undefined;
}

export function evaluateArguments(
  call: SyntaxNode,
  evaluateArgument: (argument: SyntaxNode) => AbstractValue,
): CallArguments {
  const callArguments: CallArguments = { positional: [], keywords: new Map(), hasUnknownArguments: false };
  for (const argument of getArgumentNodes(call)) {
    const [name, value] = argument.namedChildren;
    if (argument.type === "keyword_argument" && name && value)
      callArguments.keywords.set(name.text, evaluateArgument(value));
    else if (argument.type.endsWith("_splat")) callArguments.hasUnknownArguments = true;
    else if (!callArguments.hasUnknownArguments) callArguments.positional.push(evaluateArgument(argument));
  }
  return callArguments;
}

function normalizeWhitespace(text: string): string {
  return text.replace(/\s+/g, " ").trim();
}
