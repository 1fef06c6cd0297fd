import * as z from "zod";
import { obligationSchema } from "../project/settings.js";
import { WEAKENING_KINDS } from "../python/weakening/types.js";
import { TEST_OUTCOMES, testChangeSchema } from "../test-runs/types.js";
import { isNextAction, type NextAction } from "../system/next-actions.js";
import { SANDBOX_PREFERENCES } from "../system/sandbox/types.js";

/** The version of the store, its revisions and its reports. docs/contracts.md describes it. */
export const STORE_FORMAT = 1;

export const objectIdSchema = z.string().regex(/^[0-9a-f]{40}$/);
const pathSchema = z.string().refine((path) => !/^\/|(^|\/)\.\.(\/|$)/.test(path));
const modeSchema = z.enum(["suite", "task", "bugfix", "gate"]);

const baselineSchema = z.object({
  tests: z.array(
    z.object({
      id: z.string(),
      outcome: z.enum(TEST_OUTCOMES),
      hides: z.int().optional(),
      subtests: z.array(z.object({ label: z.string(), outcome: z.enum(TEST_OUTCOMES) })).optional(),
    }),
  ),
  exitCode: z.int().nullable(),
  /** Why the baseline is too unreliable to verify a change, or null. */
  doubt: z.string().nullable(),
});

const lockedObligationSchema = z.object({
  ...obligationSchema.shape,
  /** Relative to the repository root. */
  protected: pathSchema.optional(),
  baseline: baselineSchema.optional(),
});

export const revisionSchema = z.object({
  mode: modeSchema,
  title: z.string(),
  changeSummary: z.string(),
  /** The accepted contract file. `path` is relative to the repository root. */
  contract: z.object({ path: z.string(), id: objectIdSchema }).nullable(),
  /** The interpreter that the contract names. */
  python: z.string().nullable(),
  /** The version that the baseline ran on, and the one that the project's files stated. Absent in 0.2.0. */
  baselinePython: z.object({ version: z.string(), statedVersion: z.string().optional() }).optional(),
  settings: z.object({
    python: z.string().optional(),
    timeout: z.number().optional(),
    setupCommand: z.string().optional(),
    sandbox: z.enum(SANDBOX_PREFERENCES).optional(),
    writable: z.array(z.string()).optional(),
    passEnv: z.array(z.string()).optional(),
    copy: z.array(z.string()),
    packs: z.array(z.string()),
  }),
  /** How the project's suite is run. */
  suite: z.object({
    display: z.string(),
    argv: z.array(z.string()),
    folder: z.string(),
    variables: z.record(z.string(), z.string()),
    tools: z.array(z.string()),
    keepCoverage: z.boolean(),
  }),
  obligations: z.array(lockedObligationSchema),
  tree: z.string(),
  /** The package versions that the baseline ran on. */
  installed: z.record(z.string(), z.string()),
  /** The version specifiers of each package in the manifests and the lockfile. */
  required: z.record(z.string(), z.array(z.string())),
  /** The files that contained tests but are not named like test modules. */
  testFiles: z.array(pathSchema),
  /** The object id of each protected file, Python source file and configuration file, by path. */
  files: z.record(pathSchema, objectIdSchema),
});

const findingSchema = z.object({
  id: z.string(),
  kind: z.enum([...WEAKENING_KINDS, "breaking_change", "behavior_change"]),
  path: z.string(),
  line: z.int(),
  message: z.string(),
  /** The locked tests that it affects, as `path::Class::name`. */
  tests: z.array(z.string()),
});

export { findingSchema as weakeningFindingSchema };

const changesSchema = z.array(testChangeSchema);

export const reportSchema = z.object({
  format: z.literal(STORE_FORMAT),
  verdict: z.enum(["READY", "NO REGRESSIONS", "BLOCKED", "UNKNOWN", "INVALID", "STALE"]),
  /** The verdict in one sentence. */
  summary: z.string(),
  next: z.string(),
  nextAction: z.custom<NextAction>(isNextAction).nullish().catch(undefined),
  /** The evaluated revision; for a gate, the base commit. Null if the store cannot be read. */
  revision: z.string().nullable(),
  mode: modeSchema.nullable(),
  title: z.string(),
  /** The repository's root, which paths are relative to. */
  root: z.string(),
  tree: z.string().nullable(),
  tests: z.object({
    passedBefore: z.int(),
    held: z.array(z.string()),
    broken: changesSchema,
    flaky: changesSchema,
    fixed: changesSchema,
    unblamed: changesSchema,
  }),
  /** The unapproved findings, which block the change. */
  weakening: z.array(findingSchema),
  approved: z.array(findingSchema),
  obligations: z.array(
    z.object({
      id: z.string(),
      kind: obligationSchema.shape.kind,
      mandatory: z.boolean(),
      outcome: z.enum(["met", "unmet", "unknown"]),
      detail: z.string(),
      /** The tail of the command's output, if it has no per-test results. */
      output: z.string().optional(),
    }),
  ),
  moves: z.array(z.object({ name: z.string(), from: z.string().nullable(), to: z.string().nullable() })),
  notes: z.array(z.string()),
});

export type Revision = z.infer<typeof revisionSchema>;
export type LockedObligation = Revision["obligations"][number];
export type Baseline = z.infer<typeof baselineSchema>;
export type WeakeningFinding = z.infer<typeof findingSchema>;
export type ContractReport = z.infer<typeof reportSchema>;
export type ContractVerdict = ContractReport["verdict"];
export type ObligationResult = ContractReport["obligations"][number];

/** A revision, with the approvals and files needed to evaluate a change against it. */
export interface ActiveRevision {
  id: string;
  revision: Revision;
  /** The ids of the findings that the user approved. */
  approved: readonly string[];
  /** Reads the stored content of `file`. */
  read(file: string): Promise<Buffer>;
}

export interface ContractProgress {
  /** A short description of the current step. */
  step: string;
  /** The number of completed tests, and the total. */
  done?: number;
  total?: number | null;
}

export interface ContractOptions {
  python?: string;
  signal?: AbortSignal;
  onProgress?: (progress: ContractProgress) => void;
  /** Called with the details of what would run, before anything runs. Throws to deny consent. */
  consent?: (details: Record<string, string | undefined>) => Promise<void>;
}
