import { foldConstants, getNumericValue, evaluateTruthiness } from "../ir/constant-folding.js";
import { CATCH_ALL } from "./equivalence.js";
import type { Predicate } from "../types.js";
import {
  getCalleeName,
  containsTerm,
  isConstant,
  isDisplay,
  isLiteral,
  getDisplayMembers,
  getTermName,
  NONE,
  NOTHING,
  createNumberTerm,
  type Term,
} from "../ir/term.js";

type TermEquivalence = (oldTerm: Term, newTerm: Term) => boolean;

const EXCEPTION_SUBCLASSES: Record<string, RegExp> = {
  LookupError: /^(Key|Index)Error$/,
  ArithmeticError: /^(ZeroDivision|Overflow|FloatingPoint)Error$/,
  OSError: /^(IO|File\w+|Permission|Timeout|Connection\w*|\w+Directory|BrokenPipe)Error$/,
  IOError: /^(OS|File\w+|Permission|\w+Directory)Error$/,
  EnvironmentError: /^OSError$/,
  ValueError: /^(Unicode\w*|JSONDecode)Error$/,
  ImportError: /^ModuleNotFoundError$/,
  RuntimeError: /^(NotImplemented|Recursion)Error$/,
};
const TYPE_NAMES: Record<string, RegExp> = {
  string: /^str$/,
  dictionary: /^dict$/,
  number: /^(int|float)$/,
  constant: /^bool$/,
};

/** Whether `newPredicate` implies `oldPredicate`, assuming that both have the same subject. */
export function impliesPredicate(newPredicate: Predicate, oldPredicate: Predicate, isSame: TermEquivalence): boolean {
  if (
    oldPredicate.alternatives &&
    !(newPredicate.alternatives && isSame(oldPredicate.expected[0] ?? NOTHING, newPredicate.expected[0] ?? NOTHING))
  ) {
    const impliesAlternative = (newAlternative: Predicate[], oldAlternative: Predicate[]): boolean =>
      oldAlternative.every((oldPart) =>
        newAlternative.some(
          (newPart) => newPart.subject.key === oldPart.subject.key && impliesPredicate(newPart, oldPart, isSame),
        ),
      );
    return (newPredicate.alternatives ?? [[newPredicate]]).every((newAlternative) =>
      oldPredicate.alternatives?.some((oldAlternative) => impliesAlternative(newAlternative, oldAlternative)),
    );
  }
  const [value = NOTHING] = newPredicate.expected;
  if (newPredicate.relation === oldPredicate.relation && isAsStrict(newPredicate, oldPredicate, isSame)) return true;
  if (newPredicate.relation === "equals" || newPredicate.relation === "is")
    return satisfiesPredicate(value, oldPredicate, isSame);
  if (newPredicate.relation === "among")
    return newPredicate.expected.every((choice) => satisfiesPredicate(choice, oldPredicate, isSame));
  if (isInequality(newPredicate) && isInequality(oldPredicate))
    return newPredicate.relation[0] === oldPredicate.relation[0] && isTighterBound(newPredicate, oldPredicate, isSame);
  const isAffix = newPredicate.relation === "startswith" || newPredicate.relation === "endswith";
  if (oldPredicate.relation === "contains")
    return isAffix && containsMember(value, oldPredicate.expected[0] ?? NOTHING, isSame);
  if (oldPredicate.relation === "truthy") {
    return (
      isAffix ||
      newPredicate.relation === "contains" ||
      (newPredicate.relation[0] === ">" && getNumericValue(value) > (newPredicate.relation === ">" ? -1 : 0))
    );
  }
  return (
    isNotNoneCheck(oldPredicate) &&
    /^(truthy|instance|near|contains|lacks|\w+swith|[<>]=?)$/.test(newPredicate.relation)
  );
}

/**
 * Whether a `newPredicate` about a container implies an `oldPredicate` about its member, or one about a member implies
 * that the container is present.
 */
export function impliesAcrossSubjects(
  newPredicate: Predicate,
  oldPredicate: Predicate,
  isSame: TermEquivalence,
): boolean {
  const isPresenceCheck =
    isNotNoneCheck(oldPredicate) ||
    (oldPredicate.relation === "truthy" && newPredicate.relation === "equals" && !expectsZero(newPredicate));
  if (isPresenceCheck && getContainingTerms(newPredicate.subject).some(({ key }) => key === oldPredicate.subject.key))
    return true;
  if (newPredicate.relation !== "equals" || !containsTerm(oldPredicate.subject, newPredicate.subject)) return false;
  const part = evaluateProjection(oldPredicate.subject, newPredicate.subject, newPredicate.expected[0] ?? NOTHING);
  return part !== undefined && satisfiesPredicate(part, oldPredicate, isSame);
}

/** The terms that `term` is an item, an attribute or an aggregate (`len`, `sorted`, `set`) of. */
export function getContainingTerms(term: Term): Term[] {
  const isAggregate = ["len", "sorted", "set"].includes(getCalleeName(term));
  const container = isAggregate ? term.at(1) : ["attribute", "subscript"].includes(term.type) ? term.at(0) : undefined;
  return container ? [container, ...getContainingTerms(container)] : [];
}

function evaluateProjection(term: Term, container: Term, value: Term): Term | undefined {
  if (term.key === container.key) return value;
  const [outer] = getContainingTerms(term);
  const inner = outer && evaluateProjection(outer, container, value);
  if (!inner) return undefined;
  if (getCalleeName(term) === "len")
    return inner.type === "string"
      ? createNumberTerm([...inner.text].length)
      : isDisplay(inner)
        ? createNumberTerm(inner.children.length)
        : undefined;
  const folded = foldConstants(term.with(term.children.map((part) => (part === outer ? inner : part))));
  return getCalleeName(term) === "sorted" && isConstant(inner) ? inner : folded;
}

function expectsZero({ expected: [value] }: Predicate): boolean {
  return getNumericValue(value) === 0;
}

function isInequality({ relation }: Predicate): boolean {
  return /^[<>]/.test(relation);
}

function isNotNoneCheck({ relation, expected }: Predicate): boolean {
  return relation === "differs" && expected[0]?.key === NONE.key;
}

function isAsStrict(newPredicate: Predicate, oldPredicate: Predicate, isSame: TermEquivalence): boolean {
  const [[value = NOTHING], [oldValue = NOTHING]] = [newPredicate.expected, oldPredicate.expected];
  const areBothStrings = value.type === "string" && oldValue.type === "string";
  switch (oldPredicate.relation) {
    case "among":
      return newPredicate.expected.every((choice) =>
        oldPredicate.expected.some((oldExpected) => isSame(oldExpected, choice)),
      );
    case "instance":
    case "raises":
    case "warns":
      return newPredicate.expected.every((type) =>
        oldPredicate.expected.some((oldExpected) => isSame(oldExpected, type) || isSubclass(type, oldExpected)),
      );
    case "near":
      return isSame(oldValue, value) && getToleranceWidth(newPredicate) <= getToleranceWidth(oldPredicate) * 1.000001;
    case "contains":
      return isSame(oldValue, value) || (areBothStrings && value.text.includes(oldValue.text));
    case "lacks":
      return isSame(oldValue, value) || (areBothStrings && oldValue.text.includes(value.text));
    case "startswith":
      return isSame(oldValue, value) || (areBothStrings && value.text.startsWith(oldValue.text));
    case "endswith":
      return isSame(oldValue, value) || (areBothStrings && value.text.endsWith(oldValue.text));
    default:
      return (
        oldPredicate.expected.length === newPredicate.expected.length &&
        oldPredicate.expected.every((oldExpected, index) =>
          isSame(oldExpected, newPredicate.expected[index] ?? NOTHING),
        )
      );
  }
}

/** Tolerances at or below pytest's default all count as rounding error. */
function getToleranceWidth({ tolerance = { relative: 0, absolute: 0 }, expected }: Predicate): number {
  const magnitude = Math.abs(getNumericValue(expected[0])) || 1;
  return Math.max(Math.max(tolerance.relative, 1e-6) * magnitude, tolerance.absolute);
}

function isSubclass(type: Term, parent: Term): boolean {
  const [name, parentName] = [getTermName(type), getTermName(parent)];
  if (CATCH_ALL.test(parentName)) return name !== "BaseException" && name !== "object";
  return Object.hasOwn(EXCEPTION_SUBCLASSES, parentName) && EXCEPTION_SUBCLASSES[parentName]?.test(name) === true;
}

function isTighterBound(newPredicate: Predicate, oldPredicate: Predicate, isSame: TermEquivalence): boolean {
  const [[value = NOTHING], [limit = NOTHING]] = [newPredicate.expected, oldPredicate.expected];
  if (isSame(limit, value)) return newPredicate.relation.length <= oldPredicate.relation.length;
  return oldPredicate.relation.startsWith(">")
    ? getNumericValue(value) > getNumericValue(limit)
    : getNumericValue(value) < getNumericValue(limit);
}

function containsMember(container: Term, part: Term, isSame: TermEquivalence): boolean {
  if (isLiteral(container)) return container.type === part.type && container.text.includes(part.text);
  return getDisplayMembers(container)?.some((member) => isSame(part, member)) ?? false;
}

/** Whether a subject equal to `value` satisfies `oldPredicate`. */
function satisfiesPredicate(value: Term, oldPredicate: Predicate, isSame: TermEquivalence): boolean {
  const [oldValue = NOTHING] = oldPredicate.expected;
  if (getTermName(value) === "ANY") return false;
  const isTruthy = isDisplay(value) ? value.children.length > 0 : (evaluateTruthiness(value) ?? true);
  switch (oldPredicate.relation) {
    case "equals":
    case "near":
    case "among":
      return oldPredicate.expected.some((oldExpected) => isSame(oldExpected, value));
    case "differs":
    case "is_not":
      return (
        value.key !== oldValue.key && (isNotNoneCheck(oldPredicate) || (isConstant(value) && isConstant(oldValue)))
      );
    case "truthy":
      return isTruthy;
    case "falsy":
      return !isTruthy;
    case "contains":
      return containsMember(value, oldValue, isSame);
    case "lacks":
      return isConstant(value) && isConstant(oldValue) && !containsMember(value, oldValue, isSame);
    case "startswith":
    case "endswith":
      return isLiteral(value) && isAsStrict({ ...oldPredicate, expected: [value] }, oldPredicate, isSame);
    case "instance": {
      const names = TYPE_NAMES[value.type];
      return oldPredicate.expected.some(
        (type) => names?.test(getTermName(type)) ?? getTermName(type) === (getCalleeName(value) || value.type),
      );
    }
    default:
      return (
        isInequality(oldPredicate) &&
        isTighterBound(
          { ...oldPredicate, relation: oldPredicate.relation.startsWith(">") ? ">=" : "<=", expected: [value] },
          oldPredicate,
          isSame,
        )
      );
  }
}
