import { UptrialError } from "../../api/errors.js";
import {
  createFilePatch,
  getSandboxConsentDetails,
  getShellCommand,
  joinCommandLine,
  planTrialSide,
  TrialSideSession,
  type SidePlan,
  type TrialSide,
} from "../../api/exec.js";
import { requireConsent } from "../consent.js";
import { EXIT_CODES } from "../exit.js";
import { createInterruptSignal } from "../options.js";
import { print, printToStderr } from "../output.js";

export interface ExecOptions {
  repo: string;
  side: TrialSide | "both";
  yes?: boolean;
}

/** A shell's exit code after SIGINT. The launcher does not report which signal ended a process. */
const SIGNALLED_EXIT_CODE = 130;

/** Opens a shell if `argv` is empty. */
export async function runExecCommand(
  id: string | undefined,
  argv: string[],
  { repo, side, yes }: ExecOptions,
): Promise<void> {
  if (side === "both" && argv.length === 0)
    throw new UptrialError("usage", "--side both requires a command.", "Specify it after --.");
  const plan = await planTrialSide(repo, id, side === "both" ? "after" : side);
  const baselinePlan = side === "both" ? await planTrialSide(repo, plan.trial.id, "before") : undefined;
  const command = argv.length > 0 ? argv : getShellCommand();
  await requireConsent(yes, {
    Interpreter: `Python ${plan.interpreter.version} (${plan.interpreter.path})`,
    Setup: plan.setupCommand?.display,
    Command: joinCommandLine(command),
    Variables: plan.source.envFile,
    ...getSandboxConsentDetails(plan.sandbox),
  });
  const signal = createInterruptSignal();
  if (baselinePlan) {
    process.exitCode = await compareSides(baselinePlan, plan, command, signal);
    return;
  }
  await using session = await TrialSideSession.open(plan, signal);
  if (argv.length === 0)
    printToStderr(
      `This shell is in a temporary copy of trial ${plan.trial.id} (${side}). Edits are discarded on exit.`,
    );
  // The terminal sends Ctrl+C to the command too, and a REPL or a debugger handles it without exiting.
  if (process.stdin.isTTY) process.removeAllListeners("SIGINT").on("SIGINT", () => undefined);
  process.exitCode = (await session.runCommand(command, { inheritsStdio: true })).exitCode ?? SIGNALLED_EXIT_CODE;
}

/** Prints a diff of the outputs, or the output if it is the same on both sides. Returns the exit code. */
async function compareSides(
  baselinePlan: SidePlan,
  upgradedPlan: SidePlan,
  argv: string[],
  signal: AbortSignal,
): Promise<number> {
  const captureOutput = async (plan: SidePlan): Promise<{ text: string; exitCode: number }> => {
    await using session = await TrialSideSession.open(plan, signal);
    const { stdout, stderr, exitCode = SIGNALLED_EXIT_CODE } = await session.runCommand(argv);
    return { text: session.normalizePaths(stdout + stderr).replaceAll("\r\n", "\n"), exitCode };
  };
  const before = await captureOutput(baselinePlan);
  const after = await captureOutput(upgradedPlan);
  if (before.text === after.text && before.exitCode === after.exitCode) {
    printToStderr("The output is the same on both sides.");
    if (after.text) print(after.text.trimEnd());
    return after.exitCode;
  }
  if (before.text !== after.text) print(createFilePatch("output", before.text, after.text).trimEnd());
  if (before.exitCode !== after.exitCode)
    printToStderr(`The exit code changed from ${before.exitCode} to ${after.exitCode}.`);
  return EXIT_CODES.failed;
}
