import type { RunComparison, TestRun, TestChange } from "../../test-runs/types.js";
import { formatCount, getFirstLine, formatList } from "../../system/text-format.js";
import { getTestFilePath } from "./test-file-index.js";
import { containsPath } from "../definition/protected-files.js";
import type { WeakeningFinding, LockedObligation, ObligationResult } from "../schema.js";
import { evaluateSuite, type EvaluationContext } from "./regression.js";

const MAX_OUTPUT_CHARACTERS = 2000;
/** pytest's exit code when it finds no test. */
const NO_TESTS_COLLECTED = 5;

export const NO_TESTS: RunComparison = { passedBefore: 0, held: [], broken: [], flaky: [], fixed: [], unblamed: [] };

export interface ObligationEvaluation {
  result: ObligationResult;
  tests?: RunComparison;
  findings?: WeakeningFinding[];
}

type Decision = Pick<ObligationResult, "outcome" | "detail" | "output">;

/** `currentRun` is the obligation's run on the copy without an overlay. */
export async function evaluateRegression(
  obligation: LockedObligation,
  currentRun: TestRun,
  context: EvaluationContext,
): Promise<ObligationEvaluation> {
  const { tests: baselineTests = [], exitCode, doubt: baselineWarning } = obligation.baseline ?? {};
  const { obligations } = context.changes.activeRevision.revision;
  const hasResults = baselineTests.length > 0 || currentRun.tests.length > 0 || exitCode === NO_TESTS_COLLECTED;
  if (!hasResults) return createEvaluation(obligation, await evaluateSuiteByExitCode(obligation, currentRun, context));
  const { tests, findings } = await evaluateSuite(obligation, currentRun, context);
  const decideOutcome = (): Decision => {
    if (tests.broken.length > 0)
      return {
        outcome: "unmet",
        detail: `${formatCount(tests.broken.length, "test")} regressed: ${formatTestNames(tests.broken)}.`,
      };
    if (baselineWarning) return createUnknownDecision(`The baseline is unreliable: ${baselineWarning}`);
    if (tests.passedBefore > 0)
      return { outcome: "met", detail: `${formatCount(tests.held.length, "test still passes", "tests still pass")}.` };
    // A project may have no passing test before its first task.
    const hasTask = obligations.some(({ kind, mandatory }) => kind === "acceptance" && mandatory);
    return hasTask
      ? { outcome: "met", detail: "No test passed in the baseline." }
      : createUnknownDecision("No test passed in the baseline.", currentRun);
  };
  return { ...createEvaluation(obligation, decideOutcome()), tests, findings };
}

/** An acceptance test runs with all locked tests restored. A check runs with only its `protected` files restored. */
export async function evaluateCommand(
  obligation: LockedObligation,
  context: EvaluationContext,
): Promise<ObligationEvaluation> {
  const { changes, runner, replay, analysis } = context;
  const protectedOverlay = await changes.createLockedOverlay(
    (file) => obligation.protected !== undefined && containsPath(obligation.protected, file),
  );
  const overlay =
    obligation.kind === "acceptance"
      ? new Map([...context.lockedOverlay, ...protectedOverlay, ...(replay?.overlay ?? [])])
      : protectedOverlay;
  const relatedFindings = analysis.findings.filter(({ path, tests }) =>
    [path, ...tests].some((name) => protectedOverlay.has(getTestFilePath(name))),
  );
  const usesApprovedFiles =
    relatedFindings.length > 0 && relatedFindings.every(({ id }) => changes.activeRevision.approved.includes(id));
  const run = await changes.withOverlay(usesApprovedFiles ? new Map<string, Buffer | null>() : overlay, () =>
    runner.run(obligation, `Running ${obligation.id}`),
  );
  if (obligation.kind === "check" || run.tests.length === 0)
    return createEvaluation(obligation, evaluateExitCode(obligation, run));

  const results = run.tests.map(({ id, outcome, error, frames, output }): TestChange => ({
    id,
    before: "missing",
    after: outcome,
    error,
    frames,
    output,
  }));
  const [passed, broken] = [
    results.filter(({ after }) => after === "passed"),
    results.filter(({ after }) => after !== "passed"),
  ];
  const decision: Decision =
    broken.length > 0
      ? {
          outcome: "unmet",
          detail: `${formatCount(broken.length, "acceptance test")} did not pass: ${formatTestNames(broken)}.`,
        }
      : run.ending === "finished"
        ? { outcome: "met", detail: `${formatCount(passed.length, "acceptance test")} passed.` }
        : createUnknownDecision("The test run crashed or timed out.", run);
  return {
    ...createEvaluation(obligation, decision),
    tests: { ...NO_TESTS, broken },
  };
}

/** Evaluates a suite that reports an exit code but no per-test results. */
async function evaluateSuiteByExitCode(
  obligation: LockedObligation,
  currentRun: TestRun,
  { changes, lockedOverlay, runner }: EvaluationContext,
): Promise<Decision> {
  if (obligation.baseline?.exitCode !== 0)
    return createUnknownDecision(
      "The command failed in the baseline, and reports no per-test results to compare.",
      currentRun,
    );
  if (lockedOverlay.size === 0 || currentRun.exitCode !== 0) return evaluateExitCode(obligation, currentRun);
  return evaluateExitCode(
    obligation,
    await changes.withOverlay(lockedOverlay, () => runner.run(obligation, "Running the locked tests")),
  );
}

function evaluateExitCode({ command, kind }: LockedObligation, run: TestRun): Decision {
  if (run.ending === "timed_out") return createUnknownDecision("The command timed out.", run);
  if (run.exitCode !== 0) {
    const cause = getFirstLine(run.failures[0]?.error ?? "");
    const detail = `${run.exitCode === undefined ? "The command crashed" : `The command exited with code ${run.exitCode}`}${cause && `: ${cause}`}.`;
    return { outcome: "unmet", detail, output: run.output.slice(-MAX_OUTPUT_CHARACTERS) };
  }
  const expectsTestResults = kind !== "check" && command.some((argument) => /\{junit\}|^py\.?test$/.test(argument));
  return expectsTestResults
    ? createUnknownDecision("The command exited with code 0, but reported no test.", run)
    : { outcome: "met", detail: "The command exited with code 0." };
}

function createUnknownDecision(detail: string, run?: TestRun): Decision {
  return { outcome: "unknown", detail, output: run?.output.slice(-MAX_OUTPUT_CHARACTERS) };
}

function createEvaluation({ id, kind, mandatory }: LockedObligation, decision: Decision): ObligationEvaluation {
  return { result: { id, kind, mandatory, ...decision } };
}

function formatTestNames(tests: readonly TestChange[]): string {
  return formatList(
    tests.map(({ id }) => id.split("::").slice(1).join("::") || id),
    3,
  );
}
