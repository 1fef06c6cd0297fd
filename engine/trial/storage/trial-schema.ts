import * as z from "zod";
import { BUILT_IN_BACKENDS } from "../../agent/backends/backend-names.js";
import { agentRecordSchema } from "../../agent/record.js";
import { weakeningFindingSchema } from "../../contracts/schema.js";
import { findingSchema } from "../../scan/finding.js";
import { testChangeSchema } from "../../test-runs/types.js";
import { behaviorChangeSchema, valueDifferenceSchema } from "../../test-runs/value-changes.js";
import { isNextAction, type NextAction } from "../../system/next-actions.js";
import { SANDBOX_MODES } from "../../system/sandbox/types.js";

export const TRIAL_FORMAT_VERSION = 1;

const verdictSchema = z.enum(["pass", "fail", "conflict", "inconclusive"]);

const reasonSchema = z.enum([
  "no_tests",
  "no_results",
  "nothing_passed_before",
  "weak_baseline",
  "not_exercised",
  "unresolved",
  "tests_weakened",
  "behavior_changed",
  "install_failed",
  "same_release",
  "timeout",
  "cancelled",
]);

const versionChangeSchema = z.object({
  name: z.string(),
  from: z.string().nullable(),
  to: z.string().nullable(),
  why: z.enum(["asked", "required", "companion"]),
  requiredBy: z.array(z.string()).optional(),
});

const trialFindingSchema = findingSchema.extend({
  outcome: z.enum(["rule", "agent", "unchanged", "cleared", "ignored", "open"]),
  /** Whether a passing test executed the line. Null if the probe recorded no coverage. */
  ran: z.boolean().nullable(),
  /** The ids of the regressed tests whose tracebacks include the line. */
  tests: z.array(z.string()),
});

const trialWeakeningSchema = weakeningFindingSchema.extend({
  /** True if a contract protects the test, so that a trial cannot accept the finding. */
  isProtected: z.boolean().optional(),
});

const releaseNotesSchema = z.object({
  name: z.string(),
  url: z.string().nullable(),
  entries: z.array(z.object({ version: z.string(), text: z.string() })),
});

const editSchema = z.object({
  path: z.string(),
  by: z.enum(["rule", "agent", "pin"]),
  why: z.string(),
  /** The changed lines that passing tests did and did not execute, numbered as in the edited file. */
  linesRun: z.array(z.int()),
  linesNotRun: z.array(z.int()),
});

const requestSchema = z.object({
  /** May be empty if `all` is true, or if the trial has a base. */
  targets: z.array(z.object({ name: z.string(), version: z.string().optional() })),
  all: z.boolean().optional(),
  /** With `all`: tries only security fixes. These are the only names that may be sent to the advisory service. */
  advisoryPackages: z.array(z.string()).optional(),
  bisect: z.boolean().optional(),
  includeUntested: z.boolean().optional(),
  from: z.string().optional(),
  python: z.string().optional(),
  asOf: z.string().optional(),
  rev: z.string().optional(),
  base: z.string().optional(),
  testCommand: z.string().optional(),
  setupCommand: z.string().optional(),
  /** From the Python extension's settings. */
  pytestArgs: z.array(z.string()).optional(),
  envFile: z.string().optional(),
  timeout: z.number().positive().optional(),
  noFix: z.boolean().optional(),
  /** Accepts behavior changes and weakened tests. Only the user can set it, never a coding agent's tool call. */
  acceptChanges: z.boolean().optional(),
  /** Files whose edits the user rejected: neither a rule nor the agent edits them. */
  rejected: z.array(z.string()).optional(),
  agent: z.enum([...BUILT_IN_BACKENDS, "editor"]).optional(),
  maxAsks: z.int().optional(),
  maxRounds: z.int().optional(),
});

export const trialSchema = z.object({
  format: z.literal(TRIAL_FORMAT_VERSION),
  id: z.string(),
  startedAt: z.string(),
  seconds: z.number(),
  request: requestSchema,
  /** The project directory, relative to the repository root. */
  folder: z.string(),
  tree: z.string(),
  /** The tested commit, or HEAD if the working tree was tested. Null if the repository has no commits. */
  commit: z.string().nullable(),
  /** The commit that the baseline ran on, if it is not the tested tree. */
  base: z.string().optional(),
  python: z.string(),
  /** Absent from trials of versions that had no sandbox. */
  sandbox: z.enum(SANDBOX_MODES).optional(),
  testCommand: z.string(),
  verdict: verdictSchema,
  reason: reasonSchema.nullable(),
  /** The verdict in one sentence. */
  summary: z.string(),
  next: z.string(),
  nextAction: z.custom<NextAction>(isNextAction).nullish().catch(undefined),
  /** Tool output that explains the verdict. */
  detail: z.string().nullable(),
  notes: z.array(z.string()),
  moves: z.array(versionChangeSchema),
  heldBack: z.array(
    z.object({
      name: z.string(),
      from: z.string(),
      to: z.string(),
      /** Set by `bisect`, with which `from` is the newest version that passes. */
      firstFailing: z.string().optional(),
      verdict: verdictSchema,
      reason: reasonSchema.nullable(),
      summary: z.string(),
      tests: z.array(z.string()),
      /** The first changes, without details, if `reason` is `behavior_changed`. */
      changes: z
        .array(behaviorChangeSchema.pick({ id: true, path: true, line: true, symbol: true, before: true, after: true }))
        .optional(),
    }),
  ),
  tests: z.object({
    passedBefore: z.int(),
    held: z.array(z.string()),
    /** `difference` is the first value that differs in the test, and `package` the upgrade that causes it. */
    broken: z.array(
      testChangeSchema.extend({ difference: valueDifferenceSchema.optional(), package: z.string().optional() }),
    ),
    flaky: z.array(testChangeSchema),
    fixed: z.array(testChangeSchema),
    unblamed: z.array(testChangeSchema),
  }),
  /** In a trial that passed, the user accepted every entry of `behaviorChanges` and `weakening`. */
  behaviorChanges: z.array(behaviorChangeSchema).default([]),
  /** The tests that were weakened since the base. */
  weakening: z.array(trialWeakeningSchema).default([]),
  /** The packages that no test exercises, and that `includeUntested` included. */
  untested: z.array(z.string()).optional(),
  releaseNotes: z.array(releaseNotesSchema).optional(),
  places: z.array(trialFindingSchema),
  edits: z.array(editSchema),
  /** The lines of `places`, `behaviorChanges` and each `difference` that have another number in the edited file. */
  editedLines: z.array(z.object({ path: z.string(), line: z.int(), editedLine: z.int() })).optional(),
  /** The SHA-256 of each edited file before and after the edits. Applying a trial writes only matching content. */
  files: z.array(z.object({ path: z.string(), before: z.string().nullable(), after: z.string() })),
  /** Requirements that the user must update manually, as `path:line`. */
  unwritten: z.array(z.string()),
  agent: agentRecordSchema.nullable(),
  branch: z.string().nullable(),
});

/** The fields shown in a list of trials. Stored separately, so that listing never reads a large record. */
export const trialSummarySchema = trialSchema.pick({
  id: true,
  startedAt: true,
  request: true,
  base: true,
  verdict: true,
  reason: true,
  summary: true,
  moves: true,
  heldBack: true,
  branch: true,
});

export type TrialSummary = z.infer<typeof trialSummarySchema>;
export type Verdict = z.infer<typeof verdictSchema>;
export type InconclusiveReason = z.infer<typeof reasonSchema>;
export type TrialRequest = z.infer<typeof requestSchema>;
export type TrialFinding = z.infer<typeof trialFindingSchema>;
export type TrialWeakening = z.infer<typeof trialWeakeningSchema>;
export type TrialEdit = z.infer<typeof editSchema>;
export type TrialRecord = z.infer<typeof trialSchema>;
