import { compareVersionTuple } from "../syntax/literals.js";
import { IMPORT_TYPES, getImportBindings, getImportTarget } from "./imports.js";
import { getLastName, getStringValue, stripParentheses } from "../syntax/node-queries.js";
import type { ModuleNode } from "./inferred-value.js";
import type { Module } from "./module.js";
import type { Resolver } from "./resolver.js";
import { isVariableRead } from "./scopes.js";
import { getArgumentNodes } from "./signature.js";
import type { SyntaxNode } from "../syntax/syntax-node.js";

/** The state of the environment after the upgrade. */
export interface UpgradeContext {
  resolver: Resolver;
  /** The version of a library, by distribution or top-level module name; Python's version for `sys`. */
  getVersion(subject: string): string | undefined;
  /** `"unanalyzed"` if `path` is in an upgraded library but its existence is unknown; undefined for any other library. */
  exists(path: string): boolean | "unanalyzed" | undefined;
}

/** `"undecided"` is a version or feature check whose result is unknown; undefined is any other condition. */
export type ConditionResult = boolean | "undecided" | undefined;

const VERSION_NAME =
  /^(?:__version\w*|VERSION|version_info|(?:short_|full_|get_)?version|hexversion|python_version\w*)$/;
const VERSION_READER = /^(?:importlib[._]metadata\.(?:version|distribution)|pkg_resources\.get_distribution)$/;
const MAX_DEPTH = 5;

/**
 * Evaluates `condition` as it will be after the upgrade. `chainResults` caches the result of each prefix of
 * `a or b or c`.
 */
export function evaluateCondition(
  upgradeContext: UpgradeContext,
  module: Module,
  condition: SyntaxNode,
  depth = 0,
  chainResults = new Map<SyntaxNode, ConditionResult>(),
): ConditionResult {
  const node = stripParentheses(condition);
  const evaluateOperand = (operand: SyntaxNode): ConditionResult =>
    evaluateCondition(upgradeContext, module, operand, depth, chainResults);
  switch (node.type) {
    case "not_operator": {
      const [result] = node.namedChildren.map(evaluateOperand);
      return typeof result === "boolean" ? !result : result;
    }
    case "boolean_operator":
      return evaluateBooleanChain(node, evaluateOperand, chainResults);
    case "identifier":
    case "attribute":
      return depth < MAX_DEPTH ? evaluateFlag(upgradeContext, module, node, depth) : undefined;
    default:
      return (
        evaluateHasattr(upgradeContext, module, node) ??
        evaluateVersionCheck(upgradeContext, { module, node }) ??
        evaluateVersionPredicate(upgradeContext, module, node, depth)
      );
  }
}

/** Evaluates the innermost operator first, so that the depth of recursion does not grow with the chain's length. */
function evaluateBooleanChain(
  chain: SyntaxNode,
  evaluateOperand: (operand: SyntaxNode) => ConditionResult,
  chainResults: Map<SyntaxNode, ConditionResult>,
): ConditionResult {
  const prefixes: SyntaxNode[] = [];
  let prefix: SyntaxNode | undefined = chain;
  for (; prefix?.type === "boolean_operator" && !chainResults.has(prefix); prefix = prefix.namedChildren[0])
    prefixes.push(prefix);
  for (const node of prefixes.toReversed()) {
    const results = node.namedChildren.map(evaluateOperand);
    const shortCircuitValue = node.operator === "or";
    const precedence = [shortCircuitValue, "undecided", undefined] as const;
    const decidingIndex = precedence.findIndex((result) => results.includes(result));
    chainResults.set(node, decidingIndex === -1 ? !shortCircuitValue : precedence[decidingIndex]);
  }
  return chainResults.get(chain);
}

/** Whether `block` will fail because it uses a name that an upgraded library no longer has. */
export function evaluateBlockFailure(
  upgradeContext: UpgradeContext,
  module: Module,
  block: SyntaxNode,
): ConditionResult {
  const existenceResults = block
    .descendantsOfType([...IMPORT_TYPES, "attribute"])
    .flatMap((node) => {
      if (node.type === "attribute") return inferExternalPaths(upgradeContext, module, node);
      return getImportBindings(node).map(getImportTarget);
    })
    .map((path) => upgradeContext.exists(path));
  if (existenceResults.includes(false)) return true;
  return existenceResults.includes("unanalyzed") ? "undecided" : existenceResults.includes(true) ? false : undefined;
}

function inferExternalPaths({ resolver }: UpgradeContext, module: Module, node: SyntaxNode | undefined): string[] {
  return resolver.inferValues(module, node).flatMap((value) => (value.kind === "external" ? [value.path] : []));
}

/** Evaluates a variable that stores the result of a check, or that is set by a `try` around an import. */
function evaluateFlag(
  upgradeContext: UpgradeContext,
  module: Module,
  node: SyntaxNode,
  depth: number,
): ConditionResult {
  const values = upgradeContext.resolver.inferValues(module, node);
  const origins = [
    ...new Map(values.flatMap(({ origin }) => (origin ? [[origin.node, origin] as const] : []))).values(),
  ];
  const [firstOrigin] = origins;
  if (!firstOrigin)
    return inferExternalPaths(upgradeContext, module, node).some((path) => /\.PY2$/.test(path)) ? false : undefined;
  if (origins.length === 1 && !/^(?:true|false|none)$/.test(firstOrigin.node.type)) {
    return evaluateCondition(upgradeContext, firstOrigin.module, firstOrigin.node, depth + 1);
  }
  const branches = origins.map((origin) => ({ origin, taken: evaluateBranchTaken(upgradeContext, origin, depth) }));
  const takenBranch =
    branches.find((branch) => branch.taken === true) ?? branches.find((branch) => branch.taken !== false);
  if (branches.some((branch) => branch.taken === "undecided")) return "undecided";
  if (!takenBranch || branches.every((branch) => branch.taken === undefined)) return undefined;
  return /^(?:true|false|none)$/.test(takenBranch.origin.node.type)
    ? takenBranch.origin.node.type === "true"
    : undefined;
}

/** Whether the `if` or `try` branch that contains the assignment `node` will run. */
function evaluateBranchTaken(
  upgradeContext: UpgradeContext,
  { module, node }: ModuleNode,
  depth: number,
): ConditionResult {
  const branch = node.closest("block")?.parent;
  const isAlternativeBranch = branch?.type === "else_clause" || branch?.type === "except_clause";
  const statement = isAlternativeBranch ? branch.parent : branch;
  const test = statement?.childForFieldName(statement.type === "try_statement" ? "body" : "condition");
  if (!test) return undefined;
  const isTryStatement = statement?.type === "try_statement";
  const result = isTryStatement
    ? evaluateBlockFailure(upgradeContext, module, test)
    : evaluateCondition(upgradeContext, module, test, depth + 1);
  return typeof result === "boolean"
    ? result === (isTryStatement ? branch?.type === "except_clause" : !isAlternativeBranch)
    : result;
}

function evaluateHasattr(upgradeContext: UpgradeContext, module: Module, node: SyntaxNode): ConditionResult {
  const [owner, name] = node.type === "call" && getLastName(node) === "hasattr" ? getArgumentNodes(node) : [];
  const member = getStringValue(name);
  if (!member) return undefined;
  const [path, secondPath] = inferExternalPaths(upgradeContext, module, owner);
  const exists = path && !secondPath ? upgradeContext.exists(`${path}.${member}`) : undefined;
  if (exists !== undefined) return exists === "unanalyzed" ? "undecided" : exists;
  return node.closest("if_statement", "conditional_expression")?.text.includes(`.${member}`) ? "undecided" : undefined;
}

/** Evaluates a call of a project function that checks a version. */
function evaluateVersionPredicate(
  upgradeContext: UpgradeContext,
  module: Module,
  node: SyntaxNode,
  depth: number,
): ConditionResult {
  const [callee] = node.type === "call" ? upgradeContext.resolver.inferValues(module, node.namedChildren[0]) : [];
  if (callee?.kind !== "function" || depth >= MAX_DEPTH || !/version/i.test(callee.module.getSourceText(callee.node)))
    return undefined;
  const lastStatement = callee.module.getBody(callee.node)?.namedChildren.at(-1);
  const result = lastStatement?.type === "return_statement" ? lastStatement.namedChildren[0] : undefined;
  return result && evaluateCondition(upgradeContext, callee.module, result, depth + 1);
}

/** The expression `start`, followed by the expressions that its variables were assigned from. */
function expandOrigins(
  upgradeContext: UpgradeContext,
  start: ModuleNode & { isPartial?: boolean },
  depth = 0,
): (typeof start)[] {
  if (depth > 3) return [start];
  const origins = start.node
    .descendantsOfType(["identifier", "attribute"])
    .filter((node) => node.type === "attribute" || isVariableRead(node))
    .slice(0, 8)
    .flatMap((node) => upgradeContext.resolver.inferValues(start.module, node)[0]?.origin ?? []);
  return [start, ...origins.flatMap((origin) => expandOrigins(upgradeContext, origin, depth + 1))];
}

/** The name of the library (or `sys`) whose version the expression reads. */
function findVersionSubject(upgradeContext: UpgradeContext, { module, node }: ModuleNode): string | undefined {
  for (const part of /version|distribution/i.test(node.text)
    ? node.descendantsOfType(["identifier", "attribute"])
    : []) {
    if (part.type === "identifier" && !isVariableRead(part)) continue;
    const [path = ""] = inferExternalPaths(upgradeContext, module, part);
    const [topModule = "", ...rest] = path.split(".");
    if (VERSION_READER.test(path) && part.parent) return getStringValue(getArgumentNodes(part.parent)[0]) ?? "?";
    const isParser = /^(?:packaging|distutils|pkg_resources)$/.test(topModule) && !path.includes("__");
    if (!isParser && !path.includes("(") && VERSION_NAME.test(rest.at(-1) ?? "") && !path.includes("settings"))
      return topModule === "platform" ? "sys" : topModule;
  }
  return undefined;
}

function evaluateVersionCheck(upgradeContext: UpgradeContext, test: ModuleNode): ConditionResult {
  const { module, node } = test;
  const isStartsWithCall = node.type === "call" && getLastName(node) === "startswith";
  const operands = node.namedChildren.map((child) => expandOrigins(upgradeContext, { module, node: child }));
  const subjects = operands.map((operand) =>
    operand.map((expression) => findVersionSubject(upgradeContext, expression)).find(Boolean),
  );
  const index = subjects.findIndex(Boolean);
  if (index === -1) return undefined;
  const version = upgradeContext.getVersion(subjects[index] ?? "");
  const versionExpressionText =
    operands[index]?.map((expression) => (expression.isPartial ? "[?]" : expression.node.text)).join(" ") ?? "";
  const bound = /\d+(?:(?:\.|,\s*)\d+)*/.exec(operands[1 - index]?.at(-1)?.node.text ?? "")?.[0];
  const isMajor = /\[0\]|\.major\b/.test(versionExpressionText);
  const isSupportedForm = operands.length === 2 && (isStartsWithCall || node.type === "comparison_operator");
  if (!isSupportedForm || !version || !bound || /\[[1-9?]\]|minor|micro|hex/.test(versionExpressionText))
    return "undecided";
  const order = compareVersionTuple(version.split(/\D+/).map(Number), bound.split(/\D+/).map(Number));
  return applyComparisonOperator(
    isStartsWithCall ? "==" : node.operator,
    index === 0 ? order : -order,
    isMajor || isStartsWithCall || /\[:\d\]/.test(versionExpressionText),
  );
}

/** `hasSameLength` is true when both versions have the same number of parts, so an `order` of zero means equal. */
function applyComparisonOperator(operator: string, order: number, hasSameLength: boolean): ConditionResult {
  const results: Record<string, boolean> = {
    "<": order < 0,
    ">=": order >= 0,
    ">": order > 0,
    "<=": order <= 0,
    "==": order === 0,
    "!=": order !== 0,
  };
  return order === 0 && !hasSameLength && operator !== "<" && operator !== ">="
    ? "undecided"
    : (results[operator] ?? "undecided");
}
