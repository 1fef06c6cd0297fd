import type { UpgradedEnvironment } from "../environments/upgraded-environment.js";
import type { UpgradeTarget } from "../environments/types.js";
import { findNestedProjects } from "../project/nested-projects.js";
import type { LibraryUsage, Scanner } from "../scan/types.js";
import { compareRuns } from "../test-runs/compare.js";
import { findRenamedIds, replaceTestIds } from "../test-runs/results/parameter-ids.js";
import type { TestRun, TestChange } from "../test-runs/types.js";
import { compareValues, type ValueComparison } from "../test-runs/values/compare-values.js";
import { computeHashKey } from "../system/files.js";
import { formatCount } from "../system/text-format.js";
import { EarlyRuns } from "./early-runs/early-runs.js";
import { EMPTY_EDIT_SET, type EditSet } from "./edits/edit-set.js";
import { EditSetBuilder } from "./edits/edit-set-builder.js";
import { ProjectFormatter } from "./formatting/project-formatter.js";
import { recordNameLookups, createTrialScanner, toScanUpgrades } from "./scanner-setup.js";
import { UpgradedWorkspace, type PreparationFailure } from "./upgraded-workspace.js";
import type { BaselineState, TrialContext } from "./trial-context.js";

/**
 * Below this duration, startup dominates a test run, so a full run is preferred: it may also serve as the final one.
 */
const FAST_SUITE_SECONDS = 2;

/** An edit set with its test results. */
export interface TestedEditSet {
  ok: true;
  editSet: EditSet;
  after: UpgradedEnvironment;
  run: TestRun;
  broken: TestChange[];
  /** Whether the run included every test in the attempt's scope. */
  isFullRun: boolean;
}

/** Steps that bisection may skip. An attempt that skips any cannot be the basis of a `pass` verdict. */
export interface AttemptOptions {
  /** The only tests to run. */
  scope?: string[];
  /** Compares the results of the tests in `scope`. Without a scope, they are always compared. */
  comparesValues?: boolean;
  /** Skips regenerating the lockfile. */
  unlocked?: boolean;
}

/** Applies, tests and reverts edit sets for one set of upgrades. Nothing else changes its copy or environment. */
export class UpgradeAttempt {
  readonly builder: EditSetBuilder;
  readonly scope: string[] | undefined;
  readonly comparesValues: boolean;
  /** How the unedited project uses each requested library. */
  readonly libraryUsages: Map<string, LibraryUsage>;
  /** The upgraded environment before any edit or dependent upgrade. */
  readonly initialUpgrade: UpgradedEnvironment;
  /** Nested projects that keep the old versions, in which code edited for the new ones would fail. */
  private readonly nestedDirectories: string[];
  private lastScanKey: string;
  private readonly valueComparisons = new WeakMap<TestRun, ValueComparison>();
  private installedEditSet = EMPTY_EDIT_SET;
  /** Empty until `waitForBaseline` returns. */
  baseline = EMPTY_RUN;
  private readonly earlyRuns = new EarlyRuns(this);

  private constructor(
    readonly context: TrialContext,
    readonly baselineState: BaselineState,
    readonly workspace: UpgradedWorkspace,
    after: UpgradedEnvironment,
    scanner: Scanner,
    { scope, comparesValues = !scope }: AttemptOptions,
  ) {
    this.scope = scope;
    this.comparesValues = comparesValues;
    // The edits of a scoped attempt are never committed.
    const formatter = scope ? undefined : new ProjectFormatter(context, baselineState.before.environment);
    this.builder = new EditSetBuilder(scanner, (path) => this.readEditableFile(path), formatter);
    this.libraryUsages = new Map(
      after.moves
        .filter((versionChange) => versionChange.why === "asked")
        .map(({ name }) => [name, scanner.getLibraryUsage(name)]),
    );
    this.initialUpgrade = after;
    this.nestedDirectories = findNestedProjects(context.plan.project, context.newCopy.files).filter(
      (directory) => !after.edited.some((file) => file.startsWith(`${directory}/`)),
    );
    this.lastScanKey = this.computeScanKey(after);
  }

  /** Installs and scans the upgrade while the baseline tests run. */
  static async start(
    context: TrialContext,
    baselineState: BaselineState,
    targets: readonly UpgradeTarget[],
    options: AttemptOptions,
  ): Promise<UpgradeAttempt | PreparationFailure> {
    const { scope, unlocked = false } = options;
    const workspace = new UpgradedWorkspace(context, baselineState.before, targets, unlocked);
    const after = await workspace.synchronize(EMPTY_EDIT_SET);
    if (!after.ok) return after;
    const { environment } = baselineState.before;
    const scanner = await context.reporter.runStage(
      "scan",
      async () => {
        const upgrades = toScanUpgrades(after.moves, environment, after.environment);
        const newScanner = await createTrialScanner(context, upgrades, after.environment.pythonVersion, after.edited);
        // Name lookups import every library in both environments, which would only slow down a scoped attempt.
        if (!scope?.length) await recordNameLookups(context, newScanner, environment, after.environment);
        return newScanner;
      },
      (newScanner) => formatCount(newScanner.scan().findings.length, "finding"),
    );
    return new UpgradeAttempt(context, baselineState, workspace, after, scanner, options);
  }

  /** Meanwhile tests the edit set that `predictEditSet` returns, where the two runs cannot affect each other. */
  async waitForBaseline(predictEditSet: () => Promise<EditSet>): Promise<void> {
    await this.earlyRuns.speculate(predictEditSet);
    this.builder.synchronizeScanner(EMPTY_EDIT_SET);
    this.baseline = await this.baselineState.baseline;
    this.builder.scanner.recordTestRun("before", this.baseline);
  }

  /** Synchronizes the environment with `editSet`, and the scanner with both. */
  async install(editSet: EditSet): Promise<UpgradedEnvironment | PreparationFailure> {
    const { context, baselineState, builder } = this;
    builder.synchronizeScanner(editSet);
    this.installedEditSet = editSet;
    const after = await this.workspace.synchronize(editSet);
    if (!after.ok || this.computeScanKey(after) === this.lastScanKey) return after;
    const { environment } = baselineState.before;
    const upgrades = toScanUpgrades(after.moves, environment, after.environment);
    await builder.replaceScanner(
      await createTrialScanner(context, upgrades, after.environment.pythonVersion, after.edited),
      async (scanner) => {
        if (!this.scope?.length) await recordNameLookups(context, scanner, environment, after.environment);
        scanner.recordTestRun("before", this.baseline);
      },
    );
    this.lastScanKey = this.computeScanKey(after);
    return after;
  }

  /** Runs `testIds`, or by default all tests in scope, on `editSet`. */
  async runTests(editSet: EditSet, testIds?: string[]): Promise<TestedEditSet | PreparationFailure> {
    const after = await this.install(editSet);
    if (!after.ok) return after;
    await this.workspace.writeEdits(editSet);
    const selectedIds = testIds ?? this.scope;
    const run =
      selectedIds?.length === 0
        ? EMPTY_RUN
        : selectedIds
          ? await this.context.runUpgradedTests("tests", after.environment, selectedIds)
          : await this.earlyRuns.runAllTests(editSet, after.environment);
    const selectedIdSet = selectedIds && new Set(selectedIds);
    const broken = compareRuns(this.baseline, run).broken.filter((test) => selectedIdSet?.has(test.id) ?? true);
    const testedEditSet: TestedEditSet = { ok: true, editSet, after, run, broken, isFullRun: testIds === undefined };
    this.recordTestResults(testedEditSet);
    return testedEditSet;
  }

  /** Runs on `editSet` the tests that regressed in `previous`, or all tests if that costs little more. */
  async rerunTests(editSet: EditSet, previous: TestedEditSet): Promise<TestedEditSet | undefined> {
    const shouldRunSubset =
      this.baseline.seconds > FAST_SUITE_SECONDS && previous.broken.length * 2 < this.baseline.tests.length;
    const testedEditSet = await this.runTests(
      editSet,
      shouldRunSubset && !this.scope ? previous.broken.map((test) => test.id) : undefined,
    );
    return testedEditSet.ok ? testedEditSet : undefined;
  }

  /** Compares the results of `testedEditSet` with the baseline's. Each `line` refers to the edited file. */
  async compareValues(testedEditSet: TestedEditSet): Promise<ValueComparison> {
    const { context, baseline, baselineState } = this;
    const { editSet, after, run, broken } = testedEditSet;
    const { environment } = baselineState.before;
    const renamedIds = findRenamedIds(baseline, run);
    const comparison =
      this.valueComparisons.get(run) ??
      (await compareValues({
        before: baseline,
        after: replaceTestIds(run, renamedIds),
        rerunBefore: (testIds, functions) => context.rerunWithValues("baseline", environment, testIds, functions),
        rerunAfter: async (testIds, functions) => {
          context.reporter.reportStatus(`Comparing the results of ${formatCount(testIds.length, "test")}.`);
          await this.restoreEditSet(testedEditSet);
          await this.workspace.writeEdits(editSet);
          return replaceTestIds(
            await context.rerunWithValues("candidate", after.environment, testIds, functions),
            renamedIds,
          );
        },
        // With --all, an attempt with a regression is followed by another one, which reports the changes.
        passingTestIds: context.request.all && broken.length > 0 ? [] : compareRuns(baseline, run).held,
        regressedTestIds: context.request.all ? [] : broken.map(({ id }) => id),
        versions: [...after.moves, { from: environment.pythonVersion, to: after.environment.pythonVersion }],
        confirmedFieldKeys: context.confirmedFieldKeys,
        redact: context.reporter.redact,
      }));
    this.valueComparisons.set(run, comparison);
    return comparison;
  }

  /** Reverts all changes made after `testedEditSet`. */
  async restoreEditSet(testedEditSet: TestedEditSet): Promise<void> {
    const { editSet } = testedEditSet;
    if (this.installedEditSet === editSet && this.builder.isScanning(editSet)) return;
    await this.install(editSet);
    this.recordTestResults(testedEditSet);
  }

  dispose(): void {
    this.builder.scanner.dispose();
  }

  /** Passes the regressed tests and the warnings to the scanner. */
  recordTestResults({ run, broken }: TestedEditSet): void {
    const tests = broken.map((test) => ({ ...test, outcome: test.after }));
    this.builder.scanner.recordTestRun("after", { tests, failures: [], warnings: run.warnings });
  }

  /** Returns the directory of the nested project that contains `path`, if this attempt does not upgrade it. */
  findNestedProject(path: string): string | undefined {
    return this.nestedDirectories.find((directory) => path.startsWith(`${directory}/`));
  }

  /** Returns the nested project or the script (PEP 723) of `path`, if it keeps the old versions in its own environment. */
  findIsolatedScope(path: string): string | undefined {
    return this.findNestedProject(path) ?? this.initialUpgrade.isolatedScripts?.find((script) => script === path);
  }

  private computeScanKey({ moves: versionChanges }: UpgradedEnvironment): string {
    return computeHashKey(versionChanges.filter(({ from }) => from !== null).map(({ name, to }) => [name, to]));
  }

  private async readEditableFile(path: string): Promise<Buffer | undefined> {
    const { request, plan, newCopy } = this.context;
    const isEditable =
      !plan.source.uncommittablePaths.has(path) && !request.rejected?.includes(path) && !this.findIsolatedScope(path);
    return isEditable ? newCopy.readOriginal(path) : undefined;
  }
}

const EMPTY_RUN: TestRun = {
  tests: [],
  failures: [],
  ending: "finished",
  warnings: [],
  lines: null,
  modules: null,
  installed: null,
  seconds: 0,
  junit: "",
  output: "",
};
