import { computeHashKey } from "../../system/files.js";
import { formatCount } from "../../system/text-format.js";
import {
  AssertionIndex,
  computeAssertionKey,
  AssertionMatcher,
  type LostAssertion,
} from "./assertions/assertion-matcher.js";
import { EquivalenceChecker } from "./assertions/equivalence.js";
import type { Assertion, Weakening, WeakeningKind } from "./types.js";
import type { AnalyzedTest } from "./test-suite-analyzer.js";
import { getCalleeName } from "./ir/term.js";

const MESSAGE_BY_KIND: Partial<Record<WeakeningKind, string>> = {
  removed_test: "was removed, or is no longer collected",
  skipped_test: "is now skipped, retried or expected to fail",
  removed_assertion: "no longer has one of its assertions",
  loosened_assertion: "has an assertion that accepts more values than before",
  disabled_assertion: "has an assertion that may no longer be reached",
  changed_expectation: "now expects a different value",
  changed_input: "no longer checks one of its inputs",
  swallowed_exception: "now catches its own failure",
  mocked_subject: "now mocks the function that it checks",
};

export interface TestComparison {
  findings: Weakening[];
  /** For each old test that was analyzed, the keys of the tests that now contain its assertions. */
  replacementKeys: Map<string, string[]>;
}

interface TestMatch {
  oldTest: AnalyzedTest;
  newTest: AnalyzedTest | undefined;
  unmatchedAssertions: Assertion[];
  replacementTests: Set<AnalyzedTest>;
}

/** Matches each old test to its new version, and finds the assertions that no test makes any more. */
export function compareTests(
  before: readonly AnalyzedTest[],
  after: readonly AnalyzedTest[],
  replaced: readonly string[],
): TestComparison {
  const matcher = new AssertionMatcher(new EquivalenceChecker(replaced));
  const testMatches = pairTests(before, after).map(([oldTest, newTest]): TestMatch => {
    const newAssertions = new AssertionIndex(newTest?.getAssertions() ?? []);
    const unmatchedAssertions = deduplicateAssertions(oldTest.getAssertions()).filter(
      (assertion) => !matcher.matchExactly(assertion, newAssertions),
    );
    return { oldTest, newTest, unmatchedAssertions, replacementTests: new Set(newTest ? [newTest] : []) };
  });

  // A test may have been split, or merged into another.
  const testByAssertion = new Map(
    after.flatMap((test) => test.getAssertions().map((assertion) => [assertion, test] as const)),
  );
  const addedAssertions = new AssertionIndex(
    [...testByAssertion.keys()].filter((assertion) => matcher.isUnmatched(assertion)),
  );
  const recordReplacement = (
    { replacementTests: replacementTests }: TestMatch,
    assertion: Assertion | undefined,
  ): boolean => {
    const replacementTest = assertion && testByAssertion.get(assertion);
    return replacementTest !== undefined && replacementTests.add(replacementTest).has(replacementTest);
  };
  for (const testMatch of testMatches) {
    testMatch.unmatchedAssertions = testMatch.unmatchedAssertions.filter(
      (assertion) => !recordReplacement(testMatch, matcher.matchExactly(assertion, addedAssertions)),
    );
  }
  const assertionsByCallee = new Map<string, Assertion[]>();
  for (const assertion of addedAssertions.assertions) {
    const callee = getCalleeName(assertion.subject);
    if (callee && !assertionsByCallee.get(callee)?.push(assertion)) assertionsByCallee.set(callee, [assertion]);
  }

  const findings = new Map<string, Weakening>();
  for (const testMatch of testMatches.filter(({ unmatchedAssertions }) => unmatchedAssertions.length > 0)) {
    const { oldTest, newTest } = testMatch;
    const candidates = new Set(newTest?.getAssertions().filter((assertion) => matcher.isUnmatched(assertion)));
    const lostAssertions = testMatch.unmatchedAssertions
      .filter((assertion) => !matcher.matchLoosely(assertion, candidates, newTest?.name !== oldTest.name))
      .filter((assertion) => {
        const sameCalleeAssertions = (assertionsByCallee.get(getCalleeName(assertion.subject)) ?? []).filter(
          (candidate) => matcher.isUnmatched(candidate),
        );
        return !recordReplacement(testMatch, matcher.matchLoosely(assertion, new Set(sameCalleeAssertions), true));
      });
    const [firstLost] = lostAssertions;
    if (!firstLost) continue;
    const loss = matcher.classifyLoss(firstLost, candidates);
    const isRemoved =
      newTest?.name !== oldTest.name &&
      !loss.location &&
      lostAssertions.length === deduplicateAssertions(oldTest.getAssertions()).length;
    if (isRemoved) testMatch.replacementTests.clear();
    recordFinding(
      findings,
      testMatch,
      isRemoved ? { kind: "removed_test", assertion: firstLost } : loss,
      lostAssertions.length,
    );
  }
  const replacementKeys = new Map(
    testMatches.map(({ oldTest, replacementTests: replacementTests }) => [
      oldTest.key,
      [...replacementTests].map(({ key }) => key),
    ]),
  );
  return { findings: [...findings.values()], replacementKeys };
}

/** Pairs old and new tests by key, then by name, then by the similarity of their assertions. */
function pairTests(
  before: readonly AnalyzedTest[],
  after: readonly AnalyzedTest[],
): [AnalyzedTest, AnalyzedTest | undefined][] {
  const newTestsByKey = new Map(after.map((test) => [test.key, test]));
  const oldKeys = new Set(before.map(({ key }) => key));
  const testsByFeature = new Map<string, Set<AnalyzedTest>>();
  for (const test of after.filter(({ key }) => !oldKeys.has(key))) {
    for (const feature of getFeatureWeights(test).keys())
      testsByFeature.set(feature, (testsByFeature.get(feature) ?? new Set<AnalyzedTest>()).add(test));
  }
  return before.map((oldTest) => {
    if (newTestsByKey.has(oldTest.key)) return [oldTest, newTestsByKey.get(oldTest.key)];
    const scores = new Map<AnalyzedTest, number>();
    for (const [feature, weight] of getFeatureWeights(oldTest)) {
      const testsWithFeature = testsByFeature.get(feature) ?? new Set<AnalyzedTest>();
      // A feature shared by very many tests, such as a status of 200, does not distinguish them.
      if (testsWithFeature.size <= 200)
        for (const test of testsWithFeature) scores.set(test, (scores.get(test) ?? 0) + weight);
    }
    return [oldTest, [...scores].sort((a, b) => b[1] - a[1])[0]?.[0]];
  });
}

function getFeatureWeights({ key, name, getAssertions }: AnalyzedTest): Map<string, number> {
  const weights = new Map([
    [`name ${name}`, 1000],
    [`scope ${key.slice(key.indexOf("::"))}`, 1000],
  ]);
  for (const { relation, subject, expected } of getAssertions()) {
    weights.set(`subject ${subject.key}`, 2).set([relation, ...expected.map((term) => term.key)].join(), 1);
  }
  return weights;
}

function deduplicateAssertions(assertions: readonly Assertion[]): Assertion[] {
  return [
    ...new Map(
      assertions.map((assertion) => [computeAssertionKey(assertion) + assertion.stateKey, assertion]),
    ).values(),
  ];
}

/** Records one finding per test or, if the test is unchanged, one for the helper, fixture or mark that changed. */
function recordFinding(
  findings: Map<string, Weakening>,
  { oldTest, newTest }: TestMatch,
  loss: LostAssertion,
  lossCount: number,
): void {
  const { kind } = loss;
  const testLocation = kind === "removed_test" || !newTest ? oldTest.location : newTest.location;
  const isShared = kind !== "removed_test" && newTest?.source === oldTest.source;
  const location =
    loss.location && (isShared || loss.location.owner === testLocation.owner)
      ? loss.location
      : isShared
        ? loss.assertion.location
        : testLocation;
  const { path, owner } = isShared ? location : oldTest.location;
  const subject = owner ? `${path}::${owner}` : path;
  const assertionKeys = kind === "removed_test" ? [] : (newTest?.getAssertions().map(computeAssertionKey).sort() ?? []);
  const existingFinding = findings.get(subject);
  if (existingFinding) {
    existingFinding.tests.push(oldTest.key);
    existingFinding.fingerprint = computeHashKey(existingFinding.fingerprint, assertionKeys);
    return;
  }
  const countSuffix =
    lossCount > 1 && kind !== "removed_test" && kind !== "skipped_test"
      ? ` (${formatCount(lossCount, "check")} in all)`
      : "";
  const name = oldTest.location.owner.replaceAll("::", ".") || oldTest.location.path;
  const message = `${name} ${MESSAGE_BY_KIND[kind]}${countSuffix}.`;
  findings.set(subject, {
    kind,
    path: location.path,
    line: location.line,
    message,
    subject,
    tests: [oldTest.key],
    fingerprint: computeHashKey(assertionKeys),
  });
}
