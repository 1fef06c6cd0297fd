import type { ChildProcess } from "node:child_process";
import { addAbortListener } from "node:events";
import {
  CancellationTokenSource,
  createMessageConnection,
  IPCMessageReader,
  IPCMessageWriter,
  NotificationType,
  NotificationType0,
  RequestType,
  type CancellationToken,
  type MessageConnection,
} from "vscode-jsonrpc/node";
import type { ErrorInfo } from "../../engine/api/editor/common.js";
import type { HostRequests, JobEvent, JobName } from "../../engine/api/editor/jobs.js";

export type JobOutcome =
  | { type: "done"; result: unknown }
  | { type: "error"; errorInfo: ErrorInfo }
  | { type: "cancelled" }
  | { type: "internalError"; stack: string };

export const RUN_REQUEST = new RequestType<{ job: JobName; input: unknown }, JobOutcome, void>("run");
export const HOST_REQUEST = new RequestType<{ method: keyof HostRequests; input: unknown }, unknown, void>("host");
export const EVENT_NOTIFICATION = new NotificationType<JobEvent>("event");
export const EXIT_NOTIFICATION = new NotificationType0("exit");

/** Connects over the IPC channel between the extension host and a worker. `endpoint` is either side's handle. */
export function createIpcConnection(endpoint: ChildProcess | NodeJS.Process): MessageConnection {
  return createMessageConnection(new IPCMessageReader(endpoint), new IPCMessageWriter(endpoint));
}

export function toAbortSignal(token: CancellationToken): AbortSignal {
  if (token.isCancellationRequested) return AbortSignal.abort();
  const controller = new AbortController();
  token.onCancellationRequested(() => controller.abort());
  return controller.signal;
}

/** Cancels the token that `task` receives if `signal` aborts before `task` completes. */
export function withCancellationToken<Result>(
  signal: AbortSignal | undefined,
  task: (token: CancellationToken) => Promise<Result>,
): Promise<Result> {
  const source = new CancellationTokenSource();
  const listener = signal && addAbortListener(signal, () => source.cancel());
  return task(source.token).finally(() => listener?.[Symbol.dispose]());
}
