import * as vscode from "vscode";
import { pickRelease, pickTargets } from "../dependencies/pickers.js";
import { requireTrust } from "../worker/client.js";
import { showInformation } from "../notifications.js";
import type { ShowChangeArguments, ShowTestsArguments } from "../server/protocol.js";
import type { CommandArguments, Services } from "../services.js";
import { TRIAL_SCHEME, trialDocumentProvider } from "./documents.js";
import { TrialPage } from "./page.js";
import { TrialController } from "./controller.js";
import { registerTrialsView } from "./view.js";

export function registerTrialCommands(services: Services): TrialController {
  const { context, registerCommand, projects, panel, history, upgradeSelection } = services;
  const trials = new TrialController(services);

  const tryUpgrade = async ({ directory, name, version }: CommandArguments = {}, agent?: "editor"): Promise<void> => {
    await requireTrust();
    const project = await projects.choose(directory);
    const targets = !name
      ? await pickTargets(services, project)
      : [version ? { name, version } : await pickRelease(services, project, name)];
    // Downloading the releases needs no consent, so findings appear while the trial runs.
    void upgradeSelection.addTargets(project, targets);
    await trials.start(project, { targets, agent });
  };
  registerCommand("tryUpgrade", (commandArguments?: CommandArguments) => tryUpgrade(commandArguments));
  registerCommand("tryRelease", ({ directory, name }: CommandArguments) => tryUpgrade({ directory, name }));
  registerCommand("tryPython", () => tryUpgrade({ name: "python" }));
  registerCommand("askAgent", (commandArguments?: CommandArguments) => tryUpgrade(commandArguments, "editor"));
  registerCommand("tryEverything", async ({ directory }: CommandArguments = {}) => {
    await trials.start(await projects.choose(directory), { targets: [], all: true });
  });

  registerCommand("showTrial", async ({ directory, id }: CommandArguments = {}) => {
    const project = await projects.choose(directory);
    // The file watcher may not yet have reported a trial that the command line wrote.
    if (id === undefined) history.invalidate(project);
    const hasNoTrials = !trials.runningPages.has(project.directory) && (await history.get(project)).length === 0;
    if (hasNoTrials) showInformation("This project has no trial yet. Run Uptrial: Try upgrade to start one.");
    else await trials.show(project, id);
  });
  registerCommand("showTests", async ({ directory, id, at, tests }: ShowTestsArguments) => {
    await trials.show(await projects.choose(directory), id, { type: "reveal", at, tests });
  });
  registerCommand("showChange", async ({ directory, id, changeId }: ShowChangeArguments) => {
    await trials.show(await projects.choose(directory), id, { type: "revealChange", id: changeId });
  });
  registerCommand("accept", async () => {
    if (panel.page instanceof TrialPage) await panel.page.handleMessage({ type: "act", action: "accept" });
    else showInformation("Open a trial that passed first.");
  });
  registerCommand("cancel", ({ directory }: CommandArguments = {}) => {
    for (const [trialDirectory, page] of trials.runningPages)
      if (directory === undefined || trialDirectory === directory) page.cancel();
  });

  context.subscriptions.push(vscode.workspace.registerTextDocumentContentProvider(TRIAL_SCHEME, trialDocumentProvider));
  registerTrialsView(services, trials);
  return trials;
}
