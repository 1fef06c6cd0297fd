import { Option, type Command } from "commander";
import { cleanCache } from "../../api/cache.js";
import { BUILT_IN_BACKENDS } from "../../api/format.js";
import type { UpgradeTarget } from "../../api/types.js";
import { addCommand, addSandboxOption, parseCount, parseSeconds, parseTarget, type CommonOptions } from "../options.js";
import { print, printJson } from "../output.js";
import type { ApplyOptions, TryOptions } from "../trial-actions.js";

const importActions = (): Promise<typeof import("../trial-actions.js")> => import("../trial-actions.js");

const EXAMPLES = `
Examples:
  uptrial try numpy==2.0.2           see what breaks; nothing is written
  uptrial try pydantic --branch      upgrade to the latest version, on a branch if the tests pass
  uptrial try --all --branch         commit all upgrades that pass
  uptrial try --base main            test the upgrades that this branch makes
  uptrial try python==3.13`;

export function registerTrialCommands(program: Command): void {
  const tryCommand = addCommand(program, "try", "try an upgrade in a temporary copy, and compare the tests one by one")
    .argument("[name[==version]...]", "the packages to upgrade (default version: the latest)", collectTarget, [])
    .option("--all", "try every outdated direct dependency, and keep the upgrades that pass")
    .addOption(new Option("--security", "try the smallest upgrades that fix advisories from OSV").conflicts("all"))
    .addOption(
      new Option("--bisect", "if the upgrade fails, find the newest version that passes").conflicts([
        "all",
        "security",
        "base",
      ]),
    )
    .option("--include-untested", "also take upgrades that no test exercises (with --all, only patch releases)")
    .option("--from <version>", "the current version")
    .option("--python <python>", "the interpreter, as a path or a version")
    .option("--as-of <date>", "resolve unpinned requirements as of this date (default: the last commit's)")
    .option("--rev <rev>", "try a commit instead of the working tree")
    .option("--base <rev>", "take the baseline from this commit, and test the upgrades made since")
    .option(
      "--test-command <command>",
      "the command that runs the tests; {junit} is replaced by the path of a junit file to write",
    )
    .option("--setup-command <command>", "a command to run in each copy before its tests")
    .option("--timeout <seconds>", "the timeout of each test run (default: 1800)", parseSeconds)
    .option("-y, --yes", "consent to installing the dependencies and running the tests")
    .option("--no-fix", "upgrade the package, but edit no code")
    .addOption(
      new Option("--agent <backend>", "send the findings that rules do not fix to a model").choices(BUILT_IN_BACKENDS),
    )
    .option("--no-agent", "use no model, even if one is configured")
    .option("--max-asks <number>", "the maximum number of model requests (default: 50)", parseCount)
    .option(
      "--max-rounds <number>",
      "the maximum number of rounds of fixes for failing tests (default: 3)",
      parseCount,
    );
  addApplyOptions(addSandboxOption(tryCommand))
    .addHelpText("after", EXAMPLES)
    .action(async (targets: UpgradeTarget[], options: TryOptions) =>
      (await importActions()).tryUpgrade(targets, options),
    );

  addCommand(program, "show [id]", "show a trial again (default: the newest)")
    .option("--markdown", "print its report, for a pull request")
    .action(async (id: string | undefined, options: CommonOptions) => (await importActions()).showTrial(id, options));

  addApplyOptions(addCommand(program, "land <id>", "commit a trial that passed (default: on a new branch)"))
    .addOption(
      new Option(
        "--unverified",
        "commit the edits of a trial that did not pass to a branch, marked unverified",
      ).conflicts("apply"),
    )
    .action(async (id: string, options: ApplyOptions) => (await importActions()).runLandCommand(id, options));

  addCommand(program, "clean", "remove the cached copies, environments and releases").action(runClean);
}

function addApplyOptions(command: Command): Command {
  return command
    .option("--accept-changes", "accept behavior changes and weakened tests, which otherwise prevent a pass")
    .addOption(new Option("--apply", "write the verified edits to the working tree").conflicts("branch"))
    .option("--branch [name]", "commit the verified edits to a new branch, without changing the working tree");
}

function collectTarget(text: string, previous: UpgradeTarget[]): UpgradeTarget[] {
  return [...previous, parseTarget(text)];
}

async function runClean({ json }: CommonOptions): Promise<void> {
  const result = await cleanCache();
  if (json) printJson(result);
  else print(`Emptied ${result.folder}${result.inUse > 0 ? ", except for the files that a running trial uses" : ""}.`);
}
