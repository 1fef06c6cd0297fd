import type { AttributedAttempt } from "./bisection.js";
import type { FailureGroup } from "./failure-groups.js";

/**
 * Returns the regressions in `failedAttempt` that `name` causes. `heldBackNames` are all the candidates that were held
 * back after that attempt, and `nextAttempt` is the full run without them, or undefined if no candidate remains.
 */
export function listAttributedTests(
  name: string,
  heldBackNames: readonly string[],
  failedAttempt: AttributedAttempt,
  nextAttempt: AttributedAttempt | undefined,
): FailureGroup["broken"] {
  const passingIds = nextAttempt && new Set(nextAttempt.outcome.tests.held);
  return failedAttempt.attributions.flatMap(({ failureGroup, candidateCauses }) => {
    const isAttributed =
      heldBackNames.length === 1 ||
      candidateCauses
        .find(({ responsibleNames }) => responsibleNames.some((candidate) => heldBackNames.includes(candidate)))
        ?.responsibleNames.includes(name);
    return isAttributed ? failureGroup.broken.filter(({ id }) => passingIds?.has(id) ?? true) : [];
  });
}
