import * as vscode from "vscode";
import {
  formatCount,
  formatLocation,
  groupConnected,
  type Dependency,
  type DependencyPlan,
  type VulnerablePackage,
} from "../../engine/api/editor/common.js";
import type { PastTrial } from "../../webview/protocol.js";
import { getStatusIcon } from "../icons.js";
import type { FindingsClient } from "../findings/client.js";
import type { SelectedUpgrade } from "../findings/selected-upgrades.js";
import { toFileUri, type WorkspaceProject } from "../projects/project-registry.js";
import type { Services } from "../services.js";
import { findLatestTrial } from "../trials/history.js";
import { formatRelativeTime, escapeLinks } from "../message-format.js";
import type { AdvisoryStore } from "./advisory-store.js";
import {
  ADVISORY_ICON,
  createActionRow,
  createAdvisoryRow,
  createAdvisoryStatusRows,
  createGroupRow,
  createPythonRow,
  createVulnerablePackageRow,
  formatAdvisoryCount,
  type Row,
} from "./rows.js";

const { Collapsed, Expanded, None } = vscode.TreeItemCollapsibleState;
const MAX_EXPANDED_PROJECT_COUNT = 3;

/** The Dependencies view: each project's outdated dependencies by urgency, with their findings as children. */
export class DependencyView implements vscode.TreeDataProvider<Row> {
  private readonly changeEmitter = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changeEmitter.event;
  private readonly view = vscode.window.createTreeView("uptrial.dependencies", { treeDataProvider: this });

  constructor(
    private readonly services: Services,
    private readonly findingsClient: FindingsClient,
    private readonly advisories: AdvisoryStore,
  ) {
    const { context, projects, dependencies, history, upgradeSelection } = services;
    context.subscriptions.push(
      this.view,
      this.view.onDidChangeCheckboxState(({ items }) => {
        for (const [{ directory, name, version }, state] of items) {
          const command = state === vscode.TreeItemCheckboxState.Checked ? "uptrial.showPlaces" : "uptrial.hidePlaces";
          void vscode.commands.executeCommand(command, { directory, name, version });
        }
      }),
      ...[projects, dependencies, history, upgradeSelection, findingsClient, advisories].map((source) =>
        source.onDidChange(() => this.changeEmitter.fire()),
      ),
    );
  }

  getTreeItem({ item }: Row): vscode.TreeItem {
    return item;
  }

  async getChildren(parent?: Row): Promise<Row[]> {
    if (parent) return parent.loadChildren?.() ?? [];
    const projects = await this.services.projects.list();
    const [firstProject] = projects;
    void vscode.commands.executeCommand("setContext", "uptrial.noProject", !firstProject);
    this.view.message =
      firstProject && !vscode.workspace.isTrusted
        ? "Restricted Mode: only built-in rules report findings, and no trial runs."
        : undefined;
    if (firstProject && projects.length === 1) return this.getProjectRows(firstProject, true);
    return projects.map((project) => ({
      directory: project.directory,
      item: {
        id: project.directory,
        label: project.name,
        iconPath: new vscode.ThemeIcon("root-folder"),
        contextValue: "project",
        collapsibleState: projects.length > MAX_EXPANDED_PROJECT_COUNT ? Collapsed : Expanded,
      },
      loadChildren: () => this.getProjectRows(project, false),
    }));
  }

  private async getProjectRows(project: WorkspaceProject, isOnlyProject: boolean): Promise<Row[]> {
    const { dependencies, history, upgradeSelection } = this.services;
    const [trials, upgrades] = await Promise.all([history.get(project), upgradeSelection.get(project)]);
    let plan: DependencyPlan;
    try {
      plan = await dependencies.plans.get(project);
    } catch (error) {
      return this.createErrorRows(error, isOnlyProject);
    }
    const { outdated } = plan;
    this.findingsClient.requestCounts(project, outdated);
    const advisoryStatus = this.advisories.getStatus(project);
    const vulnerablePackages = advisoryStatus?.state === "checked" ? advisoryStatus.vulnerablePackages : [];
    const findVulnerable = (name: string): VulnerablePackage | undefined =>
      vulnerablePackages.find((vulnerablePackage) => vulnerablePackage.name === name);

    // A selected upgrade may be missing from `outdated`: it targets an older version, or its requirement is already
    // updated.
    const extraUpgrades = upgrades.filter(({ name }) => !outdated.some((dependency) => dependency.name === name));
    const isRelevant = ({ name, indirect }: Dependency): boolean =>
      !indirect || findVulnerable(name) !== undefined || this.findingsClient.getCount(project, name).total > 0;
    const listedDependencies: Dependency[] = [...outdated.filter(isRelevant), ...extraUpgrades];
    const entries = listedDependencies.map((dependency) => {
      const { name, upgradeWith = [] } = dependency;
      const selectedUpgrade = upgrades.find((upgrade) => upgrade.name === name);
      const upgrade =
        selectedUpgrade && selectedUpgrade.to !== dependency.to && !selectedUpgrade.versionInUse
          ? selectedUpgrade
          : dependency;
      const lastTrial = findLatestTrial(trials, name, upgrade.to);
      const vulnerablePackage = findVulnerable(name);
      const row = this.createDependencyRow(project, upgrade, !!selectedUpgrade, lastTrial, vulnerablePackage);
      // `upgradeWith` applies only to the latest version.
      const keys = upgrade === dependency ? [name, ...upgradeWith] : [];
      return { name, version: upgrade.to, keys, row, lastTrial, vulnerablePackage };
    });
    const groups = groupConnected(entries, ({ keys }) => keys).map((members) => ({
      names: members.map(({ name }) => name),
      row: members.length === 1 && members[0] ? members[0].row : createGroupRow(project, members),
    }));
    const vulnerableRows = vulnerablePackages.map(
      (vulnerablePackage) =>
        groups.find(({ names }) => names.includes(vulnerablePackage.name))?.row ??
        createVulnerablePackageRow(project, vulnerablePackage),
    );
    const [label, icon] = vscode.workspace.isTrusted
      ? ["Every dependency is up to date", "check"]
      : ["No built-in rule applies", "info"];
    return [
      ...(plan.pythonVersion ? [createPythonRow(project, plan.pythonVersion, plan.needsNewerPython)] : []),
      ...createAdvisoryStatusRows(project, advisoryStatus),
      ...new Set([...vulnerableRows, ...groups.map(({ row }) => row)]),
      ...(groups.length > 0 ? [] : [{ item: { label, iconPath: new vscode.ThemeIcon(icon) } }]),
    ];
  }

  private createDependencyRow(
    project: WorkspaceProject,
    { name, from, to, releasedAt, versionInUse }: Dependency & SelectedUpgrade,
    isShown: boolean,
    lastTrial: PastTrial | undefined,
    vulnerablePackage: VulnerablePackage | undefined,
  ): Row {
    const { directory } = project;
    const { total, isComplete, errorMessage } = this.findingsClient.getCount(project, name);
    const findingsLabel =
      total > 0 || isComplete ? formatCount(total, "finding").replace(" ", isComplete ? " " : "+ ") : undefined;
    const versionLabel = versionInUse ? `${versionInUse} in use` : `${from} → ${to}`;
    // A narrow side bar truncates the end of the description.
    const advisoryLabel = vulnerablePackage && formatAdvisoryCount(vulnerablePackage);
    const description = [advisoryLabel, lastTrial?.verdict, findingsLabel, versionLabel].filter(Boolean).join(" · ");
    const tooltip = [
      description,
      `${name} ${to}${releasedAt ? ` was released ${formatRelativeTime(releasedAt)}` : ""}.`,
      errorMessage,
      !isShown && "Select the checkbox to flag the lines that it affects.",
      lastTrial && `${lastTrial.verdict} ${lastTrial.relativeTime}. ${lastTrial.summary}`,
    ];
    const commandArguments = { directory, name, version: to, id: lastTrial?.id };
    const command = lastTrial
      ? { title: "Show the trial", command: "uptrial.showTrial" }
      : { title: "Try", command: "uptrial.tryRelease" };
    const { Checked, Unchecked } = vscode.TreeItemCheckboxState;
    return {
      ...commandArguments,
      item: {
        id: `${directory}\0${name}`,
        label: name,
        description,
        tooltip: tooltip.filter(Boolean).join("\n"),
        accessibilityInformation: { label: `${name} ${description}` },
        iconPath: lastTrial
          ? getStatusIcon(lastTrial.level)
          : vulnerablePackage
            ? ADVISORY_ICON
            : new vscode.ThemeIcon("package"),
        checkboxState: { state: isShown ? Checked : Unchecked, tooltip: "Show its findings in the editor" },
        command: vscode.workspace.isTrusted ? { ...command, arguments: [commandArguments] } : undefined,
        contextValue: `dependency${lastTrial ? " tried" : ""}${lastTrial?.level === "bad" ? " failed" : ""}`,
        collapsibleState: total > 0 || vulnerablePackage ? Collapsed : None,
      },
      loadChildren: async () => [
        ...(vulnerablePackage?.advisories.map(createAdvisoryRow) ?? []),
        ...(await this.getFindingRows(project, name)),
      ],
    };
  }

  private async getFindingRows(project: WorkspaceProject, library: string): Promise<Row[]> {
    return (await this.findingsClient.listFindings(project, library)).map((finding) => {
      const selection = new vscode.Range(
        finding.line - 1,
        finding.column - 1,
        finding.endLine - 1,
        finding.endColumn - 1,
      );
      return {
        item: {
          label: finding.symbol,
          description: finding.cell
            ? `${finding.path}, cell ${finding.cell.index + 1}, line ${finding.line}`
            : formatLocation(finding),
          tooltip: finding.message,
          iconPath:
            finding.severity === "breaking" && finding.certainty === "certain"
              ? getStatusIcon("warning")
              : new vscode.ThemeIcon("info"),
          command: {
            title: "Open",
            command: "vscode.open",
            arguments: [
              finding.cell ? vscode.Uri.parse(finding.cell.uri) : toFileUri(project, finding.path),
              { selection },
            ],
          },
        },
      };
    });
  }

  /** A row fits only one line, so with `isOnlyProject` the full message is shown above the tree. */
  private async createErrorRows(error: unknown, isOnlyProject: boolean): Promise<Row[]> {
    const { kind, message, next } = await this.services.notifier.toDisplayError(error);
    const text = escapeLinks(`${message} ${next}`);
    if (isOnlyProject) this.view.message = text;
    return [
      ...(isOnlyProject ? [] : [{ item: { label: message, tooltip: text, iconPath: getStatusIcon("warning") } }]),
      ...(kind === "missing_uv" ? [createActionRow("Install uv", "cloud-download", "uptrial.installUv")] : []),
      createActionRow("Try again", "refresh", "uptrial.refresh"),
    ];
  }
}
