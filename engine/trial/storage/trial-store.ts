import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import path from "node:path";
import * as z from "zod";
import { locateProject } from "../../project/project.js";
import {
  ignoreMissingFile,
  readFileIfExists,
  readJson,
  computeSha256,
  writeFileAtomically,
} from "../../system/files.js";
import { tryRunGit, type ProjectLocation } from "../../system/git/git.js";
import { UptrialError } from "../../system/errors.js";
import {
  trialSummarySchema,
  TRIAL_FORMAT_VERSION,
  trialSchema,
  type TrialRecord,
  type TrialSummary,
} from "./trial-schema.js";
import { formatMarkdownReport } from "../reports/markdown-report.js";
import { applyByteEdits, computeByteEdits, byteEditsSchema } from "./byte-edits.js";
import type { NextStep } from "../../system/next-actions.js";

/** A file that a trial changed. `before` is null for a new one. */
export interface EditedFile {
  path: string;
  before: Buffer | null;
  after: Buffer;
}

const TRIAL_ID_PATTERN = /^\d{8}-\d{6}-[0-9a-f]{6}$/;
const RETRY_HINT = "Run the trial again.";
const editsSchema = z.record(z.string(), byteEditsSchema);

/** Ids sort chronologically, with a resolution of 4 ms. */
export function createTrialId(now: Date): string {
  const [day = "", time = ""] = now.toISOString().replace(/[-:]/g, "").split(/[T.]/);
  const fraction = Math.floor(now.getMilliseconds() / 4)
    .toString(16)
    .padStart(2, "0");
  return `${day}-${time}-${fraction}${randomBytes(2).toString("hex")}`;
}

export function getTrialDirectory({ root, folder: projectDirectory }: ProjectLocation, id = ""): string {
  return path.join(root, projectDirectory, ".uptrial", "trials", id);
}

/** `attachments` maps file names to text that is already redacted. */
export async function saveTrialArtifacts(
  location: ProjectLocation,
  trial: TrialRecord,
  files: readonly EditedFile[],
  attachments: Record<string, string>,
): Promise<void> {
  const trialDirectory = getTrialDirectory(location, trial.id);
  await writeFileAtomically(path.join(trialDirectory, "..", "..", ".gitignore"), "*\n");
  const edits = files.map((file) => [file.path, computeByteEdits(file.before ?? Buffer.alloc(0), file.after)]);
  const texts = { ...attachments, "edits.json": JSON.stringify(Object.fromEntries(edits)) };
  await Promise.all(
    Object.entries(texts).map(([name, text]) => writeFileAtomically(path.join(trialDirectory, name), text)),
  );
  await saveTrialRecord(location, trial);
}

export async function saveTrialRecord(location: ProjectLocation, trial: TrialRecord): Promise<void> {
  const trialDirectory = getTrialDirectory(location, trial.id);
  await writeFileAtomically(path.join(trialDirectory, "report.md"), formatMarkdownReport(trial));
  await writeFileAtomically(path.join(trialDirectory, "trial.json"), `${JSON.stringify(trial, null, 2)}\n`);
  await writeFileAtomically(path.join(trialDirectory, "brief.json"), JSON.stringify(trialSummarySchema.parse(trial)));
}

/** Lists trials newest first, and skips unreadable ones. */
export async function listTrials(directory: string, maxCount = 50): Promise<TrialSummary[]> {
  const location = await locateProject(directory);
  const ids = (await listTrialIds(location)).slice(0, maxCount);
  const trials = await Promise.all(
    ids.map((id) => readJson(path.join(getTrialDirectory(location, id), "brief.json"), trialSummarySchema)),
  );
  return trials.filter((trial) => trial !== undefined);
}

/** Reads the newest trial if `id` is undefined. */
export async function readTrial(directory: string, id?: string): Promise<TrialRecord> {
  return readTrialRecord(await locateProject(directory), id);
}

export async function readTrialRecord(location: ProjectLocation, requestedId?: string): Promise<TrialRecord> {
  const ids = await listTrialIds(location);
  const id = ids.find((storedId) => requestedId === undefined || storedId === requestedId);
  if (id === undefined) {
    const nextStep: NextStep = ids[0] ? `The newest is ${ids[0]}.` : { code: "runTrial" };
    throw new UptrialError("usage", `This project has no trial${requestedId ? ` ${requestedId}` : " yet"}.`, nextStep);
  }
  const trial = await readJson(getRecordPath(location, id), trialSchema);
  if (trial?.id === id) return trial;
  const header = await readJson(getRecordPath(location, id), z.object({ format: z.number() }));
  throw header && header.format > TRIAL_FORMAT_VERSION
    ? new UptrialError("unreadable", `Trial ${id} was written by a newer Uptrial.`, "Update Uptrial.")
    : new UptrialError("unreadable", `${getRecordPath(location, id)} is corrupted.`, RETRY_HINT);
}

export async function getReportPath(directory: string, id: string): Promise<string> {
  return path.join(getTrialDirectory(await locateProject(directory), id), "report.md");
}

export async function readEditedFile(directory: string, id: string, file: string): Promise<EditedFile> {
  const location = await locateProject(directory);
  const trial = await readTrialRecord(location, id);
  const [editedFile] = await readEditedFiles(location, {
    ...trial,
    files: trial.files.filter((entry) => entry.path === file),
  });
  if (!editedFile) throw new UptrialError("usage", `Trial ${id} did not edit ${file}.`, "Choose one of its edits.");
  return editedFile;
}

/** Reconstructs the tested files from the originals and the stored edits, and verifies their recorded hashes. */
export async function readEditedFiles(location: ProjectLocation, trial: TrialRecord): Promise<EditedFile[]> {
  const edits = await readJson(path.join(getTrialDirectory(location, trial.id), "edits.json"), editsSchema);
  const files: EditedFile[] = [];
  for (const file of trial.files) {
    const before = file.before === null ? null : await readOriginalFile(location, trial, file.path, file.before);
    const byteEdits = edits?.[file.path];
    const isSorted = byteEdits?.every((byteEdit, index) => byteEdit.start >= (byteEdits[index - 1]?.end ?? 0));
    const after = byteEdits && isSorted ? applyByteEdits(before ?? Buffer.alloc(0), byteEdits) : undefined;
    if (!after || computeSha256(after) !== file.after) {
      throw new UptrialError(
        "refused",
        `The stored edits of trial ${trial.id} do not reproduce the tested ${file.path}.`,
        RETRY_HINT,
      );
    }
    files.push({ path: file.path, before, after });
  }
  return files;
}

async function readOriginalFile(
  { root }: ProjectLocation,
  trial: TrialRecord,
  file: string,
  hash: string,
): Promise<Buffer> {
  const workingTreeBytes = await readFileIfExists(path.join(root, file));
  if (workingTreeBytes && computeSha256(workingTreeBytes) === hash) return workingTreeBytes;
  for (const mode of ["--filters", "blob"]) {
    const { stdoutBytes } = await tryRunGit(root, ["cat-file", mode, `${trial.commit ?? "HEAD"}:${file}`]);
    if (computeSha256(stdoutBytes) === hash) return stdoutBytes;
  }
  throw new UptrialError("refused", `${file} has changed since trial ${trial.id}.`, RETRY_HINT);
}

function getRecordPath(location: ProjectLocation, id: string): string {
  return path.join(getTrialDirectory(location, id), "trial.json");
}

async function listTrialIds(location: ProjectLocation): Promise<string[]> {
  const names = await readdir(getTrialDirectory(location)).catch(ignoreMissingFile([]));
  return names
    .filter((name) => TRIAL_ID_PATTERN.test(name) && existsSync(getRecordPath(location, name)))
    .sort()
    .reverse();
}
