import * as z from "zod";
import { computeHashKey } from "../system/files.js";
import { CacheEntry } from "../system/disk-cache.js";
import type { Redactor } from "../system/redaction/redactor.js";
import { truncateText, formatCount } from "../system/text-format.js";
import {
  finalResponseSchema,
  parseFixResponse,
  readEntriesSchema,
  type FinalResponse,
  type ReadEntry,
} from "./response-parser.js";
import type { Backend, EndpointFailure, Prompt } from "./backends/backend.js";
import { sendWithRetries } from "./retry.js";
import { DEFAULT_MAX_REQUEST_COUNT, MAX_READ_ROUND_COUNT } from "./consent-text.js";
import { createPrompt, type RejectedResponse } from "./prompt.js";
import type { FixRequest } from "./fix-request.js";
import type { AgentRecord, FixRequestRecord, ProposedFileEdit } from "./record.js";
import { formatReadResult, type ReadResult } from "./source-reader.js";

const MAX_CONSECUTIVE_FAILURE_COUNT = 3;
const MAX_MESSAGE_CHARACTERS = 400;
const MAX_REJECTED_RESPONSE_CHARACTERS = 8000;
const UNPARSABLE_RESPONSE_REASON =
  'It contains no complete JSON object with "startLine", "endLine" and "replacement", or with "edits", "read" or "unchanged".';
const READ_LIMIT_REASON = `A request allows ${MAX_READ_ROUND_COUNT} reads. Respond with an edit or with "unchanged".`;

/** An accepted response. It is reused only while its `readRounds` still give the results that the model saw. */
const cachedResponseSchema = z.object({
  response: finalResponseSchema,
  readRounds: z.array(readEntriesSchema),
  readResultsHash: z.string(),
});
type CachedResponse = z.infer<typeof cachedResponseSchema>;

/** The edits of one response. */
export interface ResponseEdits {
  proposals: ProposedFileEdit[];
  isSingleEdit: boolean;
  /** What was sent in addition to the request. */
  readResults: readonly ReadResult[];
}

export interface FixRequestOptions extends Pick<FixRequestRecord, "kind" | "path" | "line"> {
  request: FixRequest;
  readEntries(entries: readonly ReadEntry[]): Promise<ReadResult[]>;
  /** Validates and applies all of `edits`, or none. */
  applyEdits(edits: ResponseEdits): Promise<{ diff: string } | { refusal: string }>;
  signal: AbortSignal;
}

/** Manages one trial's requests to one model: the request limit, the response cache and the record. */
export class AgentSession {
  private readonly requestRecords = new Map<string, FixRequestRecord>();
  private readonly tokens = { input: 0, output: 0 };
  private readonly maxRequestCount: number;
  private readonly redact: Redactor;
  private requestCount = 0;
  private hasReachedLimit = false;
  private failure: EndpointFailure | undefined;
  private consecutiveFailureCount = 0;
  private isStopped = false;

  constructor(
    private readonly backend: Backend,
    { maxAsks: maxRequestCount = DEFAULT_MAX_REQUEST_COUNT, redact }: { maxAsks?: number; redact: Redactor },
  ) {
    this.maxRequestCount = maxRequestCount;
    this.redact = redact;
  }

  /** Returns undefined if no usable response is cached and no more requests may be sent. */
  async requestFix(options: FixRequestOptions): Promise<FixRequestRecord | undefined> {
    const { kind, path, line, request } = options;
    const keyParts = [this.backend.recipient, createPrompt(request)];
    const key = computeHashKey(...keyParts);
    const previousRecord = this.requestRecords.get(key);
    if (previousRecord?.outcome === "refused") return previousRecord;

    const { symbol, note } = request;
    const createEmptyRecord = (): FixRequestRecord => ({
      ...{ kind, path, line, symbol, note },
      ...{ outcome: "unanswered", refusals: [], proposal: null, unchanged: null, cached: false },
    });
    const cacheEntry = new CacheEntry("answers", cachedResponseSchema, ...keyParts);
    const cachedResponse = await cacheEntry.read();
    let record: FixRequestRecord = {
      ...createEmptyRecord(),
      refusals: previousRecord?.refusals ?? [],
      cached: previousRecord?.cached ?? true,
    };
    if (!cachedResponse || !(await replayResponse(cachedResponse, record, options))) {
      if (!this.canSendRequest()) return undefined;
      record = createEmptyRecord();
      const response = await this.requestValidResponse(record, options);
      if (response) await cacheEntry.write(response);
    }
    this.requestRecords.set(key, record);
    return record;
  }

  /** Whether a request for `line` of the unedited file at `path` resulted in no edit. */
  hasFailedAt(path: string, line: number): boolean {
    return [...this.requestRecords.values()].some(
      (record) => record.path === path && record.line === line && record.outcome !== "edited",
    );
  }

  /** `edits` lists the edits that the trial kept. */
  createRecord(edits: readonly { path: string; by: string }[]): AgentRecord {
    const editedPaths = new Set(edits.filter(({ by }) => by === "agent").map(({ path }) => path));
    const isReverted = (record: FixRequestRecord): boolean =>
      record.outcome === "edited" && !(record.edits ?? [record]).some(({ path }) => editedPaths.has(path));
    const requests = [...this.requestRecords.values()].map((record): FixRequestRecord =>
      isReverted(record) ? { ...record, outcome: "undone" } : record,
    );
    const { backend, requestCount, tokens, failure } = this;
    const lastFailure = failure ? { reason: failure.reason, message: failure.message } : null;
    return { recipient: backend.recipient, asked: requestCount, tokens, failure: lastFailure, questions: requests };
  }

  /** Explains why some findings were not sent to the model. */
  getNotes(): string[] {
    const { backend, failure, isStopped, hasReachedLimit, maxRequestCount } = this;
    const prefix = isStopped ? "No more requests were sent to" : "A request got no response from";
    return [
      ...(failure ? [`${prefix} ${backend.recipient} (${failure.reason}): ${failure.message}`] : []),
      ...(hasReachedLimit
        ? [
            `The limit of ${formatCount(maxRequestCount, "request")} was reached. The next trial continues from the cached responses.`,
          ]
        : []),
    ];
  }

  /** Sends the request, follows up on each `read`, and retries once after a rejection. Returns the accepted response. */
  private async requestValidResponse(
    record: FixRequestRecord,
    options: FixRequestOptions,
  ): Promise<CachedResponse | undefined> {
    const readRounds: ReadEntry[][] = [];
    const readResults: ReadResult[] = [];
    let rejectedResponse: RejectedResponse | undefined;
    do {
      const text = await this.send(createPrompt(options.request, rejectedResponse, readResults), options.signal);
      if (text === undefined) break;
      const response = parseFixResponse(text);
      let reason = response ? READ_LIMIT_REASON : UNPARSABLE_RESPONSE_REASON;
      if (response && !("read" in response)) {
        const refusal = await applyResponse(response, readResults, record, options);
        if (refusal === undefined) return { response, readRounds, readResultsHash: computeHashKey(readResults) };
        reason = refusal;
      } else if (response && readRounds.length < MAX_READ_ROUND_COUNT) {
        if (!this.canSendRequest()) break;
        readRounds.push(response.read);
        readResults.push(...(await options.readEntries(response.read)));
        recordReads(record, readResults);
        continue;
      }
      rejectedResponse = {
        answer: truncateText(response ? JSON.stringify(response) : text, MAX_REJECTED_RESPONSE_CHARACTERS),
        reason: this.redact(reason),
      };
      record.outcome = "refused";
      record.refusals.push(rejectedResponse.reason);
    } while (record.refusals.length < 2 && this.canSendRequest());
    return undefined;
  }

  private canSendRequest(): boolean {
    this.hasReachedLimit ||= !this.isStopped && this.requestCount >= this.maxRequestCount;
    return !this.isStopped && !this.hasReachedLimit;
  }

  private async send(prompt: Prompt, signal: AbortSignal): Promise<string | undefined> {
    this.requestCount++;
    const result = await sendWithRetries(this.backend, prompt, signal);
    if (result.ok) {
      this.consecutiveFailureCount = 0;
      this.tokens.input += result.tokens?.input ?? 0;
      this.tokens.output += result.tokens?.output ?? 0;
      return this.redact(result.text);
    }
    if (!this.isStopped)
      this.failure = { ...result, message: truncateText(this.redact(result.message), MAX_MESSAGE_CHARACTERS) };
    this.isStopped ||= result.next === "stop" || ++this.consecutiveFailureCount >= MAX_CONSECUTIVE_FAILURE_COUNT;
    return undefined;
  }
}

function recordReads(record: FixRequestRecord, readResults: readonly ReadResult[]): void {
  if (readResults.length > 0)
    record.reads = readResults.map((result) => ({ description: formatReadResult(result), refusal: result.refused }));
}

/** Repeats the reads of a cached response and applies it. Returns false if it is outdated or rejected. */
async function replayResponse(
  { response, readRounds, readResultsHash }: CachedResponse,
  record: FixRequestRecord,
  options: FixRequestOptions,
): Promise<boolean> {
  const readResults = (await Promise.all(readRounds.map((entries) => options.readEntries(entries)))).flat();
  if (computeHashKey(readResults) !== readResultsHash) return false;
  recordReads(record, readResults);
  return (await applyResponse(response, readResults, record, options)) === undefined;
}

/** Applies `response` and stores its outcome in `record`. Returns the reason if it is rejected. */
async function applyResponse(
  response: FinalResponse,
  readResults: readonly ReadResult[],
  record: FixRequestRecord,
  options: FixRequestOptions,
): Promise<string | undefined> {
  if ("unchanged" in response) {
    record.unchanged = truncateText(response.unchanged, MAX_MESSAGE_CHARACTERS);
    record.outcome = "unchanged";
    return undefined;
  }
  const { request } = options;
  const proposals = "edits" in response ? response.edits : [{ ...response, path: response.path ?? request.path }];
  const isSingleEdit = !("edits" in response) && proposals[0]?.path === request.path;
  record.proposal = isSingleEdit ? response : null;
  record.edits = isSingleEdit ? undefined : proposals;
  if (isSingleEdit && (response.startLine > request.line || response.endLine < request.line))
    return `The lines replaced must include line ${request.line}. To edit only other lines, use "edits".`;
  const result = await options.applyEdits({ proposals, isSingleEdit, readResults });
  if ("refusal" in result) return result.refusal;
  record.diff = result.diff;
  record.outcome = "edited";
  return undefined;
}
