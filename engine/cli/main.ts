import { Command, CommanderError } from "commander";
import { version } from "../../package.json";
import { toErrorInfo } from "../api/errors.js";
import { registerContractCommands } from "./commands/contract.js";
import { registerExecCommand } from "./commands/exec.js";
import { registerMcpCommand } from "./commands/mcp.js";
import { registerOutdatedCommand } from "./commands/outdated.js";
import { registerPackCommands } from "./commands/pack.js";
import { registerScanCommand } from "./commands/scan.js";
import { registerTrialCommands } from "./commands/trial.js";
import { EXIT_CODES, getErrorExitCode } from "./exit.js";
import { printJson, printToStderr } from "./output.js";

const program = new Command("uptrial")
  .description(
    "Try a Python dependency upgrade in a temporary copy, compare your tests one by one, and commit what they verify.",
  )
  .version(version)
  .showHelpAfterError("Run with --help to see the usage.")
  .exitOverride();

const registerFunctions = [
  registerTrialCommands,
  registerExecCommand,
  registerScanCommand,
  registerOutdatedCommand,
  registerContractCommands,
  registerPackCommands,
  registerMcpCommand,
];
for (const registerCommands of registerFunctions) registerCommands(program);

// A reader such as `head` may close the pipe early.
process.stdout.on("error", () => undefined);

program.parseAsync().catch((error: unknown) => (process.exitCode = reportError(error)));

function reportError(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT_CODES.ok : EXIT_CODES.usage;
  if (error instanceof Error && error.name === "AbortError") {
    printToStderr("Cancelled. Nothing was changed.");
    return EXIT_CODES.inconclusive;
  }
  const errorInfo = toErrorInfo(error);
  if (!errorInfo) {
    printToStderr(
      `This is an internal error in Uptrial. Please report it, with this stack trace:\n${error instanceof Error ? error.stack : String(error)}`,
    );
    return EXIT_CODES.internalError;
  }
  printToStderr(`${errorInfo.message}\n${errorInfo.next}`);
  if (process.argv.includes("--json")) printJson({ error: errorInfo });
  return getErrorExitCode(errorInfo);
}
