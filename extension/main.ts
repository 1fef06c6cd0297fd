import * as vscode from "vscode";
import { ConsentManager } from "./consent.js";
import { registerContinuationCommands } from "./continuation/commands.js";
import { registerContractCommands } from "./contracts/commands.js";
import { registerAdvisoryDiagnostics } from "./dependencies/advisory-diagnostics.js";
import { AdvisoryStore } from "./dependencies/advisory-store.js";
import { registerDependencyCommands } from "./dependencies/commands.js";
import { registerManifestLenses } from "./dependencies/lenses.js";
import { DependencyStore } from "./dependencies/store.js";
import { DependencyView } from "./dependencies/view.js";
import { registerMaintenanceCommands } from "./maintenance-commands.js";
import { WorkerClient } from "./worker/client.js";
import { Notifier } from "./notifications.js";
import { Panel } from "./panel/panel.js";
import { registerPanelSerializer } from "./panel/serializer.js";
import { registerFindingCommands } from "./findings/commands.js";
import { SelectedUpgrades } from "./findings/selected-upgrades.js";
import { ProjectRegistry } from "./projects/project-registry.js";
import type { Services } from "./services.js";
import { registerLanguageModelTools } from "./language-model-tools.js";
import { registerTrialCommands } from "./trials/commands.js";
import { TrialHistory } from "./trials/history.js";
import { watchWorkspace } from "./file-watchers.js";

/** Only registers contributions. Projects, the engine and the language client are loaded lazily. */
export function activate(context: vscode.ExtensionContext): void {
  const services = createServices(context);
  const onDidChangeTree = watchWorkspace(services);
  const findingsClient = registerFindingCommands(services);
  const trials = registerTrialCommands(services);
  registerContinuationCommands(services, trials, onDidChangeTree);
  const contracts = registerContractCommands(services, onDidChangeTree);
  registerPanelSerializer(services, trials, contracts);
  const advisories = new AdvisoryStore(services);
  registerDependencyCommands(services, trials, advisories);
  registerAdvisoryDiagnostics(services, advisories);
  registerManifestLenses(services);
  registerLanguageModelTools(services);
  registerMaintenanceCommands(services, findingsClient);
  new DependencyView(services, findingsClient, advisories);
}

function createServices(context: vscode.ExtensionContext): Services {
  const log = vscode.window.createOutputChannel("Uptrial", { log: true });
  const notifier = new Notifier(log);
  const worker = new WorkerClient(context.asAbsolutePath("dist/worker.js"), log);
  const panel = new Panel(context.extensionUri, notifier);
  const dependencies = new DependencyStore(worker);
  const history = new TrialHistory();
  context.subscriptions.push(log);
  return {
    context,
    notifier,
    worker,
    panel,
    dependencies,
    history,
    projects: new ProjectRegistry(),
    consent: new ConsentManager(context.workspaceState),
    upgradeSelection: new SelectedUpgrades(context.workspaceState, dependencies, history),
    registerCommand(name, handler) {
      // A view's button passes null when no row has the focus.
      const runCommand = (argument: unknown): Promise<unknown> =>
        notifier.runWithErrorHandling(() => handler((argument ?? undefined) as never));
      context.subscriptions.push(vscode.commands.registerCommand(`uptrial.${name}`, runCommand));
    },
  };
}
