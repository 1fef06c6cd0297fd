import { setTimeout } from "node:timers/promises";
import type { Environment } from "../../environments/types.js";
import type { TestRun } from "../../test-runs/types.js";
import { FileChanges, isPythonFile } from "./file-changes.js";
import { isConfigurationFile } from "./compare-configuration.js";
import type { ContractWorkspace } from "../contract-workspace.js";
import { EXTERNAL_FILES_DIRECTORY } from "../definition/protected-files.js";
import type { ActiveRevision, WeakeningFinding, LockedObligation, ContractReport } from "../schema.js";
import { evaluateCommand, evaluateRegression, type ObligationEvaluation } from "./obligations.js";
import type { EvaluationContext } from "./regression.js";
import type { RuleReplay } from "./rule-replay.js";
import { analyzeWeakening, type WeakeningAnalysis } from "./weakening-analysis.js";
import { ObligationRunner, type ReusableRun } from "./obligation-runner.js";

/** Static analysis blocks the event loop, so it is delayed until the test process has started. */
const ANALYSIS_DELAY_MILLISECONDS = 40;

export interface ContractEvaluation {
  changes: FileChanges;
  evaluations: ObligationEvaluation[];
  /** Both approved and unapproved findings. */
  findings: WeakeningFinding[];
  versionChanges: ContractReport["moves"];
  /** The run of the current tests, by the id of its regression obligation. */
  currentRuns: Map<string, TestRun>;
}

interface EvaluationOptions {
  reusableRun?: ReusableRun;
  mandatoryOnly?: boolean;
  /** Set by a trial, which has already scanned its upgrade. */
  skipScan?: boolean;
  /** The environment that the baseline ran in, if it still exists. */
  baselineEnvironment?: Environment;
  /** Called while the first test run is in progress. */
  duringFirstRun?: () => void;
}

/** Evaluates the workspace's copy against `activeRevision`. The changes are analyzed while the tests run. */
export async function evaluateContract(
  workspace: ContractWorkspace,
  activeRevision: ActiveRevision,
  options: EvaluationOptions = {},
): Promise<ContractEvaluation> {
  const { revision } = activeRevision;
  const obligations = revision.obligations.filter(({ mandatory }) => mandatory || !options.mandatoryOnly);
  const changes = await FileChanges.compute(activeRevision, workspace.copy);
  const versionChanges = findVersionChanges(revision.installed, workspace.environment.freeze);
  const runner = new ObligationRunner(workspace, revision, options.reusableRun);
  const replay = await openReplay(workspace, changes, versionChanges);
  try {
    const [currentRuns, analysis] = await Promise.all([
      runSuites(obligations, runner, changes),
      setTimeout(ANALYSIS_DELAY_MILLISECONDS)
        .then(() => analyzeWeakening(changes, workspace.environment.pythonVersion, replay))
        .finally(options.duringFirstRun),
    ]);
    const context: EvaluationContext = {
      changes,
      analysis,
      runner,
      replay,
      lockedOverlay: await changes.createLockedOverlay(createRestorePredicate(changes, analysis)),
    };
    const evaluations: ObligationEvaluation[] = [];
    for (const obligation of obligations) {
      const currentRun = currentRuns.get(obligation.id);
      evaluations.push(
        await (currentRun ? evaluateRegression(obligation, currentRun, context) : evaluateCommand(obligation, context)),
      );
    }
    const runFindings = evaluations.flatMap(({ result, findings = [] }) => (result.mandatory ? findings : []));
    const findings = [
      ...new Map([...analysis.findings, ...runFindings].map((finding) => [finding.id, finding])).values(),
    ];
    const { version: baselineVersion = workspace.environment.pythonVersion } = revision.baselinePython ?? {};
    if (!options.skipScan && (versionChanges.length > 0 || baselineVersion !== workspace.environment.pythonVersion)) {
      workspace.onProgress?.({ step: "Scanning for breaking changes" });
      const { findBreakingChanges } = await import("./breaking-changes.js");
      const { baselineEnvironment } = options;
      const runs = [...currentRuns.values()];
      const regressions = evaluations.flatMap(({ tests }) => tests?.broken ?? []);
      findings.push(
        ...(await findBreakingChanges({ workspace, revision, versionChanges, baselineEnvironment, runs, regressions })),
      );
    }
    return { changes, evaluations, findings, versionChanges, currentRuns };
  } finally {
    replay?.close();
  }
}

async function runSuites(
  obligations: readonly LockedObligation[],
  runner: ObligationRunner,
  changes: FileChanges,
): Promise<Map<string, TestRun>> {
  const runs = new Map<string, TestRun>();
  for (const obligation of obligations.filter(({ kind }) => kind === "regression")) {
    const externalOverlay = await changes.createLockedOverlay(
      (file) =>
        file.includes(`${EXTERNAL_FILES_DIRECTORY}/`) &&
        obligation.protected?.includes(EXTERNAL_FILES_DIRECTORY) === true,
    );
    runs.set(
      obligation.id,
      await changes.withOverlay(externalOverlay, () => runner.runOrReuse(obligation, "Running the tests")),
    );
  }
  return runs;
}

/**
 * Selects the files to restore for the locked run: protected files, and pytest's settings if their change is
 * unapproved.
 */
function createRestorePredicate(
  { protectedFiles, activeRevision, paths }: FileChanges,
  { findings }: WeakeningAnalysis,
): (file: string) => boolean {
  const isUnapprovedOptionChange = ({ id, kind }: WeakeningFinding): boolean =>
    kind === "pytest_options" && !activeRevision.approved.includes(id);
  const restoresSettings = findings.some(isUnapprovedOptionChange);
  const changedPaths = new Set(paths);
  return (file) =>
    changedPaths.has(file) && (protectedFiles.isProtected(file) || (restoresSettings && isConfigurationFile(file)));
}

/** Returns undefined unless the change includes both an upgrade and an edit of a locked test. */
export async function openReplay(
  workspace: ContractWorkspace,
  changes: FileChanges,
  versionChanges: ContractReport["moves"],
): Promise<RuleReplay | undefined> {
  const { protectedFiles, activeRevision } = changes;
  const isEditedTest = (file: string): boolean =>
    isPythonFile(file) && protectedFiles.isProtected(file) && file in activeRevision.revision.files;
  if (!versionChanges.some(({ from, to }) => from && to) || !changes.paths.some(isEditedTest)) return undefined;
  workspace.onProgress?.({ step: "Replaying the rules on the locked tests" });
  const { RuleReplay } = await import("./rule-replay.js");
  return RuleReplay.open(workspace, changes, versionChanges);
}

function findVersionChanges(before: Record<string, string>, after: Record<string, string>): ContractReport["moves"] {
  return Object.keys({ ...before, ...after })
    .filter((name) => before[name] !== after[name])
    .sort()
    .map((name) => ({ name, from: before[name] ?? null, to: after[name] ?? null }));
}
