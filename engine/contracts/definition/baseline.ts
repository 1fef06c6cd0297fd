import { toNextStepFields } from "../../system/next-actions.js";
import type { TestRun, TestResult } from "../../test-runs/types.js";
import { findBaselineIssue } from "../../test-runs/baseline-validation.js";
import type { Baseline } from "../schema.js";

/** Converts `run` to a stored baseline. Tests that match `isAcceptanceTest` are not expected to run yet. */
export function createBaseline(run: TestRun, isAcceptanceTest: (id: string) => boolean = () => false): Baseline {
  const baselineDefect = findBaselineIssue(
    { ...run, tests: run.tests.filter(({ id }) => !isAcceptanceTest(id)) },
    "in the baseline run",
  );
  const warning = run.setupFailed
    ? run.failures[0]?.error
    : baselineDefect && `${baselineDefect.description} ${toNextStepFields(baselineDefect.nextStep).next}`;
  return {
    tests: run.tests.map(({ id, outcome, hides, subtests }) => ({
      id,
      outcome,
      hides,
      subtests: subtests?.map(({ label, outcome }) => ({ label, outcome })),
    })),
    exitCode: run.exitCode ?? null,
    doubt: run.ending === "timed_out" ? "the test run timed out." : (warning ?? null),
  };
}

/** Wraps `tests` in a `TestRun`, so that another run can be compared with them. */
export function toTestRun(tests: TestResult[]): TestRun {
  const emptyProbeData = { lines: null, modules: null, installed: null };
  return {
    tests,
    failures: [],
    ending: "finished",
    warnings: [],
    ...emptyProbeData,
    seconds: 0,
    junit: "",
    output: "",
  };
}
