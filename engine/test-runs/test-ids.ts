import type { TestOutcome, TestResult } from "./types.js";

const FAILING_OUTCOMES: ReadonlySet<TestOutcome> = new Set(["failed", "errored", "crashed", "timed_out"]);

export function isFailing(outcome: TestOutcome): boolean {
  return FAILING_OUTCOMES.has(outcome);
}

/**
 * Whether the outcome change is attributed to the upgrade: a test no longer passes, or a skipped or xfailed test fails.
 */
export function isRegression(before: TestOutcome, after: TestOutcome): boolean {
  if (before === "passed") return after !== "passed";
  return (before === "skipped" || before === "xfailed") && isFailing(after);
}

/** A test's id without its parameters. */
export function getTestFunctionId(id: string): string {
  return id.split("[", 1)[0] ?? id;
}

/** The id under which a module or class that did not load is listed. */
export function toScopeId(scope: string): string {
  return `::${scope}`;
}

/** The ids of the scopes that contain a test or a scope, innermost first, ending with the suite's. */
export function getEnclosingScopeIds(id: string): string[] {
  const [classname = "", name = ""] = id.split("::", 2);
  const parts = (classname || name).split(".");
  return [...parts.map((_, droppedCount) => parts.slice(0, parts.length - droppedCount).join(".")), ""].map(toScopeId);
}

/** Returns a function that finds the module or class whose load failure prevented a test from running. */
export function createBlockerLookup(tests: readonly TestResult[]): (id: string) => TestResult | undefined {
  const blockedScopes = new Map(tests.filter((test) => test.hides !== undefined).map((test) => [test.id, test]));
  return (id) =>
    blockedScopes.size === 0
      ? undefined
      : getEnclosingScopeIds(id)
          .map((scope) => blockedScopes.get(scope))
          .find(Boolean);
}

/** One result per id, in order of first occurrence: the worst outcome, and the first of equal ones. */
export function mergeByWorstOutcome(results: readonly TestResult[]): TestResult[] {
  const getSeverity = ({ outcome }: TestResult): number => (isFailing(outcome) ? 2 : outcome === "passed" ? 0 : 1);
  const merged = new Map<string, TestResult>();
  for (const result of results) {
    const previousResult = merged.get(result.id);
    if (!previousResult || getSeverity(result) > getSeverity(previousResult)) merged.set(result.id, result);
  }
  return [...merged.values()];
}
