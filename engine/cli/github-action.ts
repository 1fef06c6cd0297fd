import { appendFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import * as z from "zod";
import { formatMarkdownReport, trialSchema } from "../api/trials.js";
import { EXIT_CODES } from "./exit.js";
import { print, printToStderr } from "./output.js";

const resultSchema = z.object({
  verdict: z.string().optional(),
  summary: z.string().optional(),
  outdated: z.array(z.object({ name: z.string(), to: z.string() })).optional(),
});

process.exitCode = await runAction();

/** Entry point of the GitHub Action: converts its inputs to CLI arguments, and writes the result to the job summary. */
async function runAction(): Promise<number> {
  const args = buildCliArguments(getInput("command") || "try");
  if (!args) {
    printToStderr("The input `command` must be `try`, `gate` or `outdated`.");
    return EXIT_CODES.usage;
  }
  const cliPath = fileURLToPath(new URL("cli.js", import.meta.url));
  const { stdout, exitCode } = await execa(process.execPath, [cliPath, ...args], {
    reject: false,
    stderr: "inherit",
    maxBuffer: Infinity,
  });
  const result: unknown = JSON.parse(stdout || "{}");
  const { verdict, summary, outdated } = resultSchema.parse(result);
  const trial = trialSchema.safeParse(result).data;
  // `gate` writes its own summary.
  if (trial) await appendToEnvironmentFile("GITHUB_STEP_SUMMARY", formatMarkdownReport(trial));
  if (verdict) {
    print(`${verdict}: ${summary}`);
    await appendToEnvironmentFile("GITHUB_OUTPUT", `verdict=${verdict}\n`);
  }
  if (outdated) {
    const requirements = outdated.map(({ name, to }) => `${name}==${to}`);
    await appendToEnvironmentFile("GITHUB_OUTPUT", `packages=${JSON.stringify(requirements)}\n`);
  }
  return exitCode ?? EXIT_CODES.internalError;
}

function buildCliArguments(command: string): string[] | undefined {
  const formatOption = (name: string, inputName = name): string[] =>
    getInput(inputName) ? [`--${name}=${getInput(inputName)}`] : [];
  const commonArguments = [command, "--yes", "--json", ...formatOption("repo", "project"), ...formatOption("python")];
  if (command === "outdated") return commonArguments;
  commonArguments.push(...formatOption("sandbox"));
  if (command === "gate") {
    const approveOptions = (getInput("approve").match(/\S+/g) ?? []).map((id) => `--approve=${id}`);
    return [...commonArguments, ...formatOption("base"), ...formatOption("contract"), ...approveOptions];
  }
  const defaultTargets = getInput("base") ? [] : ["--all"];
  const packages = getInput("packages") ? ["--", ...getInput("packages").split(/\s+/)] : defaultTargets;
  const acceptOptions = getInput("accept_changes").toLowerCase() === "true" ? ["--accept-changes"] : [];
  return command === "try"
    ? [
        ...commonArguments,
        ...formatOption("base"),
        ...formatOption("branch"),
        ...formatOption("setup-command", "setup_command"),
        ...acceptOptions,
        ...packages,
      ]
    : undefined;
}

function getInput(name: string): string {
  return process.env[`INPUT_${name.toUpperCase()}`]?.trim() ?? "";
}

async function appendToEnvironmentFile(variable: string, text: string): Promise<void> {
  const file = process.env[variable];
  if (file) await appendFile(file, text);
}
