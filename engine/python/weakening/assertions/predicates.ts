import { getNumericValue, evaluateTruthiness } from "../ir/constant-folding.js";
import type { Relation, Predicate } from "../types.js";
import {
  findArgumentTerm,
  createAttributeTerm,
  getCalleeName,
  isConstant,
  isDisplay,
  isLiteral,
  getSequenceItems,
  getDisplayMembers,
  getTermName,
  negateTerm,
  createNumberTerm,
  walkTerms,
  getPositionalTerms,
  getReceiverTerm,
  Term,
} from "../ir/term.js";

const NEGATED_OPERATORS: Record<string, string> = { "==": "!=", is: "is not", in: "not in", "<": ">=", ">": "<=" };
const SWAPPED_OPERATORS: Record<string, Relation> = { "<": ">", "<=": ">=", ">": "<", ">=": "<=" };
const SYMMETRIC_RELATIONS: Record<string, Relation> = { "==": "equals", "!=": "differs", is: "is", "is not": "is_not" };

export function createPredicate(relation: Relation, subject: Term, ...expected: Term[]): Predicate {
  return { relation, subject, expected };
}

/** The predicates that are true when `condition` is true. */
export function parseCondition(condition: Term): Predicate[] {
  switch (condition.type) {
    case "and":
      return condition.children.flatMap(parseCondition);
    case "or":
      return parseDisjunction(condition);
    case "not":
      return parseNegation(condition.at(0));
    case "compare":
      return parseComparison(condition.text, condition.at(0), condition.at(1));
    case "call":
      return callToPredicates(condition);
    case "tuple":
      return [];
    default:
      if (getTermName(condition) === "called")
        return [createPredicate(">=", createCallCountTerm(getReceiverTerm(condition)), createNumberTerm(1))];
      return [createPredicate("truthy", condition)];
  }
}

export function parseComparison(operator: string, left: Term, right: Term): Predicate[] {
  if (operator === "in" || operator === "not in") return parseMembership(operator === "in", left, right);
  if (scoreAsExpectedValue(left) > scoreAsExpectedValue(right))
    return parseComparison(SWAPPED_OPERATORS[operator] ?? operator, right, left);
  const lengthComparison = getCalleeName(left) === "len" && `${operator}${right.type === "number" ? right.text : ""}`;
  if (lengthComparison && ["==0", ">0", ">=1", "!=0"].includes(lengthComparison)) {
    return [createPredicate(operator === "==" ? "falsy" : "truthy", left.at(1))];
  }
  if (operator === "==" || operator === "is") {
    if (getCalleeName(right) === "approx") return [createNearPredicate(left, right.at(1), getApproxTolerance(right))];
    const isCondition = ["compare", "not"].includes(left.type) || getCalleeName(left) === "isinstance";
    if (isCondition && right.type === "constant")
      return parseCondition(evaluateTruthiness(right) ? left : negateTerm(left));
    const [leftItems, rightItems] = [getSequenceItems(left), getSequenceItems(right)];
    if (
      left.type === "tuple" &&
      right.type === "tuple" &&
      leftItems?.length &&
      leftItems.length === rightItems?.length
    ) {
      return leftItems.flatMap((item, index) => parseComparison("==", item, right.at(index)));
    }
  }
  // A singleton, or a class, is equal only to itself.
  const isIdentityEquality = isLiteral(right) || getCalleeName(left) === "type";
  const equalityOperator = isIdentityEquality ? { is: "==", "is not": "!=" }[operator] : undefined;
  return [createPredicate(SYMMETRIC_RELATIONS[equalityOperator ?? operator] ?? (operator as Relation), left, right)];
}

export function createNearPredicate(left: Term, right: Term, tolerance: Predicate["tolerance"]): Predicate {
  const [subject, expected] = scoreAsExpectedValue(left) > scoreAsExpectedValue(right) ? [right, left] : [left, right];
  return { ...createPredicate("near", subject, expected), tolerance };
}

/** A tolerance that is not a numeric literal counts as infinite. */
export function parseTolerance(term: Term | undefined, fallback: number): number {
  return term ? (Number.isNaN(getNumericValue(term)) ? Infinity : getNumericValue(term)) : fallback;
}

/**
 * The predicate for matching `text` against `pattern`. A literal pattern is equivalent to `in`, or with anchors to
 * `==`.
 */
export function createRegexPredicate(text: Term, pattern: Term): Predicate {
  if (getCalleeName(pattern) === "escape") return createPredicate("contains", text, pattern.at(1));
  if (getCalleeName(pattern) === "compile") return createRegexPredicate(text, pattern.at(1));
  if (pattern.type !== "string") return createPredicate("contains", text, pattern);
  const [, start, body = "", end] = /^(\^)?(.*?)((?<!\\)\$)?$/s.exec(pattern.text) ?? [];
  if (/[|?*{[]/.test(body.replace(/\\./gs, ""))) return createPredicate("other:matches", text, pattern);
  const literalText = new Term("string", body.replace(/\\(\W)/g, "$1"));
  return createPredicate(
    start && end ? "equals" : start ? "startswith" : end ? "endswith" : "contains",
    text,
    literalText,
  );
}

export function createCallCountTerm(mock: Term): Term {
  return createAttributeTerm(mock, "call_count");
}

/** The classes passed to `isinstance`, `raises` or `except`. */
export function flattenClassUnion(term: Term): Term[] {
  const isUnion = term.type === "tuple" || (term.type === "binary" && term.text === "|");
  return isUnion ? term.children.flatMap(flattenClassUnion) : [term];
}

/** Scores an operand of a comparison: the one with the higher score is treated as the expected value. */
function scoreAsExpectedValue(term: Term): number {
  if (getCalleeName(term) === "approx") return 4;
  if (isConstant(term)) return isLiteral(term) || term.children.length > 0 ? 3 : 2;
  const isComputed = (part: Term): boolean =>
    part.type === "call"
      ? !/^[A-Z]|^date|^time/.test(getCalleeName(part))
      : /^(given|attribute|subscript|each)$/.test(part.type);
  return Number(![...walkTerms(term)].some(isComputed));
}

function parseDisjunction(condition: Term): Predicate[] {
  const operands = [...walkTerms(condition, ({ type }) => type === "or")].filter(({ type }) => type !== "or");
  const alternatives = operands.map(parseCondition);
  const [first] = alternatives.flat();
  if (!first) return [];
  const choices = alternatives.map(([predicate, ...otherPredicates]) =>
    predicate?.relation === "equals" && otherPredicates.length === 0 ? predicate : undefined,
  );
  if (choices.every((choice) => choice?.subject.key === first.subject.key)) {
    return [createPredicate("among", first.subject, ...alternatives.flat().flatMap(({ expected }) => expected))];
  }
  return [{ ...createPredicate("either", first.subject, condition), alternatives }];
}

function parseNegation(condition: Term): Predicate[] {
  const negatedOperands = condition.children.map(negateTerm);
  if (condition.type === "not") return parseCondition(condition.at(0));
  if (condition.type === "or") return negatedOperands.flatMap(parseCondition);
  if (condition.type === "and") return parseDisjunction(new Term("or", "", negatedOperands));
  if (condition.type === "compare") {
    const opposite =
      NEGATED_OPERATORS[condition.text] ??
      Object.keys(NEGATED_OPERATORS).find((key) => NEGATED_OPERATORS[key] === condition.text);
    return parseComparison(opposite ?? "==", condition.at(0), condition.at(1));
  }
  if (getTermName(condition) === "called")
    return [createPredicate("equals", createCallCountTerm(getReceiverTerm(condition)), createNumberTerm(0))];
  return [createPredicate("falsy", condition)];
}

function parseMembership(isMember: boolean, item: Term, collection: Term): Predicate[] {
  const choices = getDisplayMembers(collection);
  if (!choices?.length || scoreAsExpectedValue(item) > 1) {
    const container = getCalleeName(collection) === "keys" ? getReceiverTerm(collection.at(0)) : collection;
    return [createPredicate(isMember ? "contains" : "lacks", container, item)];
  }
  if (!isMember) return choices.map((choice) => createPredicate("differs", item, choice));
  return [createPredicate(choices.length === 1 ? "equals" : "among", item, ...choices)];
}

function callToPredicates(call: Term): Predicate[] {
  const name = getCalleeName(call);
  const [first, second] = getPositionalTerms(call);
  if (!first) return [createPredicate("truthy", call)];
  if (name === "bool") return parseCondition(first);
  if (name === "isinstance" && second) return [createPredicate("instance", first, ...flattenClassUnion(second))];
  if (name === "startswith" || name === "endswith") return [createPredicate(name, getReceiverTerm(call.at(0)), first)];
  if (call.at(0).text === "re.search" && second) return [createRegexPredicate(second, first)];
  if (call.at(0).text === "math.isclose" && second) {
    const relative = parseTolerance(findArgumentTerm(call, undefined, "rel_tol"), 1e-9);
    return [
      createNearPredicate(first, second, {
        relative,
        absolute: parseTolerance(findArgumentTerm(call, undefined, "abs_tol"), 0),
      }),
    ];
  }
  if ((name === "all" || name === "any") && /comprehension|generator/.test(first.type)) {
    const isUnfiltered = name === "all" && first.children.every(({ type }) => type !== "if_clause");
    return isUnfiltered
      ? parseCondition(first.at(0))
      : [createPredicate(`other:${name}`, first.at(1), first.with([first.at(0)]))];
  }
  return isDisplay(first) && name === "all"
    ? first.children.flatMap(parseCondition)
    : [createPredicate("truthy", call)];
}

function getApproxTolerance(call: Term): Predicate["tolerance"] {
  const [relative, absolute] = [findArgumentTerm(call, 1, "rel"), findArgumentTerm(call, 2, "abs")];
  return { relative: parseTolerance(relative, absolute ? 0 : 1e-6), absolute: parseTolerance(absolute, 1e-12) };
}
