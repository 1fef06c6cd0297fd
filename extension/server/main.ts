// The language server. It only reads files and spawns no process, so it also runs in Restricted Mode.
import { TextDocument } from "vscode-languageserver-textdocument";
import {
  CodeActionKind,
  createConnection,
  NotebookDocuments,
  TextDocuments,
  TextDocumentSyncKind,
  type NotebookDocument,
} from "vscode-languageserver/node";
import { debounce } from "../debounce.js";
import { computeFixes } from "../../engine/api/editor/fixes.js";
import { getCodeActions, getCodeLenses } from "./lsp-conversion.js";
import { getReleaseNotesHover } from "./hover.js";
import { NotebookText } from "./notebook-text.js";
import type { ServerRequests, RequestParameters, Preferences, RequestResult } from "./protocol.js";
import { Workspace } from "./workspace.js";

const DEBOUNCE_MILLISECONDS = 700;

const connection = createConnection();
const documents = new TextDocuments(TextDocument);
const notebooks = new NotebookDocuments(TextDocument);
const workspace = new Workspace(connection, documents);
const scheduleFullScan = debounce(DEBOUNCE_MILLISECONDS, () => workspace.scanAll());
let preferences: Preferences = { trusted: false, showCodeLenses: false };

connection.onInitialize(() => ({
  capabilities: {
    textDocumentSync: TextDocumentSyncKind.Incremental,
    notebookDocumentSync: { notebookSelector: [{ notebook: { scheme: "file", pattern: "**/*.ipynb" } }] },
    codeLensProvider: {},
    hoverProvider: true,
    codeActionProvider: { codeActionKinds: [CodeActionKind.QuickFix] },
  },
}));

documents.onDidChangeContent(({ document }) => {
  workspace.setText(document.uri, document.getText());
  scheduleFullScan();
});

documents.onDidClose(({ document }) => {
  workspace.setText(document.uri, undefined);
  scheduleFullScan();
});

notebooks.onDidOpen(updateNotebook);
notebooks.onDidChange(({ notebookDocument }) => updateNotebook(notebookDocument));
notebooks.onDidClose(({ uri }) => {
  workspace.setNotebook(uri, undefined);
  scheduleFullScan();
});

connection.onDidChangeWatchedFiles(({ changes }) => {
  const changedFiles = changes.flatMap(({ uri }) => workspace.locateFile(uri) ?? []);
  for (const { project, file } of changedFiles) project.reloadFile(file);
  if (changedFiles.length > 0) scheduleFullScan();
});

connection.onCodeLens(({ textDocument }) => {
  const location = preferences.showCodeLenses && workspace.locateFile(textDocument.uri);
  return location ? getCodeLenses(location.project, location.file, preferences) : [];
});

connection.onHover(({ textDocument, position }) => {
  const location = workspace.locateFile(textDocument.uri);
  return location && getReleaseNotesHover(location.project, location.file, position);
});

connection.onCodeAction(({ textDocument, range }) => {
  const location = workspace.locateFile(textDocument.uri);
  return location ? getCodeActions(location.project, location.file, range, preferences) : [];
});

registerRequestHandler("uptrial/watch", async (request) => {
  preferences = request.preferences;
  await workspace.setProjects(request.projects);
  void connection.sendRequest("workspace/codeLens/refresh").catch(() => undefined);
});

registerRequestHandler("uptrial/places", ({ directory, library }) =>
  workspace.listFindings(directory).filter((finding) => finding.library === library),
);

registerRequestHandler("uptrial/fix", (request) => {
  const project = workspace.findProject(request.directory);
  if (!project) return [];
  const files = request.path === undefined ? [...project.findingsByFile.keys()] : [request.path];
  const projectFiles = files.filter((file) => workspace.locateFile(project.getFileUri(file))?.project === project);
  return computeFixes(project, projectFiles, request);
});

documents.listen(connection);
notebooks.listen(connection);
connection.listen();

function updateNotebook({ uri, cells }: NotebookDocument): void {
  const notebookCells = cells.map((cell) => {
    const document = notebooks.getCellTextDocument(cell);
    return { uri: cell.document, isPython: document?.languageId === "python", text: document?.getText() ?? "" };
  });
  workspace.setNotebook(uri, new NotebookText(notebookCells));
  scheduleFullScan();
}

function registerRequestHandler<Method extends keyof ServerRequests>(
  method: Method,
  handler: (parameters: RequestParameters<Method>) => RequestResult<Method> | Promise<RequestResult<Method>>,
): void {
  connection.onRequest(method, handler);
}
