import * as vscode from "vscode";
import type { StatusLevel } from "../webview/protocol.js";

const ICONS: Record<StatusLevel, [icon: string, color?: string]> = {
  good: ["pass", "testing.iconPassed"],
  bad: ["error", "testing.iconFailed"],
  warning: ["warning", "problemsWarningIcon.foreground"],
  busy: ["loading~spin"],
};

export function getStatusIcon(level: StatusLevel): vscode.ThemeIcon {
  const [icon, color] = ICONS[level];
  return new vscode.ThemeIcon(icon, color === undefined ? undefined : new vscode.ThemeColor(color));
}
