import { mkdir, readdir, rename } from "node:fs/promises";
import path from "node:path";
import * as z from "zod";
import {
  computeHashKey,
  readFileIfExists,
  retryOnSharingViolation,
  computeSha256,
  writeFileAtomically,
} from "../../system/files.js";
import { getDataPath } from "../../system/paths.js";
import type { ProjectLocation } from "../../system/git/git.js";
import { withDirectoryLock } from "../../system/directory-lock.js";
import { UptrialError } from "../../system/errors.js";
import {
  reportSchema,
  revisionSchema,
  type ActiveRevision,
  type WeakeningFinding,
  type ContractReport,
} from "../schema.js";
import { ContractHistory, type HistoryEntry } from "./history.js";
import { StoreIntegrityError, ContractObjectStore, parseStoredJson } from "./objects.js";

/** A report, and the state hash of the contract that it was created under. */
const storedReportSchema = z.object({ report: reportSchema, state: z.string() });

export interface StoredRevision extends ActiveRevision {
  /** Changes with every entry of the history. */
  state: string;
  /** Reads every locked file, and throws `StoreIntegrityError` if one was modified. */
  verifyStoredFiles(): void;
}

/** A revision that has not been stored yet. */
export type PendingRevision = Pick<ActiveRevision, "revision" | "read">;

/**
 * Stores one project's contracts outside its repository. Reads throw `StoreIntegrityError` if the store was modified.
 */
export class ContractStore {
  readonly history: ContractHistory;
  private readonly objects: ContractObjectStore;
  private readonly reportFile: string;

  /** `inheritedBy` is the root of a linked worktree that reads this store, with a report of its own, but does not own it. */
  constructor(
    readonly directory: string,
    readonly inheritedBy?: string,
  ) {
    this.history = new ContractHistory(directory);
    this.objects = new ContractObjectStore(path.join(directory, "objects"));
    this.reportFile = path.join(
      directory,
      inheritedBy === undefined ? "report" : `report-${computeHashKey(inheritedBy)}`,
    );
  }

  /** The store named by the path of a project. `findStore` also follows renames and worktrees. */
  static fromLocation({ root, folder: projectDirectory }: ProjectLocation): ContractStore {
    return new ContractStore(getDataPath("contracts", computeHashKey(root, projectDirectory)));
  }

  /** Returns undefined if no contract has been accepted. */
  async readActiveRevision(): Promise<StoredRevision | undefined> {
    const entry = await this.history.readLatestEntry();
    if (!entry) return undefined;
    const revision = parseStoredJson(
      this.objects.get(entry.object, "the revision").toString(),
      "the revision",
      revisionSchema,
    );
    const readStoredFile = (file: string): Buffer => this.objects.get(revision.files[file] ?? "", file);
    return {
      id: entry.revision,
      state: computeStateHash(entry),
      revision,
      approved: entry.approved,
      read: (file) => Promise.resolve(file).then(readStoredFile),
      verifyStoredFiles: () => Object.keys(revision.files).forEach(readStoredFile),
    };
  }

  /** Activates `pendingRevision`. A corrupted history cannot be appended to, so it is moved to `archiveDirectory`. */
  accept(
    pendingRevision: PendingRevision,
    author: string,
  ): Promise<{ id: string; archiveDirectory: string | undefined }> {
    return this.withWriteLock(async () => {
      const archiveDirectory = await this.history.readEntries().then(
        () => undefined,
        (error: unknown) => this.archiveHistory(error),
      );
      const objectId = await this.writeRevision(pendingRevision);
      const { contract, title } = pendingRevision.revision;
      const timestamp = new Date().toISOString();
      const id = computeHashKey(objectId, timestamp).slice(0, 12);
      await this.history.append({
        action: contract ? "accept" : "lock",
        at: timestamp,
        by: author,
        about: title,
        revision: id,
        object: objectId,
        approved: [],
      });
      return { id, archiveDirectory };
    });
  }

  approve(revision: string | null, { id, path, line, message }: WeakeningFinding, author: string): Promise<void> {
    return this.withWriteLock(async () => {
      const latestEntry = await this.history.readLatestEntry();
      if (latestEntry?.revision !== revision) {
        throw new UptrialError("usage", `The finding ${id} belongs to an earlier revision.`, { code: "verifyAgain" });
      }
      if (latestEntry.approved.includes(id)) return;
      const [timestamp, description] = [new Date().toISOString(), `${id} ${path}:${line} ${message}`];
      await this.history.append({
        ...latestEntry,
        action: "approve",
        at: timestamp,
        by: author,
        about: description,
        approved: [...latestEntry.approved, id],
      });
    });
  }

  /** Replaces the locked tests with the approved ones, unless the contract's state no longer equals `state`. */
  commitApprovals(
    state: string,
    pendingRevision: PendingRevision,
    author: string,
    retainedApprovals: string[] = [],
  ): Promise<string> {
    return this.withWriteLock(async () => {
      const latestEntry = await this.history.readLatestEntry();
      if (!latestEntry || computeStateHash(latestEntry) !== state) return state;
      const [timestamp, description] = [new Date().toISOString(), "The approved tests replace the locked tests."];
      const entry = {
        ...latestEntry,
        action: "settle" as const,
        at: timestamp,
        by: author,
        about: description,
        object: await this.writeRevision(pendingRevision),
        approved: retainedApprovals,
      };
      await this.history.append(entry);
      return computeStateHash(entry);
    });
  }

  async writeReport(report: ContractReport, state: string): Promise<void> {
    const text = JSON.stringify({ report, state });
    await writeFileAtomically(this.reportFile, `${computeSha256(text)}\n${text}\n`);
  }

  async readLastReport(): Promise<z.infer<typeof storedReportSchema> | undefined> {
    const [digest, text = ""] = (await readFileIfExists(this.reportFile))?.toString().split("\n") ?? [];
    if (digest === undefined) return undefined;
    if (digest !== computeSha256(text)) throw new StoreIntegrityError("The last report was altered.");
    return parseStoredJson(text, "the last report", storedReportSchema);
  }

  async createDirectory(): Promise<void> {
    await mkdir(this.directory, { recursive: true, mode: 0o700 });
  }

  /** The files are written first, so that a stored revision never refers to a missing object. */
  private async writeRevision(pendingRevision: PendingRevision): Promise<string> {
    for (const file of Object.keys(pendingRevision.revision.files))
      await this.objects.put(await pendingRevision.read(file));
    return this.objects.put(Buffer.from(JSON.stringify(pendingRevision.revision)));
  }

  private async withWriteLock<T>(action: () => Promise<T>): Promise<T> {
    await this.createDirectory();
    return withDirectoryLock(this.directory, action);
  }

  private async archiveHistory(error: unknown): Promise<string> {
    if (!(error instanceof StoreIntegrityError)) throw error;
    const archiveDirectory = path.join(this.directory, `altered-${Date.now()}`);
    await mkdir(archiveDirectory);
    const names = (await readdir(this.directory)).filter((name) => /^(head\.json|history\.jsonl|report)$/.test(name));
    for (const name of names) {
      await retryOnSharingViolation(() => rename(path.join(this.directory, name), path.join(archiveDirectory, name)));
    }
    return archiveDirectory;
  }
}

function computeStateHash({ revision, object: objectId, approved }: Omit<HistoryEntry, "previous">): string {
  return computeHashKey(revision, objectId, approved);
}
