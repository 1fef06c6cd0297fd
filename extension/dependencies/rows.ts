// Creates the rows of the Dependencies view that depend only on their arguments.
import * as vscode from "vscode";
import {
  formatCount,
  type Advisory,
  type DependencyPlan,
  type UpgradeTarget,
  type VulnerablePackage,
} from "../../engine/api/editor/common.js";
import type { PastTrial } from "../../webview/protocol.js";
import { getStatusIcon } from "../icons.js";
import type { WorkspaceProject } from "../projects/project-registry.js";
import type { CommandArguments } from "../services.js";
import type { AdvisoryStatus } from "./advisory-store.js";

/** VS Code also passes the row as the argument of its inline commands. */
export interface Row extends CommandArguments {
  item: vscode.TreeItem;
  /** The argument of `uptrial.tryTogether`. */
  targets?: UpgradeTarget[];
  loadChildren?: () => Row[] | Promise<Row[]>;
}

interface GroupMember {
  name: string;
  version: string;
  row: Row;
  lastTrial: PastTrial | undefined;
  vulnerablePackage: VulnerablePackage | undefined;
}

export const ADVISORY_ICON = new vscode.ThemeIcon("shield", new vscode.ThemeColor("problemsWarningIcon.foreground"));

const { Collapsed, None } = vscode.TreeItemCollapsibleState;

export function createActionRow(label: string, icon: string, command: string, directory?: string): Row {
  return {
    item: {
      label,
      iconPath: new vscode.ThemeIcon(icon),
      command: { title: label, command, arguments: [{ directory }] },
    },
  };
}

/** The interpreter in use. Its children are the versions that require a newer one. */
export function createPythonRow(
  { directory }: WorkspaceProject,
  pythonVersion: string,
  releases: DependencyPlan["needsNewerPython"],
): Row {
  const createReleaseRow = ({ name, latest, latestRequiresPython }: (typeof releases)[number]): Row => {
    const targets = [
      { name, version: latest },
      { name: "python", version: latestRequiresPython ?? undefined },
    ];
    const title = `Try ${name} ${latest} with Python ${latestRequiresPython}`;
    return {
      directory,
      targets,
      item: {
        label: `${name} ${latest}`,
        description: `needs Python ${latestRequiresPython}`,
        tooltip: title,
        iconPath: new vscode.ThemeIcon("package"),
        contextValue: "group",
        command: { title, command: "uptrial.tryTogether", arguments: [{ directory, targets }] },
      },
    };
  };
  const blockedLabel = `blocks ${formatCount(releases.length, "upgrade")}`;
  return {
    directory,
    name: "python",
    item: {
      id: `${directory}\0\0python`,
      label: `Python ${pythonVersion}`,
      description: releases.length > 0 ? blockedLabel : undefined,
      tooltip: `The project runs on Python ${pythonVersion}. The versions below this row support it.`,
      iconPath: new vscode.ThemeIcon("vm"),
      contextValue: "python",
      collapsibleState: releases.length > 0 ? Collapsed : None,
    },
    loadChildren: () => releases.map(createReleaseRow),
  };
}

/** One row for the dependencies that must be upgraded together. It has a verdict only if they share their last trial. */
export function createGroupRow({ directory }: WorkspaceProject, members: readonly GroupMember[]): Row {
  const targets = members.map(({ name, version }) => ({ name, version }));
  const label = members.map(({ name }) => name).join(" + ");
  const firstTrial = members[0]?.lastTrial;
  const isSharedTrial = members.every(
    ({ lastTrial }) => lastTrial?.id === firstTrial?.id && lastTrial?.verdict === firstTrial?.verdict,
  );
  const sharedTrial = isSharedTrial ? firstTrial : undefined;
  const advisories = members.flatMap(({ vulnerablePackage }) => vulnerablePackage?.advisories ?? []);
  const advisoryLabel = advisories.length > 0 && formatAdvisoryCount({ advisories });
  const commandArguments = { directory, targets, id: sharedTrial?.id };
  const command = sharedTrial
    ? { title: "Show the trial", command: "uptrial.showTrial" }
    : { title: "Try together", command: "uptrial.tryTogether" };
  const defaultIcon = advisoryLabel ? ADVISORY_ICON : new vscode.ThemeIcon("layers");
  return {
    ...commandArguments,
    item: {
      id: `${directory}\0${label}`,
      label,
      description: [advisoryLabel, sharedTrial?.verdict, "upgrade together"].filter(Boolean).join(" · "),
      tooltip: members.map(({ name, row }) => `${name}: ${String(row.item.description)}`).join("\n"),
      iconPath: sharedTrial ? getStatusIcon(sharedTrial.level) : defaultIcon,
      command: { ...command, arguments: [commandArguments] },
      contextValue: sharedTrial ? "group tried" : "group",
      collapsibleState: Collapsed,
    },
    loadChildren: () => members.map(({ row }) => row),
  };
}

/** The state of the advisory check. Empty if the user has not enabled it. */
export function createAdvisoryStatusRows({ directory }: WorkspaceProject, status: AdvisoryStatus | undefined): Row[] {
  if (!status) return [];
  if (status.state === "checking")
    return [{ item: { label: "Checking for advisories", iconPath: getStatusIcon("busy") } }];
  const createCheckRow = (label: string, icon: string, tooltip: string): Row => ({
    item: { ...createActionRow(label, icon, "uptrial.checkAdvisories", directory).item, tooltip },
  });
  if (status.state === "failed") return [createCheckRow("The advisory check failed", "warning", status.errorMessage)];
  const { checkedNames, vulnerablePackages, notes } = status;
  const rows = notes.length > 0 ? [createCheckRow("Some packages were not checked", "info", notes.join("\n"))] : [];
  if (vulnerablePackages.some(({ fixedIn }) => fixedIn))
    rows.push(createActionRow("Try security fixes", "play", "uptrial.trySecurityFixes", directory));
  if (vulnerablePackages.length === 0)
    rows.push(createCheckRow(`No advisory for ${formatCount(checkedNames.length, "package")}`, "check", "Check again"));
  return rows;
}

/** A vulnerable package that has no upgrade row: it is transitive, or has no newer version. */
export function createVulnerablePackageRow({ directory }: WorkspaceProject, vulnerablePackage: VulnerablePackage): Row {
  const { name, version, fixedIn, advisories } = vulnerablePackage;
  return {
    directory,
    name,
    version: fixedIn,
    item: {
      id: `${directory}\0${name}`,
      label: name,
      description: `${formatAdvisoryCount(vulnerablePackage)} · ${version}${fixedIn ? ` → ${fixedIn}` : ", no fix"}`,
      iconPath: ADVISORY_ICON,
      contextValue: fixedIn && "dependency",
      collapsibleState: Collapsed,
    },
    loadChildren: () => advisories.map(createAdvisoryRow),
  };
}

export function createAdvisoryRow(advisory: Advisory): Row {
  return {
    item: {
      label: advisory.id,
      description: formatAdvisoryFix(advisory),
      tooltip: advisory.summary,
      iconPath: ADVISORY_ICON,
      command: { title: "Open the advisory", command: "vscode.open", arguments: [getAdvisoryUri(advisory)] },
    },
  };
}

export function formatAdvisoryCount({ advisories }: Pick<VulnerablePackage, "advisories">): string {
  return formatCount(advisories.length, "advisory", "advisories");
}

export function formatAdvisoryFix({ severity, fixedIn }: Advisory): string {
  return `${severity} severity, ${fixedIn ? `fixed in ${fixedIn}` : "no fix"}`;
}

export function getAdvisoryUri({ id }: Advisory): vscode.Uri {
  return vscode.Uri.from({ scheme: "https", authority: "osv.dev", path: `/vulnerability/${id}` });
}
