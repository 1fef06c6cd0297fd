import { tmpdir } from "node:os";
import * as vscode from "vscode";
import type { TerminalInput } from "../../engine/api/editor/side-jobs.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import type { Services } from "../services.js";
import { saveProjectDocuments } from "../trials/trial-request.js";
import { getWorkerVariables } from "../worker/client.js";
import { requireSideConsent, SIDE_LABELS } from "./side-consent.js";

/** Opens a shell in one side of a trial, or pdb if `input` has `testIds`. */
export async function openSideTerminal(
  services: Services,
  project: WorkspaceProject,
  input: TerminalInput,
): Promise<void> {
  await saveProjectDocuments(project);
  const purpose = input.testIds ? "Debug" : "Terminal";
  await services.worker.run("sideConsent", input, {
    requestHandlers: { consent: (details) => requireSideConsent(services, project, purpose, details) },
  });
  const terminal = vscode.window.createTerminal({
    name: `${input.testIds ? "pdb" : "Uptrial"}: ${SIDE_LABELS[input.side]}`,
    shellPath: process.execPath,
    shellArgs: [services.context.asAbsolutePath("dist/chunks/terminal.js"), JSON.stringify(input)],
    cwd: tmpdir(),
    env: { ...getWorkerVariables(), ELECTRON_RUN_AS_NODE: "1", TERM: "xterm-256color" },
    // These two prevent the Python extension from activating the user's own environment in the terminal.
    strictEnv: true,
    hideFromUser: true,
    // Restoring the terminal would run the project's code without consent.
    isTransient: true,
  });
  terminal.show();
}
