import path from "node:path";
import { ProjectDirectory } from "../../project/manifest.js";
import { listFiles, locateRepository } from "../../system/git/git.js";
import { UptrialError } from "../../system/errors.js";
import { TestLayout } from "./test-discovery.js";
import { findRequiredPlugins, readPytestSettings, type PytestSettings } from "./pytest-settings.js";
import { findEnvPlugins } from "./env-plugins.js";
import { hasUnresolvedSubstitution, readToxCommands, filterSelectionArguments, type ToxSettings } from "./tox.js";
import { joinCommandLine, getPytestArguments, isDjangoTestCommand, splitCommandLine } from "./argv.js";

export interface TestCommand {
  /** The command as the user would type it. */
  display: string;
  /** `{python}` is a placeholder for the environment's interpreter, and `{junit}` for the JUnit output file. */
  argv: string[];
  /** The working directory, relative to the project. */
  folder: string;
  /** Values may contain the placeholders of `expandPlaceholders`, such as `{project}`. */
  variables: Record<string, string>;
  /** The packages that the command requires. */
  tools: string[];
  /** Whether pytest-cov stays enabled. Only a command that is evaluated by its exit code needs it. */
  keepCoverage: boolean;
}

interface TestCommandOptions {
  /** A command line from the user or from the project's settings. */
  commandLine?: string;
  /** From the editor's Python settings. */
  pytestArgs?: readonly string[];
  /** Selects among tox's environments. */
  pythonVersion?: string;
}

type CommandSpec = Pick<TestCommand, "argv"> & Partial<Pick<TestCommand, "folder" | "variables">>;

const SHELL_OPERATOR = /^(?:&&?|\|\|?|;|[12]?>>?|<|2>&1)$/;
const VENV_SCRIPT = /^(?:.*[\\/])?\.?v?env[^\\/]*[\\/](?:bin|Scripts)[\\/]/;
const DJANGO_SETTINGS_VARIABLE = "DJANGO_SETTINGS_MODULE";

/** Determines the test command of the project in `directory` from its files, without running any code. */
export async function chooseTestCommand(
  directory: string,
  { commandLine, pytestArgs = [], pythonVersion }: TestCommandOptions = {},
): Promise<TestCommand> {
  const [location, files] = await Promise.all([locateRepository(directory), listFiles(directory)]);
  const projectDirectory = new ProjectDirectory(location.root, location.folder);
  const settings = await readPytestSettings(projectDirectory);
  const layout = new TestLayout(projectDirectory, files);
  const specs =
    commandLine === undefined
      ? await detectCommands(layout, settings, pytestArgs, pythonVersion)
      : [parseCommandLine(commandLine)];
  const commands = specs.map((spec) => createTestCommand(spec, settings));
  const tools = commands.flatMap(({ tools, variables }) => {
    const loadsDjango = DJANGO_SETTINGS_VARIABLE in variables && commandLine === undefined && tools.includes("pytest");
    return loadsDjango ? [...tools, "pytest-django"] : tools;
  });
  const args = commands.flatMap(({ argv }) => argv);
  if (tools.includes("pytest")) tools.push(...(await findEnvPlugins(layout, settings, args)));
  return { ...joinCommands(commands), tools: [...new Set(tools)] };
}

/** One command that runs `commands` in order, through the probe's `uptrial_commands`. Each has its own variables. */
function joinCommands(commands: TestCommand[]): TestCommand {
  const [first, second] = commands as [TestCommand, ...TestCommand[]];
  if (!second) return first;
  const isShared = ([name, value]: [string, string]): boolean =>
    commands.every(({ variables }) => variables[name] === value);
  const argv = commands.flatMap(({ variables, folder: workingDirectory, argv }) => [
    ";",
    ...Object.entries(variables).flatMap((variable) => (isShared(variable) ? [] : variable.join("="))),
    ...(workingDirectory === first.folder ? [] : [`PWD={project}/${workingDirectory}`]),
    ...argv,
  ]);
  return {
    ...first,
    display: commands.map(({ display }) => display).join("; "),
    argv: ["{python}", "-m", "uptrial_commands", ...argv.slice(1)],
    variables: Object.fromEntries(Object.entries(first.variables).filter(isShared)),
  };
}

/** Creates a command whose exit code may be evaluated, so coverage stays enabled. */
export function createCommandFromArgv(argv: readonly string[]): TestCommand {
  return { ...createTestCommand({ argv: [...argv] }, undefined), keepCoverage: true };
}

function parseCommandLine(line: string): CommandSpec {
  const tokens = splitCommandLine(line);
  const programIndex = tokens.findIndex((token) => !/^\w+=/.test(token));
  if (programIndex === -1)
    throw new UptrialError("usage", "The test command is empty.", "Specify a command, such as `pytest`.");
  const operator = tokens.find((token) => SHELL_OPERATOR.test(token));
  if (operator) {
    const message = `The test command is not run by a shell, so it cannot contain \`${operator}\`.`;
    throw new UptrialError("usage", message, "Put the commands in a script, and set test-command to run it.");
  }
  const variables = tokens.slice(0, programIndex).map((token) => token.split(/=(.*)/s, 2) as [string, string]);
  return { argv: tokens.slice(programIndex), variables: Object.fromEntries(variables) };
}

async function detectCommands(
  layout: TestLayout,
  settings: PytestSettings | undefined,
  args: readonly string[],
  pythonVersion: string | undefined,
): Promise<CommandSpec[]> {
  const toxCommands = await readToxCommands(layout.directory, pythonVersion);
  if (toxCommands.length > 1 && args.length === 0) {
    const specs = await Promise.all(
      toxCommands.map(async (tox) => {
        const { argv = [] } = tox;
        return getPytestArguments(argv) ? createPytestSpec(layout, settings, tox, []) : { ...tox, argv };
      }),
    );
    return [...new Map(specs.map((spec) => [JSON.stringify(spec), spec])).values()];
  }
  const [tox] = toxCommands;
  const usesPytest = settings !== undefined || args.length > 0 || (tox.argv && getPytestArguments(tox.argv));
  const alternativeSpec = usesPytest ? undefined : await findNonPytestRunner(layout, tox);
  return [
    alternativeSpec && !(await layout.needsPytest())
      ? alternativeSpec
      : await createPytestSpec(layout, settings, tox, args),
  ];
}

/** Django's tests need its runner. Plain unittest cases also run under pytest, if pytest discovers them. */
async function findNonPytestRunner(
  layout: TestLayout,
  { argv, folder: workingDirectory, variables }: ToxSettings,
): Promise<CommandSpec | undefined> {
  if (argv && (!argv.includes("unittest") || layout.standardTestFiles.length === 0))
    return { argv, folder: workingDirectory, variables };
  const runner = ["runtests.py", "run_tests.py"].find((script) => layout.hasPath(script));
  const script = await layout.findManageScript();
  if (script && (script === "manage.py" || !runner)) {
    return { argv: ["python", "manage.py", "test"], folder: script.replace(/\/?manage\.py$/, ""), variables };
  }
  const isDjangoApp = layout.findFilesByName(/(?:^|\/)(?:models|apps|urls|settings)\.py$/).length > 0;
  return runner && isDjangoApp ? { argv: ["python", runner], variables } : undefined;
}

async function createPytestSpec(
  layout: TestLayout,
  settings: PytestSettings | undefined,
  tox: ToxSettings,
  editorArgs: readonly string[],
): Promise<CommandSpec> {
  const toxArgs = editorArgs.length === 0 && tox.argv ? getPytestArguments(tox.argv) : undefined;
  const workingDirectory = toxArgs ? tox.folder : "";
  const hasPath = (file: string): boolean => layout.hasPath(path.posix.join(workingDirectory, file));
  const args = toxArgs ? filterSelectionArguments(toxArgs, hasPath, await layout.findPytestOptions()) : [...editorArgs];
  const extraFileNames = settings?.has("python_files") ? [] : await layout.findUndiscoveredFileNames();
  if (extraFileNames.length > 0) args.push("-o", `python_files=test_*.py *_test.py ${extraFileNames.join(" ")}`);
  const variables = { ...(await getDjangoVariables(layout, settings, args)), ...tox.variables };
  return { argv: ["python", "-m", "pytest", ...args], folder: workingDirectory, variables };
}

/** Sets `DJANGO_SETTINGS_MODULE`, unless Django's settings are already configured for pytest. */
async function getDjangoVariables(
  layout: TestLayout,
  settings: PytestSettings | undefined,
  args: readonly string[],
): Promise<Record<string, string>> {
  const configurationText = [...[...(settings ?? [])].flat(2), ...args].join(" ");
  if (DJANGO_SETTINGS_VARIABLE in process.env || /django_settings_module|--ds\b/i.test(configurationText)) return {};
  const djangoSettings = await layout.findDjangoSettings();
  const configuringConftests =
    djangoSettings &&
    (await layout.filterFilesByContent(layout.conftestFiles, /DJANGO_SETTINGS_MODULE|settings\.configure/));
  if (!djangoSettings || configuringConftests?.length) return {};
  return {
    [DJANGO_SETTINGS_VARIABLE]: djangoSettings.module,
    ...(djangoSettings.directory !== "." && { PYTHONPATH: djangoSettings.directory }),
  };
}

function createTestCommand(
  { argv, folder: workingDirectory = "", variables = {} }: CommandSpec,
  settings: PytestSettings | undefined,
): TestCommand {
  const unresolvedArgument = argv.find(hasUnresolvedSubstitution);
  if (unresolvedArgument !== undefined) {
    const message = `The tox command has an unsupported substitution: ${unresolvedArgument.replace("unresolved:", "")}.`;
    throw new UptrialError("usage", message, { code: "specifyTestCommand" });
  }
  const [program = "", ...programArgs] = argv;
  // The checkout's virtual environment is not in the copy, and has the old package versions.
  const name = program.replace(VENV_SCRIPT, "");
  const programArgv = /^python[\d.]*(?:\.exe)?$/.test(name)
    ? ["{python}"]
    : name.endsWith(".py")
      ? ["{python}", name]
      : [name];
  const args = isDjangoTestCommand(argv) ? addShuffleSeed(programArgs) : programArgs;
  const displayTokens = [
    ...Object.entries(variables).map(([key, value]) => `${key}=${value.replaceAll("{project}", ".")}`),
    ...programArgv.map((token) => (token === "{python}" ? "python" : token)),
    ...args,
  ];
  return {
    display: joinCommandLine(displayTokens) + (workingDirectory && ` (in ${workingDirectory})`),
    argv: [...programArgv, ...args],
    folder: workingDirectory,
    variables,
    tools: getRequiredTools(argv, settings),
    keepCoverage: false,
  };
}

/** Without a seed, Django would order the baseline run and the upgraded run differently. */
function addShuffleSeed(args: readonly string[]): string[] {
  return args.map((arg, index) => (arg === "--shuffle" && !/^\d+$/.test(args[index + 1] ?? "") ? "--shuffle=1" : arg));
}

function getRequiredTools(argv: readonly string[], settings: PytestSettings | undefined): string[] {
  const coverageTools = argv.includes("coverage") ? ["coverage"] : [];
  const args = getPytestArguments(argv);
  // A script or a Makefile may run pytest.
  const usesOtherRunner = !args && (isDjangoTestCommand(argv) || argv.includes("unittest"));
  return usesOtherRunner ? coverageTools : ["pytest", ...findRequiredPlugins(settings, args ?? []), ...coverageTools];
}
