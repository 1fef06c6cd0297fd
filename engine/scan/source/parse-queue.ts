import { availableParallelism } from "node:os";
import { parseFlatTree, type FlatTree } from "../../python/syntax/flat-tree.js";
import type { Parse } from "../../python/syntax/parser.js";
import { ParserThread } from "../../python/syntax/parser-thread.js";
import { limitHeapGrowth } from "../../system/memory/heap-growth.js";
import type { SourceFiles } from "./source-files.js";

const MEBIBYTE = 1024 * 1024;
/** Less text than this is parsed before a thread has started and compiled the parser. */
const MIN_THREADED_TEXT_LENGTH = MEBIBYTE / 2;
/** These limits bound memory use: a text with its tree takes about 5 bytes per character. */
const MAX_PREFETCHED_TEXT_LENGTH = 4 * MEBIBYTE;
const MAX_RETAINED_TEXT_LENGTH = 6 * MEBIBYTE;

interface QueueEntry {
  id: number;
  path: string;
  /** The text that `flatTree` describes, or will describe. */
  text?: string;
  flatTree?: FlatTree;
}

/** Parses each of a sequence of files once, ahead of its use and on a second thread if the files are large enough. */
export class ParseQueue {
  private readonly entries: QueueEntry[];
  /** The entries that are not visited yet, or are retained for importers. */
  private readonly entriesByPath: Map<string, QueueEntry>;
  /** The visited entries, least recently used first. */
  private readonly retainedEntries = new Set<QueueEntry>();
  private retainedTextLength = 0;
  private prefetchedCount = 0;
  private prefetchedTextLength = 0;
  private thread: ParserThread | undefined;
  private restoreHeapGrowth: (() => void) | undefined;

  constructor(
    private readonly parse: Parse,
    private readonly sources: Pick<SourceFiles, "readText">,
    paths: readonly string[],
  ) {
    this.entries = paths.map((path, id) => ({ id, path }));
    this.entriesByPath = new Map(this.entries.map((entry) => [entry.path, entry]));
  }

  /** Reads the next files, up to `MAX_PREFETCHED_TEXT_LENGTH`, and sends them to the thread. */
  prefetchFiles(): void {
    while (this.prefetchedCount < this.entries.length && this.prefetchedTextLength < MAX_PREFETCHED_TEXT_LENGTH) {
      const entry = this.entries[this.prefetchedCount++] as QueueEntry;
      entry.text ??= this.sources.readText(entry.path).content ?? "";
      this.prefetchedTextLength += entry.text.length;
      if (this.thread) this.sendRequest(entry);
      else if (this.prefetchedTextLength >= MIN_THREADED_TEXT_LENGTH && availableParallelism() > 1) {
        this.restoreHeapGrowth = limitHeapGrowth(50);
        this.thread = new ParserThread(this.entries.length);
        for (const prefetchedEntry of this.entries.slice(0, this.prefetchedCount)) this.sendRequest(prefetchedEntry);
      }
    }
  }

  /** Returns the text of `path`, if the queue has read it. */
  getText(path: string): string | undefined {
    return this.entriesByPath.get(path)?.text;
  }

  /** Returns the tree of `text`. Undefined if `path` is not in the queue, or was read with another text. */
  getTree(path: string, text: string): FlatTree | undefined {
    const entry = this.entriesByPath.get(path);
    if (!entry || (entry.text ??= text) !== text) return undefined;
    if (this.retainedEntries.delete(entry)) this.retainedEntries.add(entry);
    if (!entry.flatTree && this.thread) {
      this.thread.settleRequest(entry.id);
      for (const { id, flatTree } of this.thread.receiveResponses())
        (this.entries[id] as QueueEntry).flatTree = flatTree;
    }
    return (entry.flatTree ??= parseFlatTree(this.parse, text));
  }

  /** Releases the tree of `path`, unless `shouldRetain` is true and `MAX_RETAINED_TEXT_LENGTH` allows it to stay. */
  markVisited(path: string, shouldRetain: boolean): void {
    const entry = this.entriesByPath.get(path);
    if (!entry) return;
    const textLength = entry.text?.length ?? 0;
    this.prefetchedTextLength -= textLength;
    if (!shouldRetain) return this.releaseEntry(entry);
    this.retainedEntries.add(entry);
    this.retainedTextLength += textLength;
    for (const oldestEntry of this.retainedEntries) {
      if (this.retainedTextLength <= MAX_RETAINED_TEXT_LENGTH) break;
      this.retainedTextLength -= oldestEntry.text?.length ?? 0;
      this.releaseEntry(oldestEntry);
    }
  }

  close(): void {
    this.thread?.close();
    this.restoreHeapGrowth?.();
  }

  private sendRequest({ id, text, flatTree }: QueueEntry): void {
    if (text && !flatTree) this.thread?.sendRequest({ id, text });
  }

  private releaseEntry(entry: QueueEntry): void {
    this.entriesByPath.delete(entry.path);
    this.retainedEntries.delete(entry);
    entry.text = entry.flatTree = undefined;
  }
}
