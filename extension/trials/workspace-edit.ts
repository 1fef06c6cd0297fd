import path from "node:path";
import * as vscode from "vscode";
import { loadEngine } from "../load-engine.js";

/**
 * Saving without formatters requires showing each file. With more changes than this, closed files are written directly
 * to disk.
 */
const MAX_EDITOR_FILE_COUNT = 20;

export interface FileChange {
  uri: vscode.Uri;
  /** The text that the change was computed from. Undefined for a new file. */
  originalText: string | undefined;
  text: string;
  /** `text` in the file's encoding. Undefined when `originalText` is an unsaved document's, which stays unsaved. */
  bytes?: Buffer;
}

interface WriteOptions {
  /** Whether to save the documents that had no unsaved changes. */
  save: boolean;
  /** The suggested action in the error for a file that is stale or cannot be saved. */
  nextStep: string;
}

interface DocumentChange extends FileChange {
  document: vscode.TextDocument;
}

/**
 * The extension's only write path: one workspace edit, saved without formatters. Rejects all `changes` if a file no
 * longer has its `originalText`.
 */
export async function writeThroughEditor(changes: readonly FileChange[], options: WriteOptions): Promise<void> {
  const documentChanges: DocumentChange[] = [];
  const diskChanges: (FileChange & { bytes: Buffer })[] = [];
  for (const change of changes) {
    const { uri, bytes } = change;
    if (!bytes) {
      documentChanges.push({ ...change, document: findOpenDocument(uri) ?? (await throwStaleFileError(uri, options)) });
      continue;
    }
    await requireOriginalFile(change, options);
    const document =
      (findOpenDocument(uri) || changes.length <= MAX_EDITOR_FILE_COUNT) && (await openLosslessDocument(change, bytes));
    if (document) documentChanges.push({ ...change, document });
    else diskChanges.push({ ...change, bytes });
  }
  await editAndSave(documentChanges, options);
  for (const change of diskChanges) {
    // Saving the documents takes long enough for another program to write this file.
    await requireOriginalFile(change, options);
    await vscode.workspace.fs.writeFile(change.uri, change.bytes);
  }
}

async function requireOriginalFile({ uri, originalText }: FileChange, options: WriteOptions): Promise<void> {
  const { decodeSource, readFileIfExists } = await loadEngine();
  const bytes = await readFileIfExists(uri.fsPath);
  if (findOpenDocument(uri)?.isDirty) {
    await throwWriteError(
      `${path.basename(uri.fsPath)} has changes that are not saved.`,
      "Undo them, or save them and try again.",
    );
  }
  if (!isSameText(bytes && decodeSource(bytes).text, originalText)) await throwStaleFileError(uri, options);
}

/**
 * Returns the document only if it contains `originalText` and saving `text` would produce `bytes`, which fails for
 * mixed line endings.
 */
async function openLosslessDocument(
  { uri, originalText, text }: FileChange,
  bytes: Buffer,
): Promise<vscode.TextDocument | undefined> {
  const document = await vscode.workspace.openTextDocument(uri).then(undefined, () => undefined);
  if (!document || !isSameText(document.getText(), originalText)) return undefined;
  const savedText = text.replace(/\r\n?|\n/g, document.eol === vscode.EndOfLine.CRLF ? "\r\n" : "\n");
  return bytes.equals(await vscode.workspace.encode(savedText, { encoding: document.encoding })) ? document : undefined;
}

async function editAndSave(files: DocumentChange[], options: WriteOptions): Promise<void> {
  if (files.length === 0) return;
  const { computeLineEdits } = await loadEngine();
  // Nothing is awaited between this comparison and `applyEdit`, which fails if a document's version has changed.
  const edit = new vscode.WorkspaceEdit();
  for (const { document, originalText, text: newText } of files) {
    if (!isSameText(document.getText(), originalText)) await throwStaleFileError(document.uri, options);
    for (const { start, end, text } of computeLineEdits(document.getText(), newText)) {
      edit.replace(document.uri, new vscode.Range(start, 0, end, 0), text);
    }
  }

  const tabsBefore = new Set(getAllTabs().map(getTabUri));
  const activeEditor = vscode.window.activeTextEditor;
  if (!(await vscode.workspace.applyEdit(edit)))
    await throwWriteError("The editor rejected the edits.", options.nextStep);
  const filesToSave = files.filter(({ bytes }) => options.save && bytes);
  if (filesToSave.length === 0) return;
  try {
    await executeOnUnsavedDocuments(filesToSave, "workbench.action.files.saveWithoutFormatting");
    const unsavedFile = filesToSave.find(({ document }) => document.isDirty);
    if (unsavedFile) {
      await executeOnUnsavedDocuments(filesToSave, "workbench.action.files.revert");
      await throwWriteError(
        `The editor could not save the edits to ${path.basename(unsavedFile.uri.fsPath)}.`,
        options.nextStep,
      );
    }
  } finally {
    const newTabUris = files.map(({ document }) => document.uri.toString()).filter((file) => !tabsBefore.has(file));
    await vscode.window.tabGroups.close(
      getAllTabs().filter((tab) => !tab.isDirty && newTabUris.includes(getTabUri(tab))),
    );
    if (activeEditor && tabsBefore.has(activeEditor.document.uri.toString()))
      await vscode.window.showTextDocument(activeEditor.document, activeEditor.viewColumn);
  }
}

/** `command` acts only on the active editor. A document that the user has edited since is not saved or reverted. */
async function executeOnUnsavedDocuments(files: DocumentChange[], command: string): Promise<void> {
  for (const { document, text } of files) {
    if (!document.isDirty) continue;
    await vscode.window.showTextDocument(document, { preview: false });
    if (isSameText(document.getText(), text)) await vscode.commands.executeCommand(command);
  }
}

/** Ignores line endings, which both the editor and git convert. */
function isSameText(left: string | undefined, right: string | undefined): boolean {
  return left?.replace(/\r\n?/g, "\n") === right?.replace(/\r\n?/g, "\n");
}

function findOpenDocument(uri: vscode.Uri): vscode.TextDocument | undefined {
  return vscode.workspace.textDocuments.find((document) => document.uri.toString() === uri.toString());
}

function getAllTabs(): vscode.Tab[] {
  return vscode.window.tabGroups.all.flatMap((group) => group.tabs);
}

function getTabUri({ input }: vscode.Tab): string {
  return input instanceof vscode.TabInputText ? input.uri.toString() : "";
}

function throwStaleFileError(uri: vscode.Uri, { nextStep }: WriteOptions): Promise<never> {
  return throwWriteError(`${path.basename(uri.fsPath)} has changed since its edits were computed.`, nextStep);
}

async function throwWriteError(message: string, next: string): Promise<never> {
  throw new (await loadEngine()).UptrialError("refused", message, next);
}
