import { appendFile } from "node:fs/promises";
import { Option, type Command } from "commander";
import { formatTerminalAction, UptrialError } from "../../api/errors.js";
import type { AcceptResult, ContractOptions, ContractReport } from "../../api/types.js";
import { requireConsent } from "../consent.js";
import { EXIT_CODES } from "../exit.js";
import { addCommand, addSandboxOption, createInterruptSignal, type CommonOptions } from "../options.js";
import { print, printJson, printToStderr } from "../output.js";

interface ExecutionOptions extends CommonOptions {
  yes?: boolean;
  python?: string;
}

interface NewContractOptions extends ExecutionOptions {
  title: string;
  summary: string;
  mode: "task" | "bugfix";
  acceptance?: string[];
  accept?: boolean;
}

interface GateOptions extends ExecutionOptions {
  base: string;
  contract?: string;
  approve?: string[];
  summary?: string;
}

const EXIT_CODE_BY_VERDICT: Record<ContractReport["verdict"], number> = {
  READY: EXIT_CODES.ok,
  "NO REGRESSIONS": EXIT_CODES.ok,
  BLOCKED: EXIT_CODES.failed,
  UNKNOWN: EXIT_CODES.inconclusive,
  INVALID: EXIT_CODES.inconclusive,
  STALE: EXIT_CODES.inconclusive,
};

export function registerContractCommands(program: Command): void {
  const contract = program.command("contract").description("define the tests that a later change must pass");
  registerDefinitionCommands(contract);
  registerRecordCommands(contract);
  registerVerificationCommands(program);
}

function registerDefinitionCommands(contract: Command): void {
  addExecutingCommand(contract, "lock", "lock the test suite as it is, and record what passes").action(
    async (options: ExecutionOptions) => {
      const { lockTestSuite } = await import("../../api/contracts.js");
      printAcceptResult(await lockTestSuite(options.repo, toContractOptions(options)), options);
    },
  );

  addExecutingCommand(contract, "new", "write a contract whose acceptance tests a change must make pass")
    .requiredOption("--title <text>", "a short title")
    .requiredOption("--summary <text>", "a description of the change")
    .addOption(new Option("--mode <mode>", "the kind of change").choices(["task", "bugfix"]).default("task"))
    .option("--acceptance <file>", "a test file that must pass (repeatable)", appendOptionValue)
    .option("--accept", "accept the contract immediately")
    .action(async (options: NewContractOptions) => {
      const { createContract } = await import("../../api/contracts.js");
      const contractInput = { ...options, acceptance: options.acceptance ?? [] };
      const result = await createContract(
        options.repo,
        contractInput,
        options.accept ? toContractOptions(options) : undefined,
      );
      if ("revision" in result) printAcceptResult(result, options);
      else if (options.json) printJson(result);
      else print(`Wrote ${result.path}. Read it, accept it with \`uptrial contract accept\`, and commit it.`);
    });

  addExecutingCommand(contract, "accept <file>", "accept a contract's file as the new revision").action(
    async (file: string, options: ExecutionOptions) => {
      const { acceptContract } = await import("../../api/contracts.js");
      printAcceptResult(await acceptContract(options.repo, file, toContractOptions(options)), options);
    },
  );
}

function registerRecordCommands(contract: Command): void {
  addCommand(contract, "approve <id>", "approve one finding of the last report")
    .addOption(new Option("-y, --yes").hideHelp())
    .action(async (id: string, { repo, json }: CommonOptions) => {
      const { approveFinding } = await import("../../api/contract-reports.js");
      const finding = await approveFinding(repo, id);
      if (json) printJson({ approved: finding });
      else print(`Approved ${finding.path}:${finding.line}: ${finding.message}\nRun \`uptrial verify\` again.`);
    });

  addCommand(contract, "history", "list the revisions and approvals, oldest first").action(
    async ({ repo, json }: CommonOptions) => {
      const { readContractHistory, NO_CONTRACT } = await import("../../api/contract-reports.js");
      const entries = await readContractHistory(repo);
      const lines = entries.map(
        ({ at, revision, action, by, about }) => `${at}  ${revision}  ${action.padEnd(7)}  ${by}  ${about}`,
      );
      if (json) printJson({ history: entries });
      else print(lines.join("\n") || `${NO_CONTRACT[0]} ${formatTerminalAction(NO_CONTRACT[1])}`);
    },
  );
}

function registerVerificationCommands(program: Command): void {
  addExecutingCommand(program, "verify", "check the working tree against the accepted contract").action(
    async (options: ExecutionOptions) => {
      const { verifyContract } = await import("../../api/contracts.js");
      await printReport(await verifyContract(options.repo, toContractOptions(options)), options);
    },
  );

  addCommand(program, "report", "show the last verdict, or that it is stale").action(async (options: CommonOptions) => {
    const { readLastContractReport } = await import("../../api/contract-reports.js");
    const report = await readLastContractReport(options.repo);
    if (!report) throw new UptrialError("usage", "This project has no report yet.", "Run `uptrial verify` first.");
    await printReport(report, options);
  });

  addExecutingCommand(program, "gate", "check the working tree against the tests of a base commit")
    .requiredOption("--base <ref>", "the branch or commit that the change is for")
    .option("--contract <file>", "a contract of the base to meet")
    .option("--approve <id>", "the id of a finding that a reviewer has approved (repeatable)", appendOptionValue)
    .addOption(new Option("--summary <file>", "add a Markdown summary to this file").env("GITHUB_STEP_SUMMARY"))
    .action(async (options: GateOptions) => {
      const { runGate } = await import("../../api/contracts.js");
      const { formatContractMarkdown, saveGateArtifacts } = await import("../../api/contract-reports.js");
      const report = await runGate(options.repo, { ...options, approved: options.approve }, toContractOptions(options));
      await printReport(report, options);
      // The verdict stands even if the checkout is read-only.
      await saveGateArtifacts(options.repo, report).then(
        (artifactDirectory) => printToStderr(`Artifacts: ${artifactDirectory}`),
        (error: Error) => printToStderr(`The artifacts could not be saved: ${error.message}`),
      );
      if (options.summary) await appendSummary(options.summary, formatContractMarkdown(report));
    });
}

function addExecutingCommand(parent: Command, usage: string, description: string): Command {
  return addSandboxOption(addCommand(parent, usage, description))
    .option("--python <python>", "a virtual environment's interpreter to use, or a version to build one on")
    .option("-y, --yes", "consent to running the project's code");
}

function appendOptionValue(value: string, previous: string[] = []): string[] {
  return [...previous, value];
}

function toContractOptions({ yes, python }: ExecutionOptions): ContractOptions {
  return {
    python,
    signal: createInterruptSignal(),
    consent: yes ? undefined : (details) => requireConsent(false, details),
    onProgress: ({ step, done }) => done === undefined && printToStderr(`… ${step}`),
  };
}

function printAcceptResult(result: AcceptResult, { json }: CommonOptions): void {
  if (json) printJson(result);
  else print([result.summary, ...result.notes, "After the change, run `uptrial verify`."].join("\n"));
}

async function printReport(report: ContractReport, { json }: CommonOptions): Promise<void> {
  if (json) printJson(report);
  else print((await import("../../api/contract-reports.js")).formatContractText(report));
  process.exitCode = EXIT_CODE_BY_VERDICT[report.verdict];
}

async function appendSummary(file: string, text: string): Promise<void> {
  await appendFile(file, text).catch((error: Error) => {
    throw new UptrialError(
      "usage",
      `The summary cannot be written to ${file}: ${error.message}.`,
      "Specify another file with --summary.",
    );
  });
}
