import type { TestChange } from "../test-runs/types.js";
import {
  truncateText,
  formatCodeBlock,
  formatCodeSpan,
  formatNumber,
  escapeMarkdown,
  formatMarkdownTable,
} from "../system/text-format.js";
import { groupRegressions, type RegressionGroup } from "../test-runs/regression-groups.js";
import { isBehaviorChange, isBreakingChange, isWeakening } from "./finding-kinds.js";
import type { WeakeningFinding, ContractReport } from "./schema.js";

const MAX_ROW_COUNT = 50;
const MAX_FRAME_COUNT = 8;
const MAX_GROUP_TEST_COUNT = 10;

/** Formats `report` for a terminal, or for a hook's response to a coding agent. */
export function formatContractText(report: ContractReport): string {
  const { tests, obligations } = report;
  const formatFindingLine = ({ id, path, line, message }: WeakeningFinding): string =>
    `${path}:${line}  ${message}  [${id}]`;
  const sections: [string, string[]][] = [
    ["Regressions", groupRegressions(tests.broken).map(formatRegressionGroup)],
    ...groupFindings(report).map(([title, findings]): [string, string[]] => [title, findings.map(formatFindingLine)]),
    [
      "Checks",
      obligations.length > 1
        ? obligations.map(
            (obligation) => `${obligation.id}  ${formatObligationOutcome(obligation)}  ${obligation.detail}`,
          )
        : [],
    ],
    ...listObligationOutputs(report).map(([id, output]): [string, string[]] => [
      `Output of ${id}`,
      output.trimEnd().split("\n").slice(-20),
    ]),
    ["Version changes", report.moves.map(({ name, from, to }) => `${name}  ${from ?? "(none)"} → ${to ?? "(none)"}`)],
    ["Notes", report.notes],
  ];
  const blocks = sections
    .filter(([, lines]) => lines.length > 0)
    .map(([title, lines]) =>
      [title, ...[...lines.slice(0, MAX_ROW_COUNT), ...formatOverflowNote(lines)].map((line) => `  ${line}`)].join(
        "\n",
      ),
    );
  const revisionLabel = report.revision ? ` (${report.mode === "gate" ? "base" : "revision"} ${report.revision})` : "";
  return [`${report.verdict}${revisionLabel}\n${report.summary}`, ...blocks, report.next].join("\n\n");
}

/** Formats `report` for a pull request or a CI job summary. */
export function formatContractMarkdown(report: ContractReport): string {
  const toFindingRow = ({ id, path, line, message }: WeakeningFinding): string[] => [`${path}:${line}`, message, id];
  const parts = [
    `## Uptrial: ${report.verdict}`,
    escapeMarkdown(report.summary),
    formatRegressionsSection(report),
    ...groupFindings(report).map(([title, findings]) =>
      formatTable(title, ["Location", "Message", "Id"], findings.map(toFindingRow)),
    ),
    formatTable(
      "Checks",
      ["Id", "Kind", "Outcome", "Detail"],
      report.obligations.map((obligation) => [
        obligation.id,
        obligation.kind,
        formatObligationOutcome(obligation),
        obligation.detail,
      ]),
    ),
    ...listObligationOutputs(report).map(
      ([id, output]) => `### Output of ${formatCodeSpan(id)}\n\n${formatCodeBlock(output)}`,
    ),
    formatTable(
      "Version changes",
      ["Package", "From", "To"],
      report.moves.map(({ name, from, to }) => [name, from ?? "", to ?? ""]),
    ),
    report.notes.map((note) => `- ${escapeMarkdown(note)}`).join("\n"),
    `${escapeMarkdown(report.next)}${report.revision ? ` Checked against ${formatCodeSpan(report.revision)}.` : ""}`,
  ];
  return `${parts.filter(Boolean).join("\n\n")}\n`;
}

/** Formats one distinct error: its location, the innermost frames of its traceback, and its tests. */
function formatRegressionGroup({ at: location, error, tests }: RegressionGroup<TestChange>): string {
  const frames = tests[0]?.frames?.slice(-MAX_FRAME_COUNT) ?? [];
  return [
    `${location ? `${location}: ` : ""}${truncateText(error, 200)}`,
    ...frames.map((frame) => `  at ${frame.path}:${frame.line} in ${frame.function}`),
    ...tests.slice(0, MAX_GROUP_TEST_COUNT).map((test) => `${test.id}  ${test.before} → ${test.after}`),
    ...(tests.length > MAX_GROUP_TEST_COUNT ? [`and ${formatNumber(tests.length - MAX_GROUP_TEST_COUNT)} more`] : []),
  ].join("\n    ");
}

function groupFindings({ weakening, approved }: ContractReport): [title: string, findings: WeakeningFinding[]][] {
  return [
    ["Breaking changes", weakening.filter(isBreakingChange)],
    ["Behavior changes", weakening.filter(isBehaviorChange)],
    ["Weakened tests", weakening.filter(isWeakening)],
    ["Approved", approved],
  ];
}

function formatTable(title: string, headers: string[], rows: string[][]): string {
  const body = formatMarkdownTable(headers, rows.slice(0, MAX_ROW_COUNT));
  return rows.length > 0 ? [`### ${title}`, body, ...formatOverflowNote(rows)].join("\n\n") : "";
}

function formatOverflowNote({ length }: readonly unknown[]): string[] {
  return length > MAX_ROW_COUNT ? [`And ${formatNumber(length - MAX_ROW_COUNT)} more in the JSON report.`] : [];
}

function formatRegressionsSection({ tests }: ContractReport): string {
  const groups = groupRegressions(tests.broken);
  const blocks = groups.slice(0, MAX_ROW_COUNT).map((group) => formatCodeBlock(formatRegressionGroup(group)));
  return groups.length > 0 ? ["### Regressions", ...blocks, ...formatOverflowNote(groups)].join("\n\n") : "";
}

function formatObligationOutcome({ outcome, mandatory }: ContractReport["obligations"][number]): string {
  return mandatory ? outcome : `${outcome} (optional)`;
}

function listObligationOutputs({ obligations }: ContractReport): [string, string][] {
  return obligations.flatMap(({ id, output }) => (output?.trim() ? [[id, output]] : []));
}
