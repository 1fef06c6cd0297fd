import { setTimeout } from "node:timers/promises";
import pLimit from "p-limit";
import * as z from "zod";
import { CacheEntry } from "../../system/disk-cache.js";
import { UptrialError } from "../../system/errors.js";

const DEFAULT_OSV_URL = "https://api.osv.dev";
const MAX_BATCH_SIZE = 1000;
const MAX_PAGE_COUNT = 100;
const MAX_CONCURRENT_REQUESTS = 16;
const REQUEST_TIMEOUT_SECONDS = 40;
const RETRY_DELAYS_SECONDS = [0.5, 2];
const MAX_RETRY_DELAY_SECONDS = 30;

const eventSchema = z.object({
  introduced: z.string().optional(),
  fixed: z.string().optional(),
  last_affected: z.string().optional(),
});
const recordSchema = z.object({
  id: z.string(),
  summary: z.string().optional(),
  details: z.string().optional(),
  withdrawn: z.string().optional(),
  aliases: z.array(z.string()).nullish(),
  database_specific: z.object({ severity: z.string().optional().catch(undefined) }).nullish(),
  affected: z
    .array(
      z.object({
        package: z.object({ name: z.string(), ecosystem: z.string() }).optional(),
        ranges: z.array(z.object({ type: z.string(), events: z.array(eventSchema) })).optional(),
      }),
    )
    .nullish(),
});
const referenceSchema = z.object({ id: z.string(), modified: z.string().optional() });
const resultSchema = z.object({ vulns: z.array(referenceSchema).default([]), next_page_token: z.string().optional() });

export type OsvRecord = z.infer<typeof recordSchema>;
type RecordReference = z.infer<typeof referenceSchema>;

export function getOsvUrl(): string {
  return (process.env.UPTRIAL_OSV_URL || DEFAULT_OSV_URL).replace(/\/+$/, "");
}

/** The records that affect each of `versions`, by package name. Throws unless the service answered every request. */
export async function fetchOsvRecords(
  versions: Record<string, string>,
  signal?: AbortSignal,
): Promise<Map<string, OsvRecord[]>> {
  const referencesByName = await queryReferences(versions, signal);
  const references = new Map([...referencesByName.values()].flat().map((reference) => [reference.id, reference]));
  const recordsById = new Map(
    await pLimit(MAX_CONCURRENT_REQUESTS).map(
      references.values(),
      async (reference) => [reference.id, await fetchRecord(reference, signal)] as const,
    ),
  );
  return new Map(
    [...referencesByName].map(([name, entries]) => [name, entries.flatMap(({ id }) => recordsById.get(id) ?? [])]),
  );
}

/** Never cached, so that a new advisory is reported at once. */
async function queryReferences(
  versions: Record<string, string>,
  signal: AbortSignal | undefined,
): Promise<Map<string, RecordReference[]>> {
  const referencesByName = new Map(Object.keys(versions).map((name) => [name, [] as RecordReference[]]));
  const pendingQueries = Object.entries(versions).map(([name, version]) => ({
    package: { name, ecosystem: "PyPI" },
    version: version.replace(/\+.*/, ""),
    page_token: undefined as string | undefined,
  }));
  for (let pageCount = 0; pendingQueries.length > 0; pageCount++) {
    if (pageCount === MAX_PAGE_COUNT) throw createOsvError(`the response has more than ${MAX_PAGE_COUNT} pages`);
    const queries = pendingQueries.splice(0, MAX_BATCH_SIZE);
    const responseSchema = z.object({ results: z.array(resultSchema).length(queries.length) });
    const { results } = await requestJson("/v1/querybatch", responseSchema, signal, { queries });
    for (const [index, query] of queries.entries()) {
      const result = results[index];
      referencesByName.get(query.package.name)?.push(...(result?.vulns ?? []));
      if (result?.next_page_token) pendingQueries.push({ ...query, page_token: result.next_page_token });
    }
  }
  return referencesByName;
}

async function fetchRecord({ id, modified }: RecordReference, signal: AbortSignal | undefined): Promise<OsvRecord> {
  const cacheEntry = new CacheEntry("advisories", recordSchema, getOsvUrl(), id, modified);
  const cachedRecord = await cacheEntry.read();
  if (cachedRecord) return cachedRecord;
  const record = await requestJson(`/v1/vulns/${encodeURIComponent(id)}`, recordSchema, signal);
  await cacheEntry.write(record);
  return record;
}

/** Sends a POST request if `body` is given. Retries after a network error, HTTP 429 and HTTP 5xx. */
async function requestJson<T>(
  route: string,
  schema: z.ZodType<T>,
  signal: AbortSignal | undefined,
  body?: object,
): Promise<T> {
  for (let retryCount = 0; ; retryCount++) {
    const timeoutSignal = AbortSignal.timeout(REQUEST_TIMEOUT_SECONDS * 1000);
    const response = await fetch(getOsvUrl() + route, {
      signal: signal ? AbortSignal.any([signal, timeoutSignal]) : timeoutSignal,
      ...(body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) }),
    }).catch(() => undefined);
    signal?.throwIfAborted();
    if (response?.ok) {
      const parsed = schema.safeParse(await response.json().catch(() => undefined));
      if (parsed.success) return parsed.data;
      throw createOsvError(`the response to ${route} does not match the OSV schema`);
    }
    await response?.body?.cancel();
    const defaultDelaySeconds = RETRY_DELAYS_SECONDS[retryCount];
    const isTransient = !response || response.status === 429 || response.status >= 500;
    if (!isTransient || defaultDelaySeconds === undefined)
      throw createOsvError(response ? `HTTP ${response.status}` : "the connection failed or timed out");
    const delaySeconds = Number(response?.headers.get("retry-after")) || defaultDelaySeconds;
    await setTimeout(Math.min(delaySeconds, MAX_RETRY_DELAY_SECONDS) * 1000, undefined, { signal });
  }
}

function createOsvError(cause: string): UptrialError {
  return new UptrialError(
    "index_unreachable",
    `The advisories could not be fetched from ${URL.parse(getOsvUrl())?.host ?? "UPTRIAL_OSV_URL"}: ${cause}.`,
    "Check the network connection and UPTRIAL_OSV_URL, then try again.",
  );
}
