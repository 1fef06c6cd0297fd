import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import * as z from "zod";
import { findExecutables } from "../../system/executables.js";
import { removePath } from "../../system/files.js";
import { UptrialError } from "../../system/errors.js";
import { runProcess, type ProcessResult, type ProcessOptions } from "../../system/launcher.js";
import { getFirstLine, formatList } from "../../system/text-format.js";
import { parseJson } from "../json.js";
import { readAgentSettings } from "../settings.js";
import {
  isRequestSpecificStatus,
  createTruncationFailure,
  createRefusedFailure,
  createUnreachableFailure,
  type Backend,
  type BackendResult,
} from "./backend.js";
import { createClaudeEnvironment } from "./claude-environment.js";

const HELP_TIMEOUT_SECONDS = 60;

/** These flags disable tools, settings, instruction files and session persistence. */
const REQUIRED_FLAGS = [
  ["--print"],
  ["--output-format", "json"],
  ["--tools", ""],
  ["--no-session-persistence"],
  ["--strict-mcp-config"],
  ["--disable-slash-commands"],
  ["--setting-sources", ""],
  ["--permission-mode", "dontAsk"],
] as const;
const OPTIONAL_FLAGS = [["--restricted"], ["--max-budget-usd", "1"]] as const;

const settingsSchema = z.strictObject({ model: z.string().optional() });

const resultSchema = z.object({
  is_error: z.boolean(),
  num_turns: z.int(),
  result: z.string().default(""),
  stop_reason: z.string().nullish(),
  api_error_status: z.int().nullish(),
  usage: z
    .object({
      input_tokens: z.int(),
      output_tokens: z.int(),
      cache_creation_input_tokens: z.int().default(0),
      cache_read_input_tokens: z.int().default(0),
    })
    .optional()
    .catch(undefined),
});

/** Opens a backend that runs the `claude` executable on PATH with the user's login. */
export async function openClaudeBackend(): Promise<Backend> {
  const { claude } = await readAgentSettings({ claude: settingsSchema });
  const model = claude?.model ?? (process.env.ANTHROPIC_MODEL || "sonnet");
  const executable = findClaudeExecutable();
  const argv = [executable, ...(await getRestrictionFlags(executable)), "--model", model];
  return {
    recipient: `${model}, through the claude program and its login`,
    async send({ system, user }, signal) {
      // `claude` attaches any file mentioned as @path. The request is JSON, so the escape sequence is equivalent.
      const input = user.replaceAll("@", "\\u0040");
      return parseProcessResult(await runIsolated([...argv, "--system-prompt", system], { input, signal }));
    },
  };
}

function findClaudeExecutable(): string {
  const executables = findExecutables("claude");
  const executable = executables.find((file) => !/\.(?:bat|cmd)$/i.test(file));
  if (executable) return executable;
  throw executables.length > 0
    ? createUsageError(
        `${executables[0]} is a batch file, whose arguments a shell would read.`,
        "Install the native claude.exe",
      )
    : createUsageError("The claude executable is not on PATH.", "Install Claude Code");
}

async function getRestrictionFlags(executable: string): Promise<string[]> {
  const { exitCode, stdout, stderr } = await runIsolated([executable, "--help"], {
    timeoutSeconds: HELP_TIMEOUT_SECONDS,
  });
  if (exitCode !== 0)
    throw createUsageError(`${executable} --help failed: ${getFirstLine(stderr)}`, "Repair its installation");
  const supportedFlags = new Set(stdout.match(/--[\w-]+/g));
  const missingFlags = REQUIRED_FLAGS.map(([flag]) => flag).filter((flag) => !supportedFlags.has(flag));
  if (missingFlags.length > 0)
    throw createUsageError(`${executable} cannot be restricted: it lacks ${formatList(missingFlags)}.`, "Update it");
  return [...REQUIRED_FLAGS, ...OPTIONAL_FLAGS.filter(([flag]) => supportedFlags.has(flag))].flat();
}

function createUsageError(reason: string, suggestion: string): UptrialError {
  return new UptrialError("usage", reason, `${suggestion}, or choose another agent.`);
}

async function runIsolated(argv: string[], options: ProcessOptions): Promise<ProcessResult> {
  const cwd = await mkdtemp(path.join(tmpdir(), "uptrial-agent-"));
  return runProcess(argv, { ...options, cwd, env: createClaudeEnvironment() }).finally(() => removePath(cwd));
}

/** No failure is marked `retry`, because `claude` has already retried transient errors. */
function parseProcessResult({ termination, exitCode, stdout, stderr }: ProcessResult): BackendResult {
  if (termination !== "exited")
    return createUnreachableFailure(`claude did not exit normally. ${getFirstLine(stderr)}`, "stop");
  const output = parseJson(stdout, resultSchema);
  if (!output) return createRefusedFailure(`claude printed no result. ${getFirstLine(stderr || stdout)}`, "stop");
  const { is_error: failed, num_turns: turnCount, api_error_status: status, result, usage } = output;
  if (status)
    return createRefusedFailure(`HTTP ${status}. ${result}`, isRequestSpecificStatus(status) ? "skip" : "stop");
  if (failed && /connect|timed out/i.test(result)) return createUnreachableFailure(result, "stop");
  if (failed || exitCode !== 0) return createRefusedFailure(result, /log ?in/i.test(result) ? "stop" : "skip");
  if (["max_tokens", "model_context_window_exceeded"].includes(output.stop_reason ?? ""))
    return createTruncationFailure();
  // After a second turn, `result` contains only the end of the response.
  if (turnCount !== 1) return createRefusedFailure("claude did not respond in one turn.", "skip");
  const tokens = usage && {
    input: usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens,
    output: usage.output_tokens,
  };
  return { ok: true, text: result, tokens };
}
