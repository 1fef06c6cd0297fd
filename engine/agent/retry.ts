import { setTimeout } from "node:timers/promises";
import {
  createRefusedFailure,
  createUnreachableFailure,
  type Backend,
  type Prompt,
  type BackendResult,
} from "./backends/backend.js";

const MAX_RESPONSE_CHARACTERS = 100_000;
const MAX_RETRY_DELAY_SECONDS = 60;

export interface RetryPolicy {
  timeoutSeconds: number;
  /** The delay before each retry, unless the endpoint sends `Retry-After`. */
  retryDelaysSeconds: readonly number[];
}

const DEFAULT_RETRY_POLICY: RetryPolicy = { timeoutSeconds: 240, retryDelaysSeconds: [1, 3] };

/** Sends `prompt` to `backend`, enforcing the timeout and retries of `retryPolicy` and a response size limit. */
export async function sendWithRetries(
  backend: Backend,
  prompt: Prompt,
  signal: AbortSignal,
  retryPolicy = DEFAULT_RETRY_POLICY,
): Promise<BackendResult> {
  for (let retryCount = 0; ; retryCount++) {
    const result = await sendOnce(backend, prompt, signal, retryPolicy.timeoutSeconds);
    if (result.ok) {
      return result.text.length > MAX_RESPONSE_CHARACTERS
        ? createRefusedFailure("The response exceeds 100,000 characters.", "skip")
        : result;
    }
    if (result.next !== "retry") return result;
    const defaultDelaySeconds = retryPolicy.retryDelaysSeconds[retryCount];
    const delaySeconds = result.retryAfterSeconds ?? defaultDelaySeconds ?? 0;
    if (defaultDelaySeconds === undefined || delaySeconds > MAX_RETRY_DELAY_SECONDS) return { ...result, next: "stop" };
    await setTimeout(delaySeconds * 1000, undefined, { signal });
  }
}

async function sendOnce(
  backend: Backend,
  prompt: Prompt,
  signal: AbortSignal,
  timeoutSeconds: number,
): Promise<BackendResult> {
  signal.throwIfAborted();
  const timeoutSignal = AbortSignal.timeout(timeoutSeconds * 1000);
  try {
    return await backend.send(prompt, AbortSignal.any([signal, timeoutSignal]));
  } catch (error) {
    signal.throwIfAborted();
    if (timeoutSignal.aborted)
      return createUnreachableFailure(`The request timed out after ${timeoutSeconds} s.`, "stop");
    throw error;
  }
}
