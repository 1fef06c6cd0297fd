import * as vscode from "vscode";
import type { RerunResult, TrialRecord } from "../../engine/api/editor/common.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import type { Services } from "../services.js";
import { saveProjectDocuments } from "../trials/trial-request.js";
import { requireSideConsent } from "./side-consent.js";

/** An idle worker exits after this time, which releases its copy of the project. */
const IDLE_TIMEOUT_MILLISECONDS = 10 * 60_000;

export type NumberedRerunResult = RerunResult & { rerunNumber: number };

const NO_RESULTS: ReadonlyMap<string, NumberedRerunResult> = new Map();

/** A worker that keeps one trial's upgraded environment ready, so that a rerun installs nothing. */
class RerunWorker {
  private readonly abortController = new AbortController();
  private readonly job: Promise<void>;
  private nextRequest = Promise.withResolvers<string[] | null>();
  private nextResults = Promise.withResolvers<RerunResult[]>();
  private idleTimer: NodeJS.Timeout | undefined;
  private consentKey: string | undefined;
  isStopped = false;

  constructor(
    services: Services,
    project: WorkspaceProject,
    readonly trialId: string,
  ) {
    const nextRerun = async (results: RerunResult[] | null): Promise<string[] | null> => {
      if (results) this.nextResults.resolve(results);
      const testIds = await this.nextRequest.promise;
      this.nextRequest = Promise.withResolvers();
      return testIds;
    };
    // The worker requests consent again whenever it rebuilds the environment.
    const consent = async (details: Record<string, string | undefined>): Promise<void> => {
      if (JSON.stringify(details) !== this.consentKey) await requireSideConsent(services, project, "Rerun", details);
      this.consentKey = JSON.stringify(details);
    };
    const input = { directory: project.directory, id: trialId, side: "after" } as const;
    this.job = services.worker
      .run("rerun", input, { signal: this.abortController.signal, requestHandlers: { nextRerun, consent } })
      .finally(() => (this.isStopped = true));
    this.job.catch(() => undefined);
  }

  async rerunTests(testIds: string[]): Promise<RerunResult[]> {
    clearTimeout(this.idleTimer);
    this.nextResults = Promise.withResolvers();
    this.nextRequest.resolve(testIds);
    const results = await Promise.race([this.nextResults.promise, this.job]);
    if (!results) throw new vscode.CancellationError();
    this.idleTimer = setTimeout(() => this.stop(), IDLE_TIMEOUT_MILLISECONDS);
    return results;
  }

  stop(): void {
    clearTimeout(this.idleTimer);
    this.isStopped = true;
    this.abortController.abort();
  }
}

/** Reruns regressions on the user's current files. The results are stored in memory only, and never change a verdict. */
export class RerunController {
  private readonly changeEmitter = new vscode.EventEmitter<void>();
  /** Fires when a rerun starts or ends. */
  readonly onDidChange = this.changeEmitter.event;
  /** By project directory. */
  private readonly workers = new Map<string, RerunWorker>();
  private readonly runningDirectories = new Set<string>();
  private readonly resultsByTrialId = new Map<string, Map<string, NumberedRerunResult>>();
  private rerunCount = 0;

  constructor(private readonly services: Services) {}

  isRunning({ directory }: WorkspaceProject): boolean {
    return this.runningDirectories.has(directory);
  }

  /** Returns the latest result of each regression of `trial` that was rerun, by test id. */
  getResults({ id }: TrialRecord): ReadonlyMap<string, NumberedRerunResult> {
    return this.resultsByTrialId.get(id) ?? NO_RESULTS;
  }

  listFailingIds(trial: TrialRecord): string[] {
    const results = this.getResults(trial);
    return trial.tests.broken.map(({ id }) => id).filter((id) => results.get(id)?.isRegression ?? true);
  }

  async rerunTests(project: WorkspaceProject, trial: TrialRecord, testIds: string[]): Promise<void> {
    const { directory } = project;
    if (this.isRunning(project)) return;
    this.runningDirectories.add(directory);
    this.changeEmitter.fire();
    try {
      await saveProjectDocuments(project);
      let worker = this.workers.get(directory);
      if (!worker || worker.isStopped || worker.trialId !== trial.id) {
        worker?.stop();
        this.workers.set(directory, (worker = new RerunWorker(this.services, project, trial.id)));
      }
      const startTime = Date.now();
      const results = await worker.rerunTests(testIds);
      this.services.notifier.log.info(`rerun: ${results.length} results (${Date.now() - startTime} ms)`);
      const rerunNumber = ++this.rerunCount;
      const entries = results.map((result) => [result.id, { ...result, rerunNumber }] as const);
      this.resultsByTrialId.set(trial.id, new Map([...this.getResults(trial), ...entries]));
    } finally {
      this.runningDirectories.delete(directory);
      this.changeEmitter.fire();
    }
  }

  /** Cancels a running rerun of `project`, and ends its worker. */
  stopWorker({ directory }: WorkspaceProject): void {
    this.workers.get(directory)?.stop();
  }
}
