// The files whose edits the user rejected. They are stored beside trial.json, so that rewriting it cannot drop them.
import { existsSync } from "node:fs";
import path from "node:path";
import * as z from "zod";
import { readJson, writeFileAtomically } from "../../system/files.js";
import type { ProjectLocation } from "../../system/git/git.js";
import { UptrialError } from "../../system/errors.js";
import { formatList } from "../../system/text-format.js";
import { getTrialDirectory } from "./trial-store.js";
import type { TrialRecord } from "./trial-schema.js";

export async function readRejections(location: ProjectLocation, id: string): Promise<string[]> {
  const file = getRejectionsPath(location, id);
  if (!existsSync(file)) return [];
  const rejectedFiles = await readJson(file, z.array(z.string()));
  if (!rejectedFiles) throw new UptrialError("unreadable", `${file} is corrupted.`, "Run the trial again.");
  return rejectedFiles;
}

/** Stores whether the edits of `trial` to `file` are rejected, and returns all of its rejected files. */
export async function saveRejection(
  location: ProjectLocation,
  { id, files }: TrialRecord,
  file: string,
  isRejected: boolean,
): Promise<string[]> {
  if (!files.some((entry) => entry.path === file)) {
    throw new UptrialError("usage", `Trial ${id} did not edit ${file}.`, "Choose one of its edits.");
  }
  const otherFiles = (await readRejections(location, id)).filter((entry) => entry !== file);
  const rejectedFiles = isRejected ? [...otherFiles, file] : otherFiles;
  await writeFileAtomically(getRejectionsPath(location, id), JSON.stringify(rejectedFiles));
  return rejectedFiles;
}

/** The remaining edits were never tested without the rejected ones, so one rejection blocks the whole trial. */
export async function requireNoRejections(location: ProjectLocation, id: string): Promise<void> {
  const rejectedFiles = await readRejections(location, id);
  if (rejectedFiles.length === 0) return;
  throw new UptrialError(
    "refused",
    `You rejected the edits to ${formatList(rejectedFiles)}, so trial ${id} cannot be applied.`,
    'In the editor, choose "Try again without the rejected edits", or "Keep" on each rejected file.',
  );
}

function getRejectionsPath(location: ProjectLocation, id: string): string {
  return path.join(getTrialDirectory(location, id), "rejected.json");
}
