import { execa, execaSync } from "execa";
import { existsSync } from "node:fs";
import path from "node:path";
import { getErrorCode } from "./errors.js";
import { findExecutables } from "./executables.js";
import { getAssetPath } from "./paths.js";
import { prepareSandboxEntry } from "./sandbox/command.js";
import { ISOLATION_EXIT_CODE, openMonitorSocket } from "./sandbox/isolation.js";
import type { SandboxPolicy } from "./sandbox/types.js";

export interface ProcessOptions {
  cwd?: string;
  /** The complete environment of the child process. Defaults to `process.env`. */
  env?: NodeJS.ProcessEnv;
  input?: string | Uint8Array;
  timeoutSeconds?: number;
  /** Aborting kills the process, and the call rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Receives the chunks of both output streams. If set, the result's `stdout` and `stderr` are empty. */
  onOutput?: (chunk: Buffer) => void;
  /** Keeps the controlling terminal, for a passphrase prompt. The process's descendants may then outlive it. */
  interactive?: boolean;
  /** Connects the process to Uptrial's own standard streams and terminal. The result's output is then empty. */
  inheritsStdio?: boolean;
}

export interface LaunchOptions extends Omit<ProcessOptions, "interactive"> {
  policy: SandboxPolicy;
  /**
   * Runs the command under `supervise.py`, with the interpreter `python`. It also kills daemons, and if Uptrial is
   * killed, it kills the command and deletes `privatePaths`. It runs outside the sandbox, so project code must not be
   * able to replace `python`.
   */
  supervisor?: { python: string; privatePaths: readonly string[] };
}

export interface ProcessResult {
  /** Undefined if the process did not start or was killed by a signal. */
  exitCode: number | undefined;
  termination: "exited" | "signalled" | "timed_out" | "not_started";
  stdout: string;
  stdoutBytes: Buffer;
  stderr: string;
}

const IS_WINDOWS = process.platform === "win32";
const MAX_OUTPUT_BYTES = 512 * 1024 * 1024;
const MAX_TIMEOUT_MILLISECONDS = 2 ** 31 - 1;
/** As in a shell and in `supervise.py`. */
const NOT_STARTED_EXIT_CODE = 127;
const DRAIN_TIMEOUT_MILLISECONDS = 2000;

// Replaces execa's `cleanup`, whose signal handlers would end Uptrial before it has handled Ctrl+C.
const runningPids = new Set<number>();
process.on("exit", () => runningPids.forEach(killProcessGroup));

/** Runs a command that executes project or third-party code. All such commands start here, except the builds of `runUv`. */
export async function runUntrustedCode(
  [command = "", ...args]: readonly string[],
  { policy, supervisor, ...options }: LaunchOptions,
): Promise<ProcessResult> {
  const commandEnv = options.env ?? process.env;
  await using monitorSocket = policy.isIsolated ? await openMonitorSocket() : undefined;
  using entry = prepareSandboxEntry(policy, commandEnv, monitorSocket?.path);
  const env = { ...commandEnv, ...entry.variables };
  let argv = [command, ...args];
  if (entry.prefixArgv.length > 0) {
    // The sandbox would report a missing executable as an ordinary failure.
    const isPath = path.basename(command) !== command;
    const executable = isPath ? path.resolve(options.cwd ?? "", command) : findExecutables(command, env)[0];
    if (executable === undefined || !existsSync(executable)) {
      if (!supervisor) return createNotStartedResult(`${command} was not found${isPath ? "" : " on PATH"}.`);
      const result = createNotStartedResult(`${command} could not be started: No such file or directory\n`);
      return { ...result, exitCode: NOT_STARTED_EXIT_CODE, termination: "exited" };
    }
    if (policy.isIsolated && supervisor)
      argv = [...getScriptArgv(supervisor.python, "uptrial_network_monitor.py"), String(ISOLATION_EXIT_CODE), ...argv];
    const sharesTerminal = options.inheritsStdio && policy.sandbox.backend?.name === "bubblewrap";
    argv = sharesTerminal ? await forwardInterrupts(entry.prefixArgv, argv) : [...entry.prefixArgv, ...argv];
  }
  if (supervisor) {
    const scriptArgv = getScriptArgv(supervisor.python, "supervise.py");
    argv = [...scriptArgv, String(process.pid), ...supervisor.privatePaths, "--", ...argv];
  }
  const result = await runProcess(argv, { ...options, env });
  return monitorSocket?.hasConnection ? { ...result, exitCode: ISOLATION_EXIT_CODE } : result;
}

function getScriptArgv(python: string, scriptName: string): string[] {
  return [python, "-I", "-S", getAssetPath("probe", scriptName)];
}

/** Ctrl+C reaches bubblewrap too, which would exit and kill a REPL or a debugger that handles the signal. */
async function forwardInterrupts(prefixArgv: readonly string[], argv: readonly string[]): Promise<string[]> {
  const ignoreArgv = ["/usr/bin/env", "--ignore-signal=INT,QUIT"];
  const isSupported = (await runProcess(ignoreArgv, { env: {} })).exitCode === 0;
  return isSupported
    ? [...ignoreArgv, ...prefixArgv, "/usr/bin/env", "--default-signal=INT,QUIT", ...argv]
    : [...prefixArgv, ...argv];
}

/** Runs a trusted tool, such as git, until it exits, then kills its remaining descendants. */
export async function runProcess(
  [command = "", ...args]: readonly string[],
  {
    cwd,
    env = process.env,
    input = "",
    timeoutSeconds = 0,
    signal,
    onOutput,
    inheritsStdio,
    interactive = inheritsStdio,
  }: ProcessOptions = {},
): Promise<ProcessResult> {
  signal?.throwIfAborted();
  const executable = path.basename(command) === command ? findExecutables(command, env)[0] : command;
  if (executable === undefined) return createNotStartedResult(`${command} was not found on PATH.`);
  let subprocess;
  try {
    subprocess = execa(executable, args, {
      cwd,
      env,
      extendEnv: false,
      ...(inheritsStdio ? { stdio: "inherit" as const } : { input }),
      encoding: "buffer",
      buffer: !onOutput,
      maxBuffer: MAX_OUTPUT_BYTES,
      stripFinalNewline: false,
      timeout: Math.min(Math.ceil(timeoutSeconds * 1000), MAX_TIMEOUT_MILLISECONDS),
      cancelSignal: signal,
      killDescendants: !interactive,
      // On SIGTERM, an interactive git deletes its lock files.
      killSignal: interactive ? "SIGTERM" : "SIGKILL",
      cleanup: false,
      reject: false,
    });
  } catch (error) {
    // execa throws on an invalid argument, such as one with a NUL character.
    return createNotStartedResult((error as Error).message);
  }
  const { pid, nodeChildProcess } = subprocess;
  if (pid === undefined) return createNotStartedResult((await subprocess).originalMessage ?? "");

  runningPids.add(pid);
  const streams = onOutput
    ? [subprocess.stdout, subprocess.stderr].flatMap((stream) => stream?.on("data", onOutput) ?? [])
    : [];
  nodeChildProcess.once("exit", () => {
    runningPids.delete(pid);
    if (!IS_WINDOWS) killProcessGroup(pid);
    // A daemon that left the process group may keep the pipes open indefinitely.
    for (const stream of streams) setTimeout(() => stream.destroy(), DRAIN_TIMEOUT_MILLISECONDS).unref();
  });
  const result = await subprocess;
  signal?.throwIfAborted();

  const exitCode = result.isMaxBuffer ? undefined : result.exitCode;
  const stdoutBytes = toBuffer(result.stdout);
  return {
    exitCode,
    termination: result.timedOut ? "timed_out" : exitCode === undefined ? "signalled" : "exited",
    stdoutBytes,
    get stdout() {
      return stdoutBytes.toString();
    },
    stderr: toBuffer(result.stderr).toString(),
  };
}

/** A view of `bytes`, without a copy. */
function toBuffer(bytes: Uint8Array = new Uint8Array()): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

function createNotStartedResult(stderr: string): ProcessResult {
  return { exitCode: undefined, termination: "not_started", stdout: "", stdoutBytes: toBuffer(), stderr };
}

export function isProcessAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return getErrorCode(error) === "EPERM";
  }
}

/** Synchronous, so that it completes in an `exit` handler. */
function killProcessGroup(pid: number): void {
  try {
    const taskkill = path.join(process.env.SystemRoot ?? "C:\\Windows", "System32", "taskkill.exe");
    if (IS_WINDOWS) execaSync(taskkill, ["/pid", String(pid), "/T", "/F"]);
    else process.kill(-pid, "SIGKILL");
  } catch {
    // The process group no longer exists.
  }
}
