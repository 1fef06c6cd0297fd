import { existsSync, mkdirSync, readFileSync } from "node:fs";
import path from "node:path";
import type { Environment } from "../environments/types.js";
import { getRelativePath } from "../system/files.js";
import { withoutRepositoryVariables } from "../system/git/git.js";
import { decodeFile } from "../system/encoding.js";
import { redirectCheckoutPaths } from "../workspace/checkout-paths.js";
import type { TestCommand } from "./command/test-command.js";
import { TOX_ENV_DIRECTORY } from "./command/tox-environment.js";
import type { WorkingCopy } from "../workspace/working-copy.js";
import { parseToxEnvFile } from "../workspace/configuration/env-syntax.js";
import type { Sandbox } from "../system/sandbox/types.js";

/** These redirect Python or uv, disable the bytecode cache, or belong to Uptrial or its parent process. */
const EXCLUDED_VARIABLE =
  /^(?:PYTHON(?:HOME|DONTWRITEBYTECODE|PYCACHEPREFIX|OPTIMIZE|INSPECT|STARTUP|EXECUTABLE)|__PYVENV_LAUNCHER__|UV_(?:PYTHON|PROJECT|SYSTEM_PYTHON)|PYTEST_(?:CURRENT_TEST|VERSION|XDIST_WORKER\w*|XDIST_TESTRUNUID)|UPTRIAL_\w*|ELECTRON_RUN_AS_NODE)$/;

export type EnvironmentVariables = Record<string, string>;

/** The user's environment variables, filtered for any process that runs project or library code. */
export function getInheritedVariables(overrides: NodeJS.ProcessEnv = {}): EnvironmentVariables {
  const mergedVariables = { ...withoutRepositoryVariables(process.env), ...overrides };
  const variables: EnvironmentVariables = {};
  for (const [rawName, value] of Object.entries(mergedVariables)) {
    const name = process.platform === "win32" ? rawName.toUpperCase() : rawName;
    if (value !== undefined && !EXCLUDED_VARIABLE.test(name)) variables[name] = value;
  }
  if (!/^\d+$/.test(variables.PYTHONHASHSEED ?? "")) variables.PYTHONHASHSEED = "0";
  return variables;
}

/** The inherited variables plus those of the env file and of `command`. No value depends on the copy's path. */
export function getConfiguredVariables(
  copy: WorkingCopy,
  command: TestCommand,
  sandbox: Sandbox,
): EnvironmentVariables {
  const withheldEntries = sandbox.withheldVariables.map((name) => [name, undefined] as const);
  const entries = Object.entries(command.variables).map(
    ([name, value]) => [name, expandReferences(copy, sandbox, value)] as const,
  );
  return getInheritedVariables({
    ...Object.fromEntries(withheldEntries),
    ...copy.source.variables,
    ...Object.fromEntries(entries),
  });
}

/** Resolves `{env:NAME}` and `{file:NAME:path}`, which keep secret values out of a command that is shown or stored. */
function expandReferences({ source, directory }: WorkingCopy, sandbox: Sandbox, text: string): string {
  return text.replace(
    /\{env:(\w+)\}|\{file:([^:{}]+):([^{}]+)\}/g,
    (_, variable: string | undefined, name: string, file: string) => {
      if (variable !== undefined)
        return sandbox.withheldVariables.includes(variable) ? "" : (process.env[variable] ?? "");
      const bytes =
        source.privateFiles.get(path.posix.join(source.folder, file)) ?? readFileSync(path.resolve(directory, file));
      return parseToxEnvFile(decodeFile(bytes).text)[name] ?? "";
    },
  );
}

/**
 * Resolves the placeholders in an argument or a variable of a command, and creates tox's directories if `text` refers
 * to them.
 */
export function expandPlaceholders(
  copy: WorkingCopy,
  environment: Environment,
  sandbox: Sandbox,
  text: string,
): string {
  for (const name of text.includes("{project}/.tox") ? ["tmp", "log"] : []) {
    mkdirSync(path.join(copy.directory, TOX_ENV_DIRECTORY, name), { recursive: true });
  }
  return redirectPathsToCopy(copy, expandReferences(copy, sandbox, text))
    .replaceAll("{project}", () => copy.directory)
    .replaceAll("{python}", () => environment.python)
    .replaceAll("{scripts}", () => environment.scriptsDirectory)
    .replaceAll("{sitePackages}", () => environment.sitePackages);
}

/** The variables of a test process, which make it use `environment` and import from `copy`. */
export function getTestVariables(
  copy: WorkingCopy,
  environment: Environment,
  command: TestCommand,
  sandbox: Sandbox,
): EnvironmentVariables {
  const variables = getConfiguredVariables(copy, command, sandbox);
  for (const [name, value] of Object.entries(variables)) {
    if (name in command.variables) variables[name] = expandPlaceholders(copy, environment, sandbox, value);
    else variables[name] = name === "PATH" ? redirectSearchPath(copy, value) : redirectPathsToCopy(copy, value);
  }
  const pythonPathEntries = (variables.PYTHONPATH ?? "").split(path.delimiter).filter(Boolean);
  const importPaths = [...environment.importPaths, ...pythonPathEntries]
    .map((entry) => path.resolve(copy.directory, entry))
    .filter((entry) => getRelativePath(copy.root, entry) !== undefined);
  const prefix = path.dirname(environment.scriptsDirectory);
  return {
    ...variables,
    PATH: [environment.scriptsDirectory, variables.PATH].filter(Boolean).join(path.delimiter),
    PWD: path.join(copy.directory, command.folder),
    PYTHONPATH: importPaths.join(path.delimiter),
    PYTHONNOUSERSITE: "1",
    // `poetry run`, `pdm run` and `uv run` then use this environment as it is.
    VIRTUAL_ENV: prefix,
    UV_PROJECT_ENVIRONMENT: prefix,
    UV_NO_SYNC: "1",
  };
}

/** An ignored directory of executables, such as `node_modules/.bin`, exists only in the checkout. */
function redirectSearchPath(copy: WorkingCopy, searchPath: string): string {
  const entries = searchPath.split(path.delimiter);
  return entries
    .map((entry) => (existsSync(redirectPathsToCopy(copy, entry)) ? redirectPathsToCopy(copy, entry) : entry))
    .join(path.delimiter);
}

/** Replaces each absolute path into the user's checkout with the same path in the copy. */
export function redirectPathsToCopy({ source, root }: WorkingCopy, text: string): string {
  return redirectCheckoutPaths(text, source.root, root);
}
