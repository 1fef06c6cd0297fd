import { UptrialError } from "../../system/errors.js";
import { joinCommandLine, splitCommandLine } from "./argv.js";

export interface SetupCommand {
  /** `argv`, quoted for display. */
  display: string;
  argv: string[];
}

const SHELL_OPERATOR = /^(?:&&?|\|\|?|;|[12]?>>?|<|2>&1)$/;
const VENV_PREFIX = /^(?:.*[\\/])?\.?v?env[^\\/]*[\\/](?:bin|Scripts)[\\/]/;
const PYTHON_PROGRAM = /^(?:.*[\\/])?(?:python[\d.]*|py)(?:\.exe)?$/;

/** Parses a `setup-command` value. Its interpreter and virtual environment are replaced with those of the tests. */
export function parseSetupCommand(line: string | undefined): SetupCommand | undefined {
  const [program, ...args] = splitCommandLine(line ?? "");
  if (program === undefined) return undefined;
  const shellSyntax = /^\w+=/.exec(program)?.[0] ?? args.find((argument) => SHELL_OPERATOR.test(argument));
  if (shellSyntax) {
    const message = `The setup command is not run by a shell, so it cannot contain \`${shellSyntax}\`.`;
    throw new UptrialError("usage", message, "Put the commands in a script, and set setup-command to run it.");
  }
  const executable = PYTHON_PROGRAM.test(program) ? ["python"] : [program.replace(VENV_PREFIX, "")];
  const argv = [...(program.endsWith(".py") ? ["python", program] : executable), ...args];
  return { display: joinCommandLine(argv), argv };
}
