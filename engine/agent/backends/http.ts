import * as z from "zod";
import { UptrialError } from "../../system/errors.js";
import { REDACTED } from "../../system/redaction/redactor.js";
import { parseJson } from "../json.js";
import { getUserSettingsPath } from "../../system/user-settings.js";
import { readAgentSettings } from "../settings.js";
import {
  isRequestSpecificStatus,
  createTruncationFailure,
  createRefusedFailure,
  createUnreachableFailure,
  type Backend,
  type Prompt,
  type BackendResult,
} from "./backend.js";

const MAX_BODY_BYTES = 2 * 1024 * 1024;

const settingsSchema = z.strictObject({ url: z.string().optional(), model: z.string().optional() });

const contentSchema = z.union([
  z.string(),
  z.array(z.object({ text: z.string().optional() })).transform((parts) => parts.map(({ text }) => text).join("")),
]);
const completionSchema = z.object({
  choices: z
    .array(z.object({ message: z.object({ content: contentSchema.nullish() }), finish_reason: z.string().nullish() }))
    .min(1),
  usage: z.object({ prompt_tokens: z.int(), completion_tokens: z.int() }).optional().catch(undefined),
});
const errorSchema = z.object({ error: z.object({ message: z.string() }) });

interface Endpoint {
  url: URL;
  model: string;
  key: string | undefined;
}

/** Opens a backend for an endpoint that implements OpenAI's chat completions API. */
export async function openHttpBackend(): Promise<Backend> {
  const { http } = await readAgentSettings({ http: settingsSchema });
  const { UPTRIAL_AGENT_URL, UPTRIAL_AGENT_MODEL, UPTRIAL_AGENT_KEY } = process.env;
  const [baseUrl, model] = [UPTRIAL_AGENT_URL || http?.url, UPTRIAL_AGENT_MODEL || http?.model];
  if (!baseUrl || !model) {
    throw new UptrialError(
      "usage",
      `The http agent has no ${baseUrl ? "model" : "URL"}.`,
      `Set UPTRIAL_AGENT_URL and UPTRIAL_AGENT_MODEL, or url and model under [agent.http] in ${getUserSettingsPath()}.`,
    );
  }
  const endpoint = { url: createCompletionsUrl(baseUrl), model, key: UPTRIAL_AGENT_KEY?.trim() };
  return {
    recipient: `${model} at ${endpoint.url.origin}`,
    send: (prompt, signal) => sendPrompt(endpoint, prompt, signal),
  };
}

function createCompletionsUrl(baseUrl: string): URL {
  const url = URL.canParse(baseUrl) ? new URL(baseUrl) : undefined;
  if (!url || !["http:", "https:"].includes(url.protocol) || url.username || url.password) {
    throw new UptrialError(
      "usage",
      "The http agent's URL must use http or https, and must not contain a user or password.",
      "Give the part before /chat/completions, such as http://localhost:8080/v1, and put the key in UPTRIAL_AGENT_KEY.",
    );
  }
  url.pathname = `${url.pathname.replace(/(?:\/chat\/completions)?\/*$/, "")}/chat/completions`;
  return url;
}

async function sendPrompt(
  { url, model, key }: Endpoint,
  { system, user }: Prompt,
  signal: AbortSignal,
): Promise<BackendResult> {
  const messages = [
    { role: "system", content: system },
    { role: "user", content: user },
  ];
  const result = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
    body: JSON.stringify({ model, messages, stream: false }),
    // The user consented to this URL only, not to a redirect target.
    redirect: "manual",
    signal,
  })
    .then(parseHttpResponse)
    .catch((error: Error) => {
      signal.throwIfAborted();
      const cause: NodeJS.ErrnoException = error.cause instanceof Error ? error.cause : error;
      return createUnreachableFailure(cause.message || (cause.code ?? error.message), "retry");
    });
  // An error message may quote `key`, which can be too short for the redactor to detect.
  return result.ok || !key ? result : { ...result, message: result.message.replaceAll(key, REDACTED) };
}

async function parseHttpResponse(response: Response): Promise<BackendResult> {
  const { ok, status, headers } = response;
  const body = await readBody(response);
  if (body === undefined) return createRefusedFailure("The response exceeds 2 MiB.", "skip");
  const completion = ok ? parseJson(body, completionSchema) : undefined;
  if (completion) {
    const { choices, usage } = completion;
    const finishReason = choices[0]?.finish_reason;
    if (finishReason === "length") return createTruncationFailure();
    if (finishReason === "content_filter")
      return createRefusedFailure("The endpoint's content filter truncated the response.", "skip");
    const tokens = usage && { input: usage.prompt_tokens, output: usage.completion_tokens };
    return { ok: true, text: choices[0]?.message.content ?? "", tokens };
  }
  const errorMessage =
    parseJson(body, errorSchema)?.error.message ?? (ok ? "The response is not a chat completion." : body.trim());
  const isTransient = status === 408 || status === 429 || status >= 500;
  const failure = createRefusedFailure(
    `HTTP ${status}. ${errorMessage}`,
    isTransient ? "retry" : isRequestSpecificStatus(status) ? "skip" : "stop",
  );
  return { ...failure, retryAfterSeconds: parseRetryAfter(headers.get("retry-after") ?? "") };
}

async function readBody({ body }: Response): Promise<string | undefined> {
  const chunks: Uint8Array[] = [];
  let byteCount = 0;
  for await (const chunk of body ?? []) {
    if ((byteCount += chunk.length) > MAX_BODY_BYTES) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

/** `Retry-After` is a number of seconds or a date. */
function parseRetryAfter(header: string): number | undefined {
  const seconds = /^[\d.]+$/.test(header) ? Number(header) : (Date.parse(header) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(0, seconds);
}
