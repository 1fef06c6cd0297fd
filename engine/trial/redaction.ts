import type { FindingRecord } from "../scan/finding.js";
import { BEHAVIOR_CHANGE_REDACTION, COMPARISON_REDACTION } from "../test-runs/redaction.js";
import { markIdentifiers, type RedactionSchema } from "../system/redaction/redaction-schema.js";
import type { TrialEvent } from "./events.js";
import type { TrialRecord } from "./storage/trial-schema.js";

export const FINDING_REDACTION = markIdentifiers(
  "path",
  "library",
  "symbol",
  "severity",
  "certainty",
  "closest",
  "source",
) satisfies RedactionSchema<FindingRecord>;

export const TRIAL_REDACTION = {
  ...markIdentifiers("verdict", "reason", "nextAction", "moves", "sandbox", "unwritten"),
  request: markIdentifiers(
    "targets",
    "advisoryPackages",
    "from",
    "python",
    "asOf",
    "rev",
    "base",
    "envFile",
    "rejected",
    "agent",
  ),
  heldBack: {
    ...markIdentifiers("name", "from", "to", "firstFailing", "verdict", "reason"),
    tests: "testId",
    changes: markIdentifiers("id", "path", "symbol"),
  },
  tests: COMPARISON_REDACTION,
  behaviorChanges: BEHAVIOR_CHANGE_REDACTION,
  weakening: { ...markIdentifiers("id", "kind", "path"), tests: "testId" },
  untested: "identifier",
  releaseNotes: { name: "identifier", entries: markIdentifiers("version") },
  places: { ...FINDING_REDACTION, outcome: "identifier", tests: "testId" },
  edits: markIdentifiers("path", "by"),
  editedLines: markIdentifiers("path"),
  agent: {
    failure: markIdentifiers("reason"),
    questions: { ...markIdentifiers("kind", "path", "symbol", "outcome"), edits: markIdentifiers("path") },
  },
} as const satisfies RedactionSchema<TrialRecord>;

export const EVENT_REDACTION: RedactionSchema<TrialEvent> = markIdentifiers("type", "stage", "state", "moves");
