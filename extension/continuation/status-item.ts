import * as vscode from "vscode";
import { formatCount, formatTrialTitle, type BranchTrial } from "../../engine/api/editor/common.js";
import type { Services } from "../services.js";
import type { ContinuationController } from "./controller.js";
import { isContinuation } from "./view-model.js";

/** Shows the progress of the checked-out branch's upgrade, with a button that reruns its failing tests. */
export function registerBranchStatusItems(
  { context, projects, notifier }: Services,
  { branchTrials, reruns }: ContinuationController,
): void {
  const statusItem = vscode.window.createStatusBarItem("uptrial.branch", vscode.StatusBarAlignment.Left, -1);
  const actionItem = vscode.window.createStatusBarItem("uptrial.branchAction", vscode.StatusBarAlignment.Left, -2);
  statusItem.name = "Uptrial: branch";
  actionItem.name = "Uptrial: next step";
  let updateCount = 0;

  const updateItems = async (): Promise<void> => {
    const updateId = ++updateCount;
    const entries = await Promise.all(
      (await projects.listActiveFirst()).map(async (project) => ({
        project,
        branchTrial: await branchTrials.get(project),
      })),
    );
    if (updateId !== updateCount) return;
    const { project, branchTrial } =
      entries.find((entry) => entry.branchTrial && isContinuation(entry.branchTrial.trial)) ?? {};
    if (!project || !branchTrial) return [statusItem, actionItem].forEach((item) => item.hide());
    const { trial, status } = branchTrial;
    const { directory } = project;
    const failingCount = reruns.listFailingIds(trial).length;
    statusItem.text = formatStatus(status, failingCount);
    statusItem.tooltip = `${project.name}: ${formatTrialTitle(trial)}`;
    statusItem.command = { title: "Show", command: "uptrial.showTrial", arguments: [{ directory, id: trial.id }] };
    statusItem.show();
    const [title, command] =
      failingCount > 0 ? ["Rerun failing tests", "uptrial.rerunFailingTests"] : ["Try again", "uptrial.tryAgain"];
    actionItem.text = `$(${reruns.isRunning(project) ? "loading~spin" : "debug-rerun"}) ${title}`;
    actionItem.command = { title, command, arguments: [{ directory }] };
    if (status === "verified") actionItem.hide();
    else actionItem.show();
  };
  const triggerUpdate = (): void => void updateItems().catch((error: unknown) => notifier.log.error(String(error)));

  context.subscriptions.push(
    statusItem,
    actionItem,
    ...[branchTrials, reruns].map((source) => source.onDidChange(triggerUpdate)),
    vscode.window.onDidChangeActiveTextEditor(triggerUpdate),
  );
  triggerUpdate();
}

function formatStatus(status: BranchTrial["status"], failingCount: number): string {
  if (status === "verified") return "$(pass) Upgrade: verified";
  if (status === "stale") return "$(warning) Upgrade: stale";
  return failingCount > 0
    ? `$(error) Upgrade: ${formatCount(failingCount, "failing test")}`
    : "$(warning) Upgrade: unverified";
}
