import type * as vscode from "vscode";
import type { ConsentManager } from "./consent.js";
import type { DependencyStore } from "./dependencies/store.js";
import type { WorkerClient } from "./worker/client.js";
import type { Notifier } from "./notifications.js";
import type { Panel } from "./panel/panel.js";
import type { SelectedUpgrades } from "./findings/selected-upgrades.js";
import type { ProjectRegistry } from "./projects/project-registry.js";
import type { TrialHistory } from "./trials/history.js";

/** The services that all features share. `main.ts` creates one instance of each. */
export interface Services {
  context: vscode.ExtensionContext;
  notifier: Notifier;
  worker: WorkerClient;
  panel: Panel;
  projects: ProjectRegistry;
  consent: ConsentManager;
  dependencies: DependencyStore;
  history: TrialHistory;
  upgradeSelection: SelectedUpgrades;
  /** Registers the command `uptrial.<name>`, and shows its errors as notifications. */
  registerCommand: <Argument>(name: string, handler: (argument: Argument) => unknown) => void;
}

/** The argument of a command invoked from a CodeLens or a tree row. The Command Palette passes none. */
export interface CommandArguments {
  directory?: string;
  /** The name of a dependency. */
  name?: string;
  version?: string;
  /** The id of a trial or of a contract finding. */
  id?: string;
}
