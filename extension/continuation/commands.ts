import * as vscode from "vscode";
import type { BranchTrial } from "../../engine/api/editor/common.js";
import { loadEngine } from "../load-engine.js";
import { requireSelection } from "../notifications.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import type { CommandArguments, Services } from "../services.js";
import type { TrialController } from "../trials/controller.js";
import { requireTrust } from "../worker/client.js";
import { registerBranchStatusItems } from "./status-item.js";
import { RegressionExplorer } from "./test-explorer.js";
import { isContinuation } from "./view-model.js";

/** Registers the commands and views for finishing or reviewing the upgrade on the checked-out branch. */
export function registerContinuationCommands(
  services: Services,
  trials: TrialController,
  onDidChangeTree: vscode.Event<void>,
): void {
  const { context, registerCommand, projects, history, panel } = services;
  const { branchTrials, reruns } = trials.continuation;

  const requireBranchTrial = async (project: WorkspaceProject): Promise<BranchTrial> => {
    await requireTrust();
    const branchTrial = await branchTrials.getWithRetry(project);
    if (branchTrial && isContinuation(branchTrial.trial)) return branchTrial;
    const next = `Choose "Continue on a branch" after a trial, or run "Uptrial: Review this branch's upgrades".`;
    throw new (await loadEngine()).UptrialError("usage", "This branch has no upgrade in progress.", next);
  };

  registerCommand("rerunFailingTests", async ({ directory }: CommandArguments = {}) => {
    const project = await projects.choose(directory);
    await trials.rerunTests(project, (await requireBranchTrial(project)).trial);
  });
  registerCommand("tryAgain", async ({ directory }: CommandArguments = {}) => {
    const project = await projects.choose(directory);
    const page = await trials.loadPage(project, (await requireBranchTrial(project)).trial.id);
    await page.handleMessage({ type: "act", action: "again" });
  });
  registerCommand("reviewBranch", async ({ directory }: CommandArguments = {}) => {
    await requireTrust();
    const project = await projects.choose(directory);
    await trials.start(project, { targets: [], base: await chooseBase(project) });
  });

  context.subscriptions.push(
    ...[history.onDidChange, projects.onDidChange, onDidChangeTree].map((subscribe) =>
      subscribe(() => branchTrials.invalidate()),
    ),
    branchTrials.onDidChange(() => panel.refresh()),
    reruns.onDidChange(() => panel.page && panel.redraw(panel.page)),
  );
  registerBranchStatusItems(services, trials.continuation);
  new RegressionExplorer(services, trials);
}

async function chooseBase({ directory }: WorkspaceProject): Promise<string> {
  const { listBaseCandidates, UptrialError } = await loadEngine();
  const [firstBranch, ...otherBranches] = await listBaseCandidates(directory);
  if (firstBranch === undefined) {
    const next = "Switch to the branch that upgrades the dependencies, such as a Dependabot or Renovate branch.";
    throw new UptrialError("usage", "This branch has no commit that the default branch lacks.", next);
  }
  if (otherBranches.length === 0) return firstBranch;
  const options = { placeHolder: "Pick the branch to compare with", ignoreFocusOut: true };
  return requireSelection(await vscode.window.showQuickPick([firstBranch, ...otherBranches], options));
}
