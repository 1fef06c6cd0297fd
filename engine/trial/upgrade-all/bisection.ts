import type { AttemptOptions } from "../upgrade-attempt.js";
import {
  groupFailures,
  isAcceptableOutcome,
  isFailureFixed,
  reproducesFailure,
  type FailureGroup,
} from "./failure-groups.js";
import type { FailureAttribution, CandidateCause } from "./failure-attribution.js";
import { listAttributedTests } from "./attributed-tests.js";
import type { AttemptResult } from "../run-attempt.js";

/** After this many wrong guesses for one failure group, bisection is faster. */
const MAX_GUESS_COUNT = 2;

export interface CandidateUpgrade {
  name: string;
  from: string;
  version: string;
}

/** Why a candidate is held back. */
export interface HoldBackReason {
  /** The candidate itself, or a transitive dependency that it upgrades. */
  library: string;
  failureGroup: FailureGroup;
  /** The attempt in which the failure occurred. */
  attemptResult: AttemptResult;
  raisingDistribution: string | undefined;
  /** No run has confirmed that excluding the candidate fixes the failure, so it is retried once the others pass. */
  isUncertain: boolean;
}

type ScopeOptions = Pick<AttemptOptions, "scope" | "comparesValues">;

export type AttributedAttempt = AttemptResult & { attributions: FailureAttribution[] };

/** Tests `targets` together. Without `options`, all tests run. */
export type RunAttempt = (targets: CandidateUpgrade[], options?: ScopeOptions) => Promise<AttributedAttempt>;

export type BisectionResult =
  /** `passingAttempt` is undefined if every candidate is held back. */
  | { ok: true; passingAttempt: AttemptResult | undefined; holdBackReasons: Map<string, HoldBackReason> }
  /** The failure is not specific to any candidate: for example, the lockfile cannot be generated at all. */
  | { ok: false; failedAttempt: AttemptResult; holdBackReasons: Map<string, HoldBackReason> };

/**
 * Finds the `candidates` that must be held back for the others to pass. Proven causes are excluded together. Guesses
 * are excluded one at a time, so that the next attempt, which is needed anyway, verifies each. If
 * `upgradesPython`, every attempt also upgrades the interpreter, so an attempt with no candidate may fail too.
 */
export async function bisectUpgrades(
  candidates: CandidateUpgrade[],
  runAttempt: RunAttempt,
  upgradesPython = false,
): Promise<BisectionResult> {
  const holdBackReasons = new Map<string, HoldBackReason>();
  const wrongGuessesByGroup = new Map<string, Set<string>>();
  const retriedNames = new Set<string>();
  const getRemainingCandidates = (): CandidateUpgrade[] => candidates.filter(({ name }) => !holdBackReasons.has(name));

  function holdBackCause(
    { library, responsibleNames, isProven }: CandidateCause,
    { failureGroup, raisingDistribution }: FailureAttribution,
    attemptResult: AttemptResult,
  ): void {
    // A new failure may occur only because another candidate was excluded on a guess.
    const uncertainReasons = [...holdBackReasons.values()].filter((reason) => reason.isUncertain);
    const isNewFailure =
      failureGroup.findings.length === 0 &&
      uncertainReasons.every((reason) => reason.failureGroup.key !== failureGroup.key);
    const isUncertain = !isProven || (isNewFailure && uncertainReasons.length > 0);
    for (const name of responsibleNames)
      if (!holdBackReasons.has(name))
        holdBackReasons.set(name, { library, failureGroup, attemptResult, raisingDistribution, isUncertain });
  }

  async function testLikelyCause(attribution: FailureAttribution, attemptResult: AttemptResult): Promise<boolean> {
    const wrongGuesses = wrongGuessesByGroup.get(attribution.failureGroup.key) ?? new Set();
    wrongGuessesByGroup.set(attribution.failureGroup.key, wrongGuesses);
    const candidateCause = attribution.candidateCauses.find(
      ({ responsibleNames }) => !wrongGuesses.has(responsibleNames.join()),
    );
    if (!candidateCause || wrongGuesses.size >= MAX_GUESS_COUNT) return false;
    const otherCandidates = getRemainingCandidates().filter(
      ({ name }) => !candidateCause.responsibleNames.includes(name),
    );
    const resultWithoutCause = otherCandidates.length > 0 ? await runAttempt(otherCandidates) : undefined;
    const isFixed = resultWithoutCause
      ? isFailureFixed(attribution.failureGroup, attemptResult, resultWithoutCause)
      : candidateCause.responsibleNames.length === 1;
    // The guess is untested if another candidate still upgrades the library transitively.
    const isExcluded = !resultWithoutCause?.outcome.moves.some(({ name }) => name === candidateCause.library);
    if (resultWithoutCause && reproducesFailure(resultWithoutCause, attribution.failureGroup) && isExcluded) {
      wrongGuesses.add(candidateCause.responsibleNames.join());
      return testLikelyCause(attribution, attemptResult);
    }
    holdBackCause({ ...candidateCause, isProven: isFixed }, attribution, attemptResult);
    return true;
  }

  /** Holds back at least one candidate. Returns false if no candidate causes the failure. */
  async function isolateCause(attemptResult: AttributedAttempt): Promise<boolean> {
    const provenCauses = attemptResult.attributions.flatMap((attribution) =>
      attribution.candidateCauses
        .filter((candidateCause) => candidateCause.isProven)
        .map((candidateCause) => ({ candidateCause, attribution })),
    );
    for (const { candidateCause, attribution } of provenCauses)
      holdBackCause(candidateCause, attribution, attemptResult);
    if (provenCauses.length > 0) return true;
    if (upgradesPython) {
      const pythonOnlyResult = await runAttempt([]);
      if (groupFailures(attemptResult).some((failureGroup) => reproducesFailure(pythonOnlyResult, failureGroup)))
        return false;
    }
    for (const attribution of attemptResult.attributions.slice(0, MAX_GUESS_COUNT))
      if (await testLikelyCause(attribution, attemptResult)) return true;
    const searchResult = await bisectFailure(getRemainingCandidates(), attemptResult, runAttempt);
    if (
      await failsWithAnyUpgrade(
        searchResult.attribution.failureGroup,
        searchResult.candidateCause,
        getRemainingCandidates(),
        runAttempt,
      )
    )
      return false;
    holdBackCause(searchResult.candidateCause, searchResult.attribution, searchResult.attemptResult);
    return true;
  }

  /** A reason starts with one failure group, but its candidate may cause several. */
  function addAttributedTests(
    failedAttempt: AttributedAttempt,
    names: string[],
    nextAttempt: AttributedAttempt | undefined,
  ): void {
    for (const [name, reason] of holdBackReasons) {
      if (!names.includes(name)) continue;
      const tests = [...reason.failureGroup.broken, ...listAttributedTests(name, names, failedAttempt, nextAttempt)];
      const broken = [...new Map(tests.map((test) => [test.id, test])).values()];
      holdBackReasons.set(name, { ...reason, failureGroup: { ...reason.failureGroup, broken } });
    }
  }

  let lastFailure: { attemptResult: AttributedAttempt; names: string[] } | undefined;
  for (;;) {
    const attemptResult = getRemainingCandidates().length > 0 ? await runAttempt(getRemainingCandidates()) : undefined;
    if (lastFailure) addAttributedTests(lastFailure.attemptResult, lastFailure.names, attemptResult);
    lastFailure = undefined;
    if (attemptResult && !isAcceptableOutcome(attemptResult.outcome)) {
      const attemptedNames = getRemainingCandidates().map(({ name }) => name);
      if (!(await isolateCause(attemptResult))) return { ok: false, failedAttempt: attemptResult, holdBackReasons };
      lastFailure = { attemptResult, names: attemptedNames.filter((name) => holdBackReasons.has(name)) };
      continue;
    }
    const retryEntries = [...holdBackReasons].filter(
      ([name, { isUncertain }]) => isUncertain && !retriedNames.has(name),
    );
    if (retryEntries.length === 0) return { ok: true, passingAttempt: attemptResult, holdBackReasons };
    for (const [name] of retryEntries) {
      holdBackReasons.delete(name);
      retriedNames.add(name);
    }
  }
}

/**
 * Whether a failure that the first candidate causes alone also occurs with only the middle and only the last candidate.
 */
async function failsWithAnyUpgrade(
  failureGroup: FailureGroup,
  { library }: CandidateCause,
  candidates: CandidateUpgrade[],
  runAttempt: RunAttempt,
): Promise<boolean> {
  if (candidates.length <= 3 || candidates[0]?.name !== library) return false;
  for (const index of [candidates.length >> 1, candidates.length - 1]) {
    if (
      !reproducesFailure(
        await runAttempt(candidates.slice(index, index + 1), getScopeOptions(failureGroup)),
        failureGroup,
      )
    )
      return false;
  }
  return true;
}

/** The least that an attempt must run to reproduce the group's failure. */
function getScopeOptions({ broken, behaviorChange }: FailureGroup): ScopeOptions {
  return behaviorChange ? { scope: behaviorChange.tests, comparesValues: true } : { scope: broken.map(({ id }) => id) };
}

/**
 * Finds the shortest prefix of `candidates` that reproduces the largest failure group. Its last candidate is the cause.
 */
async function bisectFailure(
  candidates: CandidateUpgrade[],
  failedAttempt: AttributedAttempt,
  runAttempt: RunAttempt,
): Promise<{ candidateCause: CandidateCause; attribution: FailureAttribution; attemptResult: AttemptResult }> {
  const [failureGroup] = groupFailures(failedAttempt) as [FailureGroup];
  async function findShortestFailingPrefix(
    scope: ScopeOptions | undefined,
  ): Promise<{ size: number; attemptResult: AttributedAttempt; isProven: boolean }> {
    let [passingSize, size, attemptResult, isProven] = [0, candidates.length, failedAttempt, true];
    while (size - passingSize > 1) {
      const middle = (passingSize + size) >> 1;
      const prefixResult = await runAttempt(candidates.slice(0, middle), scope);
      if (reproducesFailure(prefixResult, failureGroup)) [size, attemptResult] = [middle, prefixResult];
      else [passingSize, isProven] = [middle, isFailureFixed(failureGroup, failedAttempt, prefixResult)];
    }
    return { size, attemptResult, isProven };
  }

  const scope = getScopeOptions(failureGroup);
  let searchResult = await findShortestFailingPrefix(scope);
  // A failure that depends on an earlier test reproduces only in full runs.
  const requiresFullRun =
    candidates.length > 1 &&
    searchResult.attemptResult === failedAttempt &&
    !reproducesFailure(await runAttempt(candidates, scope), failureGroup);
  if (requiresFullRun) searchResult = await findShortestFailingPrefix(undefined);
  const { size, attemptResult, isProven } = searchResult;
  const { name } = candidates[size - 1] as CandidateUpgrade;
  const attribution = attemptResult.attributions.find(
    (attribution) => attribution.failureGroup.key === failureGroup.key,
  ) as FailureAttribution;
  return { candidateCause: { library: name, responsibleNames: [name], isProven }, attribution, attemptResult };
}
