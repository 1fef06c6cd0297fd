import { fork } from "node:child_process";
import path from "node:path";
import { pathToFileURL } from "node:url";
import {
  createMessageConnection,
  IPCMessageReader,
  IPCMessageWriter,
  type CodeAction,
  type CodeLens,
  type Diagnostic,
} from "vscode-languageserver/node";
import type { FileFix, FixScope, ProjectScanConfig } from "../../../engine/api/editor/common.js";
import type { FindingCounts } from "../../../extension/server/protocol.js";
import { createTempDirectory, writeFiles } from "../../support/repository.js";

const SERVER_PATH = path.join(import.meta.dirname, "../../../dist/server.js");
export const NUMPY_UPGRADE = { name: "numpy", from: "1.26.4", to: "2.0.2" };

/** Starts the built server on a project containing `files`. PATH is empty, so it cannot spawn an executable by name. */
export async function startLanguageServer(files: Record<string, string>) {
  const root = createTempDirectory();
  writeFiles(root, files);
  const server = fork(SERVER_PATH, ["--node-ipc"], { env: { ...process.env, PATH: "" }, execArgv: [] });
  const connection = createMessageConnection(new IPCMessageReader(server), new IPCMessageWriter(server));
  const diagnostics = new Map<string, Diagnostic[]>();
  connection.onNotification(
    "textDocument/publishDiagnostics",
    (notification) => void diagnostics.set(notification.uri, notification.diagnostics),
  );
  const countNotifications: FindingCounts[] = [];
  connection.onNotification("uptrial/counts", (counts) => void countNotifications.push(counts));
  connection.onRequest("workspace/codeLens/refresh", () => null);
  connection.listen();
  await connection.sendRequest("initialize", { processId: process.pid, rootUri: null, capabilities: {} });

  const getFileUri = (file: string) => pathToFileURL(path.join(root, file)).href;
  const unsavedTexts: Record<string, string> = {};
  const versions = new Map<string, number>();
  const listFindings = (library: string) =>
    connection.sendRequest<object[]>("uptrial/places", { directory: root, library });

  return {
    root,
    countNotifications,
    places: listFindings,
    stop: () => void server.kill(),

    async watch(overrides: Partial<ProjectScanConfig> = {}, trusted = true) {
      const project = {
        directory: root,
        nestedDirectories: [],
        root,
        projectDirectory: "",
        files: Object.keys(files),
        pythonVersion: "3.12.0",
        packFiles: [],
      };
      const projects = [
        { ...project, shownUpgrades: [NUMPY_UPGRADE], countedUpgrades: [], trialFindings: [], ...overrides },
      ];
      await connection.sendRequest("uptrial/watch", { projects, preferences: { trusted, showCodeLenses: true } });
    },

    /** Resolves once the server has processed the change. */
    async setText(file: string, text: string) {
      const textDocument = {
        uri: getFileUri(file),
        languageId: "python",
        version: (versions.get(file) ?? 0) + 1,
        text,
      };
      const method = versions.has(file) ? "didChange" : "didOpen";
      versions.set(file, textDocument.version);
      unsavedTexts[path.join(root, file)] = text;
      await connection.sendNotification(`textDocument/${method}`, { textDocument, contentChanges: [{ text }] });
      await listFindings("");
    },

    getDiagnostics: (file: string) => diagnostics.get(getFileUri(file)) ?? [],

    async getCodeLenses(file: string) {
      const lenses = await connection.sendRequest<CodeLens[]>("textDocument/codeLens", {
        textDocument: { uri: getFileUri(file) },
      });
      return lenses.map(({ range, command }) => `${range.start.line + 1} ${command?.title}`);
    },

    getCodeActions(file: string, line: number) {
      const position = { line: line - 1, character: 0 };
      const parameters = {
        textDocument: { uri: getFileUri(file) },
        range: { start: position, end: position },
        context: { diagnostics: [] },
      };
      return connection.sendRequest<CodeAction[]>("textDocument/codeAction", parameters);
    },

    /** Returns the fixed text of each file, by path. */
    async fix(scope: Omit<FixScope, "directory">) {
      const request = { directory: root, unsavedTexts, ...scope };
      const fixes = await connection.sendRequest<FileFix[]>("uptrial/fix", request);
      return Object.fromEntries(fixes.map((fix) => [fix.path, fix.after]));
    },
  };
}
