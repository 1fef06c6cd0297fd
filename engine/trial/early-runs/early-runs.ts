import type { Environment } from "../../environments/types.js";
import { isFailing } from "../../test-runs/test-ids.js";
import type { TestRun } from "../../test-runs/types.js";
import { dropStaleWarnings } from "../continuation/base-run.js";
import type { EditSet } from "../edits/edit-set.js";
import type { UpgradeAttempt } from "../upgrade-attempt.js";
import { FirstRegressionReporter, selectEarlyTests } from "./first-regression.js";
import { computeRunKey, runSpeculatively, type Speculation } from "./speculative-run.js";

/** Shortens the wait for the first full run of an attempt, without affecting its result. */
export class EarlyRuns {
  private speculation: Speculation | undefined;
  private hasRunAllTests = false;

  constructor(private readonly attempt: UpgradeAttempt) {}

  /** Replaces the baseline's promise if the parallel run's load may have caused one of its failures. */
  async speculate(predictEditSet: () => Promise<EditSet>): Promise<void> {
    const { context, baselineState } = this.attempt;
    this.speculation = await runSpeculatively(this.attempt, predictEditSet);
    if (!this.speculation) return;
    const baseline = await baselineState.baseline;
    const hasFailure = baseline.tests
      .flatMap((test) => [test, ...(test.subtests ?? [])])
      .some(({ outcome }) => isFailing(outcome) || outcome === "xfailed");
    if (baseline.ending === "finished" && !hasFailure) return;
    baselineState.baseline = context
      .startBaseline(baselineState.before.environment, baseline)
      .then((run) => dropStaleWarnings(run, context));
  }

  /** Runs all tests on `editSet`, which must be installed and written. */
  async runAllTests(editSet: EditSet, environment: Environment): Promise<TestRun> {
    const { context, baseline, builder } = this.attempt;
    if (this.hasRunAllTests) return context.runUpgradedTests("tests", environment);
    this.hasRunAllTests = true;
    const { result, suspectedIds = [] } = this.speculation ?? {};
    this.speculation = undefined;
    // The baseline may have been replaced, and have more passing tests.
    if (result?.key === computeRunKey(context, environment) && result.isEquivalent(baseline))
      return context.acceptProvisionalRun(result.run);
    // With --all, a regression only selects the next attempt.
    if (context.request.all) return context.runUpgradedTests("tests", environment);

    const { handleFailure } = new FirstRegressionReporter(context.reporter, baseline);
    const only = selectEarlyTests(baseline, editSet, builder.scanner.scan().findings, suspectedIds);
    if (only.length > 0) await context.runProvisionalTests(environment, { only, onFailure: handleFailure });
    return context.runUpgradedTests("tests", environment, undefined, handleFailure);
  }
}
