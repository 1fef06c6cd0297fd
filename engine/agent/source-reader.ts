import { formatCount } from "../system/text-format.js";
import type { Redactor } from "../system/redaction/redactor.js";
import { MAX_READ_ENTRY_COUNT, MAX_READ_LINE_COUNT } from "./consent-text.js";
import { createRedactedLines, type FixRequest, type SourceExcerpt } from "./fix-request.js";
import type { ReadEntry } from "./response-parser.js";

const MAX_SEARCH_MATCH_COUNT = 40;

/** The data that `read` responses can access. */
export interface ReadableSources {
  /** The only files that may be sent. A requested path must equal one of them; it is never resolved on disk. */
  paths: ReadonlySet<string>;
  readText(path: string): Promise<string | undefined>;
  /** Returns the redacted source of a library symbol in each release that has it. */
  readSymbol(name: string): NonNullable<FixRequest["definitions"]>;
  redact: Redactor;
}

/** The result for one entry of a `read` response. Its keys are part of the prompt. */
export interface ReadResult {
  entry: ReadEntry;
  excerpts?: SourceExcerpt[];
  definitions?: FixRequest["definitions"];
  /** States what a size limit omitted. */
  truncated?: string;
  /** The reason why nothing was read. */
  refused?: string;
}

type ReadContent = Omit<ReadResult, "entry">;

export async function readEntries(sources: ReadableSources, entries: readonly ReadEntry[]): Promise<ReadResult[]> {
  const results: ReadResult[] = [];
  for (const entry of entries) {
    const content =
      results.length < MAX_READ_ENTRY_COUNT
        ? await readEntry(sources, entry)
        : { refused: `A response may read at most ${MAX_READ_ENTRY_COUNT} entries.` };
    results.push({ entry, ...content });
  }
  return results;
}

/** Describes what was requested and sent, for the record. */
export function formatReadResult({ entry, excerpts = [] }: ReadResult): string {
  if ("symbol" in entry) return `The source of ${entry.symbol}`;
  if ("search" in entry) {
    const locations = excerpts.flatMap(({ path, lines }) => lines.map(({ line }) => `${path}:${line}`));
    return `Search for ${JSON.stringify(entry.search)}: ${locations.join(", ") || "no match"}`;
  }
  const lines = excerpts[0]?.lines ?? [];
  return lines.length > 0 ? `${entry.path}:${lines[0]?.line}-${lines.at(-1)?.line}` : entry.path;
}

async function readEntry(sources: ReadableSources, entry: ReadEntry): Promise<ReadContent> {
  if ("path" in entry) return readLineRange(sources, entry);
  if ("search" in entry) return searchFiles(sources, entry.search);
  const definitions = sources.readSymbol(entry.symbol);
  return definitions.length > 0
    ? { definitions }
    : { refused: "Neither release defines this dotted name. For the project's own code, use `search` or `path`." };
}

async function readLineRange(
  sources: ReadableSources,
  { path, startLine, endLine }: Extract<ReadEntry, { path: string }>,
): Promise<ReadContent> {
  const text = sources.paths.has(path) ? await sources.readText(path) : undefined;
  // One reason for all cases, so that it does not reveal whether an excluded file exists.
  if (text === undefined)
    return { refused: "Only tracked Python files can be read, by their exact path from the repository root." };
  const fileLines = createRedactedLines(text, sources.redact);
  const requestedLines = fileLines.filter(({ line }) => (startLine ?? 1) <= line && line <= (endLine ?? Infinity));
  const lineCountText = `The file has ${formatCount(fileLines.length, "line")}`;
  if (requestedLines.length === 0) return { refused: `${lineCountText}, and none is in this range.` };
  return {
    excerpts: [{ path, lines: requestedLines.slice(0, MAX_READ_LINE_COUNT) }],
    ...(requestedLines.length > MAX_READ_LINE_COUNT && {
      truncated: `${lineCountText}. One entry returns at most ${MAX_READ_LINE_COUNT}.`,
    }),
  };
}

async function searchFiles(sources: ReadableSources, query: string): Promise<ReadContent> {
  const excerpts: SourceExcerpt[] = [];
  let remainingCount = MAX_SEARCH_MATCH_COUNT;
  for (const path of [...sources.paths].sort()) {
    const fileText = await sources.readText(path);
    if (!fileText?.includes(query)) continue;
    // Matching the redacted text prevents a search from confirming part of a secret.
    const matches = createRedactedLines(fileText, sources.redact).filter(({ text }) => text.includes(query));
    if (matches.length > 0 && remainingCount > 0) excerpts.push({ path, lines: matches.slice(0, remainingCount) });
    remainingCount -= matches.length;
    if (remainingCount < 0) return { excerpts, truncated: `Only the first ${MAX_SEARCH_MATCH_COUNT} matches.` };
  }
  return { excerpts };
}
