import { getFirstLine } from "../system/text-format.js";
import type { TestChange } from "./types.js";

export interface RegressionGroup<T extends TestChange> {
  error: string;
  /** The innermost project line, as `path:line`. */
  at: string | undefined;
  tests: T[];
}

/** Groups tests by error type and failing line, largest group first. */
export function groupRegressions<T extends TestChange>(broken: readonly T[]): RegressionGroup<T>[] {
  const groups = new Map<string, RegressionGroup<T>>();
  for (const test of broken) {
    const frame = test.frames?.findLast(({ origin }) => origin === "project");
    const location = frame && `${frame.path}:${frame.line}`;
    const error = getFirstLine(test.error ?? "") || `Now ${test.after.replace("_", " ")}`;
    const key = `${location}\0${location ? error.split(":", 1)[0] : error}`;
    const group = groups.get(key) ?? { error, at: location, tests: [] };
    group.tests.push(test);
    groups.set(key, group);
  }
  return [...groups.values()].sort((a, b) => b.tests.length - a.tests.length);
}
