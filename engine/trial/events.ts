import type { VersionChange } from "../environments/types.js";
import type { TrialRecord } from "./storage/trial-schema.js";

/** Stage titles, in the order of first start. Stages can overlap, and later ones can repeat. */
export const STAGES = {
  copy: "Copy the repository",
  environmentBefore: "Install the current versions",
  baseline: "Run the tests before",
  environmentAfter: "Install the upgrade",
  scan: "Find what changed",
  fix: "Migrate the code",
  agent: "Request model fixes",
  tests: "Run the tests after",
  confirm: "Confirm the regressions",
} as const;

export type Stage = keyof typeof STAGES;

export type TrialEvent =
  | { type: "stage"; stage: Stage; state: "started" | "done" | "failed"; detail?: string }
  | { type: "progress"; stage: Stage; done: number; total: number | null }
  | { type: "moves"; moves: VersionChange[] }
  | { type: "note"; text: string }
  | { type: "finished"; trial: TrialRecord };

export type TrialEventListener = (event: TrialEvent) => void;
