import path from "node:path";
import * as vscode from "vscode";
import type { TrialRecord, TrialRequest } from "../../engine/api/editor/common.js";
import { pickRelease } from "../dependencies/pickers.js";
import { requireSelection } from "../notifications.js";
import type { ActionHandlers } from "../panel/status-pages.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import { hasPythonExtension } from "../projects/python-extension.js";
import type { Services } from "../services.js";
import type { TrialController } from "./controller.js";
import { getPythonUpgradeTargets } from "./planning-actions.js";

/** Creates the actions that rerun `request` with one option changed. `trial` is its result, if it produced one. */
export function createRetryActions(
  services: Services,
  trials: TrialController,
  project: WorkspaceProject,
  request: TrialRequest,
  trial?: TrialRecord,
): ActionHandlers {
  // The choice of the last commit and the Python extension's interpreter are determined again for each retry.
  const usedSelectedInterpreter = hasPythonExtension() && path.isAbsolute(request.python ?? "");
  const baseRequest = {
    ...request,
    rev: request.rev === "HEAD" ? undefined : request.rev,
    python: usedSelectedInterpreter ? undefined : request.python,
  };
  const startTrial = (overrides: Partial<TrialRequest>): Promise<unknown> =>
    trials.start(project, { ...baseRequest, ...overrides });
  const [firstTarget, ...otherTargets] = request.targets;
  const pythonUpgradeTargets = trial && getPythonUpgradeTargets(trial);

  return {
    again: () => startTrial({}),
    lastCommit: () => startTrial({ rev: "HEAD" }),
    askAgent: () => startTrial({ agent: "editor" }),
    bisect: () => startTrial({ bisect: true }),
    ...(pythonUpgradeTargets && {
      newerPython: () => startTrial({ targets: pythonUpgradeTargets, bisect: undefined, from: undefined }),
    }),
    moreTime: () => startTrial({ timeout: trial && Math.ceil(2 * (request.timeout ?? trial.seconds)) }),
    otherPython: async () =>
      startTrial({
        python: await promptForText("The interpreter to run the trial on", "A version such as 3.12, or a path"),
      }),
    testCommand: async () => {
      const prompt = "To keep it, set test-command under [tool.uptrial] in pyproject.toml.";
      return startTrial({
        testCommand: await promptForText("The command that runs the tests", prompt, trial?.testCommand),
      });
    },
    ...(firstTarget &&
      otherTargets.length === 0 && {
        otherRelease: async () => startTrial({ targets: [await pickRelease(services, project, firstTarget.name)] }),
      }),
  };
}

async function promptForText(title: string, prompt: string, value?: string): Promise<string> {
  const text = await vscode.window.showInputBox({ title, prompt, value, ignoreFocusOut: true });
  return requireSelection(text?.trim() || undefined);
}
