/** Both texts are already redacted. */
export interface Prompt {
  system: string;
  user: string;
}

export interface EndpointFailure {
  ok: false;
  /** Unreachable: the endpoint did not start or respond in time. Refused: it responded with an error. */
  reason: "endpoint_unreachable" | "endpoint_refused";
  message: string;
  /** `retry` resends this request, `skip` continues with the next one, and `stop` ends the trial's requests. */
  next: "retry" | "skip" | "stop";
  retryAfterSeconds?: number;
}

export type BackendResult = { ok: true; text: string; tokens?: { input: number; output: number } } | EndpointFailure;

/** A text-in, text-out model. The caller handles timeouts, retries and caching. */
export interface Backend {
  /** The user-facing name of the recipient. It is part of the response cache key, so it must name the model. */
  recipient: string;
  /** Rejects only when `signal` aborts. */
  send(prompt: Prompt, signal: AbortSignal): Promise<BackendResult>;
}

export function createUnreachableFailure(message: string, nextAction: EndpointFailure["next"]): EndpointFailure {
  return { ok: false, reason: "endpoint_unreachable", message, next: nextAction };
}

export function createRefusedFailure(message: string, nextAction: EndpointFailure["next"]): EndpointFailure {
  return { ok: false, reason: "endpoint_refused", message, next: nextAction };
}

/** A truncated response may still parse, as a draft in the model's reasoning does, so it is never used or cached. */
export function createTruncationFailure(): EndpointFailure {
  return createRefusedFailure(
    "The response was truncated at the model's token limit. Raise its output or context limit.",
    "skip",
  );
}

/** Whether HTTP `status` is caused by this request, rather than by the key, the model or the server. */
export function isRequestSpecificStatus(status: number): boolean {
  return [400, 413, 422].includes(status);
}
