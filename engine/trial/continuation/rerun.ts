import { lstatSync } from "node:fs";
import path from "node:path";
import { readFileIfExists } from "../../system/files.js";
import { runGitForList } from "../../system/git/git.js";
import { compareRuns } from "../../test-runs/compare.js";
import { runTests, type Debugger } from "../../test-runs/run.js";
import { getTestFunctionId, isFailing } from "../../test-runs/test-ids.js";
import type { TestChange, TestResult, TestRun } from "../../test-runs/types.js";
import type { TrialRecord } from "../storage/trial-schema.js";
import { TrialSideSession, type SidePlan } from "./exec.js";

export interface RerunResult extends TestChange {
  /** Whether the test still regresses. */
  isRegression: boolean;
}

/** Runs `testIds` in `session`, whose copy must have a checkpoint. A run with a `debuggerOptions` has no timeout. */
export function runSelectedTests(
  { plan, workspace, environment }: TrialSideSession,
  testIds: string[],
  debuggerOptions?: Debugger,
): Promise<TestRun> {
  const { trial, project, testCommand } = plan;
  const timeoutSeconds = trial.request.timeout ?? project.settings.timeout ?? workspace.timeoutSeconds;
  return runTests({
    ...workspace.withEnvironment(environment),
    command: testCommand,
    only: testIds,
    interactive: { testIds, debugger: debuggerOptions },
    timeoutSeconds: debuggerOptions ? 0 : timeoutSeconds,
  });
}

/** Reruns a trial's regressions on the user's current files, and keeps the copy and its environment between runs. */
export class RegressionRunner implements AsyncDisposable {
  private session: TrialSideSession | undefined;
  /** The fingerprints, at the last run, of the files that differed from the commit that `session` was opened on. */
  private fingerprints = new Map<string, string>();

  constructor(
    private readonly createPlan: () => Promise<SidePlan>,
    private readonly signal: AbortSignal,
  ) {}

  async rerunTests(testIds: string[]): Promise<RerunResult[]> {
    const session = this.session && (await this.copyChanges(this.session)) ? this.session : await this.openSession();
    return evaluateRerun(session.plan.trial, testIds, await runSelectedTests(session, testIds));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.session?.[Symbol.asyncDispose]();
    this.session = undefined;
  }

  private async openSession(): Promise<TrialSideSession> {
    await this[Symbol.asyncDispose]();
    const plan = await this.createPlan();
    // Read before the files are copied, so that a file saved in between counts as changed at the next run.
    this.fingerprints = await readFingerprints(plan, []);
    this.session = await TrialSideSession.open(plan, this.signal);
    await this.session.workspace.copy.saveCheckpoint();
    return this.session;
  }

  /** Copies the Python files that changed since the last run. Returns false if a change may require a new build. */
  private async copyChanges({ plan, workspace }: TrialSideSession): Promise<boolean> {
    if (!plan.usesWorkingTree) return false;
    const fingerprints = await readFingerprints(plan, this.fingerprints.keys());
    const changedPaths = [...fingerprints.keys()].filter(
      (file) => fingerprints.get(file) !== this.fingerprints.get(file),
    );
    if (changedPaths.length > 0 && plan.setupCommand) return false;
    if (!changedPaths.every((file) => isPlainModule(path.join(plan.source.root, file)))) return false;
    for (const file of changedPaths)
      await workspace.copy.write(file, (await readFileIfExists(path.join(plan.source.root, file))) ?? null);
    this.fingerprints = fingerprints;
    return true;
  }
}

function isPlainModule(file: string): boolean {
  const isRegularOrDeleted = lstatSync(file, { throwIfNoEntry: false })?.isFile() ?? true;
  return isRegularOrDeleted && file.endsWith(".py") && path.basename(file) !== "setup.py";
}

/** Fingerprints `knownPaths`, the env files, and each file that differs from the commit of `source`. */
async function readFingerprints(
  { source, usesWorkingTree }: SidePlan,
  knownPaths: Iterable<string>,
): Promise<Map<string, string>> {
  if (!usesWorkingTree) return new Map();
  const pathLists = await Promise.all([
    runGitForList(source.root, ["diff-index", "--name-only", "-z", source.commit ?? "HEAD", "--"]),
    runGitForList(source.root, ["ls-files", "-z", "--others", "--exclude-standard"]),
  ]);
  const files = [...knownPaths, ...source.privateFiles.keys(), ...pathLists.flat()];
  return new Map(
    files.map((file) => {
      const stats = lstatSync(path.join(source.root, file), { throwIfNoEntry: false });
      return [file, stats ? `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : "deleted"];
    }),
  );
}

/** Compares `run` with the outcomes that the regressions `testIds` had before the upgrade. */
function evaluateRerun({ tests }: TrialRecord, testIds: string[], run: TestRun): RerunResult[] {
  const selectedIds = new Set(testIds);
  const functionIds = new Set(testIds.map(getTestFunctionId));
  const regressions = tests.broken.filter(({ id }) => selectedIds.has(id));
  // A test that is new since the baseline must pass too.
  const baselineResults = regressions.map(({ id, before }): TestResult => ({
    id,
    outcome: before === "missing" ? "passed" : before,
  }));
  const passingParameters = tests.held
    .filter((id) => functionIds.has(getTestFunctionId(id)))
    .map((id): TestResult => ({ id, outcome: "passed" }));
  const { broken } = compareRuns({ ...run, tests: [...baselineResults, ...passingParameters] }, run);
  const failures = new Map(broken.map((test) => [test.id, test]));
  const results = new Map(run.tests.map((test) => [test.id, test]));
  return regressions.map(({ id, before, outputBefore }) => {
    const result = results.get(id);
    // The id of a module that did not load has no result once it loads.
    const isLoadedModule = id.startsWith("::") && run.failures.length === 0 && !isFailing(result?.outcome ?? "passed");
    const failure = isLoadedModule && run.ending === "finished" ? undefined : failures.get(id);
    const after = result?.outcome ?? "passed";
    return { id, after, ...failure, before, outputBefore, isRegression: failure !== undefined };
  });
}
