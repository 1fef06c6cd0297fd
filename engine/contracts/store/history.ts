import { statSync } from "node:fs";
import { open } from "node:fs/promises";
import path from "node:path";
import * as z from "zod";
import { getFileFingerprint } from "../../workspace/git-object-store.js";
import { readFileIfExists, computeSha256, writeFileAtomically } from "../../system/files.js";
import { UptrialError } from "../../system/errors.js";
import { objectIdSchema, STORE_FORMAT } from "../schema.js";
import { StoreIntegrityError, parseStoredJson } from "./objects.js";

const entrySchema = z.object({
  /** The SHA-256 of the previous line. */
  previous: z.string().nullable(),
  action: z.enum(["lock", "accept", "approve", "settle"]),
  at: z.string(),
  by: z.string(),
  /** The contract's title, or the finding that was approved. */
  about: z.string(),
  /**
   * The state after this entry: the active revision, the object that stores it, and the findings approved against it.
   */
  revision: z.string(),
  object: objectIdSchema,
  approved: z.array(z.string()),
});

const headSchema = z.object({
  format: z.literal(STORE_FORMAT),
  /** The committed length of the log. A killed writer may have left more bytes. */
  bytes: z.int().nonnegative(),
  /** The last committed line. */
  last: z.string().nullable(),
  /** The log's size and timestamps, which show that it is unmodified without reading it. */
  stamp: z.string(),
  /** The SHA-256 of the three fields above. */
  digest: z.string(),
});

export type HistoryEntry = z.infer<typeof entrySchema>;
type Head = z.infer<typeof headSchema>;

/** An append-only, hash-chained log. An entry is committed when the head file, written atomically, refers to it. */
export class ContractHistory {
  private readonly logPath: string;
  private readonly headPath: string;

  constructor(directory: string) {
    this.logPath = path.join(directory, "history.jsonl");
    this.headPath = path.join(directory, "head.json");
  }

  /** Reads the newest entry in constant time, unless the log was modified since the last append. */
  async readLatestEntry(): Promise<HistoryEntry | undefined> {
    const head = await this.readHead();
    if (head && head.stamp !== this.getLogFingerprint()) await this.verifyChain(head);
    return head?.last ? parseStoredJson(head.last, "the history", entrySchema) : undefined;
  }

  async readEntries(): Promise<HistoryEntry[]> {
    const head = await this.readHead();
    return head ? this.verifyChain(head) : [];
  }

  /** The caller must hold the store's lock. */
  async append(entry: Omit<HistoryEntry, "previous">): Promise<void> {
    const { bytes: byteCount, last: lastLine } = (await this.readHead()) ?? (await this.writeHead(0, null));
    const line = JSON.stringify({ ...entry, previous: lastLine && computeSha256(lastLine) });
    const file = await open(this.logPath, byteCount > 0 ? "r+" : "w");
    try {
      await file.truncate(byteCount);
      await file.write(`${line}\n`, byteCount);
      await file.sync();
    } finally {
      await file.close();
    }
    await this.writeHead(byteCount + Buffer.byteLength(line) + 1, line);
  }

  private async readHead(): Promise<Head | undefined> {
    // The head is written before the log, so the log's existence is checked before the head is read.
    const hasLog = this.getLogFingerprint() !== "";
    const text = (await readFileIfExists(this.headPath))?.toString();
    if (text === undefined && hasLog) throw new StoreIntegrityError("The head of the history was removed.");
    if (text === undefined) return undefined;
    if (parseStoredJson(text, "the history", z.object({ format: z.int() })).format > STORE_FORMAT) {
      throw new UptrialError("unreadable", "This contract was stored by a newer Uptrial.", "Update Uptrial.");
    }
    const head = parseStoredJson(text, "the history", headSchema);
    if (head.digest !== computeHeadDigest(head)) throw new StoreIntegrityError("The head of the history was altered.");
    return head;
  }

  private async writeHead(byteCount: number, lastLine: string | null): Promise<Head> {
    const fields = { bytes: byteCount, last: lastLine, stamp: this.getLogFingerprint() };
    const head = { format: STORE_FORMAT, ...fields, digest: computeHeadDigest(fields) } as const;
    await writeFileAtomically(this.headPath, `${JSON.stringify(head)}\n`);
    return head;
  }

  private async verifyChain({ bytes: byteCount, last: lastLine }: Head): Promise<HistoryEntry[]> {
    const lines = ((await readFileIfExists(this.logPath))?.toString("utf8", 0, byteCount) ?? "")
      .split("\n")
      .slice(0, -1);
    if ((lines.at(-1) ?? null) !== lastLine) throw new StoreIntegrityError("The history was altered or truncated.");
    return lines.map((line, index) => {
      const entry = parseStoredJson(line, "the history", entrySchema);
      const previousLine = lines[index - 1];
      if (entry.previous === (previousLine === undefined ? null : computeSha256(previousLine))) return entry;
      throw new StoreIntegrityError(`The history was altered before its entry ${index + 1}.`);
    });
  }

  private getLogFingerprint(): string {
    const stats = statSync(this.logPath, { throwIfNoEntry: false });
    return stats ? getFileFingerprint(stats) : "";
  }
}

function computeHeadDigest({
  bytes: byteCount,
  last: lastLine,
  stamp: fingerprint,
}: Pick<Head, "bytes" | "last" | "stamp">): string {
  return computeSha256(JSON.stringify([byteCount, lastLine, fingerprint]));
}
