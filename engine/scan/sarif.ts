import { version } from "../../package.json";
import type { ScanReport } from "./scan-project.js";

const RULES = [
  { id: "breaking", level: "error", text: "The new version breaks this code." },
  { id: "possibly-breaking", level: "warning", text: "The new version may break this code." },
  { id: "deprecated", level: "note", text: "The new version deprecates this code." },
] as const;

/** Converts a scan report to SARIF 2.1.0, which code-scanning services display on pull requests. */
export function toSarif({ places, skipped }: ScanReport): object {
  const rules = RULES.map(({ id, level, text }) => ({
    id,
    shortDescription: { text },
    defaultConfiguration: { level },
  }));
  const results = places.map(({ path, line, column, endLine, endColumn, severity, certainty, message, ignored }) => {
    const rule = RULES[severity === "deprecated" ? 2 : certainty === "certain" ? 0 : 1];
    const region = { startLine: line, startColumn: column, endLine, endColumn };
    return {
      ruleId: rule.id,
      level: rule.level,
      message: { text: escapeSarifText(message) },
      locations: [{ physicalLocation: { ...createFileLocation(path), region } }],
      ...(ignored && { suppressions: [{ kind: "inSource" }] }),
    };
  });
  const toolExecutionNotifications = skipped.map(({ path, why: skipReason }) => ({
    level: "warning",
    message: { text: escapeSarifText(skipReason) },
    locations: [{ physicalLocation: createFileLocation(path) }],
  }));
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { name: "Uptrial", version, rules } },
        columnKind: "utf16CodeUnits",
        invocations: [{ executionSuccessful: true, toolExecutionNotifications }],
        results,
      },
    ],
  };
}

function createFileLocation(path: string): object {
  return { artifactLocation: { uri: path.split("/").map(encodeURIComponent).join("/"), uriBaseId: "%SRCROOT%" } };
}

/** SARIF interprets square brackets as a link, and single braces as a placeholder. */
function escapeSarifText(message: string): string {
  return message.replace(/[[\]]/g, "\\$&").replace(/[{}]/g, "$&$&");
}
