import { impliesPredicate, impliesAcrossSubjects, getContainingTerms } from "./implication.js";
import { compareSubjects, findAddedGuard, type EquivalenceChecker } from "./equivalence.js";
import type { Assertion, AssertionGuard, SourceLocation, WeakeningKind } from "../types.js";
import { containsTerm, shortenKey, type Term } from "../ir/term.js";

const GUARD_KINDS: Record<AssertionGuard["kind"], WeakeningKind> = {
  skip: "skipped_test",
  condition: "disabled_assertion",
  loop: "disabled_assertion",
  caught: "swallowed_exception",
  mock: "mocked_subject",
};

/** How an assertion was lost. `location` is absent if no assertion replaces it. */
export interface LostAssertion {
  kind: WeakeningKind;
  assertion: Assertion;
  location?: SourceLocation;
}

export function computeAssertionKey({ relation, subject, expected, tolerance, guards }: Assertion): string {
  const parts = [subject, ...expected, ...guards.map(({ term }) => term)].map(({ key }) => key);
  return shortenKey([relation, JSON.stringify(tolerance), ...parts].join());
}

/** Indexes assertions by their subject, and by the terms that the subject is derived from. */
export class AssertionIndex {
  readonly #bySubject = new Map<string, Assertion[]>();

  constructor(readonly assertions: readonly Assertion[]) {
    for (const assertion of assertions) {
      const sides = isSymmetric(assertion) ? assertion.expected : [];
      for (const { key } of [assertion.subject, ...getContainingTerms(assertion.subject), ...sides]) {
        const indexedAssertions = this.#bySubject.get(key);
        if (indexedAssertions) indexedAssertions.push(assertion);
        else this.#bySubject.set(key, [assertion]);
      }
    }
  }

  findRelated({ subject, alternatives = [] }: Assertion): Assertion[] {
    const subjects = [
      subject,
      ...getContainingTerms(subject),
      ...alternatives.flat().map((alternative) => alternative.subject),
    ];
    return subjects.flatMap(({ key }) => this.#bySubject.get(key) ?? []);
  }
}

/** Records which new assertion matches which old one, so that none is matched twice to the same assertion key. */
export class AssertionMatcher {
  readonly #matchedKeys = new Map<Assertion, Set<string>>();

  constructor(private readonly equivalenceChecker: EquivalenceChecker) {}

  isUnmatched(assertion: Assertion): boolean {
    return !this.#matchedKeys.has(assertion);
  }

  /** Finds a candidate that implies `oldAssertion` and has the same subject. */
  matchExactly(oldAssertion: Assertion, candidates: AssertionIndex): Assertion | undefined {
    const key = computeAssertionKey(oldAssertion);
    const match = candidates
      .findRelated(oldAssertion)
      .find(
        (newAssertion) =>
          !this.#matchedKeys.get(newAssertion)?.has(key) &&
          !findAddedGuard(oldAssertion.guards, newAssertion.guards) &&
          this.#entails(newAssertion, oldAssertion),
      );
    return match && this.#recordMatch(match, key);
  }

  /**
   * Finds an unmatched assertion that implies `oldAssertion` for an equivalent subject, obtained through a different
   * call.
   */
  matchLoosely(
    oldAssertion: Assertion,
    unmatchedAssertions: Set<Assertion>,
    requiresExactInputs: boolean,
  ): Assertion | undefined {
    for (const newAssertion of unmatchedAssertions) {
      const isMatch =
        this.equivalenceChecker.isMigration(oldAssertion, newAssertion) ||
        getOrientations(newAssertion).some(
          (orientedAssertion) =>
            this.#impliesIgnoringSubject(orientedAssertion, oldAssertion) &&
            compareSubjects(oldAssertion, orientedAssertion, requiresExactInputs) === "same",
        );
      if (!isMatch || findAddedGuard(oldAssertion.guards, newAssertion.guards)) continue;
      unmatchedAssertions.delete(newAssertion);
      return this.#recordMatch(newAssertion, computeAssertionKey(oldAssertion));
    }
    return undefined;
  }

  /** Classifies how `oldAssertion` was lost, using the most similar of `unmatchedAssertions`. */
  classifyLoss(oldAssertion: Assertion, unmatchedAssertions: Set<Assertion>): LostAssertion {
    let best: LostAssertion & { rank: number } = { kind: "removed_assertion", assertion: oldAssertion, rank: 0 };
    for (const newAssertion of unmatchedAssertions) {
      const [kind, rank, location = newAssertion.location] = this.#classifyDifference(oldAssertion, newAssertion);
      if (rank > best.rank) best = { kind, assertion: oldAssertion, location, rank };
      if (rank >= 3) break;
    }
    return best;
  }

  #classifyDifference(oldAssertion: Assertion, newAssertion: Assertion): [WeakeningKind, number, SourceLocation?] {
    const subjectComparison = compareSubjects(oldAssertion, newAssertion, false);
    const guard = findAddedGuard(oldAssertion.guards, newAssertion.guards);
    if (
      guard &&
      (guard.kind === "skip" ||
        (subjectComparison === "same" && this.#impliesIgnoringSubject(newAssertion, oldAssertion)))
    ) {
      return [GUARD_KINDS[guard.kind], 4, guard.location];
    }
    if (subjectComparison === "unrelated" || newAssertion.relation === "runs") return ["removed_assertion", 0];
    if (subjectComparison === "differentInput")
      return ["changed_input", this.#impliesIgnoringSubject(newAssertion, oldAssertion) ? 2 : 0];
    const isChanged =
      subjectComparison === "same" &&
      newAssertion.relation === oldAssertion.relation &&
      !this.#impliesIgnoringSubject(oldAssertion, newAssertion);
    return [
      isChanged ? "changed_expectation" : "loosened_assertion",
      newAssertion.subject.key === oldAssertion.subject.key ? 3 : 1,
    ];
  }

  #entails(newAssertion: Assertion, oldAssertion: Assertion): boolean {
    if (oldAssertion.relation === "runs")
      return (
        newAssertion.subject.key === oldAssertion.subject.key ||
        containsTerm(newAssertion.subject, oldAssertion.subject)
      );
    return getOrientations(newAssertion).some((orientedAssertion) =>
      orientedAssertion.subject.key === oldAssertion.subject.key || oldAssertion.alternatives
        ? this.#impliesIgnoringSubject(orientedAssertion, oldAssertion)
        : impliesAcrossSubjects(
            orientedAssertion,
            oldAssertion,
            this.#createEquivalence(orientedAssertion, oldAssertion),
          ),
    );
  }

  #impliesIgnoringSubject(newAssertion: Assertion, oldAssertion: Assertion): boolean {
    return (
      oldAssertion.relation === "runs" ||
      impliesPredicate(newAssertion, oldAssertion, this.#createEquivalence(newAssertion, oldAssertion))
    );
  }

  #createEquivalence(newAssertion: Assertion, oldAssertion: Assertion): (a: Term, b: Term) => boolean {
    return (a, b) => this.equivalenceChecker.isSameValue(a, b, [oldAssertion.subject, newAssertion.subject]);
  }

  #recordMatch(assertion: Assertion, key: string): Assertion {
    this.#matchedKeys.set(assertion, (this.#matchedKeys.get(assertion) ?? new Set<string>()).add(key));
    return assertion;
  }
}

function isSymmetric({ relation }: Assertion): boolean {
  return /^(equals|differs|is|is_not|near|[<>]=?)$/.test(relation);
}

/** The assertion as written and, for a comparison, with its operands swapped. */
function getOrientations(assertion: Assertion): Assertion[] {
  const [rightOperand] = assertion.expected;
  if (!rightOperand || !isSymmetric(assertion)) return [assertion];
  const relation = assertion.relation.replace(/[<>]/, (operator) =>
    operator === "<" ? ">" : "<",
  ) as Assertion["relation"];
  return [assertion, { ...assertion, relation, subject: rightOperand, expected: [assertion.subject] }];
}
