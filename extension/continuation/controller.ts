import * as vscode from "vscode";
import {
  withEditedLines,
  type BranchTrial,
  type TrialRecord,
  type TrialSide,
  type ValueDifference,
} from "../../engine/api/editor/common.js";
import { loadEngine } from "../load-engine.js";
import { ProjectCache } from "../projects/project-cache.js";
import { toFileUri, type WorkspaceProject } from "../projects/project-registry.js";
import type { Services } from "../services.js";
import { mapLineToWorkingTree } from "../trials/documents.js";
import { debugTests } from "./debugger.js";
import { RerunController, type NumberedRerunResult } from "./reruns.js";

/** A regression's latest result. `rerunNumber` is 0 for the trial's own, whose line numbers include its edits. */
export type RegressionState = NumberedRerunResult & { difference?: ValueDifference; package?: string };

/** The state of the upgrades that the user is finishing by hand. */
export class ContinuationController {
  readonly branchTrials: ProjectCache<BranchTrial | undefined>;
  readonly reruns: RerunController;

  constructor(private readonly services: Services) {
    this.reruns = new RerunController(services);
    this.branchTrials = new ProjectCache(async (project) => {
      const trials = await services.history.get(project);
      return trials.length > 0 ? (await loadEngine()).readBranchTrial(project, trials) : undefined;
    });
  }

  listRegressions(trial: TrialRecord): RegressionState[] {
    const results = this.reruns.getResults(trial);
    return withEditedLines(trial).tests.broken.map((test) => {
      const result = results.get(test.id);
      if (!result) return { ...test, rerunNumber: 0, isRegression: true };
      // A rerun records no values, so the trial's difference applies only while the error is the same.
      const hasSameError = removeAddresses(result.error) === removeAddresses(test.error);
      return hasSameError ? { ...result, difference: test.difference, package: test.package } : result;
    });
  }

  async debugRegressions(
    project: WorkspaceProject,
    trial: TrialRecord,
    testIds: string[],
    side: TrialSide,
  ): Promise<void> {
    const test = this.listRegressions(trial).find(({ id }) => testIds.includes(id));
    const line = test?.difference ?? test?.frames?.findLast(({ origin }) => origin === "project");
    const input = { directory: project.directory, id: trial.id, side, testIds };
    await debugTests(this.services, project, input, test && line && (await locateLine(project, trial, test, line)));
  }
}

function removeAddresses(error = ""): string {
  return error.replace(/0x[\da-f]+/gi, "");
}

/** Converts a line that `test` reports to a location in the user's files. */
export async function locateLine(
  project: WorkspaceProject,
  trial: TrialRecord,
  { rerunNumber }: RegressionState,
  { path, line }: { path: string; line: number },
): Promise<vscode.Location> {
  const currentLine = rerunNumber > 0 ? line : await mapLineToWorkingTree(project, trial, path, line).catch(() => line);
  return new vscode.Location(toFileUri(project, path), new vscode.Position(Math.max(0, currentLine - 1), 0));
}
