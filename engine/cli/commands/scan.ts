import { Option, type Command } from "commander";
import type { UpgradeTarget } from "../../api/types.js";
import { addCommand, parseTarget, type CommonOptions } from "../options.js";

export interface ScanOptions extends CommonOptions {
  from?: string;
  python?: string;
  diff?: boolean;
  sarif?: boolean;
  yes?: boolean;
}

export function registerScanCommand(program: Command): void {
  addCommand(program, "scan", "show the lines that a new version breaks, without running any code")
    .argument("<package>", "NAME for its latest version, or NAME==VERSION", parseTarget)
    .option("--from <version>", "the current version, if the project does not specify it")
    .option("--python <python>", "the interpreter: a version, a command or a path")
    .addOption(new Option("--diff", "print the rules' fixes as a patch for git apply").conflicts("sarif"))
    .addOption(new Option("--sarif", "print the findings as SARIF"))
    .option("-y, --yes", "consent to sending the environment variables in the project's index URLs")
    .action(async (target: UpgradeTarget, options: ScanOptions) => {
      const { runScan } = await import("./scan-handler.js");
      process.exitCode = await runScan(target, options);
    });
}
