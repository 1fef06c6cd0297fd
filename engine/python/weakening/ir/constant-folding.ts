import { compareVersionTuple } from "../../syntax/literals.js";
import { foldFormatCall, foldPercentFormat } from "./string-formatting.js";
import { joinStringParts } from "./string-lowering.js";
import {
  getCalleeName,
  isConstant,
  isDisplay,
  isLiteral,
  isSplat,
  getSequenceItems,
  NOTHING,
  createNumberTerm,
  Term,
  createBooleanTerm,
} from "./term.js";

const MAX_TEXT_LENGTH = 100_000;
const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "**": (a, b) => a ** b,
};
const DISPLAY_TYPE_BY_CONSTRUCTOR: Record<string, string> = {
  list: "list",
  tuple: "tuple",
  set: "set",
  dict: "dictionary",
};

/** Folds an expression whose children are already folded, so that equal values have equal keys. */
export function foldConstants(term: Term): Term {
  const [first, second] = [term.at(0), term.at(1)];
  switch (term.type) {
    case "unary":
      return term.text === "-" && Number.isFinite(getNumericValue(first))
        ? createNumberTerm(-getNumericValue(first))
        : term;
    case "binary":
      return foldBinary(term);
    case "format":
      return term.children.every((part) => part.at(0).text.length < MAX_TEXT_LENGTH)
        ? joinStringParts(term.children)
        : term;
    case "set":
    case "dictionary":
      return term.children.some(isSplat) ? term : term.with(term.children.toSorted(compareByKey));
    case "subscript":
      return (term.children.length === 2 ? getItemAt(first, second) : undefined) ?? term;
    case "conditional_expression": {
      const conditionValue = evaluateTruthiness(second);
      return conditionValue === undefined ? term : term.at(conditionValue ? 0 : 2);
    }
    case "call":
      return foldCall(term);
    default:
      return term;
  }
}

export function getNumericValue(term: Term | undefined): number {
  return term?.type === "number" && !/^\d{16,}$/.test(term.text) ? Number(term.text) : Number.NaN;
}

/** The truth value of `term`, if statically known. That of a list literal is unknown: it may have been mutated. */
export function evaluateTruthiness(term: Term): boolean | undefined {
  if (isLiteral(term)) return term.type === "constant" ? !["False", "None"].includes(term.text) : isTruthyLiteral(term);
  const operandValues = ["not", "and", "or"].includes(term.type) ? term.children.map(evaluateTruthiness) : [];
  const [left, right] = [term.at(0), term.at(1)];
  switch (term.type) {
    case "not":
      return operandValues[0] === undefined ? undefined : !operandValues[0];
    case "and":
      return operandValues.includes(false) ? false : operandValues.includes(undefined) ? undefined : true;
    case "or":
      return operandValues.includes(true) ? true : operandValues.includes(undefined) ? undefined : false;
    case "compare":
      if (!["==", "is", "!=", "is not"].includes(term.text)) return undefined;
      if (![left, right].every((operand) => isLiteral(operand) || isDisplay(operand))) return undefined;
      return isLiteral(left) || isLiteral(right)
        ? (left.key === right.key) === ["==", "is"].includes(term.text)
        : undefined;
    default:
      return undefined;
  }
}

/** Folds a comparison of `sys.version_info` with a version that `python` has already reached. */
export function foldVersionCheck(term: Term, python: string | undefined): Term {
  const version = term.at(0).type === "subscript" ? term.at(0).at(0) : term.at(0);
  if (!python || term.type !== "compare" || !/^sys\.version_info(\.major)?$/.test(version.text)) return term;
  const bound = (getSequenceItems(term.at(1)) ?? [term.at(1)]).map(getNumericValue);
  const firstDifference = compareVersionTuple(python.split(".").map(Number), bound);
  const isDecided = firstDifference > 0 || (firstDifference === 0 && ["<", ">="].includes(term.text));
  return isDecided ? createBooleanTerm([">", ">=", "!="].includes(term.text)) : term;
}

function isTruthyLiteral({ type, text }: Term): boolean {
  return text !== (type === "number" ? "0" : "");
}

function compareByKey(a: Term, b: Term): number {
  const [left, right] = a.type === "pair" ? [a.at(0).key, b.at(0).key] : [a.key, b.key];
  return left < right ? -1 : Number(left > right);
}

function foldBinary(term: Term): Term {
  const [left, right] = [term.at(0), term.at(1)];
  const result = ARITHMETIC[term.text]?.(getNumericValue(left), getNumericValue(right));
  if (result !== undefined && Math.abs(result) < Number.MAX_SAFE_INTEGER) return createNumberTerm(result);
  if (term.text === "%" && left.type === "string") return foldPercentFormat(left.text, right) ?? term;
  if (term.text !== "+" || left.type !== right.type) return term;
  if (left.text.length + left.children.length > MAX_TEXT_LENGTH) return term;
  if (left.type === "string" || left.type === "bytes") return new Term(left.type, left.text + right.text);
  return left.type === "list" || left.type === "tuple" ? left.with([...left.children, ...right.children]) : term;
}

function getItemAt(container: Term, index: Term): Term | undefined {
  if (container.type === "dictionary" && !container.children.some(isSplat)) {
    return container.children.find((pair) => pair.at(0).key === index.key)?.at(1);
  }
  return Number.isInteger(getNumericValue(index)) ? getSequenceItems(container)?.at(getNumericValue(index)) : undefined;
}

function foldCall(call: Term): Term {
  const [callee = NOTHING, ...args] = call.children;
  const [firstArgument = NOTHING] = args;
  if (getCalleeName(call) === "items" && callee.at(0).type === "dictionary" && callee.at(0).children.length > 0) {
    const pairs = callee.at(0).children;
    if (!pairs.some(isSplat))
      return new Term(
        "list",
        "",
        pairs.map((pair) => new Term("tuple", "", pair.children)),
      );
  }
  if (callee.type !== "global") return (callee.text === "format" ? foldFormatCall(call) : undefined) ?? call;
  if (callee.text === "dict" && args.every(({ type }) => type === "keyword")) {
    const pairs = args.map((keyword) => new Term("pair", "", [new Term("string", keyword.text), keyword.at(0)]));
    return foldConstants(new Term("dictionary", "", pairs));
  }
  const display = Object.hasOwn(DISPLAY_TYPE_BY_CONSTRUCTOR, callee.text)
    ? DISPLAY_TYPE_BY_CONSTRUCTOR[callee.text]
    : undefined;
  if (display && args.length === 0) return new Term(display);
  const items =
    args.length === 1 && firstArgument.children.length > 0 && isConstant(firstArgument)
      ? getSequenceItems(firstArgument)
      : undefined;
  return items && display && display !== "dictionary" ? foldConstants(new Term(display, "", items)) : call;
}
