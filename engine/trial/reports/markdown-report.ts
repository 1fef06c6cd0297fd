import { formatReleaseNotesMarkdown } from "../../environments/planning/release-notes.js";
import { formatAgentSummary } from "../../agent/consent-text.js";
import {
  truncateText,
  formatCodeBlock,
  formatCodeSpan,
  formatCount,
  formatList,
  escapeMarkdown,
  formatMarkdownTable,
} from "../../system/text-format.js";
import {
  formatChangeReason,
  formatRequirementChain,
  isBlockingTrialFinding,
  groupBrokenTests,
  formatLineRanges,
  formatHeldBackNextStep,
  formatTrialTitle,
  formatLocation,
} from "./format.js";
import {
  MAX_CHANGE_ENTRY_COUNT,
  formatDifferenceSource,
  formatValues,
  getChangeTitles,
  groupBehaviorChanges,
} from "./change-format.js";
import { withEditedLines } from "./edited-lines.js";
import type { ValueDifference } from "../../test-runs/value-changes.js";
import type { TrialRecord } from "../storage/trial-schema.js";

const MAX_ROW_COUNT = 100;
const MAX_GROUP_COUNT = 20;
const EDIT_SOURCE_LABELS = { rule: "rule", agent: "model", pin: "requirement update" };
const OUTCOME_LABELS = {
  rule: "fixed by a rule",
  agent: "fixed by the model",
  unchanged: "no change needed, according to the model",
  cleared: "covered by a passing test",
  ignored: "ignored",
  open: "unresolved",
};

/** Formats `trial` for a pull request or a CI job summary. */
export function formatMarkdownReport(storedTrial: TrialRecord): string {
  const trial = withEditedLines(storedTrial);
  const { tests } = trial;
  const verdict = trial.reason ? `${trial.verdict} (${formatCodeSpan(trial.reason)})` : trial.verdict;
  const parts = [
    `# ${escapeMarkdown(formatTrialTitle(trial))}: ${verdict}`,
    `${escapeMarkdown(trial.summary)} ${formatTextWithCodeSpans(trial.next)}`,
    trial.detail ? formatCodeBlock(trial.detail) : "",
    trial.agent ? escapeMarkdown(formatAgentSummary(trial.agent)) : "",
    trial.notes.map((note) => `- ${escapeMarkdown(note)}`).join("\n"),
    formatTable(
      "Packages",
      ["Package", "From", "To", "Why"],
      trial.moves.map((versionChange) => [
        versionChange.name,
        versionChange.from ?? "",
        versionChange.to ?? "",
        formatChangeReason(versionChange),
      ]),
    ),
    formatTable(
      "Held back",
      ["Package", "From", "To", "Verdict", "Why", "Tests", "Next"],
      trial.heldBack.map((upgrade) => [
        upgrade.name,
        upgrade.from,
        upgrade.to,
        upgrade.verdict,
        upgrade.summary,
        formatList(upgrade.tests, MAX_ROW_COUNT),
        formatHeldBackNextStep(upgrade).replaceAll("`", ""),
      ]),
    ),
    formatBrokenTestsSection(trial),
    formatBehaviorChangesSection(trial),
    formatTable(
      getChangeTitles(trial).weakening,
      ["Location", "Message", "Tests"],
      trial.weakening.map((finding) => [formatLocation(finding), finding.message, formatList(finding.tests)]),
    ),
    formatTable(
      "Other tests",
      ["Test", "Status", "Before", "After"],
      Object.entries({ flaky: tests.flaky, fixed: tests.fixed, "not passing before or after": tests.unblamed }).flatMap(
        ([kind, changes]) => changes.map((test) => [test.id, kind, test.before, test.after]),
      ),
    ),
    formatTable(
      "Edits",
      ["File", "By", "Why", "Lines covered by passing tests", "Lines not covered"],
      trial.edits.map((edit) => [
        edit.path,
        EDIT_SOURCE_LABELS[edit.by],
        edit.why,
        formatLineRanges(edit.linesRun),
        formatLineRanges(edit.linesNotRun),
      ]),
    ),
    formatTable(
      "Findings",
      ["Location", "Kind", "Outcome", "Covered by a passing test", "Message"],
      trial.places
        .toSorted((a, b) => Number(isBlockingTrialFinding(b)) - Number(isBlockingTrialFinding(a)))
        .map((finding) => [
          formatLocation(finding),
          `${finding.severity}, ${finding.certainty === "certain" ? "definite" : "possible"}`,
          OUTCOME_LABELS[finding.outcome],
          finding.ran === null ? "unknown" : finding.ran ? "yes" : "no",
          truncateText(finding.message, 200),
        ]),
    ),
    formatReleaseNotesSection(trial),
    `Trial ${formatCodeSpan(trial.id)}, on Python ${escapeMarkdown(trial.python)} with ${formatCodeSpan(trial.testCommand)}${trial.sandbox ? ` (sandbox: ${trial.sandbox})` : ""}.`,
  ];
  return `${parts.filter(Boolean).join("\n\n")}\n`;
}

/** Uptrial's own messages enclose commands in backticks. */
function formatTextWithCodeSpans(text: string): string {
  return text
    .split("`")
    .map((part, index) => (index % 2 ? formatCodeSpan(part) : escapeMarkdown(part)))
    .join("");
}

function formatBrokenTestsSection({ tests, moves }: TrialRecord): string {
  const groups = groupBrokenTests(tests.broken);
  if (groups.length === 0) return "";
  const groupSections = groups
    .slice(0, MAX_GROUP_COUNT)
    .map(({ at: location, tests: group, difference, package: cause }) =>
      [
        `### ${formatCount(group.length, "test")}${location ? ` at ${formatCodeSpan(location)}` : ""}`,
        formatCodeBlock(truncateText(group[0]?.error ?? "It no longer runs.", 1000)),
        cause && `Caused by ${escapeMarkdown(formatRequirementChain(moves, cause))}.`,
        difference && `First differing value, at ${formatCodeSpan(formatDifferenceSource(difference))}:`,
        difference && formatValueDiff(difference),
        group
          .slice(0, 10)
          .map((test) => `- ${formatCodeSpan(test.id)}: ${test.before} → ${test.after}`)
          .join("\n"),
        formatOverflowNote(group.length - 10),
      ].filter(Boolean),
    );
  return ["## Regressed tests", ...groupSections.flat(), formatOverflowNote(groups.length - MAX_GROUP_COUNT)]
    .filter(Boolean)
    .join("\n\n");
}

function formatBehaviorChangesSection(trial: TrialRecord): string {
  const entries = groupBehaviorChanges(trial.behaviorChanges);
  if (entries.length === 0) return "";
  const entrySections = entries
    .slice(0, MAX_CHANGE_ENTRY_COUNT)
    .flatMap(({ title, example, tests }) => [
      `### ${formatCodeSpan(title)}`,
      formatValueDiff(example),
      tests.length > 0 && `In ${formatList(tests.map(formatCodeSpan))}.`,
    ]);
  return [
    `## ${getChangeTitles(trial).changes}`,
    ...entrySections,
    formatOverflowNote(entries.length - MAX_CHANGE_ENTRY_COUNT),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function formatValueDiff(difference: ValueDifference): string {
  const { before, after } = formatValues(difference);
  return formatCodeBlock(`- before: ${before}\n+ after:  ${after}`, "diff");
}

/** An entry is third-party text, so it is a code span, in which no link or mention is rendered. */
function formatReleaseNotesSection({ releaseNotes = [] }: TrialRecord): string {
  const lines = releaseNotes.map(formatReleaseNotesMarkdown);
  return lines.length > 0 ? `## Release notes\n\n${lines.join("\n")}` : "";
}

function formatTable(title: string, header: string[], rows: string[][]): string {
  if (rows.length === 0) return "";
  const body = formatMarkdownTable(header, rows.slice(0, MAX_ROW_COUNT));
  return [`## ${title}`, body, formatOverflowNote(rows.length - MAX_ROW_COUNT)].filter(Boolean).join("\n\n");
}

function formatOverflowNote(omittedCount: number): string {
  return omittedCount > 0 ? `And ${omittedCount} more, in trial.json.` : "";
}
