import * as vscode from "vscode";
import { formatCount } from "../../engine/api/editor/common.js";
import { showInformation } from "../notifications.js";
import type { CommandArguments, Services } from "../services.js";
import type { TrialController } from "../trials/controller.js";
import type { AdvisoryStore } from "./advisory-store.js";
import type { Row } from "./rows.js";

export function registerDependencyCommands(
  { registerCommand, projects, upgradeSelection }: Services,
  trials: TrialController,
  advisories: AdvisoryStore,
): void {
  registerCommand("tryTogether", async ({ directory, targets = [] }: Pick<Row, "directory" | "targets">) => {
    const project = await projects.choose(directory);
    void upgradeSelection.addTargets(project, targets);
    await trials.start(project, { targets });
  });
  registerCommand("findPassingVersion", async ({ directory, name, version }: CommandArguments & { name: string }) => {
    await trials.start(await projects.choose(directory), { targets: [{ name, version }], bisect: true });
  });

  registerCommand("checkAdvisories", async ({ directory }: CommandArguments = {}) => {
    const { notes } = await advisories.check(await projects.choose(directory));
    if (notes.length > 0) showInformation(notes.join(" "));
    await vscode.commands.executeCommand("uptrial.dependencies.focus");
  });
  registerCommand("stopCheckingAdvisories", () => advisories.revokeAll());
  registerCommand("trySecurityFixes", async ({ directory }: CommandArguments = {}) => {
    const project = await projects.choose(directory);
    const { checkedNames, vulnerablePackages, notes } = await advisories.getOrCheck(project);
    const summary = `OSV has no advisory for the ${formatCount(checkedNames.length, "package")} checked.`;
    if (vulnerablePackages.length === 0) showInformation([summary, ...notes].join(" "));
    else await trials.start(project, { targets: [], all: true, advisoryPackages: checkedNames });
  });
}
