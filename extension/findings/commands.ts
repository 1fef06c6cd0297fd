import * as vscode from "vscode";
import { requireSelection, showInformation } from "../notifications.js";
import type { FixScope } from "../../engine/api/editor/common.js";
import type { CommandArguments, Services } from "../services.js";
import { FindingsClient } from "./client.js";

export function registerFindingCommands(services: Services): FindingsClient {
  const { registerCommand, projects, dependencies, upgradeSelection } = services;
  const findingsClient = new FindingsClient(services);

  registerCommand("showPlaces", async ({ directory, name, version }: CommandArguments & { name: string }) => {
    await upgradeSelection.addTargets(await projects.choose(directory), [{ name, version }]);
  });
  registerCommand("hidePlaces", async ({ directory, name }: CommandArguments & { name: string }) => {
    await upgradeSelection.remove(await projects.choose(directory), [name]);
  });
  registerCommand("chooseUpgrades", async ({ directory }: CommandArguments = {}) => {
    const project = await projects.choose(directory);
    const items = Promise.all([upgradeSelection.get(project), dependencies.getWithRetry(project)]).then(
      ([currentUpgrades, outdated]) =>
        [
          ...currentUpgrades,
          ...outdated.filter(({ name }) => !currentUpgrades.some((upgrade) => upgrade.name === name)),
        ].map((upgrade) => ({
          label: upgrade.name,
          description: `${upgrade.from} → ${upgrade.to}`,
          picked: currentUpgrades.includes(upgrade),
          upgrade,
        })),
    );
    const options = {
      placeHolder: "Pick the upgrades whose findings are shown",
      canPickMany: true,
      ignoreFocusOut: true,
    } as const;
    const pickedItems = requireSelection(await vscode.window.showQuickPick(items, options));
    await upgradeSelection.set(
      project,
      pickedItems.map(({ upgrade }) => upgrade),
    );
  });

  registerCommand("fix", (scope: FixScope) => findingsClient.fix(scope));
  registerCommand("fixAll", async () => {
    const project = await projects.choose();
    if ((await upgradeSelection.get(project)).length > 0) await findingsClient.fix({ directory: project.directory });
    else showInformation("No upgrade is shown. Run Uptrial: Choose the upgrades to show first.");
  });
  return findingsClient;
}
