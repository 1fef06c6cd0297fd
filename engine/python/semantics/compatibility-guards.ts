import {
  evaluateBlockFailure,
  evaluateCondition,
  type ConditionResult,
  type UpgradeContext,
} from "./condition-evaluator.js";
import { IMPORT_TYPES } from "./imports.js";
import { memoize, memoizeWeakly } from "../syntax/memoize.js";
import { getDecorators, getLastName } from "../syntax/node-queries.js";
import type { ModuleNode } from "./inferred-value.js";
import type { Module } from "./module.js";
import type { Resolver } from "./resolver.js";
import { getArgumentNodes } from "./signature.js";
import type { SyntaxNode } from "../syntax/syntax-node.js";

type BranchCondition = [condition: SyntaxNode, requiredValue: boolean];

interface GuardEvaluator {
  /** Whether the condition is a version or feature check that does not, or may not, have its required value. */
  isGuard: (branchCondition: BranchCondition) => boolean;
  /** The offset from which the children of `parent` are guarded by one of its `getExclusiveBranches`. */
  getGuardedOffset: (parent: SyntaxNode) => number;
}

const IMPORT_ERRORS = /\b(?:ImportError|ModuleNotFoundError|(?:Base)?Exception)\b|^$/;
const FALLBACK_ERRORS = /\b(?:ImportError|ModuleNotFoundError|AttributeError)\b/;

/** Whether `node` is compatible with the new version: it has a fallback, or a version or feature check guards it. */
export function isGuarded(upgradeContext: UpgradeContext, { module, node }: ModuleNode): boolean {
  const { isGuard, getGuardedOffset } = getGuardEvaluator(module)(upgradeContext)(upgradeContext.resolver);
  let isInSameFunction = true;
  for (const [child, parent] of iterateBranchPoints(node)) {
    if (isInSameFunction && isCaught(node, child, parent)) return true;
    if (isUnusedFallback(upgradeContext, module, child, parent)) return true;
    if (getBranchConditions(child, parent).some(isGuard) || child.startIndex >= getGuardedOffset(parent)) return true;
    if (child.field === "body" && /^(?:function_definition|lambda)$/.test(parent.type)) isInSameFunction = false;
  }
  return false;
}

/** Caches results for each module and resolver, because many findings may follow the same conditions. */
const getGuardEvaluator = memoizeWeakly((module: Module) =>
  memoizeWeakly((upgradeContext: UpgradeContext) =>
    memoizeWeakly<Resolver, GuardEvaluator>(() => {
      const chainResults = new Map<SyntaxNode, ConditionResult>();
      const isGuard = ([condition, requiredValue]: BranchCondition): boolean => {
        const result = evaluateCondition(upgradeContext, module, condition, 0, chainResults);
        return result === "undecided" || result === !requiredValue;
      };
      const getGuardedOffset = memoize((parent: SyntaxNode) => {
        const guard = getExclusiveBranches(parent).find((branch) => getCondition(branch, false).some(isGuard));
        return guard ? getConsequenceEnd(guard) : Infinity;
      });
      return { isGuard, getGuardedOffset };
    }),
  ),
);

/** Whether `node` definitely does not run after the upgrade: it is in an unused fallback, or a check excludes it. */
export function isUnreachableAfterUpgrade(upgradeContext: UpgradeContext, { module, node }: ModuleNode): boolean {
  for (const [child, parent] of iterateBranchPoints(node)) {
    const tryBody = child.type === "except_clause" ? parent.childForFieldName("body") : null;
    if (tryBody && isFallback(child, tryBody) && evaluateBlockFailure(upgradeContext, module, tryBody) === false)
      return true;
    const precedingConditions = getExclusiveBranches(parent)
      .filter((branch) => getConsequenceEnd(branch) <= child.startIndex)
      .flatMap((branch) => getCondition(branch, false));
    if (
      [...getBranchConditions(child, parent), ...precedingConditions].some(
        ([condition, requiredValue]) => evaluateCondition(upgradeContext, module, condition) === !requiredValue,
      )
    )
      return true;
  }
  return false;
}

/** Yields `node` and its ancestors, each with its parent, except where the parent evaluates it unconditionally. */
function* iterateBranchPoints(node: SyntaxNode): Generator<[child: SyntaxNode, parent: SyntaxNode]> {
  for (let child = node.chainRoot; child.parent; child = child.parent.chainRoot) yield [child, child.parent];
}

/** Whether `parent` is a `try` or a `with` that handles the error which `node` would raise. */
function isCaught(node: SyntaxNode, child: SyntaxNode, parent: SyntaxNode): boolean {
  if (child.field !== "body") return false;
  const call = node.type === "keyword_argument" ? node.closest("call") : node.type === "call" ? node : null;
  const errorPattern = node.closest(...IMPORT_TYPES) ? IMPORT_ERRORS : call ? /\bTypeError\b/ : /\bAttributeError\b/;
  if (parent.type === "with_statement") {
    const contextManagers = parent.namedChildren[0]?.descendantsOfType("call") ?? [];
    return contextManagers.some(
      (manager) =>
        /^suppress$|raises/i.test(getLastName(manager)) && errorPattern.test(manager.namedChildren[1]?.text ?? "()"),
    );
  }
  if (parent.type !== "try_statement") return false;
  const handler = getExceptClauses(parent).find((clause) => errorPattern.test(getCaughtTypesText(clause)));
  const body = handler?.namedChildren.at(-1);
  if (!body || endsWithRaiseOrExit(body)) return false;
  // A TypeError is caught for many reasons. The handler is a fallback only if it retries the same call.
  return !call || body.descendantsOfType("call").some((retryCall) => getLastName(retryCall) === getLastName(call));
}

function getExceptClauses(statement: SyntaxNode): SyntaxNode[] {
  return statement.namedChildren.filter(({ type }) => type === "except_clause");
}

function getCaughtTypesText(handler: SyntaxNode): string {
  return handler
    .childrenForFieldName("value")
    .map(({ text }) => text)
    .join(", ");
}

function isFallback(handler: SyntaxNode, tryBody: SyntaxNode): boolean {
  const triesImport = IMPORT_TYPES.includes(tryBody.namedChildren[0]?.type ?? "");
  return (
    FALLBACK_ERRORS.test(getCaughtTypesText(handler)) ||
    (triesImport && IMPORT_ERRORS.test(getCaughtTypesText(handler)))
  );
}

function endsWithRaiseOrExit(block: SyntaxNode): boolean {
  const lastStatement = block.namedChildren.at(-1);
  return lastStatement?.type === "raise_statement" || getLastName(lastStatement?.namedChildren[0]) === "exit";
}

/** Whether `child` is a branch of a `try` around an import that is not executed with the new version. */
function isUnusedFallback(
  upgradeContext: UpgradeContext,
  module: Module,
  child: SyntaxNode,
  parent: SyntaxNode,
): boolean {
  const body = parent.type === "try_statement" ? parent.childForFieldName("body") : null;
  if (!body || child === body) return false;
  if (child.type === "except_clause")
    return isFallback(child, body) && evaluateBlockFailure(upgradeContext, module, body) !== true;
  return (
    child.type === "else_clause" &&
    getExceptClauses(parent).some((handler) => isFallback(handler, body)) &&
    Boolean(evaluateBlockFailure(upgradeContext, module, body))
  );
}

/** The conditions under which `parent` executes `child`, apart from those of its `getExclusiveBranches`. */
function getBranchConditions(child: SyntaxNode, parent: SyntaxNode): BranchCondition[] {
  const [first, second] = parent.namedChildren;
  switch (parent.type) {
    case "if_statement":
    case "elif_clause":
      return child.field === "consequence" ? getCondition(parent, true) : [];
    case "conditional_expression":
      return second && child !== second ? [[second, child === first]] : [];
    case "boolean_operator":
      return first && child !== first ? [[first, parent.operator === "and"]] : [];
    case "decorated_definition":
      return (child.field === "definition" ? getDecorators(child) : []).flatMap((decorator): BranchCondition[] => {
        const [condition] = /^skip(?:if|unless)$/i.test(getLastName(decorator)) ? getArgumentNodes(decorator) : [];
        return condition ? [[condition, getLastName(decorator) === "skipUnless"]] : [];
      });
    default:
      return [];
  }
}

/** The `if` and `elif` branches that, when taken, skip the later children of `parent`. */
function getExclusiveBranches(parent: SyntaxNode): SyntaxNode[] {
  if (parent.type === "if_statement") return [parent, ...parent.childrenForFieldName("alternative")];
  const statements = parent.type === "block" ? parent.namedChildren : [];
  return statements.filter((statement) => statement.type === "if_statement" && hasEarlyExit(statement));
}

function getCondition(branch: SyntaxNode, requiredValue: boolean): BranchCondition[] {
  const condition = branch.childForFieldName("condition");
  return condition ? [[condition, requiredValue]] : [];
}

function getConsequenceEnd(branch: SyntaxNode): number {
  return (branch.childForFieldName("consequence") ?? branch).endIndex;
}

function hasEarlyExit(statement: SyntaxNode): boolean {
  const lastStatement = statement.childForFieldName("consequence")?.namedChildren.at(-1);
  return (
    /^(?:return|continue)_statement$/.test(lastStatement?.type ?? "") ||
    /^skip(?:Test)?$/.test(getLastName(lastStatement?.namedChildren[0]))
  );
}
