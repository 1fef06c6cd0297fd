import * as z from "zod";
import type {
  ContractReport,
  Hunk,
  Stage,
  TestChange,
  TestOutcome,
  TrialRecord,
  ValueDifference,
  VersionChange,
} from "../engine/api/editor/common.js";

const actionSchema = z.enum([
  "accept",
  "branch",
  "continue",
  "askAgent",
  "again",
  "againWithoutRejected",
  "rerun",
  "switchBranch",
  "sourceControl",
  "updateEnvironment",
  "lastCommit",
  "otherRelease",
  "otherPython",
  "newerPython",
  "bisect",
  "testCommand",
  "moreTime",
  "installUv",
  "clean",
  "cancel",
  "report",
  "output",
  "changes",
  "log",
  "verify",
  "verifyChange",
  "lock",
]);

export const panelMessageSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("ready") }),
  z.object({ type: z.literal("act"), action: actionSchema }),
  z.object({ type: z.literal("getTest"), id: z.string() }),
  z.object({ type: z.literal("debugTest"), id: z.string(), side: z.enum(["before", "after"]) }),
  z.object({ type: z.literal("openTerminal"), side: z.enum(["before", "after"]) }),
  z.object({ type: z.literal("getHunks"), path: z.string() }),
  /** `edited` means that `line` refers to the file after the trial's edits. */
  z.object({ type: z.literal("open"), path: z.string(), line: z.int().positive(), edited: z.boolean().optional() }),
  z.object({ type: z.literal("diff"), path: z.string() }),
  z.object({ type: z.literal("reject"), path: z.string(), rejected: z.boolean() }),
  z.object({ type: z.literal("acceptChange"), id: z.string(), isAccepted: z.boolean() }),
  z.object({ type: z.literal("tryAlone"), name: z.string(), bisect: z.boolean().optional() }),
  z.object({ type: z.literal("showTrial"), id: z.string() }),
  z.object({ type: z.literal("approve"), id: z.string() }),
]);

export type Action = z.infer<typeof actionSchema>;
export type PanelMessage = z.infer<typeof panelMessageSchema>;

export type HostMessage =
  | { type: "screen"; screen: Screen }
  | { type: "test"; id: string; test: (TestChange & { difference?: ValueDifference; package?: string }) | null }
  | { type: "revealChange"; id: string }
  | { type: "hunks"; path: string; hunks: Hunk[]; errorMessage?: string }
  /** Shows the tests that regressed at the location `at`. */
  | { type: "reveal"; at: string; tests: string[] };

export type Screen = RunningScreen | ErrorScreen | TrialScreen | ContractScreen;

export type StatusLevel = "good" | "bad" | "warning" | "busy";

export interface HeaderViewModel {
  title: string;
  metadata: string[];
  level: StatusLevel;
  verdict: string;
  summary: string;
  next: string;
  /** The first is the primary action. */
  actions: Action[];
  /** Those of `actions` that cannot be used yet. */
  disabledActions?: Action[];
  /** Secondary actions, rendered as links. */
  links: Action[];
}

export interface StageState {
  stage: Stage;
  state: "started" | "done" | "failed";
  detail?: string;
  done?: number;
  total?: number | null;
}

export interface RunningScreen {
  kind: "running";
  header: HeaderViewModel;
  /** Milliseconds since the Unix epoch. */
  startedAt: number;
  /** Null for a job that has no stages. */
  stages: StageState[] | null;
  versionChanges: VersionChange[];
  notes: string[];
}

export interface ErrorScreen {
  kind: "problem";
  header: HeaderViewModel;
}

export interface TestRow {
  id: string;
  before: TestOutcome;
  after: TestOutcome;
  /** Set on a trial's regression, which can be debugged. Identifies its latest rerun, and is 0 before the first. */
  rerunNumber?: number;
}

/** A test comparison without tracebacks and outputs, which the panel requests for one test at a time. */
export interface TestRows {
  causes: { error: string; at: string | undefined; tests: TestRow[] }[];
  /** The regressions that passed in their latest rerun. */
  recovered?: TestRow[];
  flaky: TestRow[];
  fixed: TestRow[];
  unblamed: TestRow[];
  held: string[];
}

export interface PastTrial {
  id: string;
  title: string;
  level: StatusLevel;
  verdict: string;
  summary: string;
  relativeTime: string;
}

export interface TrialScreen {
  kind: "trial";
  header: HeaderViewModel;
  /** Used with the trial's id to restore the panel after a reload. */
  directory: string;
  trial: Omit<TrialRecord, "tests">;
  tests: TestRows;
  rejected: string[];
  /** The behavior changes and weakened tests that the user accepted. */
  acceptedIds: string[];
  pastTrials: PastTrial[];
}

export interface ContractScreen {
  kind: "contract";
  header: HeaderViewModel;
  /** Used to restore the panel after a reload. */
  directory: string;
  report: Omit<ContractReport, "tests">;
  tests: TestRows;
}

/** The state that persists while the panel is hidden and across a reload. */
export interface PanelState {
  /** `id` is a trial's. Without it, the subject is the project's contract report. */
  subject?: { directory: string; id?: string };
  persistedValues?: Record<string, unknown>;
}
