import * as vscode from "vscode";
import { formatTrialTitle, toPrintableText, type TrialRecord, type TrialSide } from "../../engine/api/editor/common.js";
import { loadEngine } from "../load-engine.js";
import { toFileUri, type WorkspaceProject } from "../projects/project-registry.js";
import type { Services } from "../services.js";
import type { TrialController } from "../trials/controller.js";
import { locateLine, type RegressionState } from "./controller.js";
import { SIDE_LABELS } from "./side-consent.js";

interface PublishedTrial {
  project: WorkspaceProject;
  trial: TrialRecord;
  /** Its children are the regressions, by test id. */
  item: vscode.TestItem;
  /** The rerun results that the editor has. */
  results?: unknown;
}

/** Publishes the regressions of each project's current trial, and their reruns, through the Testing API. */
export class RegressionExplorer {
  /** Created with the first regression, because it adds the Testing view to the activity bar. */
  private controller: vscode.TestController | undefined;
  /** By project directory. */
  private readonly publishedTrials = new Map<string, PublishedTrial>();
  private pendingUpdate = Promise.resolve();

  constructor(
    private readonly services: Services,
    private readonly trials: TrialController,
  ) {
    const { branchTrials, reruns } = trials.continuation;
    for (const source of [branchTrials, reruns])
      services.context.subscriptions.push(source.onDidChange(() => void this.scheduleUpdate()));
    void this.scheduleUpdate();
  }

  private scheduleUpdate(): Promise<void> {
    return (this.pendingUpdate = this.pendingUpdate
      .then(() => this.updateProjects())
      .catch((error: unknown) => this.services.notifier.log.error(String(error))));
  }

  private async updateProjects(): Promise<void> {
    const projects = await this.services.projects.list();
    for (const directory of this.publishedTrials.keys())
      if (!projects.some((project) => project.directory === directory)) this.removeTrial(directory);
    for (const project of projects) {
      const trial = await this.findCurrentTrial(project);
      if (trial?.id !== this.publishedTrials.get(project.directory)?.trial.id) {
        this.removeTrial(project.directory);
        if (trial?.tests.broken.length) this.addTrial(project, trial);
      }
      const publishedTrial = this.publishedTrials.get(project.directory);
      if (publishedTrial) await this.publishResults(publishedTrial);
    }
  }

  /** Returns the checked-out branch's trial, or else the newest one if it failed. */
  private async findCurrentTrial(project: WorkspaceProject): Promise<TrialRecord | undefined> {
    const branchTrial = await this.trials.continuation.branchTrials.get(project);
    const [newestTrial] = await this.services.history.get(project);
    if (branchTrial && (branchTrial.trial.id === newestTrial?.id || branchTrial.status !== "verified"))
      return branchTrial.trial;
    if (newestTrial?.verdict !== "fail") return undefined;
    const publishedTrial = this.publishedTrials.get(project.directory)?.trial;
    if (publishedTrial?.id === newestTrial.id) return publishedTrial;
    return (await loadEngine()).readTrial(project.directory, newestTrial.id);
  }

  private removeTrial(directory: string): void {
    this.controller?.items.delete(directory);
    this.publishedTrials.delete(directory);
  }

  private addTrial(project: WorkspaceProject, trial: TrialRecord): void {
    const controller = (this.controller ??= this.createController());
    const item = controller.createTestItem(project.directory, toPrintableText(formatTrialTitle(trial)));
    item.description = project.name;
    for (const { id, frames } of trial.tests.broken) {
      const [, container = "", name = id] = /^(.*?)::(.*)$/s.exec(id) ?? [];
      const frame = frames?.find((candidate) => candidate.origin === "project" && name.startsWith(candidate.function));
      const child = controller.createTestItem(id, toPrintableText(name), frame && toFileUri(project, frame.path));
      child.description = toPrintableText(container);
      item.children.add(child);
    }
    controller.items.add(item);
    this.publishedTrials.set(project.directory, { project, trial, item });
  }

  private async publishResults(publishedTrial: PublishedTrial): Promise<void> {
    const { project, trial, item } = publishedTrial;
    const { continuation } = this.trials;
    const results = continuation.reruns.getResults(trial);
    if (!this.controller || results === publishedTrial.results) return;
    publishedTrial.results = results;
    const request = new vscode.TestRunRequest([item], undefined, undefined, false, true);
    const run = this.controller.createTestRun(request, `Uptrial: ${item.label}`, false);
    try {
      for (const test of continuation.listRegressions(trial)) {
        const child = item.children.get(test.id);
        if (!child) continue;
        if (test.output)
          run.appendOutput(`${toPrintableText(test.output)}\n`.replace(/\r?\n/g, "\r\n"), undefined, child);
        if (test.isRegression) run.failed(child, await createMessages(project, trial, test));
        else if (test.after === "passed") run.passed(child);
        else run.skipped(child);
      }
    } finally {
      run.end();
    }
  }

  private createController(): vscode.TestController {
    const controller = vscode.tests.createTestController("uptrial", "Uptrial regressions");
    this.services.context.subscriptions.push(controller);
    const { Run, Debug } = vscode.TestRunProfileKind;
    const rerunTests = ({ project, trial }: PublishedTrial, testIds: string[]): Promise<void> =>
      this.trials.rerunTests(project, trial, testIds);
    controller.createRunProfile("Rerun on the new version", Run, this.createRunHandler(rerunTests), true);
    for (const side of ["after", "before"] satisfies TrialSide[]) {
      const runHandler = this.createRunHandler(({ project, trial }, testIds) =>
        this.trials.continuation.debugRegressions(project, trial, testIds, side),
      );
      controller.createRunProfile(`Debug on the ${SIDE_LABELS[side]}`, Debug, runHandler, side === "after");
    }
    return controller;
  }

  private createRunHandler(
    runTests: (publishedTrial: PublishedTrial, testIds: string[]) => Promise<void>,
  ): (request: vscode.TestRunRequest, token: vscode.CancellationToken) => Promise<void> {
    return async ({ include, exclude }, token) => {
      for (const publishedTrial of [...this.publishedTrials.values()]) {
        const { project, item } = publishedTrial;
        const isListed = (items: readonly vscode.TestItem[], child: vscode.TestItem): boolean =>
          items.includes(child) || items.includes(item);
        const testIds = [...item.children].flatMap(([id, child]) =>
          isListed(include ?? [item], child) && !isListed(exclude ?? [], child) ? id : [],
        );
        if (testIds.length === 0 || token.isCancellationRequested) continue;
        const listener = token.onCancellationRequested(() => this.trials.continuation.reruns.stopWorker(project));
        await this.services.notifier.runWithErrorHandling(() => runTests(publishedTrial, testIds));
        listener.dispose();
      }
      await this.pendingUpdate;
    };
  }
}

/** Returns the error at its innermost project line, and the first differing value as a diff. */
async function createMessages(
  project: WorkspaceProject,
  trial: TrialRecord,
  test: RegressionState,
): Promise<vscode.TestMessage[]> {
  const { difference, frames = [] } = test;
  const errorMessage = new vscode.TestMessage(toPrintableText(test.error ?? `Now ${test.after.replace("_", " ")}`));
  const projectFrames = frames.filter(({ origin }) => origin === "project").reverse();
  const locations = await Promise.all(projectFrames.map((frame) => locateLine(project, trial, test, frame)));
  errorMessage.location = locations[0];
  errorMessage.stackTrace = projectFrames.map(
    (frame, index) =>
      new vscode.TestMessageStackFrame(frame.function, locations[index]?.uri, locations[index]?.range.start),
  );
  if (!difference) return [errorMessage];
  const diffMessage = vscode.TestMessage.diff(
    toPrintableText(`The upgrade changed the result of ${difference.symbol}`),
    difference.beforeDetail ?? difference.before,
    difference.afterDetail ?? difference.after,
  );
  diffMessage.location = await locateLine(project, trial, test, difference);
  return [errorMessage, diffMessage];
}
