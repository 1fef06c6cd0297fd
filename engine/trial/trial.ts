import type { Backend } from "../agent/backends/backend.js";
import { AgentSession } from "../agent/session.js";
import type { Environment, UpgradeTarget } from "../environments/types.js";
import { findPredecessor, preloadPacks } from "../packs/load.js";
import { getPackFiles } from "../scan/prepare-upgrades.js";
import { normalizeName } from "../project/requirements/package-name.js";
import { decodeSource } from "../python/syntax/source-file.js";
import { createFilePatch } from "../system/diffs.js";
import { computeSha256 } from "../system/files.js";
import { UptrialError } from "../system/errors.js";
import { redactBySchema } from "../system/redaction/redaction-schema.js";
import { REDACTED, type Redactor } from "../system/redaction/redactor.js";
import { formatCount, formatList } from "../system/text-format.js";
import { getBuildDenialNotes } from "../test-runs/sandbox/denial-format.js";
import { findBuildDenials } from "../test-runs/sandbox/denials.js";
import type { TrialEventListener } from "./events.js";
import { tryNamedUpgrades } from "./upgrade-all/named-upgrades.js";
import { tryAllUpgrades } from "./upgrade-all/upgrade-all.js";
import { createTrialId, saveTrialArtifacts, type EditedFile } from "./storage/trial-store.js";
import { dropStaleWarnings } from "./continuation/base-run.js";
import { EventReporter } from "./event-reporter.js";
import { createTrialOutcome, type TrialOutcome } from "./run-attempt.js";
import { createTrialRedactor, isPythonTarget, planTrial, type TrialPlan } from "./plan.js";
import { TRIAL_FORMAT_VERSION, type TrialRecord, type TrialRequest } from "./storage/trial-schema.js";
import { TRIAL_REDACTION } from "./redaction.js";
import { createInconclusiveVerdict } from "./verdict.js";
import { TrialContext, type TrialContextOptions } from "./trial-context.js";
import type { NextStep } from "../system/next-actions.js";
import { getSandboxNotes } from "../system/sandbox/sandbox.js";

export interface TrialOptions {
  /** Aborting ends the trial as inconclusive, with the reason `cancelled`. */
  signal: AbortSignal;
  emit: TrialEventListener;
  /** The plan that the user consented to, if the caller has it. */
  plan?: TrialPlan;
  /** The editor's language models, for `request.agent === "editor"`. */
  editorBackend?: Backend;
}

/** Runs a trial and saves its artifacts. The caller must have obtained the user's consent. */
export async function runTrial(directory: string, request: TrialRequest, options: TrialOptions): Promise<TrialRecord> {
  // A stored trial's request is redacted, and repeating it would run the tests with other settings.
  if (request.testCommand?.includes(REDACTED)) {
    const message = `The test command contains ${REDACTED} instead of a secret.`;
    throw new UptrialError("usage", message, "Enter the command again, with its values.");
  }
  const startTime = new Date();
  const plan = options.plan ?? (await planTrial(directory, request, options.editorBackend));
  const { location, source } = plan;
  const reporter = new EventReporter(options.emit, createTrialRedactor(plan));
  const agent = plan.backend && new AgentSession(plan.backend, { maxAsks: request.maxAsks, redact: reporter.redact });
  const { files, ...outcome } = await executeTrial({ plan, request, reporter, agent }, options.signal).catch(
    (error: unknown) => {
      if (options.signal.aborted)
        return createTrialOutcome(
          createInconclusiveVerdict(
            "cancelled",
            "The trial was cancelled, and nothing was changed.",
            "Run the trial again.",
          ),
        );
      throw error instanceof UptrialError ? redactError(error, reporter.redact) : error;
    },
  );

  const notes = [
    ...new Set([...reporter.notes, ...outcome.notes, ...getSandboxNotes(plan.sandbox), ...(agent?.getNotes() ?? [])]),
  ];
  const unredactedFields = {
    weakening: [] as TrialRecord["weakening"],
    ...outcome,
    request,
    notes,
    testCommand: plan.command.display,
    agent: agent?.createRecord(outcome.edits) ?? null,
  };
  const trial: TrialRecord = {
    format: TRIAL_FORMAT_VERSION,
    id: createTrialId(startTime),
    startedAt: startTime.toISOString(),
    seconds: Math.round((Date.now() - startTime.getTime()) / 100) / 10,
    folder: location.folder,
    tree: source.tree,
    commit: source.commit,
    base: plan.base?.commit,
    python: plan.interpreter.version,
    sandbox: plan.sandbox.mode,
    ...redactBySchema(unredactedFields, TRIAL_REDACTION, reporter.redact),
    files: files.map(({ path, before, after }) => ({
      path,
      before: before && computeSha256(before),
      after: computeSha256(after),
    })),
    branch: null,
  };
  const patch = files.map((file) => createRedactedPatch(file, reporter.redact)).join("");
  await saveTrialArtifacts(location, trial, files, { ...reporter.attachments, "changes.patch": patch });
  options.emit({ type: "finished", trial });
  return trial;
}

async function executeTrial(options: TrialContextOptions, signal: AbortSignal): Promise<TrialOutcome> {
  const { plan, reporter } = options;
  await using context = await reporter.runStage(
    "copy",
    () => TrialContext.open(options, { baseline: plan.base?.source ?? plan.source, candidate: plan.source }, signal),
    ({ newCopy }) => formatCount(newCopy.files.length, "file"),
  );
  const { excludedPaths } = context.newCopy;
  if (excludedPaths.length > 0)
    reporter.addNotes(
      `Excluded from the temporary copy (external links, devices, nested repositories, virtual environments or oversized files): ${formatList(excludedPaths, 20)}.`,
    );
  const outcome = await tryRequestedUpgrades(context);
  if (outcome.reason === "install_failed") {
    const denials = findBuildDenials(outcome.detail ?? "", { sandbox: plan.sandbox, copy: context.newCopy });
    reporter.addNotes(...getBuildDenialNotes(denials));
  }
  return outcome;
}

async function tryRequestedUpgrades(context: TrialContext): Promise<TrialOutcome> {
  const { plan, request, reporter } = context;
  const baselineVersions = request.targets
    .filter((target) => request.from && !isPythonTarget(target))
    .map(({ name }) => ({ name, version: request.from }));
  void preloadPacks(request.targets.map(({ name }) => name));
  const before = await reporter.runStage(
    "environmentBefore",
    () => context.installBaseline(baselineVersions),
    (result) =>
      result.ok ? formatCount(Object.keys(result.environment.freeze).length, "package") : { failed: "did not install" },
  );
  if (!before.ok) {
    const nextStep: NextStep = { code: "fixInstallation" };
    return createTrialOutcome(createInconclusiveVerdict("install_failed", before.message, nextStep, before.detail));
  }
  reporter.addNotes(...before.notes);
  reporter.attachFreeze("before", before.environment);
  const baselineState = {
    before,
    baseline: context.baseline.addBackgroundTask(
      context.startBaseline(before.environment).then((run) => dropStaleWarnings(run, context)),
    ),
  };
  if (request.all) return tryAllUpgrades(context, baselineState);
  const targets = request.targets.map((target) => withReplacedPackage(target, plan, before.environment));
  return tryNamedUpgrades(context, baselineState, await Promise.all(targets));
}

/** Sets `replaces` if `target` is the replacement for an installed package, as pypdf is of PyPDF2. */
async function withReplacedPackage(
  target: UpgradeTarget,
  plan: TrialPlan,
  { freeze }: Environment,
): Promise<UpgradeTarget> {
  const name = normalizeName(target.name);
  const replaces = name in freeze ? undefined : await findPredecessor(name, getPackFiles(plan.project));
  return replaces !== undefined && replaces in freeze ? { ...target, replaces } : target;
}

function redactError({ errorInfo }: UptrialError, redact: Redactor): UptrialError {
  return new UptrialError(errorInfo.kind, redact(errorInfo.message), errorInfo.nextAction ?? redact(errorInfo.next));
}

/** `path` is not redacted, although a directory name may also be a value in `.env`. */
function createRedactedPatch({ path, before, after }: EditedFile, redact: Redactor): string {
  const toRedactedText = (bytes: Buffer): string => redact(decodeSource(bytes).text);
  return createFilePatch(path, before && toRedactedText(before), toRedactedText(after));
}
