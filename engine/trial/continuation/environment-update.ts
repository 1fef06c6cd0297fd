import { existsSync } from "node:fs";
import path from "node:path";
import { findProjectEnvironment } from "../../environments/interpreters/project-venv.js";
import { getStatedVersions } from "../../environments/outdated.js";
import type { Environment, VersionChange } from "../../environments/types.js";
import { locateProject, readProject, type Project } from "../../project/project.js";
import { getEnvironmentUpdateCommand } from "../../project/update-command.js";
import { joinCommandLine } from "../../test-runs/command/argv.js";
import type { TrialRecord } from "../storage/trial-schema.js";

/** Returns the command line that installs the versions of `trial` in the user's environment, once it is applied. */
export async function formatEnvironmentUpdate(
  directory: string,
  { moves, python }: TrialRecord,
): Promise<string | undefined> {
  const project = await readProject(await locateProject(directory));
  const argv = selectUpdateCommand(project, await findProjectEnvironment(project), moves, python);
  return argv && joinCommandLine(argv);
}

export interface EnvironmentUpdate {
  /** Runs in the project directory. */
  argv: string[];
  /** The virtual environment that `argv` changes. Undefined if the lock tool selects its own. */
  environmentDirectory: string | undefined;
}

/**
 * Returns undefined if the user's environment already has the versions of `trial`, or if there is none to update.
 * `selectedInterpreter` is the path of the editor's interpreter.
 */
export async function planEnvironmentUpdate(
  directory: string,
  { moves, python }: Pick<TrialRecord, "moves" | "python">,
  selectedInterpreter: string | undefined,
): Promise<EnvironmentUpdate | undefined> {
  const project = await readProject(await locateProject(directory));
  const selectedDirectory = selectedInterpreter && path.dirname(path.dirname(selectedInterpreter));
  const environment = await findProjectEnvironment(project, { environment: selectedDirectory });
  const argv = selectUpdateCommand(project, environment, moves, python);
  if (!argv || !moves.some((move) => isMissingFrom(environment, move))) return undefined;
  // Without a virtual environment, pip would change whichever Python is first on PATH.
  if (!environment) return argv.slice(0, 2).includes("pip") ? undefined : { argv, environmentDirectory: undefined };
  return {
    argv: [...(argv[0] === "pip" ? [environment.python, "-m"] : []), ...argv],
    environmentDirectory: path.dirname(environment.scriptsDirectory),
  };
}

function selectUpdateCommand(
  project: Project,
  environment: Environment | undefined,
  versionChanges: readonly VersionChange[],
  pythonVersion: string,
): string[] | undefined {
  // uv creates virtual environments without pip.
  const installer = environment && !existsSync(path.join(environment.sitePackages, "pip")) ? "uv" : "pip";
  const names = versionChanges.map(({ name }) => name);
  const statedVersions = getStatedVersions(project, pythonVersion);
  const missingVersions = versionChanges
    .filter((move) => isMissingFrom(environment, move) && (environment !== undefined || move.why === "asked"))
    .map(({ name, to }) => ({ pin: `${name}==${to}`, isStated: name in statedVersions }));
  return getEnvironmentUpdateCommand(project, names, installer, missingVersions);
}

function isMissingFrom(environment: Environment | undefined, { name, to }: VersionChange): boolean {
  return name !== "python" && to !== null && environment?.freeze[name] !== to;
}
