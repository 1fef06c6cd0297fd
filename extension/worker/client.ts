import { fork } from "node:child_process";
import { once } from "node:events";
import { tmpdir } from "node:os";
import * as vscode from "vscode";
import { loadEngine } from "../load-engine.js";
import type { HostRequests, JobEvent, JobInput, JobName, JobResult } from "../../engine/api/editor/jobs.js";
import {
  createIpcConnection,
  EVENT_NOTIFICATION,
  EXIT_NOTIFICATION,
  HOST_REQUEST,
  RUN_REQUEST,
  toAbortSignal,
  withCancellationToken,
  type JobOutcome,
} from "./protocol.js";

export interface JobOptions {
  signal?: AbortSignal;
  onEvent?: (event: JobEvent) => void;
  requestHandlers?: Partial<HostRequests>;
  /** Added to the job's environment. */
  env?: NodeJS.ProcessEnv;
}

/** Jobs that spawn no process and run no workspace code, so they are allowed in Restricted Mode. */
const READ_ONLY_JOBS: JobName[] = ["describe"];

const UV_PATH_SETTING = "uptrial.uvPath";
const SANDBOX_SETTING = "uptrial.sandbox";

/** Runs each job in a separate process, so that the engine never blocks the extension host. */
export class WorkerClient {
  constructor(
    private readonly workerFile: string,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  async run<Name extends JobName>(
    job: Name,
    input: JobInput<Name>,
    options: JobOptions = {},
  ): Promise<JobResult<Name>> {
    if (!READ_ONLY_JOBS.includes(job)) await requireTrust();
    const startTime = Date.now();
    const outcome = await this.forkWorker(job, input, options);
    this.log.info(
      `${job}: ${outcome.type === "error" ? outcome.errorInfo.message : outcome.type} (${Date.now() - startTime} ms)`,
    );
    if (outcome.type === "done") return outcome.result as JobResult<Name>;
    if (outcome.type === "cancelled") throw new vscode.CancellationError();
    if (outcome.type === "internalError") throw new Error(outcome.stack);
    const { kind, message, next, nextAction } = outcome.errorInfo;
    throw new (await loadEngine()).UptrialError(kind, message, nextAction ?? next);
  }

  private async forkWorker(
    job: JobName,
    input: unknown,
    { signal, onEvent, requestHandlers, env }: JobOptions,
  ): Promise<JobOutcome> {
    if (signal?.aborted) return { type: "cancelled" };
    const worker = fork(this.workerFile, {
      cwd: tmpdir(),
      env: { ...getWorkerVariables(), ...env },
      execArgv: [],
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    worker.stderr?.on("data", (chunk: Buffer) => this.log.warn(`${job}: ${chunk.toString().trimEnd()}`));
    const exitController = new AbortController();
    const connection = createIpcConnection(worker);
    connection.onNotification(EVENT_NOTIFICATION, (event) => onEvent?.(event));
    connection.onRequest(HOST_REQUEST, ({ method, input }, token) => {
      const handler = requestHandlers?.[method];
      if (!handler) throw new Error(`The job ${job} has no handler for ${method} requests.`);
      return handler(input as never, AbortSignal.any([toAbortSignal(token), exitController.signal]));
    });
    connection.listen();

    let outcome: JobOutcome | undefined;
    withCancellationToken(signal, async (token) => {
      outcome = await connection.sendRequest(RUN_REQUEST, { job, input }, token);
      await connection.sendNotification(EXIT_NOTIFICATION);
      // A request fails only if the worker has exited, which is reported below.
    }).catch(() => undefined);
    try {
      await once(worker, "close");
    } finally {
      exitController.abort();
      connection.dispose();
    }
    const exitStatus = worker.signalCode ?? `exit code ${worker.exitCode}`;
    const stack = `Uptrial's worker process exited before the job ${job} finished (${exitStatus}).`;
    return outcome ?? (signal?.aborted ? { type: "cancelled" } : { type: "internalError", stack });
  }
}

export function getWorkerVariables(): NodeJS.ProcessEnv {
  const uvPath = vscode.workspace.getConfiguration().get<string>(UV_PATH_SETTING);
  const sandbox = vscode.workspace.getConfiguration().get<string>(SANDBOX_SETTING);
  return { ...process.env, ...(uvPath && { UPTRIAL_UV: uvPath }), ...(sandbox && { UPTRIAL_SANDBOX: sandbox }) };
}

export async function requireTrust(): Promise<void> {
  if (vscode.workspace.isTrusted) return;
  const { UptrialError } = await loadEngine();
  throw new UptrialError("no_consent", "Uptrial starts no process in Restricted Mode.", "Trust the workspace first.");
}
