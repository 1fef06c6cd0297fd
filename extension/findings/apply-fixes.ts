import * as vscode from "vscode";
import { loadEngine } from "../load-engine.js";
import { toFileUri, type WorkspaceProject } from "../projects/project-registry.js";
import type { FileFix } from "../../engine/api/editor/common.js";
import { writeThroughEditor, type FileChange } from "../trials/workspace-edit.js";

/** Returns the text of each modified document, by absolute path. */
export function getUnsavedTexts(): Record<string, string> {
  const documents = vscode.workspace.textDocuments.filter(({ uri, isDirty }) => isDirty && uri.scheme === "file");
  return Object.fromEntries(documents.map((document) => [document.uri.fsPath, document.getText()]));
}

/** Writes `fixes`, and returns those that were skipped because the file's encoding cannot represent the result. */
export async function applyFixes(
  project: WorkspaceProject,
  fixes: readonly FileFix[],
  { unsavedTexts, save }: { unsavedTexts: Record<string, string>; save: boolean },
): Promise<FileFix[]> {
  const { decodeSource, readFileIfExists } = await loadEngine();
  const changes: FileChange[] = [];
  const skippedFixes: FileFix[] = [];
  for (const fix of fixes) {
    const uri = toFileUri(project, fix.path);
    const change = { uri, originalText: fix.before, text: fix.after };
    if (uri.fsPath in unsavedTexts) {
      changes.push(change);
      continue;
    }
    const bytes = decodeSource((await readFileIfExists(uri.fsPath)) ?? Buffer.alloc(0)).encode(fix.after);
    if (bytes) changes.push({ ...change, bytes });
    else skippedFixes.push(fix);
  }
  await writeThroughEditor(changes, { save, nextStep: "Run the fix again." });
  return skippedFixes;
}
