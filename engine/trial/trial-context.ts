import type { AgentSession } from "../agent/session.js";
import type { BaselineEnvironment, InstallFailure } from "../environments/baseline-environment.js";
import type { Environment, UpgradeTarget } from "../environments/types.js";
import { runBaseline } from "../test-runs/baseline.js";
import { chooseTestCommand, type TestCommand } from "../test-runs/command/test-command.js";
import type { SourceTree } from "../workspace/source-tree.js";
import { TestWorkspace } from "../workspace/test-workspace.js";
import type { WorkingCopy } from "../workspace/working-copy.js";
import type { TestRun } from "../test-runs/types.js";
import { runTests, type RunRequest } from "../test-runs/run.js";
import { limitHeapGrowth } from "../system/memory/heap-growth.js";
import { formatCount, formatNumber } from "../system/text-format.js";
import type { EventReporter } from "./event-reporter.js";
import type { Stage } from "./events.js";
import type { TrialPlan } from "./plan.js";
import type { TrialRequest } from "./storage/trial-schema.js";
import { getDenialNotes } from "../test-runs/sandbox/denial-format.js";

/** From this many tests, the discarded probe events dominate the peak memory. */
const LARGE_SUITE_TEST_COUNT = 5000;

export interface TrialContextOptions {
  plan: TrialPlan;
  request: TrialRequest;
  reporter: EventReporter;
  agent: AgentSession | undefined;
}

/** The baseline side, which is final once an attempt has waited for it. Its tests run while the upgraded side is prepared. */
export interface BaselineState {
  before: BaselineEnvironment;
  baseline: Promise<TestRun>;
}

/** Owns the baseline and candidate workspaces of a trial, and runs tests in them. */
export class TrialContext implements AsyncDisposable {
  /** Set once the baseline's tests are collected. `collectedAt` is a `performance.now()` value. */
  baselineProgress: { collectedAt: number; finishedShare: number } | undefined;
  /** The behavior changes that any attempt has confirmed. */
  readonly confirmedFieldKeys = new Set<string>();
  private restoreHeapGrowth: (() => void) | undefined;

  private constructor(
    readonly plan: TrialPlan,
    readonly request: TrialRequest,
    readonly reporter: EventReporter,
    readonly agent: AgentSession | undefined,
    readonly baseline: TestWorkspace,
    readonly candidate: TestWorkspace,
    readonly command: TestCommand,
  ) {}

  /** `reporter.redact` must cover the secrets of both `sources`. */
  static async open(
    { plan, request, reporter, agent }: TrialContextOptions,
    sources: { baseline: SourceTree; candidate: SourceTree },
    signal: AbortSignal,
  ): Promise<TrialContext> {
    const { project } = plan;
    const options = {
      project,
      timeoutSeconds: request.timeout ?? project.settings.timeout,
      redact: reporter.redact,
      sandbox: plan.sandbox,
      signal,
    };
    const workspaces = [
      TestWorkspace.open(sources.baseline, "old", options),
      TestWorkspace.open(sources.candidate, "new", options),
    ] as const;
    try {
      const [baseline, candidate] = await Promise.all(workspaces);
      const command = await chooseTestCommand(baseline.copy.directory, {
        commandLine: plan.commandLine,
        pytestArgs: request.pytestArgs,
        pythonVersion: plan.interpreter.version,
      });
      return new TrialContext(plan, request, reporter, agent, baseline, candidate, command);
    } catch (error) {
      await Promise.allSettled(workspaces.map(async (workspace) => (await workspace)[Symbol.asyncDispose]()));
      throw error;
    }
  }

  get newCopy(): WorkingCopy {
    return this.candidate.copy;
  }

  get signal(): AbortSignal {
    return this.candidate.signal;
  }

  get timeoutSeconds(): number {
    return this.candidate.timeoutSeconds;
  }

  installBaseline(baselineVersions: UpgradeTarget[]): Promise<BaselineEnvironment | InstallFailure> {
    const { asOf } = this.request;
    const { source } = this.baseline.copy;
    return this.baseline.installBaseline(this.plan.interpreter, {
      asOf: asOf === undefined ? source.date : new Date(asOf.length === 10 ? `${asOf}T23:59:59Z` : asOf).toISOString(),
      isAsOfExplicit: asOf !== undefined,
      upgradedVersions: asOf === undefined ? source.upgradedVersions : undefined,
      versionOverrides: this.plan.base?.baseVersionOverrides,
      from: baselineVersions,
      tools: this.command.tools,
    });
  }

  /** With `earlierRun`, reruns only its tests that did not pass, unless one of them has another result. */
  startBaseline(environment: Environment, earlierRun?: TestRun): Promise<TestRun> {
    const result = this.reporter.runStage(
      "baseline",
      async () => {
        await this.baseline.copy.saveCheckpoint();
        return runBaseline(this.createRunRequest("baseline", this.baseline, environment), earlierRun);
      },
      ({ run, reused: isCached }) =>
        describeRunResult(
          run,
          isCached ? (earlierRun ? ", confirmed without the parallel run" : ", from an earlier trial") : "",
        ),
    );
    return this.baseline.addBackgroundTask(result.then(({ run }) => this.attachRun("before", run)));
  }

  async runUpgradedTests(
    stage: Stage,
    environment: Environment,
    testIds?: string[],
    onFailure?: RunRequest["onFailure"],
  ): Promise<TestRun> {
    const request = { ...this.createRunRequest(stage, this.candidate, environment), only: testIds, onFailure };
    return this.attachRun("after", await this.reporter.runStage(stage, () => runTests(request), describeRunResult));
  }

  /** Runs the upgraded tests with no stage and no attachment, because the run may not count. */
  runProvisionalTests(
    environment: Environment,
    options: Pick<RunRequest, "only" | "isIsolated" | "signal" | "onFailure">,
  ): Promise<TestRun> {
    return runTests({
      ...this.createRunRequest("tests", this.candidate, environment),
      onProgress: undefined,
      ...options,
    });
  }

  /** Makes a provisional `run` the result of the `tests` stage. */
  async acceptProvisionalRun(run: TestRun): Promise<TestRun> {
    await this.reporter.runStage(
      "tests",
      () => Promise.resolve(),
      () => describeRunResult(run, ", in parallel"),
    );
    return this.attachRun("after", run);
  }

  /** Reruns `testIds` on one side, recording the values of `functions`. The run is not redacted, so it is not attached. */
  rerunWithValues(
    side: "baseline" | "candidate",
    environment: Environment,
    testIds: string[],
    functions: string[],
  ): Promise<TestRun> {
    const request = this.createRunRequest("confirm", this[side], environment);
    return runTests({ ...request, only: testIds, recordValues: functions, onProgress: undefined });
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.restoreHeapGrowth?.();
    return this.baseline[Symbol.asyncDispose]().finally(() => this.candidate[Symbol.asyncDispose]());
  }

  private attachRun(side: "before" | "after", run: TestRun): TestRun {
    if (!run.only) this.reporter.addNotes(...getDenialNotes(run));
    return this.reporter.attachRun(side, run);
  }

  private createRunRequest(stage: Stage, workspace: TestWorkspace, environment: Environment): RunRequest {
    return {
      ...workspace.withEnvironment(environment),
      command: this.command,
      setupCommand: this.plan.setupCommand,
      recordValues: this.plan.project.settings.compareValues ?? true,
      onProgress: (done, total) => {
        const { collectedAt = performance.now() } = this.baselineProgress ?? {};
        if (stage === "baseline" && total) this.baselineProgress = { collectedAt, finishedShare: done / total };
        if (total && total >= LARGE_SUITE_TEST_COUNT) this.restoreHeapGrowth ??= limitHeapGrowth(30);
        this.reporter.reportProgress(stage, done, total);
      },
    };
  }
}

/** A run that did not finish is a failed stage, whatever its tests reported until then. */
function describeRunResult(run: TestRun, suffix = ""): string | { failed: string } {
  const description = describeRun(run) + suffix;
  if (run.setupFailed) return { failed: description };
  if (run.ending === "finished") return description;
  return { failed: `${run.ending === "timed_out" ? "timed out" : "crashed"}, ${description}` };
}

function describeRun(run: TestRun): string {
  if (run.setupFailed) return "the setup command failed";
  const tests = run.tests.filter((test) => test.hides === undefined);
  const passedCount = tests.filter((test) => test.outcome === "passed").length;
  const summary =
    tests.length > 0 ? `${formatNumber(passedCount)} of ${formatCount(tests.length, "test")} passed` : "none ran";
  const unloadedModuleCount = run.tests.filter(
    ({ hides, outcome }) => hides !== undefined && outcome !== "skipped",
  ).length;
  return unloadedModuleCount > 0 ? `${summary}, ${formatCount(unloadedModuleCount, "module")} did not load` : summary;
}
