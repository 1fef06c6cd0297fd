import { isFailing, isRegression } from "./test-ids.js";
import type { SubtestResult, TestResult } from "./types.js";

/** The label of the entry that represents a test's code outside its subtests. */
const BODY_LABEL = "";

/** The first subtest that regressed, as its results before and after under the id of its test. */
export function findSubtestRegression(before: TestResult, after: TestResult): [TestResult, TestResult] | undefined {
  if (!before.subtests) return undefined;
  const subtestsAfter = after.subtests ?? [{ label: BODY_LABEL, outcome: after.outcome, error: after.error }];
  const subtestsByLabel = Map.groupBy(subtestsAfter.toReversed(), ({ label }) => label);
  const exactMatches = before.subtests.map(({ label }) => subtestsByLabel.get(label)?.pop());
  const matched = new Set(exactMatches);
  // A label can contain an address or a repr that the upgrade changes, so the others are matched by position.
  const unmatched = subtestsAfter.filter((subtest) => !matched.has(subtest));
  const toResults = (subtestBefore: SubtestResult, subtestAfter: SubtestResult): [TestResult, TestResult] => [
    { id: before.id, outcome: subtestBefore.outcome, error: subtestBefore.error },
    {
      id: before.id,
      outcome: subtestAfter.outcome,
      error: subtestAfter.error,
      frames: subtestAfter.frames ?? after.frames,
      output: [subtestAfter.label && `Subtest ${subtestAfter.label}`, subtestAfter.output ?? after.output]
        .filter(Boolean)
        .join("\n"),
    },
  ];

  for (const [index, subtestBefore] of before.subtests.entries()) {
    const subtestAfter = exactMatches[index] ?? unmatched.shift();
    if (subtestAfter && isRegression(subtestBefore.outcome, subtestAfter.outcome))
      return toResults(subtestBefore, subtestAfter);
    if (!subtestAfter && subtestBefore.outcome === "passed" && after.outcome !== "passed") {
      return toResults(subtestBefore, { label: subtestBefore.label, outcome: "missing", error: after.error });
    }
  }
  const wasInterrupted = before.subtests.some(({ label, outcome }) => label === BODY_LABEL && isFailing(outcome));
  const addedFailure = wasInterrupted ? undefined : unmatched.find(({ outcome }) => isFailing(outcome));
  return addedFailure && toResults({ label: addedFailure.label, outcome: "missing" }, addedFailure);
}
