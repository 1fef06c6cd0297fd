import * as vscode from "vscode";
import { isBreakingChange, type ContractReport, type WeakeningFinding } from "../../engine/api/editor/common.js";
import { getStatusIcon } from "../icons.js";
import { toFileUri, type WorkspaceProject } from "../projects/project-registry.js";
import type { CommandArguments, Services } from "../services.js";
import type { ContractController } from "./controller.js";
import { VERDICT_DISPLAYS } from "./page.js";

interface FindingDiagnostic {
  commandArguments: CommandArguments;
  title: string;
  diagnostic: vscode.Diagnostic;
}

/**
 * Shows the verdict in the status bar, and each finding as a diagnostic with a CodeLens and a quick fix to approve it.
 */
export function registerContractIndicators(
  { context, projects, notifier }: Services,
  contracts: ContractController,
): void {
  const { reports } = contracts;
  const statusItem = vscode.window.createStatusBarItem("uptrial.contract", vscode.StatusBarAlignment.Left);
  statusItem.name = "Uptrial: contract";
  const diagnostics = vscode.languages.createDiagnosticCollection("uptrial-contract");
  const changeEmitter = new vscode.EventEmitter<void>();
  const diagnosticsByUri = new Map<string, FindingDiagnostic[]>();
  let updateCount = 0;

  const updateIndicators = async (): Promise<void> => {
    const updateId = ++updateCount;
    const projectReports = await getProjectReports(projects, reports);
    const activePath = vscode.window.activeTextEditor?.document.uri.fsPath ?? contracts.displayedDirectory;
    const activeProject =
      projectReports.length > 0 && activePath ? await projects.findContaining(activePath) : undefined;
    const hasSeveralProjects = (await projects.list()).length > 1;
    if (updateId !== updateCount) return;
    const activeReport = projectReports.find(
      ([{ directory }]) => !activeProject || directory === activeProject.directory,
    );
    if (activeReport) showVerdict(statusItem, ...activeReport, hasSeveralProjects);
    else statusItem.hide();
    diagnosticsByUri.clear();
    for (const [project, { weakening }] of projectReports) {
      for (const finding of weakening) {
        const fileUri = toFileUri(project, finding.path).toString();
        const commandArguments = { directory: project.directory, id: finding.id };
        const title = `Approve this ${isBreakingChange(finding) ? "breaking change" : "weakened test"}`;
        diagnosticsByUri.set(fileUri, [
          ...(diagnosticsByUri.get(fileUri) ?? []),
          { commandArguments, title, diagnostic: toDiagnostic(finding) },
        ]);
      }
    }
    diagnostics.clear();
    for (const [fileUri, entries] of diagnosticsByUri)
      diagnostics.set(
        vscode.Uri.parse(fileUri),
        entries.map(({ diagnostic }) => diagnostic),
      );
    changeEmitter.fire();
  };
  const triggerUpdate = (): void => void notifier.runWithErrorHandling(updateIndicators);

  const getApprovalCommands = (document: vscode.TextDocument): (FindingDiagnostic & { command: vscode.Command })[] =>
    (diagnosticsByUri.get(document.uri.toString()) ?? []).map((entry) => ({
      ...entry,
      command: {
        title: entry.title,
        tooltip: entry.diagnostic.message,
        command: "uptrial.approve",
        arguments: [entry.commandArguments],
      },
    }));

  context.subscriptions.push(
    statusItem,
    diagnostics,
    reports.onDidChange(triggerUpdate),
    vscode.window.onDidChangeActiveTextEditor(triggerUpdate),
    vscode.languages.registerCodeLensProvider(
      { scheme: "file" },
      {
        onDidChangeCodeLenses: changeEmitter.event,
        provideCodeLenses: (document) =>
          getApprovalCommands(document).map(
            ({ diagnostic, command }) => new vscode.CodeLens(diagnostic.range, command),
          ),
      },
    ),
    vscode.languages.registerCodeActionsProvider(
      { scheme: "file" },
      {
        provideCodeActions: (document, range) =>
          getApprovalCommands(document)
            .filter(({ diagnostic }) => diagnostic.range.intersection(range))
            .map(({ diagnostic, command }) => ({
              title: command.title,
              kind: vscode.CodeActionKind.QuickFix,
              diagnostics: [diagnostic],
              command,
            })),
      },
    ),
  );
  triggerUpdate();
}

/** Returns the projects that have a report. */
async function getProjectReports(
  projects: Services["projects"],
  reports: ContractController["reports"],
): Promise<[WorkspaceProject, ContractReport][]> {
  const projectReports: [WorkspaceProject, ContractReport][] = [];
  for (const project of await projects.list()) {
    const report = await reports.get(project).catch(() => undefined);
    if (report) projectReports.push([project, report]);
  }
  return projectReports;
}

function showVerdict(
  statusItem: vscode.StatusBarItem,
  { name, directory }: WorkspaceProject,
  report: ContractReport,
  showProjectName: boolean,
): void {
  const { verdict, level } = VERDICT_DISPLAYS[report.verdict];
  statusItem.text = `$(${getStatusIcon(level).id}) Contract: ${verdict.toLowerCase()}${showProjectName ? ` (${name})` : ""}`;
  statusItem.tooltip = `${name}: ${report.summary}`;
  statusItem.command = { title: "Show the report", command: "uptrial.showReport", arguments: [{ directory }] };
  statusItem.show();
}

function toDiagnostic({ line, message, kind }: WeakeningFinding): vscode.Diagnostic {
  const index = Math.max(0, line - 1);
  const diagnostic = new vscode.Diagnostic(
    new vscode.Range(index, 0, index, 1000),
    message,
    vscode.DiagnosticSeverity.Warning,
  );
  return Object.assign(diagnostic, { source: "Uptrial", code: kind });
}
