import type { Command } from "commander";
import path from "node:path";
import { UptrialError } from "../../api/errors.js";
import { formatCount, formatList } from "../../api/format.js";
import type { UpgradeTarget } from "../../api/types.js";
import { addCommand, createInterruptSignal, parseTarget, type CommonOptions } from "../options.js";
import { print, printJson } from "../output.js";

export function registerPackCommands(program: Command): void {
  const pack = program.command("pack").description("write and check rule packs");
  addCommand(pack, "check <file>", "check a rule pack's schema and examples")
    .option("--run", "also install the library's published versions, and run the examples on them")
    .action(runPackCheck);
  addCommand(pack, "synth", "print a draft rule pack from the API changes between two versions")
    .argument("<NAME==VERSION>", "the new version", parseTarget)
    .requiredOption("--from <version>", "the old version")
    .option("--python <python>", "the interpreter to select wheels for")
    .action(runPackSynthesis);
  pack
    .command("schema")
    .description("print the JSON schema of a rule pack, for an editor")
    .action(async () => printJson((await import("../../api/packs.js")).createPackJsonSchema()));
}

async function runPackCheck(file: string, options: CommonOptions & { run?: boolean }): Promise<void> {
  const { checkPack, readProjectDirectory } = await import("../../api/packs.js");
  const runOptions = options.run
    ? { project: await readProjectDirectory(options.repo), signal: createInterruptSignal() }
    : undefined;
  const result = await checkPack(path.resolve(options.repo, file), runOptions);
  if (options.json) return printJson(result);
  print(
    `${file} is valid: ${formatCount(result.examples, "example")}${runOptions ? `, ${result.ran} of them run` : ""}.`,
  );
  if (result.skipped.length > 0)
    print(`${result.library} ${formatList(result.skipped)} could not be installed, so those examples did not run.`);
}

async function runPackSynthesis(
  target: UpgradeTarget,
  options: CommonOptions & { from: string; python?: string },
): Promise<void> {
  const { name, version: to } = target;
  if (!to) throw new UptrialError("usage", `No version of ${name} was specified.`, `Write it as ${name}==VERSION.`);
  const { synthesizeUpgradePack } = await import("../../api/packs.js");
  const text = await synthesizeUpgradePack(options.repo, { name, from: options.from, to, python: options.python });
  if (options.json) printJson({ library: name, pack: text });
  else print(text.trimEnd());
}
