import type { Assertion, AssertionGuard } from "../types.js";
import {
  getCalleeName,
  containsTerm,
  isConstant,
  isDisplay,
  isLiteral,
  getTermName,
  walkTerms,
  Term,
} from "../ir/term.js";

/** Functions that discard information, whatever their argument. */
const LOSSY_FUNCTION = /^(round|min|max|abs|bool|floor|ceil|any|clip)$/;
/** Functions that discard information when they wrap a subject that was previously asserted directly. */
const NARROWING_FUNCTION =
  /^(len|type|int|set|frozenset|sorted|sum|lower|upper|casefold|[lr]?strip|split|replace|sub|keys|getattr)$/;
const PATH_CONVERSION = /^(str|fspath|Path)$/;
export const CATCH_ALL = /^(Exception|BaseException|Warning|object|ANY)$/;

/** Distinguishes a value that is only written differently from a value that has changed. */
export class EquivalenceChecker {
  readonly #replacedNames: Set<string>;

  constructor(replaced: readonly string[]) {
    this.#replacedNames = new Set(
      replaced.flatMap((symbol) => symbol.split(/[.(]/).slice(-2)).map((part) => part.replace(/\W/g, "")),
    );
  }

  /**
   * `subjects` are the terms that the two values are compared with. A value that changed together with its subject is
   * an input, not a result.
   */
  isSameValue(oldTerm: Term, newTerm: Term, subjects: readonly [Term, Term]): boolean {
    const cache = new Map<string, boolean>();
    const isSame = (a: Term, b: Term): boolean => {
      if (a.key === b.key) return true;
      const pairKey = `${a.key} ${b.key}`;
      const isEquivalent = cache.get(pairKey) ?? (this.#isEquivalent(a, b, isSame) || isRenamedInput(a, b, subjects));
      cache.set(pairKey, isEquivalent);
      return isEquivalent;
    };
    return isSame(oldTerm, newTerm);
  }

  /** When the assertion function itself is migrated, its arguments may be rearranged, but no literal may be removed. */
  isMigration(oldAssertion: Assertion, newAssertion: Assertion): boolean {
    const isReplaced = [...this.#replacedNames].some(
      (name) => oldAssertion.relation.toLowerCase() === `other:${name.toLowerCase()}`,
    );
    const toOperandTuple = ({ subject, expected }: Assertion): Term => new Term("tuple", "", [subject, ...expected]);
    return (
      isReplaced &&
      newAssertion.relation.startsWith("other:") &&
      preservesLiterals(toOperandTuple(oldAssertion), toOperandTuple(newAssertion))
    );
  }

  #isEquivalent(oldTerm: Term, newTerm: Term, isSame: (a: Term, b: Term) => boolean): boolean {
    if (isLiteral(oldTerm) || CATCH_ALL.test(getTermName(newTerm))) return false;
    const isReplaced = (part: Term): boolean =>
      this.#replacedNames.has(getTermName(part) || (part.type === "keyword" ? part.text : "-"));
    const namedParts =
      oldTerm.type === "call"
        ? [oldTerm.at(0), ...oldTerm.children.filter(({ type }) => type === "keyword")]
        : [oldTerm];
    if (namedParts.some(isReplaced) && !isLiteral(newTerm)) return preservesLiterals(oldTerm, newTerm);
    // A path is equivalent to its string form.
    const [unwrappedOld, unwrappedNew] = [oldTerm, newTerm].map((term) =>
      PATH_CONVERSION.test(getCalleeName(term)) && !isConstant(term.at(1)) ? term.at(1) : term,
    ) as [Term, Term];
    if (unwrappedOld !== oldTerm || unwrappedNew !== newTerm) return isSame(unwrappedOld, unwrappedNew);
    if (oldTerm.type === "given") return !isConstant(newTerm);
    // A name that moved to another module, or an attribute of an object that is constructed differently.
    if (getTermName(oldTerm)) return getTermName(oldTerm) === getTermName(newTerm);
    if (oldTerm.type === "call" && newTerm.type === "call" && oldTerm.at(0).type === "attribute") {
      const isRenamed =
        getCalleeName(oldTerm) !== getCalleeName(newTerm) && !NARROWING_FUNCTION.test(getCalleeName(newTerm));
      if (isRenamed || isConstant(oldTerm.at(0).at(0)))
        return isSame(oldTerm.at(0).at(0), newTerm.at(0).at(0)) && preservesLiterals(oldTerm, newTerm);
    }
    if (
      oldTerm.type !== newTerm.type ||
      oldTerm.text !== newTerm.text ||
      oldTerm.children.length !== newTerm.children.length
    )
      return false;
    return oldTerm.children.every((part, index) => isSame(part, newTerm.at(index)));
  }
}

/** Whether `newAssertion` still checks the subject of `oldAssertion`, possibly through a different call. */
export function compareSubjects(
  oldAssertion: Assertion,
  newAssertion: Assertion,
  requiresExactInputs: boolean,
): "same" | "weakened" | "differentInput" | "unrelated" {
  const [before, after] = [oldAssertion.subject, newAssertion.subject].map((term) =>
    term.type === "raised" ? term.at(0) : term,
  ) as [Term, Term];
  if (before.key === after.key) return "same";
  if (isVacuous(newAssertion, after) && !isVacuous(oldAssertion, before)) return "weakened";
  if (losesInformation(before, after)) return "weakened";
  if (getStructureKey(before) === getStructureKey(after)) {
    const isData =
      oldAssertion.isTableDriven ||
      requiresExactInputs ||
      oldAssertion.relation === "truthy" ||
      oldAssertion.relation === "falsy";
    const [oldInputs, newInputs] = [before, after].map((term) =>
      getInputKeys(term, isData, oldAssertion.isTableDriven || requiresExactInputs).join(),
    );
    return oldInputs === newInputs ? "same" : "differentInput";
  }
  const [oldInputs = [], newInputs = []] = [before, after].map((term) => getInputKeys(term, false, false));
  const isSwapped =
    oldInputs.some((key) => !newInputs.includes(key)) && newInputs.some((key) => !oldInputs.includes(key));
  if (isSwapped && getCalleeName(before) === getCalleeName(after)) return "differentInput";
  const dataKeys = new Set(getDataKeys(before));
  const name = getCalleeName(before) || getTermName(before);
  const isRelated =
    getDataKeys(after).some((key) => dataKeys.has(key)) ||
    (name !== "" && name === (getCalleeName(after) || getTermName(after)));
  if (requiresExactInputs && !preservesLiterals(before, after)) return "unrelated";
  return dataKeys.size === 0 || isRelated ? "same" : "unrelated";
}

/** The first of `newGuards` that has no equivalent in `oldGuards`. */
export function findAddedGuard(
  oldGuards: readonly AssertionGuard[],
  newGuards: readonly AssertionGuard[],
): AssertionGuard | undefined {
  const keys = new Set(newGuards.map(({ term }) => term.key));
  const unmatchedGuards = oldGuards.filter(({ term }) => !keys.has(term.key));
  return newGuards.find((guard) => {
    if (oldGuards.some(({ kind, term }) => kind === guard.kind && term.key === guard.term.key)) return false;
    const index = unmatchedGuards.findIndex((oldGuard) => isEquivalentGuard(oldGuard, guard));
    return index === -1 || unmatchedGuards.splice(index, 1).length === 0;
  });
}

function isEquivalentGuard(oldGuard: AssertionGuard, newGuard: AssertionGuard): boolean {
  if (oldGuard.kind !== newGuard.kind || oldGuard.kind === "mock") return false;
  if (oldGuard.kind === "loop") return !isDisplay(newGuard.term) && !losesInformation(oldGuard.term, newGuard.term);
  if (oldGuard.kind === "skip" && oldGuard.term.at(0).text === "True" && oldGuard.term.text !== "flaky") return true;
  const getLogicalStructure = (term: Term): string =>
    [...walkTerms(term, ({ type }) => /^(skip|and|or|not|compare|tuple)$/.test(type))]
      .map((part) => (/^(skip|and|or|not|compare)$/.test(part.type) || isLiteral(part) ? part.type + part.text : "_"))
      .join();
  return getLogicalStructure(oldGuard.term) === getLogicalStructure(newGuard.term);
}

function isRenamedInput(oldTerm: Term, newTerm: Term, [before, after]: readonly [Term, Term]): boolean {
  return (
    newTerm.key !== after.key &&
    containsTerm(before, oldTerm) &&
    containsTerm(after, newTerm) &&
    !containsTerm(after, oldTerm)
  );
}

function preservesLiterals(oldTerm: Term, newTerm: Term): boolean {
  const newKeys = new Set([...walkTerms(newTerm)].map(({ key }) => key));
  return [...walkTerms(oldTerm)].every((part) => !isLiteral(part) || part.type === "constant" || newKeys.has(part.key));
}

/** Whether an assertion passes whatever the code does. A list literal does not count: it may have been mutated. */
function isVacuous({ expected }: Assertion, subject: Term): boolean {
  return isLiteral(subject) || subject.type === "function" || expected.some(({ key }) => key === subject.key);
}

function losesInformation(oldTerm: Term, newTerm: Term): boolean {
  const getOperationName = (term: Term): string =>
    getCalleeName(term) || (term.type === "binary" ? term.text : term.type);
  if (getOperationName(oldTerm) === getOperationName(newTerm) && !containsTerm(newTerm, oldTerm)) return false;
  if (LOSSY_FUNCTION.test(getCalleeName(newTerm)) || ["or", "conditional_expression", "either"].includes(newTerm.type))
    return true;
  if (newTerm.type === "binary" && newTerm.children.some(({ type }) => type === "number")) return true;
  const selectsSubset =
    newTerm.type === "subscript"
      ? newTerm.at(1).type === "slice"
      : newTerm.children.some(({ type }) => type === "if_clause");
  return (
    (selectsSubset || newTerm.type === "binary" || NARROWING_FUNCTION.test(getCalleeName(newTerm))) &&
    containsTerm(newTerm, oldTerm)
  );
}

function getStructureKey(term: Term): string {
  return [...walkTerms(term)]
    .flatMap((part) => (isLiteral(part) ? [] : [part.type + part.text + part.children.length]))
    .join();
}

/**
 * The keys of the outermost call's numeric arguments; optionally also of its other literals, and of those in nested
 * calls.
 */
function getInputKeys(term: Term, includesStrings: boolean, includesNestedCalls: boolean): string[] {
  const shouldDescend = (part: Term): boolean => includesNestedCalls || part === term || part.type === "keyword";
  return [...walkTerms(term, shouldDescend)]
    .flatMap((part) => (shouldDescend(part) ? part.children : []))
    .flatMap((part) => (part.type === "number" || (includesStrings && isLiteral(part)) ? [part.key] : []));
}

function getDataKeys(term: Term): string[] {
  return [...walkTerms(term)].flatMap((part) => (isLiteral(part) || part.type === "given" ? [part.key] : []));
}
