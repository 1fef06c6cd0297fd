// The worker process: runs one job for the editor, then exits.
import { addAbortListener } from "node:events";
import { JOBS, toErrorInfo, type HostRequests, type JobContext, type JobName } from "../../engine/api/editor/jobs.js";
import {
  createIpcConnection,
  EVENT_NOTIFICATION,
  EXIT_NOTIFICATION,
  HOST_REQUEST,
  RUN_REQUEST,
  withCancellationToken,
  type JobOutcome,
} from "./protocol.js";
import { deleteEditorVariables, SHUTDOWN_TIMEOUT_MILLISECONDS } from "./process-setup.js";

deleteEditorVariables();

const abortController = new AbortController();
const connection = createIpcConnection(process);

connection.onRequest(RUN_REQUEST, async ({ job, input }, token) => {
  token.onCancellationRequested(abortJob);
  const outcome = await runJob(job, input);
  if (!process.connected) exitProcess();
  return outcome;
});
connection.onNotification(EXIT_NOTIFICATION, exitProcess);
connection.listen();
for (const event of ["disconnect", "SIGTERM", "SIGINT", "SIGHUP"]) process.on(event, abortJob);
// The window that reads these streams may have closed.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);

async function runJob(job: JobName, input: unknown): Promise<JobOutcome> {
  const context: JobContext = {
    signal: abortController.signal,
    emit: (event) => void connection.sendNotification(EVENT_NOTIFICATION, event),
    host: {
      model: (prompt, signal) => requestFromHost("model", prompt, signal),
      consent: (details, signal) => requestFromHost("consent", details, signal),
      nextRerun: (results, signal) => requestFromHost("nextRerun", results, signal),
      attachDebugger: (target, signal) => requestFromHost("attachDebugger", target, signal),
    },
  };
  try {
    return { type: "done", result: await JOBS[job](input as never, context) };
  } catch (error) {
    const errorInfo = toErrorInfo(error);
    if (errorInfo) return { type: "error", errorInfo };
    if (abortController.signal.aborted) return { type: "cancelled" };
    return { type: "internalError", stack: (error instanceof Error && error.stack) || String(error) };
  }
}

async function requestFromHost<Result>(
  method: keyof HostRequests,
  input: unknown,
  signal: AbortSignal,
): Promise<Result> {
  signal.throwIfAborted();
  // The host cannot close a modal dialog, so a cancelled request does not wait for its response.
  const { promise, resolve, reject } = Promise.withResolvers<unknown>();
  const listener = addAbortListener(signal, () => reject(signal.reason));
  withCancellationToken(signal, (token) => connection.sendRequest(HOST_REQUEST, { method, input }, token)).then(
    resolve,
    () => signal.aborted || abortJob(),
  );
  return (await promise.finally(() => listener[Symbol.dispose]())) as Result;
}

function abortJob(): void {
  abortController.abort();
  setTimeout(exitProcess, SHUTDOWN_TIMEOUT_MILLISECONDS).unref();
}

/** Exiting kills every child process that the engine started. */
function exitProcess(): void {
  process.exit();
}
