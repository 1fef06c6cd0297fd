// The ids of the behavior changes and weakened tests that the user accepted one by one, stored beside trial.json.
import path from "node:path";
import * as z from "zod";
import { readJson, writeFileAtomically } from "../../system/files.js";
import type { ProjectLocation } from "../../system/git/git.js";
import { UptrialError } from "../../system/errors.js";
import { listUnacceptedIds } from "../reports/change-format.js";
import { getTrialDirectory } from "./trial-store.js";
import type { TrialRecord } from "./trial-schema.js";

/** A missing or corrupted file accepts nothing. */
export async function readAcceptances(location: ProjectLocation, trialId: string): Promise<string[]> {
  return (await readJson(getAcceptancesPath(location, trialId), z.array(z.string()))) ?? [];
}

/** Stores whether the change `changeId` of `trial` is accepted, and returns all of its accepted ids. */
export async function saveAcceptance(
  location: ProjectLocation,
  trial: TrialRecord,
  changeId: string,
  isAccepted: boolean,
): Promise<string[]> {
  if (!listUnacceptedIds(trial, []).includes(changeId)) {
    throw new UptrialError("usage", `Trial ${trial.id} has no change ${changeId}.`, "Choose one of its changes.");
  }
  const otherIds = (await readAcceptances(location, trial.id)).filter((id) => id !== changeId);
  const acceptedIds = isAccepted ? [...otherIds, changeId] : otherIds;
  await writeFileAtomically(getAcceptancesPath(location, trial.id), JSON.stringify(acceptedIds));
  return acceptedIds;
}

function getAcceptancesPath(location: ProjectLocation, trialId: string): string {
  return path.join(getTrialDirectory(location, trialId), "accepted.json");
}
