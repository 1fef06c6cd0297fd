import path from "node:path";
import type { BaselineEnvironment, BaselineEnvironmentOptions } from "../environments/baseline-environment.js";
import { locateProject, readProject, type Project } from "../project/project.js";
import { joinCommandLine } from "../test-runs/command/argv.js";
import { TestWorkspace, type PreparedWorkspace } from "../workspace/test-workspace.js";
import { createTestRedactor } from "../test-runs/redaction.js";
import { parseSetupCommand } from "../test-runs/command/setup-command.js";
import { readSourceTree, type SourceTree } from "../workspace/source-tree.js";
import { UptrialError } from "../system/errors.js";
import { describePython, findInstalledProjectPaths, type InterpreterSelection } from "./interpreter.js";
import type { ContractOptions, Revision } from "./schema.js";
import { getSandboxConsentDetails, getSandboxNotes, getStricterPreference } from "../system/sandbox/sandbox.js";
import type { Sandbox } from "../system/sandbox/types.js";
import { openProjectSandbox } from "../workspace/project-sandbox.js";

export type ContractWorkspace = PreparedWorkspace & Pick<ContractOptions, "onProgress"> & { recordValues?: boolean };

/** The commands to run, and the tree and interpreter to run them on. */
export interface ContractWorkspaceOptions {
  /** The project in the user's checkout. */
  project: Project;
  python: InterpreterSelection;
  definition: Pick<Revision, "suite" | "obligations" | "settings">;
  /** The base's sandbox, which the change must not loosen. Defaults to the one that `definition` configures. */
  sandbox?: Sandbox;
  /** A commit to copy instead of the working tree. */
  rev?: string;
  /**
   * Whether a new environment is resolved from the manifests alone, ignoring the versions in the project's environment.
   */
  fromManifests?: boolean;
  /** The date as of which unpinned versions are resolved. Defaults to the commit date. */
  asOf?: string;
  /** The versions that take precedence over `asOf`. Defaults to those recorded in the commit. */
  upgradedVersions?: Record<string, string>;
  versionOverrides?: BaselineEnvironmentOptions["versionOverrides"];
}

export async function loadProject(directory: string): Promise<Project> {
  return readProject(await locateProject(directory));
}

/** Requests consent, then creates the copy and its environment. `notes` describe how the environment was built. */
export async function openContractWorkspace(
  workspaceOptions: ContractWorkspaceOptions,
  { consent, signal, onProgress }: ContractOptions,
): Promise<ContractWorkspace & AsyncDisposable & { notes: string[] }> {
  const { project, definition, rev } = workspaceOptions;
  const hasTools = definition.suite.tools.every(
    (tool) => tool !== "pytest" || workspaceOptions.python.projectEnvironment?.freeze[tool],
  );
  const python = {
    ...workspaceOptions.python,
    projectEnvironment: hasTools ? workspaceOptions.python.projectEnvironment : undefined,
  };
  const installedPaths =
    python.projectEnvironment && (await findInstalledProjectPaths(python.projectEnvironment, project));
  const source = await readSourceTree(project, {
    rev,
    copy: [...definition.settings.copy, ...(installedPaths?.builtFilePatterns ?? [])],
    excludeRunnerConfiguration: true,
  });
  const sandbox =
    workspaceOptions.sandbox ??
    (await openProjectSandbox(source, {
      ...definition.settings,
      sandbox: getStricterPreference(definition.settings.sandbox, project.settings.sandbox),
    }));
  await consent?.({
    ...(await createConsentDetails(python, definition, source)),
    ...getSandboxConsentDetails(sandbox),
  });

  const redact = createTestRedactor(source, [
    definition.suite,
    { argv: parseSetupCommand(definition.settings.setupCommand)?.argv ?? [] },
    ...definition.obligations.map(({ command }) => ({ argv: command })),
  ]);
  onProgress?.({ step: "Copying the project" });
  const workspace = await TestWorkspace.open(source, rev ? "base" : "contract", {
    project,
    timeoutSeconds: definition.settings.timeout,
    redact,
    sandbox,
    signal,
  });
  const dispose = (): Promise<void> => workspace[Symbol.asyncDispose]();
  try {
    const importPaths = installedPaths?.roots.map((directory) => path.join(workspace.copy.root, directory)) ?? [];
    if (!python.projectEnvironment) onProgress?.({ step: "Installing the dependencies" });
    const { environment, notes } = python.projectEnvironment
      ? { environment: { ...python.projectEnvironment, importPaths }, notes: [] }
      : await buildEnvironment(workspace, workspaceOptions);
    return {
      ...workspace.withEnvironment(environment),
      onProgress,
      notes: [...notes, ...getSandboxNotes(sandbox)],
      [Symbol.asyncDispose]: dispose,
    };
  } catch (error) {
    await dispose();
    throw error;
  }
}

async function createConsentDetails(
  python: InterpreterSelection,
  { suite, obligations, settings }: ContractWorkspaceOptions["definition"],
  { envFile }: SourceTree,
): Promise<Record<string, string | undefined>> {
  const commands = obligations.map(({ id, command }) => [
    `Runs (${id})`,
    command.join() === suite.argv.join() ? suite.display : joinCommandLine(command),
  ]);
  return {
    Interpreter: await describePython(python),
    Setup: parseSetupCommand(settings.setupCommand)?.display,
    ...(Object.fromEntries(commands) as Record<string, string>),
    "Variables from": envFile,
  };
}

async function buildEnvironment(
  workspace: TestWorkspace,
  { python, definition, fromManifests = false, asOf, upgradedVersions, versionOverrides }: ContractWorkspaceOptions,
): Promise<BaselineEnvironment> {
  const { source } = workspace.copy;
  const usesPytest = definition.obligations.some(({ command }) => command.includes("pytest"));
  const baselineEnvironment = await workspace.installBaseline(await python.getBaseInterpreter(), {
    asOf: asOf ?? (source.dirty && fromManifests ? new Date().toISOString() : source.date),
    isAsOfExplicit: fromManifests,
    upgradedVersions: upgradedVersions ?? (source.dirty && fromManifests ? undefined : source.upgradedVersions),
    versionOverrides,
    from: [],
    tools: [...new Set([...definition.suite.tools, ...(usesPytest ? ["pytest"] : [])])],
  });
  if (!baselineEnvironment.ok) {
    const message = workspace.redact(baselineEnvironment.message);
    throw new UptrialError("unscannable", message, { code: "fixManifests" });
  }
  await workspace.copy.saveCheckpoint();
  return baselineEnvironment;
}
