import path from "node:path";
import { findInterpreter } from "../../environments/interpreters/selection.js";
import type { Environment, Interpreter } from "../../environments/types.js";
import { locateProject, readProject, type Project } from "../../project/project.js";
import { parseSetupCommand, type SetupCommand } from "../../test-runs/command/setup-command.js";
import { chooseTestCommand, type TestCommand } from "../../test-runs/command/test-command.js";
import { getTestVariables, redirectPathsToCopy } from "../../test-runs/environment-variables.js";
import { createTestRedactor } from "../../test-runs/redaction.js";
import { UptrialError } from "../../system/errors.js";
import { computeSha256, readFileIfExists } from "../../system/files.js";
import { isAncestor } from "../../system/git/base-commit.js";
import { runUntrustedCode, type LaunchOptions, type ProcessResult } from "../../system/launcher.js";
import { readSourceTree, type SourceTree } from "../../workspace/source-tree.js";
import { TestWorkspace } from "../../workspace/test-workspace.js";
import type { TrialRecord } from "../storage/trial-schema.js";
import { getTrialDirectory, readEditedFiles, readTrialRecord, type EditedFile } from "../storage/trial-store.js";
import type { Sandbox } from "../../system/sandbox/types.js";
import { getTestPolicy } from "../../test-runs/sandbox/test-policy.js";
import { readSourceProject } from "../../workspace/base-project.js";
import { openTrialSandbox } from "./trial-sandbox.js";

export type TrialSide = "before" | "after";

/** What is needed to rebuild one side of a stored trial. Creating it runs no project code. */
export interface SidePlan {
  trial: TrialRecord;
  side: TrialSide;
  project: Project;
  source: SourceTree;
  /** The trial's edits that are written over `source`. */
  editedFiles: EditedFile[];
  /** Whether `source` is the user's current files, instead of the tested ones. */
  usesWorkingTree: boolean;
  interpreter: Interpreter;
  /** The installed versions that the trial recorded. */
  versions: Record<string, string>;
  testCommand: TestCommand;
  setupCommand: SetupCommand | undefined;
  sandbox: Sandbox;
}

/**
 * Plans the newest trial's `side` if `id` is undefined. With `preferWorkingTree`, the "after" side has the user's current
 * files, if HEAD contains the tested commit.
 */
export async function planTrialSide(
  directory: string,
  id: string | undefined,
  side: TrialSide,
  { preferWorkingTree = false } = {},
): Promise<SidePlan> {
  const location = await locateProject(directory);
  const trial = await readTrialRecord(location, id);
  const freezeBytes = await readFileIfExists(path.join(getTrialDirectory(location, trial.id), `freeze-${side}.txt`));
  if (!freezeBytes) {
    const message = `Trial ${trial.id} has no "${side}" environment: ${trial.summary}`;
    throw new UptrialError("usage", message, trial.nextAction ?? trial.next);
  }
  const { request } = trial;
  const project = await readProject(location);
  const newPythonVersion = side === "after" ? trial.moves.find(({ name }) => name === "python")?.to : undefined;
  const interpreter = await findInterpreter(project, newPythonVersion ?? request.python ?? trial.python);
  const pins = freezeBytes.toString().matchAll(/^([\w.-]+)==(\d[\w.!+]*)\r?$/gm);
  const usesWorkingTree =
    preferWorkingTree && side === "after" && (await isAncestor(location.root, trial.commit ?? "HEAD", "HEAD"));
  const files = usesWorkingTree ? await listUnappliedFiles(project, trial) : trial.files;
  const source = await (usesWorkingTree ? readSource(project, trial) : readTestedSource(project, trial, side));
  const baseSource = trial.base && (await readSourceTree(project, { rev: trial.base, envFile: request.envFile }));
  const base = baseSource
    ? { source: baseSource, project: await readSourceProject(baseSource, "exec-before") }
    : undefined;
  return {
    trial,
    side,
    project,
    source,
    sandbox: await openTrialSandbox(source, project, base),
    editedFiles: side === "after" ? await readEditedFiles(project, { ...trial, files }) : [],
    usesWorkingTree,
    interpreter,
    versions: Object.fromEntries(pins.map(([, name = "", version = ""]) => [name, version])),
    testCommand: await chooseTestCommand(path.join(location.root, location.folder), {
      commandLine: request.testCommand ?? project.settings.testCommand,
      pytestArgs: request.pytestArgs,
      pythonVersion: interpreter.version,
    }),
    setupCommand: parseSetupCommand(request.setupCommand ?? project.settings.setupCommand),
  };
}

/** Returns the files of `trial` that still have their original content in the working tree. */
async function listUnappliedFiles({ root }: Project, trial: TrialRecord): Promise<TrialRecord["files"]> {
  // On the trial's own branch, such a file is one that the user has reverted.
  if (trial.branch && (await isAncestor(root, `refs/heads/${trial.branch}`, "HEAD"))) return [];
  const contents = await Promise.all(trial.files.map((file) => readFileIfExists(path.join(root, file.path))));
  const hashes = contents.map((bytes) => (bytes ? computeSha256(bytes) : null));
  return trial.files.filter(({ before }, index) => before === hashes[index]);
}

function readSource(project: Project, { request }: TrialRecord, rev?: string): Promise<SourceTree> {
  return readSourceTree(project, { rev, copy: project.settings.copy, envFile: request.envFile });
}

async function readTestedSource(project: Project, trial: TrialRecord, side: TrialSide): Promise<SourceTree> {
  if (side === "before" && trial.base) return readSource(project, trial, trial.base);
  const workingTree = await readSource(project, trial);
  if (workingTree.tree === trial.tree) return workingTree;
  const committedTree = trial.commit === null ? undefined : await readSource(project, trial, trial.commit);
  if (committedTree?.tree === trial.tree) return committedTree;
  const message = `Trial ${trial.id} tested uncommitted changes, and the working tree has changed since.`;
  throw new UptrialError("refused", message, "Run the trial again.");
}

/** A rebuilt copy and environment of a stored trial. */
export class TrialSideSession implements AsyncDisposable {
  private constructor(
    readonly plan: SidePlan,
    readonly workspace: TestWorkspace,
    readonly environment: Environment,
  ) {}

  static async open(plan: SidePlan, signal: AbortSignal): Promise<TrialSideSession> {
    const { trial, side, project, source, testCommand, setupCommand } = plan;
    const redact = createTestRedactor(source, [testCommand, { argv: setupCommand?.argv ?? [] }]);
    // A separate cache slot, because a command such as `pip install` must not change a later trial's environment.
    const workspace = await TestWorkspace.open(source, `exec-${side}`, {
      project,
      timeoutSeconds: undefined,
      redact,
      sandbox: plan.sandbox,
      signal,
    });
    try {
      for (const file of plan.editedFiles) await workspace.copy.write(file.path, file.after);
      const installation = await workspace.installBaseline(plan.interpreter, {
        asOf: trial.startedAt,
        isAsOfExplicit: false,
        from: trial.moves.flatMap(({ name }) => (plan.versions[name] ? { name, version: plan.versions[name] } : [])),
        versionOverrides: plan.versions,
        tools: testCommand.tools,
      });
      if (!installation.ok) throw new UptrialError("unscannable", redact(installation.message), "Run the trial again.");
      const session = new TrialSideSession(plan, workspace, installation.environment);
      const setupResult =
        setupCommand && (await session.runCommand(setupCommand.argv, { cwd: workspace.copy.directory }));
      if (setupResult && setupResult.exitCode !== 0) {
        const message = redact(`The setup command failed: ${setupResult.stderr.trim().split("\n").at(-1)}`);
        throw new UptrialError("unscannable", message, "Fix `setup-command`, then try again.");
      }
      return session;
    } catch (error) {
      await workspace[Symbol.asyncDispose]();
      throw error;
    }
  }

  /** Runs `argv` with the directory and environment variables of the tests. */
  async runCommand(
    argv: readonly string[],
    options: Pick<LaunchOptions, "cwd" | "inheritsStdio"> = {},
  ): Promise<ProcessResult> {
    const { copy, signal } = this.workspace;
    const { testCommand, sandbox } = this.plan;
    const result = await runUntrustedCode(
      argv.map((argument) => redirectPathsToCopy(copy, argument)),
      {
        cwd: path.join(copy.directory, testCommand.folder),
        env: getTestVariables(copy, this.environment, testCommand, sandbox),
        policy: {
          ...getTestPolicy(this.workspace.withEnvironment(this.environment), testCommand),
          homeDirectory: path.join(copy.temporaryDirectory, "home"),
          keepsCacheWrites: this.plan.setupCommand !== undefined,
        },
        signal,
        ...options,
      },
    );
    if (result.termination !== "not_started") return result;
    const message = `${argv[0]} could not be started in the "${this.plan.side}" environment: ${result.stderr}`;
    throw new UptrialError("usage", message, "Check the name of the executable.");
  }

  /** Replaces the paths of the copy and its environment, which differ between the two sides. */
  normalizePaths(text: string): string {
    return text
      .replaceAll(path.dirname(this.environment.scriptsDirectory), "<environment>")
      .replaceAll(this.workspace.copy.root, "<repository>");
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.workspace[Symbol.asyncDispose]();
  }
}

/** Skips the shell's startup files, with which pyenv or conda would put another Python first on PATH. */
export function getShellCommand(): string[] {
  const shell = process.platform === "win32" ? (process.env.ComSpec ?? "cmd.exe") : (process.env.SHELL ?? "sh");
  const options: Record<string, string[]> = { bash: ["--norc"], zsh: ["--no-rcs"], fish: ["--no-config"] };
  return [shell, ...(options[path.basename(shell)] ?? [])];
}
