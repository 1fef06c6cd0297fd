import path from "node:path";
import { toErrorInfo, UptrialError } from "../api/errors.js";
import {
  applyTrial,
  formatEnvironmentUpdate,
  formatMarkdownReport,
  getReportPath,
  getTrialConsentDetails,
  installUv,
  planTrial,
  readConfiguredBackend,
  readTrial,
  runTrial,
  validateApplyTarget,
} from "../api/trials.js";
import type { ApplyTarget, TrialRecord, TrialRequest, UpgradeTarget, Verdict } from "../api/types.js";
import { promptForConfirmation, requireConsent } from "./consent.js";
import { EXIT_CODES } from "./exit.js";
import { createInterruptSignal, type CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { createProgressRenderer } from "./progress.js";
import { formatTrialSummary } from "./trial-summary.js";

export interface ApplyOptions extends CommonOptions {
  apply?: boolean;
  branch?: string | true;
  unverified?: boolean;
  acceptChanges?: boolean;
}

export interface TryOptions extends ApplyOptions, Omit<TrialRequest, "targets" | "noFix" | "agent"> {
  agent?: TrialRequest["agent"] | false;
  yes?: boolean;
  fix: boolean;
  security?: boolean;
  /** Not part of the request: `addSandboxOption` has applied it. */
  sandbox?: string;
}

const EXIT_CODE_BY_VERDICT: Record<Verdict, number> = {
  pass: EXIT_CODES.ok,
  fail: EXIT_CODES.failed,
  conflict: EXIT_CODES.conflict,
  inconclusive: EXIT_CODES.inconclusive,
};

export async function tryUpgrade(targets: UpgradeTarget[], options: TryOptions): Promise<void> {
  const { repo, json, yes, fix, apply, branch, security, ...requestOptions } = options;
  if (options.agent && apply)
    throw new UptrialError(
      "usage",
      "--agent cannot be combined with --apply.",
      "Use --branch: a model's edits are committed only to a branch.",
    );
  if (security && targets.length > 0)
    throw new UptrialError("usage", "--security cannot be combined with package names.", "Omit the names.");
  if (options.bisect && (targets.length !== 1 || targets[0]?.name.toLowerCase() === "python"))
    throw new UptrialError(
      "usage",
      "--bisect requires exactly one package.",
      "For example: uptrial try numpy --bisect",
    );
  if (security) requestOptions.all = true;
  const agent = options.agent ?? (fix && !apply && (await readConfiguredBackend()));
  delete requestOptions.sandbox;
  const request: TrialRequest = { ...requestOptions, targets, noFix: !fix, agent: agent || undefined };
  const plan = await withUvInstallPrompt(() => planTrial(repo, request));
  const applyTarget = apply || branch ? toApplyTarget(options) : undefined;
  if (applyTarget) await validateApplyTarget(plan, request, applyTarget);
  await requireConsent(yes, getTrialConsentDetails(plan));
  if (security) {
    const { confirmAdvisoryQuery } = await import("./upgrade-plan.js");
    request.advisoryPackages = Object.keys((await confirmAdvisoryQuery(plan.project, plan.interpreter, yes)).versions);
  }

  // Files may change while the prompt waits, so the plan is reused only with --yes.
  const approvedPlan = yes ? plan : undefined;
  const signal = createInterruptSignal();
  const progress = createProgressRenderer();
  const trial = await runTrial(repo, request, { plan: approvedPlan, signal, emit: progress.emit }).finally(
    progress.stop,
  );
  process.exitCode = EXIT_CODE_BY_VERDICT[trial.verdict];
  if (!applyTarget || trial.verdict !== "pass" || signal.aborted) return printTrial(trial, { repo, json });
  const appliedTrial = await applyTrial(repo, trial.id, applyTarget).catch(async (error: unknown) => {
    if (!json) await printTrial(trial, { repo });
    throw error;
  });
  await printTrial(appliedTrial, { repo, json, apply });
}

export async function showTrial(
  id: string | undefined,
  options: CommonOptions & { markdown?: boolean },
): Promise<void> {
  const trial = await readTrial(options.repo, id);
  if (options.markdown) print(formatMarkdownReport(trial));
  else await printTrial(trial, options);
}

export async function runLandCommand(id: string, options: ApplyOptions): Promise<void> {
  await printTrial(await applyTrial(options.repo, id, toApplyTarget(options)), options);
}

function toApplyTarget({ apply, branch, unverified, acceptChanges }: ApplyOptions): ApplyTarget {
  return apply
    ? { to: "workingTree", acceptChanges }
    : { to: "branch", name: typeof branch === "string" ? branch : undefined, unverified, acceptChanges };
}

async function withUvInstallPrompt<T>(operation: () => Promise<T>): Promise<T> {
  try {
    return await operation();
  } catch (error) {
    const isUvMissing = toErrorInfo(error)?.kind === "missing_uv";
    if (
      !isUvMissing ||
      !(await promptForConfirmation(
        "Uptrial needs uv, which was not found. Install it with pip, into Uptrial's cache?",
      ))
    )
      throw error;
    await installUv();
    return operation();
  }
}

async function printTrial(trial: TrialRecord, { repo, json, apply }: ApplyOptions): Promise<void> {
  if (json) return printJson(trial);
  const absolutePath = await getReportPath(repo, trial.id);
  const relativePath = path.relative(process.cwd(), absolutePath);
  const updateCommand = apply || trial.branch ? await formatEnvironmentUpdate(repo, trial) : undefined;
  print(
    formatTrialSummary(
      trial,
      relativePath.startsWith("..") ? absolutePath : relativePath,
      Boolean(apply),
      updateCommand,
    ),
  );
}
