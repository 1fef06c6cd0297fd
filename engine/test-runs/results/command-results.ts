import { mergeByWorstOutcome } from "../test-ids.js";
import type { TestResult } from "../types.js";

/** The number of the command that wrote a probe log. It is 1 in a run of a single command. */
export function getCommandNumber(logName: string): number {
  return Number(/^(\d+)-/.exec(logName)?.[1] ?? 1);
}

/** Joins the results of several commands. A test id that they share gets a `[command N]` suffix in each. */
export function joinCommandResults(resultsByCommand: readonly (readonly [number, TestResult[]])[]): TestResult[] {
  const resultsById = Map.groupBy(
    resultsByCommand.flatMap(([, results]) => results),
    ({ id }) => id,
  );
  const isShared = ({ id, hides: blockedTestCount }: TestResult): boolean =>
    blockedTestCount === undefined && (resultsById.get(id)?.length ?? 0) > 1;
  return mergeByWorstOutcome(
    resultsByCommand.flatMap(([commandNumber, results]) =>
      results.map((test) => (isShared(test) ? { ...test, id: `${test.id}[command ${commandNumber}]` } : test)),
    ),
  );
}
