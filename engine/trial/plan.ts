import path from "node:path";
import type { Backend } from "../agent/backends/backend.js";
import { openBackend } from "../agent/backends/registry.js";
import { formatAgentConsentText } from "../agent/consent-text.js";
import { findInterpreter } from "../environments/interpreters/selection.js";
import type { Interpreter } from "../environments/types.js";
import { normalizeName } from "../project/requirements/package-name.js";
import { locateProject, readProject, type Project } from "../project/project.js";
import { chooseTestCommand, type TestCommand } from "../test-runs/command/test-command.js";
import { parseSetupCommand, type SetupCommand } from "../test-runs/command/setup-command.js";
import { createTestRedactor } from "../test-runs/redaction.js";
import type { Redactor } from "../system/redaction/redactor.js";
import { readSourceTree, type SourceTree } from "../workspace/source-tree.js";
import type { ProjectLocation } from "../system/git/git.js";
import { UptrialError } from "../system/errors.js";
import { resolveTrialBase, type TrialBase } from "./continuation/base.js";
import type { TrialRequest } from "./storage/trial-schema.js";
import type { NextStep } from "../system/next-actions.js";
import { getSandboxConsentDetails } from "../system/sandbox/sandbox.js";
import type { Sandbox } from "../system/sandbox/types.js";
import { openTrialSandbox } from "./continuation/trial-sandbox.js";

/** What a trial would run, shown to the user for consent. Creating a plan runs no project code. */
export interface TrialPlan {
  location: ProjectLocation;
  project: Project;
  source: SourceTree;
  /** Undefined if the baseline is `source` itself. */
  base: TrialBase | undefined;
  /** The baseline's interpreter. */
  interpreter: Interpreter;
  /** The interpreter's version and path, for display. */
  python: string;
  /** The test command that the request or the settings specify. Undefined if it is detected. */
  commandLine: string | undefined;
  setupCommand: SetupCommand | undefined;
  command: TestCommand;
  envFile: string | undefined;
  sandbox: Sandbox;
  isDirty: boolean;
  backend: Backend | undefined;
  /** Describes the data that the agent will send, and its recipient. */
  agentConsentText: string | undefined;
}

export async function planTrial(directory: string, request: TrialRequest, editorBackend?: Backend): Promise<TrialPlan> {
  validateRequest(request);
  const location = await locateProject(directory);
  const project = await readProject(location);
  const { settings } = project;
  const [projectInterpreter, source, backend] = await Promise.all([
    findInterpreter(project, request.python ?? settings.python),
    readSourceTree(location, { rev: request.rev, copy: settings.copy, envFile: request.envFile }),
    request.agent && !request.noFix ? openBackend(request.agent, editorBackend) : undefined,
  ]);
  const base = await resolveTrialBase(project, request, source, projectInterpreter);
  if (!base && !request.all && request.targets.length === 0)
    throw new UptrialError("usage", "A trial requires package names, --all or --base.", { code: "specifyTargets" });
  const interpreter = base?.interpreter ?? projectInterpreter;
  // A change must not select the tests that verify it.
  const commandLine = request.testCommand ?? base?.project.settings.testCommand ?? settings.testCommand;
  const [command, sandbox] = await Promise.all([
    chooseTestCommand(path.join(location.root, location.folder), {
      commandLine,
      pytestArgs: request.pytestArgs,
      pythonVersion: interpreter.version,
    }),
    openTrialSandbox(source, project, base),
  ]);
  return {
    location,
    project,
    source,
    base,
    interpreter,
    python: `Python ${interpreter.version} (${interpreter.path})`,
    commandLine,
    command,
    setupCommand: parseSetupCommand(request.setupCommand ?? settings.setupCommand),
    envFile: source.envFile,
    sandbox,
    isDirty: source.dirty,
    backend,
    agentConsentText: backend && formatAgentConsentText(backend.recipient, request.maxAsks),
  };
}

/** Returns a redactor for the secrets of both sides. */
export function createTrialRedactor({ source, base, command, setupCommand }: TrialPlan): Redactor {
  const sources = base ? [base.source, source] : [source];
  const envFiles = {
    variables: { ...base?.source.variables, ...source.variables },
    secrets: sources.flatMap(({ secrets }) => secrets),
    privateFiles: new Map(
      sources.flatMap(({ privateFiles }) => [...privateFiles.values()]).map((bytes, index) => [String(index), bytes]),
    ),
  };
  const baseCommand = { argv: [], variables: base?.source.variables };
  return createTestRedactor(envFiles, [command, { argv: setupCommand?.argv ?? [] }, baseCommand]);
}

export function isPythonTarget({ name }: { name: string }): boolean {
  return normalizeName(name) === "python";
}

export function getTrialConsentDetails(plan: TrialPlan): Record<string, string | undefined> {
  return {
    Base: plan.base?.commit.slice(0, 12),
    Interpreter: plan.python,
    Setup: plan.setupCommand?.display,
    Tests: plan.command.display,
    Variables: plan.envFile,
    ...getSandboxConsentDetails(plan.sandbox),
    Agent: plan.agentConsentText,
  };
}

function validateRequest({ targets, all, from, asOf, base }: TrialRequest): void {
  const throwUsageError = (message: string, nextStep: NextStep): never => {
    throw new UptrialError("usage", message, nextStep);
  };
  const names = targets.map((target) => normalizeName(target.name));
  if (all && base !== undefined)
    throwUsageError(
      "--all cannot be combined with --base.",
      "Omit --all: --base tests the upgrades that the branch has.",
    );
  if (all && !targets.every(isPythonTarget))
    throwUsageError("A trial requires either package names or --all, but not both.", { code: "specifyTargets" });
  if (new Set(names).size < names.length)
    throwUsageError("A package is specified more than once.", "Remove the duplicate.");
  if (from !== undefined && targets.length !== 1)
    throwUsageError("--from requires exactly one package.", "Specify one package, or omit the option.");
  if (targets.some((target) => isPythonTarget(target) && target.version === undefined)) {
    throwUsageError("An upgrade of Python requires a target version.", { code: "specifyPythonVersion" });
  }
  if (asOf !== undefined && !(/^\d{4}-\d\d-\d\d/.test(asOf) && Date.parse(asOf))) {
    throwUsageError(`"${asOf}" is not a valid date.`, "Use the format YYYY-MM-DD.");
  }
}
