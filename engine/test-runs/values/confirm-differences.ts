import type { TestRun } from "../types.js";
import {
  filterFields,
  findCallDifferences,
  intersectDifferences,
  listFieldKeys,
  removeRandomFields,
  type CallDifference,
} from "./call-differences.js";
import { parseDigests } from "./recording.js";
import type { Recording } from "./recording-schema.js";
import type { VersionPair } from "./value-diff.js";

const MAX_TESTS_PER_FUNCTION = 50;
/** With a regression, the changes cannot affect the verdict, and only delay it. */
const MAX_TESTS_PER_FUNCTION_ON_FAILURE = 3;
const MAX_REGRESSION_COUNT = 50;
/**
 * Reruns per side for a behavior change. A value with few possible states can repeat by chance, so they continue up to
 * the maximum while they have taken less than `EXTRA_ROUNDS_SECONDS`.
 */
const MIN_ROUND_COUNT = 3;
/** With a regression, the changes cannot affect the verdict. */
const MIN_ROUND_COUNT_ON_FAILURE = 2;
const MAX_ROUND_COUNT = 5;
const EXTRA_ROUNDS_SECONDS = 10;

/** Runs `testIds` again, recording the values of `functions` and the digests of all functions. */
export type RerunWithValues = (testIds: string[], functions: string[]) => Promise<TestRun>;

export interface RerunRequest {
  rerunBefore: RerunWithValues;
  rerunAfter: RerunWithValues;
  /** The tests whose differences are behavior changes. */
  passingTestIds: readonly string[];
  /** The tests for which only the first difference is reported. */
  regressedTestIds: readonly string[];
  /** The upgraded packages, and Python if it changes. Their version strings are not differences. */
  versions: readonly VersionPair[];
  /**
   * The keys of the changes that earlier comparisons with the same baseline have confirmed. Such a change needs no
   * further rerun when it recurs. A comparison without regressions adds its own.
   */
  confirmedFieldKeys?: Set<string>;
}

interface Candidate {
  /** The functions whose digests differ. */
  functions: string[];
  /** Whether other functions may differ too, because one side did not record them. */
  isSampled: boolean;
}

/** Returns a function that compares the digests of one test. */
function createDigestComparer(before: Recording, after: Recording): (testId: string) => Candidate {
  const [baselineTests, upgradedTests] = [before, after].map(
    ({ tests }) => new Map(tests.map((test) => [test.id, test])),
  );
  return (testId) => {
    const [baselineTest, upgradedTest] = [baselineTests?.get(testId), upgradedTests?.get(testId)];
    if (!baselineTest || !upgradedTest) return { functions: [], isSampled: false };
    const baselineDigests = parseDigests(before, baselineTest.digests);
    const functions = [...parseDigests(after, upgradedTest.digests)]
      .filter(([name, digest]) => (baselineDigests.get(name) ?? digest) !== digest)
      .map(([name]) => name);
    return { functions, isSampled: baselineTest.isSampled ?? upgradedTest.isSampled ?? false };
  };
}

/** The tests to rerun. A function that differs in many passing tests selects only the first ones. */
export function selectCandidates(
  before: Recording,
  after: Recording,
  { passingTestIds, regressedTestIds }: RerunRequest,
): Map<string, Candidate> {
  const compareDigests = createDigestComparer(before, after);
  const maxTestCount = regressedTestIds.length > 0 ? MAX_TESTS_PER_FUNCTION_ON_FAILURE : MAX_TESTS_PER_FUNCTION;
  const testCounts = new Map<string, number>();
  const candidates = new Map<string, Candidate>();
  for (const testId of passingTestIds.toSorted()) {
    const candidate = compareDigests(testId);
    if (!candidate.functions.some((name) => (testCounts.get(name) ?? 0) < maxTestCount)) continue;
    candidates.set(testId, candidate);
    for (const name of candidate.functions) testCounts.set(name, (testCounts.get(name) ?? 0) + 1);
  }
  for (const testId of regressedTestIds.slice(0, MAX_REGRESSION_COUNT)) {
    const candidate = compareDigests(testId);
    if (candidate.functions.length > 0 || candidate.isSampled) candidates.set(testId, candidate);
  }
  return candidates;
}

/**
 * Returns the differences that every rerun reproduces. The two sides alternate, so a clock cannot appear constant on
 * each side and different between them.
 */
export async function confirmDifferences(
  candidates: ReadonlyMap<string, Candidate>,
  { rerunBefore, rerunAfter, versions, passingTestIds, regressedTestIds, confirmedFieldKeys }: RerunRequest,
): Promise<{ differences: CallDifference[]; unconfirmedIds: Set<string>; truncatedIds: Set<string> }> {
  // The reruns select the same tests, because values such as generated ids depend on the preceding tests.
  let testIds = [...candidates.keys()];
  const functionsByTest = new Map([...candidates].map(([id, { functions }]) => [id, functions]));
  const listFunctions = (): string[] => [...new Set([...functionsByTest.values()].flat())];
  const passingIds = new Set(passingTestIds);
  const unconfirmedIds = new Set<string>();
  const truncatedIds = new Set<string>();
  let totalSeconds = 0;
  const recordValues = async (rerun: RerunWithValues): Promise<Recording | undefined> => {
    const run = await rerun(testIds, listFunctions());
    const passedIds = new Set(run.tests.filter(({ outcome }) => outcome === "passed").map(({ id }) => id));
    for (const id of candidates.keys()) if (passingIds.has(id) && !passedIds.has(id)) unconfirmedIds.add(id);
    for (const { id, isSampled } of run.values?.tests ?? []) if (isSampled && candidates.has(id)) truncatedIds.add(id);
    totalSeconds += run.seconds;
    return run.values;
  };

  let upgraded = await recordValues(rerunAfter);
  if (unconfirmedIds.size > 0) {
    // A test may pass only after the tests that precede it.
    testIds = [...new Set([...passingTestIds, ...testIds])];
    unconfirmedIds.clear();
    upgraded = await recordValues(rerunAfter);
  }
  let baseline = await recordValues(rerunBefore);
  if (baseline && upgraded) {
    // Reruns have no time budget, so they reveal the inner functions that a sampled test did not record.
    const functionCount = listFunctions().length;
    const compareDigests = createDigestComparer(baseline, upgraded);
    for (const [id, { functions, isSampled }] of candidates)
      if (isSampled) functionsByTest.set(id, [...functions, ...compareDigests(id).functions]);
    if (listFunctions().length > functionCount)
      [upgraded, baseline] = [await recordValues(rerunAfter), await recordValues(rerunBefore)];
  }

  const compareRecordings = (left?: Recording, right?: Recording): CallDifference[] =>
    findCallDifferences(left, right, versions);
  const filterByRerun = async (differences: CallDifference[]): Promise<CallDifference[]> => {
    if (listFieldKeys(differences).every((key) => confirmedFieldKeys?.has(key))) return differences;
    const repeatedUpgraded = await recordValues(rerunAfter);
    const repeated = removeRandomFields(
      intersectDifferences(differences, compareRecordings(baseline, repeatedUpgraded)),
      compareRecordings(upgraded, repeatedUpgraded),
    );
    if (repeated.length === 0) return [];
    const repeatedBaseline = await recordValues(rerunBefore);
    return removeRandomFields(
      intersectDifferences(repeated, compareRecordings(repeatedBaseline, upgraded)),
      compareRecordings(baseline, repeatedBaseline),
    );
  };
  const initial = filterFields(
    compareRecordings(baseline, upgraded),
    ({ isTypeRename }, { testId, call }) =>
      (functionsByTest.get(testId) ?? []).includes(call.function) && !(isTypeRename && passingIds.has(testId)),
  );
  // An exception in a regressed test has already occurred in the full run.
  const isConfirmed = ({ testId, call }: CallDifference): boolean => call.kind === "raise" && !passingIds.has(testId);
  const repeated = initial.every(isConfirmed) ? [] : await filterByRerun(initial);
  const repeatedByCall = new Map(repeated.map((difference) => [difference.call, difference]));
  const regressionDifferences = initial
    .filter(({ testId }) => !passingIds.has(testId))
    .flatMap((difference) => (isConfirmed(difference) ? difference : (repeatedByCall.get(difference.call) ?? [])));

  let changes = repeated.filter(({ testId }) => passingIds.has(testId));
  // A failing test can skip its cleanup, and so change the results of the tests after it.
  testIds = testIds.filter((id) => passingIds.has(id));
  const minRoundCount = regressedTestIds.length > 0 ? MIN_ROUND_COUNT_ON_FAILURE : MIN_ROUND_COUNT;
  for (let roundCount = 2; changes.length > 0 && roundCount < MAX_ROUND_COUNT; roundCount++) {
    if (roundCount >= minRoundCount && totalSeconds >= EXTRA_ROUNDS_SECONDS) break;
    changes = await filterByRerun(changes);
  }
  if (regressedTestIds.length === 0) for (const key of listFieldKeys(changes)) confirmedFieldKeys?.add(key);
  return { differences: [...changes, ...regressionDifferences], unconfirmedIds, truncatedIds };
}
