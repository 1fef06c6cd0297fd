import type { Environment, VersionChange } from "../environments/types.js";
import type { TestRun } from "../test-runs/types.js";
import { redactBySchema } from "../system/redaction/redaction-schema.js";
import type { Redactor } from "../system/redaction/redactor.js";
import type { TrialEventListener, Stage, TrialEvent } from "./events.js";
import { EVENT_REDACTION } from "./redaction.js";

const PROGRESS_INTERVAL_MILLISECONDS = 100;

/** Redacts and emits a trial's events, and collects the notes and attachments that are stored with it. */
export class EventReporter {
  readonly notes = new Set<string>();
  readonly attachments: Record<string, string> = {};
  private readonly roundCounts = new Map<Stage, number>();
  private runCount = 0;
  private lastProgressTime = 0;

  constructor(
    private readonly listener: TrialEventListener,
    readonly redact: Redactor,
  ) {}

  async runStage<T>(
    stage: Stage,
    operation: () => Promise<T>,
    describeResult?: (result: T) => string | { failed: string },
  ): Promise<T> {
    const round = (this.roundCounts.get(stage) ?? 0) + 1;
    this.roundCounts.set(stage, round);
    this.emit({ type: "stage", stage, state: "started", detail: round > 1 ? `round ${round}` : undefined });
    try {
      const result = await operation();
      const description = describeResult?.(result);
      const hasFailed = typeof description === "object";
      this.emit({
        type: "stage",
        stage,
        state: hasFailed ? "failed" : "done",
        detail: hasFailed ? description.failed : description,
      });
      return result;
    } catch (error) {
      const isAborted = error instanceof Error && error.name === "AbortError";
      this.emit({ type: "stage", stage, state: "failed", detail: isAborted ? "stopped" : undefined });
      throw error;
    }
  }

  reportProgress(stage: Stage, done: number, total: number | null): void {
    if (done !== total && Date.now() - this.lastProgressTime < PROGRESS_INTERVAL_MILLISECONDS) return;
    this.lastProgressTime = Date.now();
    this.emit({ type: "progress", stage, done, total });
  }

  reportVersionChanges(versionChanges: VersionChange[]): void {
    this.emit({ type: "moves", moves: versionChanges });
  }

  /** Emits each new note once, and stores it for the report. */
  addNotes(...texts: string[]): void {
    for (const text of texts.filter((text) => !this.notes.has(text))) {
      this.notes.add(text);
      this.reportStatus(text);
    }
  }

  /** Emits a status message that is not stored in the report. */
  reportStatus(text: string): void {
    this.emit({ type: "note", text });
  }

  attachRun(phase: "before" | "after", run: TestRun): TestRun {
    const baseName = `runs/${String(++this.runCount).padStart(2, "0")}-${phase}`;
    // A cached run was redacted for the secrets that were known when it ran.
    this.attachments[`${baseName}.xml`] = this.redact(run.junit);
    this.attachments[`${baseName}.log`] = this.redact(run.output);
    return run;
  }

  attachFreeze(phase: "before" | "after", { freeze }: Environment): void {
    const lines = Object.entries(freeze).map(([name, version]) => `${name}==${version}\n`);
    this.attachments[`freeze-${phase}.txt`] = (this.redact.testId ?? this.redact)(lines.sort().join(""));
  }

  private emit(event: TrialEvent): void {
    this.listener(redactBySchema(event, EVENT_REDACTION, this.redact));
  }
}
