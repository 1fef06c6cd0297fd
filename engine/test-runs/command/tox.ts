import path from "node:path";
import type { ProjectDirectory } from "../../project/manifest.js";
import { expandNames, readToxConfiguration } from "./tox-configuration.js";
import { TOX_ENV_DIRECTORY, ToxEnvironment } from "./tox-environment.js";
import { getPytestArguments, isDjangoTestCommand, splitCommandLine } from "./argv.js";

/** A test command of a tox environment. */
export interface ToxSettings {
  /** Values may contain placeholders, such as `{project}` for the project directory. */
  variables: Record<string, string>;
  /** The working directory, relative to the project. */
  folder: string;
  /** Without a `coverage run` wrapper. Undefined if tox has no test command that Uptrial recognizes. */
  argv: string[] | undefined;
}

const PYTHON_FACTOR = /(?<=^|-)(?:py(?:py)?\d[\d.]+|3\.\d+)t?(?=-|$)/;
const DEFAULT_PYTHON_VERSION = "3.15.0";
/** The options that select tests or configure their setup. The others affect only reporting. */
const SELECTION_OPTION =
  /^(?:-[mkcpo]|--(?:ds|dc|envfile|override-ini|ignore|ignore-glob|deselect|import-mode|doctest-glob|asyncio-mode))$/;
const SELECTION_FLAG = /^--(?:doctest-modules|no-?migrations)$/;
const REPORTING_OPTION = /^(?:-[nWr]|--(?:cov|cov-\w+|junit-?xml|basetemp|rootdir|html|tb|durations))$/;

/** The distinct test commands of the environments that `tox` would run under `pythonVersion`, in order. */
export async function readToxCommands(
  projectDirectory: ProjectDirectory,
  pythonVersion?: string,
): Promise<[ToxSettings, ...ToxSettings[]]> {
  const configuration = await readToxConfiguration(projectDirectory);
  const directory = path.join(projectDirectory.root, projectDirectory.path);
  const createEnvironment = (name: string): ToxEnvironment =>
    new ToxEnvironment(configuration, directory, name, pythonVersion ?? DEFAULT_PYTHON_VERSION);
  const listedNames = expandNames(configuration.get("tox")?.get("envlist")?.join() ?? "");
  const names = selectEnvironmentNames(listedNames, pythonVersion);
  const defaultName = `py${pythonVersion?.split(".", 2).join("") ?? ""}`;
  const commands = new Map<string, ToxSettings>();
  for (const name of [...names, defaultName]) {
    if (name === defaultName && commands.size > 0 && !names.includes(name)) break;
    const environment = createEnvironment(name);
    const workingDirectory = await getWorkingDirectory(projectDirectory, environment);
    const root = path.posix.relative(workingDirectory, ".") || ".";
    for (const line of environment.getLines("commands")) {
      const argv = unwrapCoverageCommand(splitCommandLine(resolveCommandPaths(line, root)));
      if (!isTestCommand(argv)) continue;
      const variables = environment.getVariables();
      // A coverage file for each environment does not make its tests different.
      const testVariables = Object.entries(variables).filter(([variable]) => !variable.startsWith("COVERAGE_"));
      const key = JSON.stringify([workingDirectory, argv, testVariables]);
      if (!commands.has(key)) commands.set(key, { variables, folder: workingDirectory, argv });
    }
  }
  const [firstCommand, ...otherCommands] = commands.values();
  if (firstCommand) return [firstCommand, ...otherCommands];
  const environment = createEnvironment(names.find((name) => PYTHON_FACTOR.test(name)) ?? defaultName);
  return [{ variables: environment.getVariables(), folder: "", argv: undefined }];
}

/** Omits the environments of other Python versions. If none has `pythonVersion`, the listed ones are adapted to it. */
function selectEnvironmentNames(names: string[], pythonVersion: string | undefined): string[] {
  const getVersion = (name: string): string | undefined => PYTHON_FACTOR.exec(name)?.[0].replace(/\D/g, "");
  const version = pythonVersion?.split(".", 2).join("") ?? names.map(getVersion).findLast(Boolean);
  if (names.some((name) => getVersion(name) === version)) {
    return names.filter((name) => (getVersion(name) ?? version) === version);
  }
  return [...new Set(names.map((name) => name.replace(PYTHON_FACTOR, `py${version}`)))];
}

async function getWorkingDirectory(projectDirectory: ProjectDirectory, environment: ToxEnvironment): Promise<string> {
  const directory = path.posix.normalize((environment.getLines("changedir")[0] ?? ".").replace("{project}", "."));
  return /^\w[\w/-]*$/.test(directory) && (await projectDirectory.list(directory)).length > 0 ? directory : "";
}

/** `root` is the project's directory, relative to the command's. */
function resolveCommandPaths(line: string, root: string): string {
  return line
    .replaceAll(`{project}/${TOX_ENV_DIRECTORY}/bin/`, "")
    .replaceAll("{scripts}/", "")
    .replaceAll("{python}", "python")
    .replace(/(?<!:\/+)\{project\}(?!\/\.tox)/g, root);
}

/** Whether `argument` has a substitution that no run can resolve. */
export function hasUnresolvedSubstitution(argument: string): boolean {
  return argument.includes("{unresolved:");
}

/**
 * Keeps the pytest arguments in `args` that select tests. A positional argument is kept if `pathExists` accepts it.
 * `projectOptions`, which the project defines, are kept because they may set where its tests write.
 */
export function filterSelectionArguments(
  args: readonly string[],
  pathExists: (file: string) => boolean,
  projectOptions: ReadonlySet<string>,
): string[] {
  const selectedArgs: string[] = [];
  for (let index = 0; index < args.length; index++) {
    const [argument = "", nextArgument = "-"] = args.slice(index);
    const [name = ""] = argument.split("=");
    const isSelectionOption = SELECTION_OPTION.test(name) || projectOptions.has(name);
    const hasSeparateValue =
      name === argument && !nextArgument.startsWith("-") && (isSelectionOption || REPORTING_OPTION.test(name));
    const tokens = hasSeparateValue ? [argument, nextArgument] : [argument];
    if (hasSeparateValue) index++;
    const shouldKeep = argument.startsWith("-")
      ? isSelectionOption || SELECTION_FLAG.test(argument)
      : pathExists(argument);
    if (shouldKeep) selectedArgs.push(...tokens);
  }
  return selectedArgs;
}

/** Converts `coverage run OPTIONS -m pytest` to `python -m pytest`. */
function unwrapCoverageCommand(tokens: string[]): string[] {
  const argv = tokens[0] === "-" || tokens[0] === "!" ? tokens.slice(1) : tokens;
  const runIndex = argv.findIndex((argument, index) => argument === "run" && argv[index - 1] === "coverage");
  if (runIndex === -1) return argv;
  const coverageArgs = argv.slice(runIndex + 1);
  const targetIndex = coverageArgs.findIndex(
    (argument) => argument === "-m" || /^[^-].*\.py$|^(?:django-admin|py\.?test)$/.test(argument),
  );
  const target = coverageArgs.slice(Math.max(targetIndex, 0));
  return target[0] === "-m" || target[0]?.endsWith(".py") ? ["python", ...target] : target;
}

function isTestCommand(argv: string[]): boolean {
  if (argv.includes("install")) return false;
  const runsTestScript = argv.some((argument) => argument === "unittest" || /(?:^|\/)run_?tests\.py$/.test(argument));
  const runsTestModule = /^python[\d.]*$/.test(argv[0] ?? "") && /(?:^|\/)test(?:s|_\w+)?\.py$/.test(argv[1] ?? "");
  return runsTestScript || runsTestModule || isDjangoTestCommand(argv) || getPytestArguments(argv) !== undefined;
}
