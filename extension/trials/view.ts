import * as vscode from "vscode";
import { getStatusIcon } from "../icons.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import type { CommandArguments, Services } from "../services.js";
import { toPastTrial } from "./history.js";
import type { TrialController } from "./controller.js";

type Row = vscode.TreeItem & CommandArguments & { startedAt: string };

/** Registers the Trials view, and a status bar item that is visible while a trial runs. */
export function registerTrialsView({ context, projects, history }: Services, trials: TrialController): void {
  const changeEmitter = new vscode.EventEmitter<void>();
  const statusItem = vscode.window.createStatusBarItem("uptrial.trial", vscode.StatusBarAlignment.Left);
  statusItem.name = "Uptrial: running trial";
  statusItem.tooltip = "Show the running trial";

  const getProjectRows = async (project: WorkspaceProject, showProjectName: boolean): Promise<Row[]> => {
    const { directory } = project;
    const formatDescription = (text: string): string => (showProjectName ? `${project.name} · ${text}` : text);
    const createShowCommand = (id?: string): vscode.Command => ({
      title: "Show",
      command: "uptrial.showTrial",
      arguments: [{ directory, id }],
    });
    const pastRows = (await history.get(project)).map((trial): Row => {
      const { title, level, verdict, summary, relativeTime } = toPastTrial(trial);
      const branch = trial.existingBranch;
      const description = [branch && "committed", formatDescription(relativeTime)].filter(Boolean).join(" · ");
      return {
        label: title,
        description,
        tooltip: `${verdict}. ${summary}${branch ? ` Committed on the branch ${branch}.` : ""}`,
        accessibilityInformation: { label: `${title}, ${verdict}, ${description}` },
        iconPath: getStatusIcon(level),
        command: createShowCommand(trial.id),
        startedAt: trial.startedAt,
      };
    });
    const label = trials.runningPages.get(directory)?.header.title;
    const runningRow = {
      label,
      description: formatDescription("running"),
      iconPath: getStatusIcon("busy"),
      command: createShowCommand(),
      directory,
    };
    return label
      ? [{ ...runningRow, contextValue: "running", startedAt: new Date().toISOString() }, ...pastRows]
      : pastRows;
  };

  const provider: vscode.TreeDataProvider<Row> = {
    onDidChangeTreeData: changeEmitter.event,
    getTreeItem: (row) => row,
    async getChildren() {
      const allProjects = await projects.list();
      const rows = await Promise.all(allProjects.map((project) => getProjectRows(project, allProjects.length > 1)));
      return rows.flat().sort((a, b) => b.startedAt.localeCompare(a.startedAt));
    },
  };

  const updateStatusItem = (): void => {
    const [directory, page] = [...trials.runningPages].at(-1) ?? [];
    void vscode.commands.executeCommand("setContext", "uptrial.running", page !== undefined);
    if (!page) return statusItem.hide();
    statusItem.text = `$(loading~spin) ${page.header.title}`;
    statusItem.command = { title: "Show", command: "uptrial.showTrial", arguments: [{ directory }] };
    statusItem.show();
  };

  context.subscriptions.push(
    statusItem,
    vscode.window.registerTreeDataProvider("uptrial.trials", provider),
    trials.onDidChange(updateStatusItem),
    ...[trials, history, projects].map((source) => source.onDidChange(() => changeEmitter.fire())),
  );
}
