import * as vscode from "vscode";
import type { VulnerablePackage } from "../../engine/api/editor/common.js";
import { debounce } from "../debounce.js";
import { toFileUri, type WorkspaceProject } from "../projects/project-registry.js";
import type { Services } from "../services.js";
import type { AdvisoryStore } from "./advisory-store.js";
import { findDeclarationRange } from "./lenses.js";
import { formatAdvisoryFix, getAdvisoryUri } from "./rows.js";

const DEBOUNCE_MILLISECONDS = 100;
/** VS Code clamps a range to the end of its line. */
const MAX_COLUMN = 1000;

interface AdvisoryDiagnostic {
  uri: vscode.Uri;
  diagnostic: vscode.Diagnostic;
  /** The project's directory, if a fix exists. */
  fixableDirectory?: string;
}

/** Reports each advisory on the manifest lines that declare its package, with a quick fix that starts a trial. */
export function registerAdvisoryDiagnostics(
  { context, projects, notifier }: Services,
  advisories: AdvisoryStore,
): void {
  const collection = vscode.languages.createDiagnosticCollection("uptrial advisories");
  let entries: AdvisoryDiagnostic[] = [];
  const updateDiagnostics = async (): Promise<void> => {
    void vscode.commands.executeCommand("setContext", "uptrial.checksAdvisories", advisories.isEnabled);
    entries = (advisories.isEnabled ? await projects.list() : []).flatMap((project) => {
      const status = advisories.getStatus(project);
      const vulnerablePackages = status?.state === "checked" ? status.vulnerablePackages : [];
      return vulnerablePackages.flatMap((vulnerablePackage) => createDiagnostics(project, vulnerablePackage));
    });
    collection.clear();
    collection.set(entries.map(({ uri, diagnostic }) => [uri, [diagnostic]]));
  };
  const scheduleUpdate = debounce(DEBOUNCE_MILLISECONDS, () => {
    updateDiagnostics().catch((error: unknown) => notifier.log.error(String(error)));
  });

  const provideCodeActions: vscode.CodeActionProvider["provideCodeActions"] = (document, _, { diagnostics }) => {
    const directory = entries.find(
      ({ uri, diagnostic, fixableDirectory }) =>
        fixableDirectory &&
        uri.toString() === document.uri.toString() &&
        diagnostics.some(({ message }) => message === diagnostic.message),
    )?.fixableDirectory;
    if (directory === undefined) return [];
    const title = "Try security fixes";
    const command = { title, command: "uptrial.trySecurityFixes", arguments: [{ directory }] };
    return [{ title, kind: vscode.CodeActionKind.QuickFix, command }];
  };
  context.subscriptions.push(
    collection,
    // A manifest may have any name, because of `-r` includes and the `requirements` setting.
    vscode.languages.registerCodeActionsProvider(
      { scheme: "file" },
      { provideCodeActions },
      { providedCodeActionKinds: [vscode.CodeActionKind.QuickFix] },
    ),
    advisories.onDidChange(scheduleUpdate),
    projects.onDidChange(scheduleUpdate),
  );
  if (advisories.isEnabled) scheduleUpdate();
}

function createDiagnostics(
  project: WorkspaceProject,
  { name, version, advisories, declarations }: VulnerablePackage,
): AdvisoryDiagnostic[] {
  return declarations.flatMap(({ path, line }) => {
    const uri = toFileUri(project, path);
    const document = vscode.workspace.textDocuments.find((candidate) => candidate.uri.toString() === uri.toString());
    const range =
      (document && findDeclarationRange(document, name, line)) ?? new vscode.Range(line - 1, 0, line - 1, MAX_COLUMN);
    return advisories.map((advisory): AdvisoryDiagnostic => {
      const message = `${name} ${version}: ${advisory.summary} (${formatAdvisoryFix(advisory)})`;
      const diagnostic = new vscode.Diagnostic(range, message, vscode.DiagnosticSeverity.Warning);
      diagnostic.source = "Uptrial";
      diagnostic.code = { value: advisory.id, target: getAdvisoryUri(advisory) };
      return { uri, diagnostic, fixableDirectory: advisory.fixedIn ? project.directory : undefined };
    });
  });
}
