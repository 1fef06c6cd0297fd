import * as z from "zod";
import { findInterpreter } from "../environments/interpreters/selection.js";
import { planUpgrades } from "../environments/planning/upgrade-plan.js";
import { readProjectWithConsent } from "../environments/uv/index-credentials.js";
import { isBlockingFinding, scanProject } from "../scan/scan-project.js";
import type { Project } from "../project/types.js";
import { markIdentifiers, redactBySchema, type RedactionSchema } from "../system/redaction/redaction-schema.js";
import { createRedactor } from "../system/redaction/redactor.js";
import type { ValueDifference } from "../test-runs/value-changes.js";
import { canAcceptChanges } from "../trial/reports/change-format.js";
import { STAGES, type TrialEventListener } from "../trial/events.js";
import { readTrial } from "../trial/storage/trial-store.js";
import { isBlockingTrialFinding, groupBrokenTests } from "../trial/reports/format.js";
import { getTrialConsentDetails, planTrial } from "../trial/plan.js";
import type { TrialRecord } from "../trial/storage/trial-schema.js";
import { FINDING_REDACTION, TRIAL_REDACTION } from "../trial/redaction.js";
import { runTrial } from "../trial/trial.js";

/** Settings supplied by the host. None of them may come from the tool call's arguments. */
export interface ToolContext {
  directory: string;
  python?: string;
  signal: AbortSignal;
  /** Shows the user what would run, and throws unless they consent. */
  consent: (details: Record<string, string | undefined>) => Promise<void>;
  /** Receives the name of each step as it starts. */
  onProgress?: (step: string) => void;
}

/** A tool for coding agents, served over MCP and as one of the editor's language model tools. */
export interface Tool {
  name: string;
  title: string;
  description: string;
  inputSchema: z.ZodObject;
  runsProjectCode: boolean;
  call: (input: unknown, context: ToolContext) => Promise<object>;
}

/** Results are added to a model's context, so their lists are truncated to this length. */
const MAX_ITEM_COUNT = 100;

/** Covers the result fields of all tools. */
const RESULT_REDACTION: RedactionSchema<object> = {
  ...markIdentifiers("id", "verdict", "reason", "moves", "outdated", "python", "needsNewerPython"),
  places: FINDING_REDACTION,
  openPlaces: FINDING_REDACTION,
  skipped: markIdentifiers("path"),
  heldBack: TRIAL_REDACTION.heldBack,
  edits: TRIAL_REDACTION.edits,
  breaks: { at: "identifier", example: "testId", difference: TRIAL_REDACTION.tests.broken.difference },
  behaviorChanges: TRIAL_REDACTION.behaviorChanges,
  weakening: TRIAL_REDACTION.weakening,
};

const targetSchema = z.object({
  name: z
    .string()
    .regex(/^[A-Za-z0-9][\w.-]*$/)
    .describe("The package, or `python` for the interpreter."),
  version: z
    .string()
    .regex(/^\d[\w.!+-]*$/)
    .optional()
    .describe("The version to upgrade to. The default is the latest."),
});

export const AGENT_TOOLS: Tool[] = [
  defineTool({
    name: "list_outdated",
    title: "List outdated Python dependencies",
    description:
      "Lists the project's outdated direct Python dependencies by urgency, each with its current version, the latest one for this Python, and the packages that must be upgraded with it (upgradeWith). It also lists the versions that need a newer Python. Runs no project code.",
    inputSchema: z.object({}),
    runsProjectCode: false,
    async execute(_, context) {
      const project = await loadToolProject(context);
      return planUpgrades(project, await findInterpreter(project, context.python));
    },
  }),
  defineTool({
    name: "scan_upgrade",
    title: "Find what an upgrade breaks",
    description: `Finds the lines of the project that use an API that a new version removed, changed or deprecated, in seconds and without running anything. It cannot see changed behavior: only try_upgrade shows that an upgrade is safe. Returns at most ${MAX_ITEM_COUNT} findings (in "places"), breaking ones first.`,
    inputSchema: targetSchema,
    runsProjectCode: false,
    async execute(upgradeTarget, context) {
      const { python, signal } = context;
      const {
        moves: versionChanges,
        places: findings,
        skipped,
        warning,
      } = await scanProject(await loadToolProject(context), [upgradeTarget], {
        python,
        signal,
      });
      const listedFindings = findings
        .toSorted((a, b) => Number(isBlockingFinding(b)) - Number(isBlockingFinding(a)))
        .slice(0, MAX_ITEM_COUNT);
      return {
        moves: versionChanges,
        totalPlaces: findings.length,
        places: listedFindings,
        skipped: skipped.slice(0, MAX_ITEM_COUNT),
        warning,
      };
    },
  }),
  defineTool({
    name: "try_upgrade",
    title: "Try an upgrade against the tests",
    description:
      "Upgrades packages in a temporary copy of the working tree, applies known migrations there, and compares the project's tests one by one. Takes about two runs of the tests, and the user must consent. It changes no source file: the user commits a passing trial with `uptrial land ID`. Only the verdict `pass` means that the upgrade is safe.",
    inputSchema: z.object({
      packages: z
        .array(targetSchema)
        .describe("The packages to upgrade together. An empty list tries every outdated dependency."),
    }),
    runsProjectCode: true,
    async execute({ packages }, { directory, python, signal, consent, onProgress }) {
      const request = { targets: packages, all: packages.length === 0, python };
      await consent(getTrialConsentDetails(await planTrial(directory, request)));
      const emit: TrialEventListener = (event) => {
        if (event.type === "stage" && event.state === "started") onProgress?.(STAGES[event.stage]);
      };
      return toToolResult(await runTrial(directory, request, { signal, emit }));
    },
  }),
  defineTool({
    name: "show_trial",
    title: "Show an upgrade trial",
    description:
      "Returns an earlier trial's verdict, its regressions by cause, its unresolved findings and its edits. Runs nothing.",
    inputSchema: z.object({ id: z.string().optional().describe("The default is the newest trial.") }),
    runsProjectCode: false,
    execute: async ({ id }, { directory }) => toToolResult(await readTrial(directory, id)),
  }),
  defineTool({
    name: "verify_contract",
    title: "Verify the working tree against its contract",
    description:
      "Runs the tests that the user locked, and reports regressions and weakened tests. The user must consent. Only READY and NO REGRESSIONS are passing verdicts, and only the user can approve a finding.",
    inputSchema: z.object({}),
    runsProjectCode: true,
    async execute(_, { directory, python, signal, consent, onProgress }) {
      const [{ verifyContract }, { formatContractText }] = await Promise.all([
        import("../contracts/verify.js"),
        import("../contracts/summary.js"),
      ]);
      const report = await verifyContract(directory, {
        python,
        signal,
        consent,
        onProgress: ({ step }) => onProgress?.(step),
      });
      return { verdict: report.verdict, report: formatContractText(report) };
    },
  }),
];

interface ToolDefinition<Input extends z.ZodObject> extends Omit<Tool, "inputSchema" | "call"> {
  inputSchema: Input;
  execute: (input: z.infer<Input>, context: ToolContext) => Promise<object>;
}

function defineTool<Input extends z.ZodObject>({ execute, ...tool }: ToolDefinition<Input>): Tool {
  return {
    ...tool,
    call: async (input, context) =>
      redactBySchema(await execute(tool.inputSchema.parse(input), context), RESULT_REDACTION, createRedactor()),
  };
}

function loadToolProject({ directory, consent }: ToolContext): Promise<Project> {
  return readProjectWithConsent(directory, (sentVariables) => consent({ Sends: sentVariables.join(", ") }));
}

/** The details are too long for a model's context. */
function omitDetails(difference: ValueDifference): ValueDifference {
  return { ...difference, beforeDetail: undefined, afterDetail: undefined, format: undefined };
}

function toToolResult({
  id,
  verdict,
  reason,
  summary,
  next,
  behaviorChanges,
  weakening,
  moves: versionChanges,
  heldBack,
  edits,
  notes,
  tests,
  places: findings,
}: TrialRecord): object {
  const groups = groupBrokenTests(tests.broken).slice(0, MAX_ITEM_COUNT);
  return {
    ...{ id, verdict, reason, summary, moves: versionChanges, notes },
    next: canAcceptChanges({ reason, weakening })
      ? "Fix the code, or show the changes to the user: only the user can accept them."
      : next,
    heldBack: heldBack.map((upgrade) => ({ ...upgrade, tests: upgrade.tests.slice(0, 3) })),
    edits: edits.slice(0, MAX_ITEM_COUNT).map(({ path, by, why }) => ({ path, by, why })),
    breaks: groups.map(({ at, error, tests: group, difference }) => ({
      at,
      error,
      tests: group.length,
      example: group[0]?.id,
      difference: difference && omitDetails(difference),
    })),
    totalBehaviorChanges: behaviorChanges.length,
    behaviorChanges: behaviorChanges
      .slice(0, MAX_ITEM_COUNT)
      .map((change) => ({ ...omitDetails(change), tests: change.tests.slice(0, 3) })),
    weakening: weakening.slice(0, MAX_ITEM_COUNT).map((finding) => ({ ...finding, tests: finding.tests.slice(0, 3) })),
    openPlaces: findings
      .filter(isBlockingTrialFinding)
      .slice(0, MAX_ITEM_COUNT)
      .map(({ path, line, message }) => ({ path, line, message })),
  };
}
