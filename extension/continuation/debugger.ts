import { randomUUID } from "node:crypto";
import path from "node:path";
import * as vscode from "vscode";
import type { DebugTarget } from "../../engine/api/editor/common.js";
import type { SideInput } from "../../engine/api/editor/side-jobs.js";
import { loadEngine } from "../load-engine.js";
import { escapeLinks } from "../message-format.js";
import { toFileUri, type WorkspaceProject } from "../projects/project-registry.js";
import type { Services } from "../services.js";
import { saveProjectDocuments } from "../trials/trial-request.js";
import { requireSideConsent, SIDE_LABELS } from "./side-consent.js";
import { openSideTerminal } from "./terminal.js";

interface PythonDebuggerApi {
  debug: { getDebuggerPackagePath(): Promise<string | undefined> };
}

type DebugInput = SideInput & { testIds: string[] };

const DEBUGGER_EXTENSION_ID = "ms-python.debugpy";
const PDB_LABEL = "Debug with pdb";

/**
 * Debugs `input.testIds` with the Python Debugger extension, or else with pdb in a terminal. The debugger stops at
 * `defaultLocation` if the user has no breakpoint in the project.
 */
export async function debugTests(
  services: Services,
  project: WorkspaceProject,
  input: DebugInput,
  defaultLocation: vscode.Location | undefined,
): Promise<void> {
  const api = await vscode.extensions.getExtension<PythonDebuggerApi>(DEBUGGER_EXTENSION_ID)?.activate();
  const packagePath = await api?.debug.getDebuggerPackagePath();
  if (!packagePath) return openSideTerminal(services, project, input);

  await saveProjectDocuments(project);
  const abortController = new AbortController();
  const attachment = Promise.withResolvers<void>();
  const temporaryBreakpoints: vscode.SourceBreakpoint[] = [];
  const runId = randomUUID();
  let isAttached = false;
  const attachDebugger = async (target: DebugTarget): Promise<void> => {
    if (!isAttached) temporaryBreakpoints.push(...(await createBreakpoints(project, target, defaultLocation)));
    vscode.debug.addBreakpoints(temporaryBreakpoints);
    isAttached = true;
    attachment.resolve();
    const configuration = { ...createConfiguration(project, input, target), runId };
    const workspace = vscode.workspace.getWorkspaceFolder(vscode.Uri.file(project.directory));
    if (!(await vscode.debug.startDebugging(workspace, configuration))) abortController.abort();
  };
  // Disconnecting would otherwise leave the tests running.
  const tracker = vscode.debug.registerDebugAdapterTrackerFactory("debugpy", {
    createDebugAdapterTracker: (session) =>
      session.configuration.runId === runId ? createDisconnectTracker(() => abortController.abort()) : undefined,
  });
  void vscode.window.withProgress(
    { location: vscode.ProgressLocation.Notification, title: "Starting the debugger", cancellable: true },
    (_, token) => {
      token.onCancellationRequested(() => abortController.abort());
      return attachment.promise;
    },
  );
  const consent = (details: Record<string, string | undefined>): Promise<void> =>
    requireSideConsent(services, project, "Debug", details);
  const output = await services.worker
    .run(
      "debug",
      { ...input, packagePath },
      { signal: abortController.signal, requestHandlers: { consent, attachDebugger } },
    )
    .finally(() => {
      attachment.resolve();
      tracker.dispose();
      vscode.debug.removeBreakpoints(temporaryBreakpoints);
    });
  if (isAttached) return;
  if (output === null) return openSideTerminal(services, project, input);
  services.notifier.log.warn(`debug: ${output}`);
  const message = `The tests ended before the debugger could attach: ${output.trim().split("\n").at(-1)}`;
  if (await vscode.window.showWarningMessage(escapeLinks(message), PDB_LABEL))
    await openSideTerminal(services, project, input);
}

/** Calls `onDisconnect` if the user ends the debug session while the test process is running. */
function createDisconnectTracker(onDisconnect: () => void): vscode.DebugAdapterTracker {
  let hasTerminated = false;
  return {
    onDidSendMessage: ({ event }: { event?: string }) => (hasTerminated ||= event === "terminated"),
    onWillReceiveMessage: ({ command }: { command?: string }) =>
      command === "disconnect" && !hasTerminated && onDisconnect(),
  };
}

/** A file that differs from the user's is not mapped, so the editor shows the text that runs, read-only. */
function createConfiguration(
  { root }: WorkspaceProject,
  { side }: DebugInput,
  { port, copyRoot, identicalPaths }: DebugTarget,
): vscode.DebugConfiguration {
  const pathMappings = identicalPaths.map((file) => ({
    localRoot: path.join(root, file || "/"),
    remoteRoot: path.join(copyRoot, file || "/"),
  }));
  return {
    type: "debugpy",
    request: "attach",
    name: `Uptrial: ${SIDE_LABELS[side]}`,
    connect: { host: "127.0.0.1", port },
    pathMappings,
    // The cause of a regression is often inside the upgraded library.
    justMyCode: false,
    // A test runner raises SystemExit(1) after a failing test.
    breakOnSystemExit: [],
    redirectOutput: true,
  };
}

/** Returns the default breakpoint, and a copy of each breakpoint in a differing file at its line in the working copy. */
async function createBreakpoints(
  project: WorkspaceProject,
  { copyRoot, differingPaths }: DebugTarget,
  defaultLocation: vscode.Location | undefined,
): Promise<vscode.SourceBreakpoint[]> {
  const { decodeSource, getRelativePath, mapLineToOriginal, readFileIfExists } = await loadEngine();
  const getProjectPath = ({ location }: vscode.SourceBreakpoint): string | undefined =>
    getRelativePath(project.root, location.uri.fsPath);
  const userBreakpoints = vscode.debug.breakpoints
    .filter((breakpoint) => breakpoint instanceof vscode.SourceBreakpoint)
    .filter((breakpoint) => breakpoint.enabled && getProjectPath(breakpoint) !== undefined);
  const defaultBreakpoints =
    userBreakpoints.length === 0 && defaultLocation ? [new vscode.SourceBreakpoint(defaultLocation)] : [];
  const readText = async (uri: vscode.Uri): Promise<string> =>
    decodeSource((await readFileIfExists(uri.fsPath)) ?? Buffer.alloc(0)).text.replaceAll("\r\n", "\n");
  const copiedBreakpoints: vscode.SourceBreakpoint[] = [];
  for (const breakpoint of [...userBreakpoints, ...defaultBreakpoints]) {
    const { location, condition, hitCondition, logMessage } = breakpoint;
    const file = differingPaths.find((differingPath) => differingPath === getProjectPath(breakpoint));
    if (!file) continue;
    const copyUri = toFileUri({ ...project, root: copyRoot }, file);
    const line = mapLineToOriginal(
      await readText(copyUri),
      await readText(location.uri),
      location.range.start.line + 1,
    );
    const copyLocation = new vscode.Location(copyUri, new vscode.Position(line - 1, 0));
    copiedBreakpoints.push(new vscode.SourceBreakpoint(copyLocation, true, condition, hitCondition, logMessage));
  }
  return [...defaultBreakpoints, ...copiedBreakpoints];
}
