import { Option, type Command } from "commander";
import { UptrialError } from "../../api/errors.js";
import type { ExecOptions } from "./exec-handler.js";
import { addSandboxOption } from "../options.js";

export function registerExecCommand(program: Command): void {
  addSandboxOption(program.command("exec"))
    .description("run a command in a trial's copy and environment (default: a shell, in the newest trial)")
    .usage("[id] [options] [-- command...]")
    .argument("[arguments...]")
    .option("--repo <dir>", "the project's directory", ".")
    .addOption(
      new Option("--side <side>", "the environment; both prints a diff of the two outputs")
        .choices(["before", "after", "both"])
        .default("after"),
    )
    .option("-y, --yes", "consent to installing the dependencies and running the command")
    .action(async (operands: string[], options: ExecOptions) => {
      // Commander drops the `--` that separates the id from the command.
      const separatorIndex = process.argv.indexOf("--");
      const argv = separatorIndex < 0 ? [] : process.argv.slice(separatorIndex + 1);
      const [id, ...extraOperands] = operands.slice(0, operands.length - argv.length);
      if (extraOperands.length > 0)
        throw new UptrialError("usage", "The command must follow --.", "For example: uptrial exec -- python -m pytest");
      await (await import("./exec-handler.js")).runExecCommand(id, argv, options);
    });
}
