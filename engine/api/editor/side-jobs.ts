// Jobs that run in one side of a stored trial.
import { getSandboxConsentDetails } from "../../system/sandbox/sandbox.js";
import { debugTests } from "../../trial/continuation/debugging.js";
import {
  getShellCommand,
  planTrialSide,
  TrialSideSession,
  type SidePlan,
  type TrialSide,
} from "../../trial/continuation/exec.js";
import { RegressionRunner, runSelectedTests } from "../../trial/continuation/rerun.js";
import type { JobContext } from "./jobs.js";

export interface SideInput {
  directory: string;
  /** The trial's id. */
  id: string;
  side: TrialSide;
}

/** Runs `testIds` under pdb, or opens a shell if there are none. */
export interface TerminalInput extends SideInput {
  testIds?: string[];
}

const OUTPUT_TAIL_LENGTH = 4000;

/** Requests consent to what `runTerminalJob` would run, which has no connection to the editor. */
export async function runConsentJob(input: SideInput, context: JobContext): Promise<void> {
  await requireConsent(await planSide(input), context);
}

/** Reruns each list of tests that the editor sends, until it sends null. */
export async function runRerunJob(input: SideInput, context: JobContext): Promise<void> {
  const { host, signal } = context;
  await using runner = new RegressionRunner(async () => requireConsent(await planSide(input), context), signal);
  let testIds = await host.nextRerun(null, signal);
  while (testIds) testIds = await host.nextRerun(await runner.rerunTests(testIds), signal);
}

/**
 * Returns the end of the run's output, or null without running anything if the sandbox hides the debugger's port.
 * `packagePath` is the directory of the debugpy package.
 */
export async function runDebugJob(
  { testIds, packagePath, ...input }: SideInput & { testIds: string[]; packagePath: string },
  context: JobContext,
): Promise<string | null> {
  const { host, signal } = context;
  const plan = await planSide(input);
  if (plan.sandbox.mode === "strict") return null;
  await using session = await TrialSideSession.open(await requireConsent(plan, context), signal);
  const { output } = await debugTests(session, testIds, packagePath, (target) => host.attachDebugger(target, signal));
  return output.slice(-OUTPUT_TAIL_LENGTH);
}

/** Uses this process's terminal. The caller must have obtained the user's consent. */
export async function runTerminalJob({ testIds, ...input }: TerminalInput, signal: AbortSignal): Promise<void> {
  await using session = await TrialSideSession.open(await planSide(input), signal);
  if (!testIds) return void (await session.runCommand(getShellCommand(), { inheritsStdio: true }));
  await session.workspace.copy.saveCheckpoint();
  await runSelectedTests(session, testIds, { name: "pdb" });
}

function planSide({ directory, id, side }: SideInput): Promise<SidePlan> {
  return planTrialSide(directory, id, side, { preferWorkingTree: true });
}

async function requireConsent(plan: SidePlan, { host, signal }: JobContext): Promise<SidePlan> {
  const { interpreter, setupCommand, testCommand, source } = plan;
  // The same details as a trial's, so that consent which the user stored for it applies.
  const details = {
    Interpreter: `Python ${interpreter.version} (${interpreter.path})`,
    Setup: setupCommand?.display,
    Tests: testCommand.display,
    Variables: source.envFile,
    ...getSandboxConsentDetails(plan.sandbox),
  };
  await host.consent(details, signal);
  return plan;
}
