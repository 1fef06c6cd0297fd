import * as vscode from "vscode";
import type { CommandArguments, Services } from "../services.js";
import { ContractController } from "./controller.js";
import { registerContractIndicators } from "./indicators.js";

export function registerContractCommands(services: Services, onDidChangeTree: vscode.Event<void>): ContractController {
  const { context, registerCommand, projects, panel } = services;
  const contracts = new ContractController(services);

  registerCommand("lock", async ({ directory }: CommandArguments = {}) =>
    contracts.lock(await projects.choose(directory)),
  );
  registerCommand("verify", async ({ directory }: CommandArguments = {}) =>
    contracts.verify(await projects.choose(directory)),
  );
  registerCommand("showReport", async ({ directory }: CommandArguments = {}) =>
    contracts.showReport(await projects.choose(directory)),
  );
  registerCommand("approve", async ({ directory, id }: CommandArguments & { id: string }) =>
    contracts.approve(await projects.choose(directory), id),
  );

  context.subscriptions.push(
    onDidChangeTree(async () =>
      contracts.reports.invalidateIf(await projects.list(), (report) => report !== undefined),
    ),
    // The CLI may have written a report while the window was unfocused.
    vscode.window.onDidChangeWindowState(({ focused }) => focused && contracts.reports.invalidate()),
    vscode.window.onDidEndTerminalShellExecution(() => contracts.reports.invalidate()),
    projects.onDidChange(() => contracts.reports.invalidate()),
    contracts.reports.onDidChange(() => panel.refresh()),
  );
  registerContractIndicators(services, contracts);
  return contracts;
}
