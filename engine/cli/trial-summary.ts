import { formatCount, formatList, getFirstLine, truncateText } from "../api/format.js";
import {
  MAX_CHANGE_ENTRY_COUNT,
  canAcceptChanges,
  formatAgentSummary,
  formatChangeReason,
  formatDifferenceSource,
  formatHeldBackNextStep,
  formatLineRanges,
  formatLocation,
  formatRequirementChain,
  formatValues,
  formatVersionChange,
  getChangeTitles,
  groupBehaviorChanges,
  groupBrokenTests,
  hasModelContribution,
  isBlockingTrialFinding,
  withEditedLines,
} from "../api/trials.js";
import type { TrialRecord } from "../api/types.js";

const MAX_ITEM_COUNT = 15;
const MAX_DETAIL_LINE_COUNT = 25;

/** Formats `trial` for a terminal. The verdict comes last, so that it stays visible after long output. */
export function formatTrialSummary(
  storedTrial: TrialRecord,
  reportFile: string,
  isApplied: boolean,
  updateCommand?: string,
): string {
  const trial = withEditedLines(storedTrial);
  const { tests, places: findings } = trial;
  const nonBlockingFindings = findings.filter(
    (finding) => finding.outcome === "open" && !isBlockingTrialFinding(finding),
  );
  const deprecatedCount = nonBlockingFindings.filter((finding) => finding.severity === "deprecated").length;
  const parts = [
    formatSection(
      "Packages",
      trial.moves.map(
        (versionChange) =>
          formatVersionChange(versionChange) +
          (versionChange.why === "asked" ? "" : `, ${formatChangeReason(versionChange)}`),
      ),
    ),
    ...formatHeldBackSections(trial),
    formatSection(
      "Edits",
      trial.edits.map(({ path, by, why, linesNotRun }) => {
        const uncoveredNote =
          linesNotRun.length > 0 ? `; no passing test ran line ${truncateText(formatLineRanges(linesNotRun), 60)}` : "";
        return `${path} (${by}: ${truncateText(why, 100)})${uncoveredNote}`;
      }),
    ),
    formatSection(
      "Regressions",
      groupBrokenTests(tests.broken).map(({ at, error, tests: group, difference, package: cause }) => {
        const chain =
          cause && trial.moves.length > 1 ? `\n    caused by ${formatRequirementChain(trial.moves, cause)}` : "";
        const testLines = formatTestLines(
          group.map(({ id }) => id),
          3,
        );
        const values = difference
          ? `\n    first differing value: ${formatDifferenceSource(difference)}${formatValueLines(difference, "      ")}`
          : "";
        return `${at ? `${at}: ` : ""}${truncateText(error, 200)}${testLines}${chain}${values}`;
      }),
    ),
    formatSection(
      getChangeTitles(trial).changes,
      groupBehaviorChanges(trial.behaviorChanges).map(({ title, example, tests: testIds }) => {
        const testLine = testIds.length > 0 ? `\n    in ${truncateText(formatList(testIds, 2), 300)}` : "";
        return `${title}${formatValueLines(example, "    ")}${testLine}`;
      }),
      MAX_CHANGE_ENTRY_COUNT,
    ),
    formatSection(
      getChangeTitles(trial).weakening,
      trial.weakening.map((finding) => `${formatLocation(finding)}: ${truncateText(finding.message, 200)}`),
    ),
    formatSection(
      "Flaky tests",
      tests.flaky.map((test) => test.id),
    ),
    formatSection(
      "Unresolved findings",
      findings
        .filter(isBlockingTrialFinding)
        .map((finding) => `${formatLocation(finding)}: ${truncateText(getFirstLine(finding.message), 200)}`),
    ),
    nonBlockingFindings.length > 0 &&
      `Also unresolved, but not blocking: ${formatList(formatFindingCounts(deprecatedCount, nonBlockingFindings.length - deprecatedCount))}.`,
    trial.agent && formatAgentSummary(trial.agent),
    formatSection("Notes", trial.notes),
    trial.detail && formatSection("Output", trial.detail.split("\n").slice(-MAX_DETAIL_LINE_COUNT), Infinity),
    [
      `${trial.verdict.toUpperCase()}${trial.reason ? ` (${trial.reason})` : ""}  ${trial.summary}`,
      formatNextStep(trial, isApplied),
      ...(updateCommand ? [`Then update your environment: ${updateCommand}`] : []),
      `Report: ${reportFile}`,
    ].join("\n"),
  ];
  return `\n${parts.filter(Boolean).join("\n\n")}`;
}

function formatTestLines(testIds: readonly string[], maxCount: number): string {
  const overflow = testIds.length > maxCount ? [`and ${testIds.length - maxCount} more`] : [];
  return [...testIds.slice(0, maxCount), ...overflow].map((line) => `\n    ${truncateText(line, 200)}`).join("");
}

function formatValueLines(values: { before: string; after: string }, indentation: string): string {
  const { before, after } = formatValues(values);
  return `\n${indentation}before: ${before}\n${indentation}after:  ${after}`;
}

function formatHeldBackSections({ heldBack }: TrialRecord): string[] {
  const uncoveredUpgrades = heldBack.filter((upgrade) => upgrade.reason === "not_exercised");
  return [
    formatSection(
      "Held back",
      heldBack
        .filter((upgrade) => !uncoveredUpgrades.includes(upgrade))
        .map(
          (upgrade) =>
            `${formatVersionChange(upgrade)}: ${truncateText(upgrade.summary, 400)}${formatTestLines(upgrade.tests, MAX_ITEM_COUNT)}\n    ${formatHeldBackNextStep(upgrade)}`,
        ),
      Infinity,
    ),
    formatSection(
      "Held back, as no passing test runs a line that uses them. Add such a test, or upgrade them manually",
      uncoveredUpgrades.map(formatVersionChange),
      Infinity,
    ),
  ];
}

function formatNextStep(trial: TrialRecord, isApplied: boolean): string {
  if (trial.base && trial.verdict === "pass" && trial.files.length === 0 && !trial.branch)
    return "The tests verify these files as they are, so the trial has no edits to commit.";
  if (isApplied) return "The edits are in the working tree, not yet committed.";
  if (trial.branch) return `The edits are on the branch ${trial.branch}: git switch ${trial.branch}`;
  if (trial.verdict === "pass") {
    if (trial.files.length === 0) return "Your declarations already allow it, so there is nothing to commit.";
    return `To commit it on a new branch: uptrial land ${trial.id}${hasModelContribution(trial) ? "" : " (or add --apply for the working tree)"}`;
  }
  if (canAcceptChanges(trial) && trial.files.length > 0) {
    return [
      `If every change is intended, accept them and commit: uptrial land ${trial.id} --accept-changes`,
      `Otherwise fix the code on a branch: uptrial land ${trial.id} --unverified`,
    ].join("\n");
  }
  if (canAcceptChanges(trial)) return `${trial.next}\nTo accept every change, add --accept-changes to the command.`;
  const hasPartialEdits = trial.files.length > 0 && (trial.verdict === "fail" || trial.reason === "unresolved");
  return hasPartialEdits
    ? `${trial.nextAction?.code === "continueOnBranch" ? "" : `${trial.next}\n`}To finish it manually: uptrial land ${trial.id} --unverified\nThen switch to that branch, fix the code, and run \`uptrial try\` again.`
    : trial.next;
}

function formatFindingCounts(deprecatedCount: number, possibleCount: number): string[] {
  return [
    deprecatedCount && formatCount(deprecatedCount, "deprecation"),
    possibleCount && formatCount(possibleCount, "possible finding"),
  ].filter((part) => part !== 0);
}

function formatSection(title: string, items: readonly string[], maxCount = MAX_ITEM_COUNT): string {
  if (items.length === 0) return "";
  const overflow = items.length > maxCount ? [`and ${items.length - maxCount} more, in the report`] : [];
  return [title, ...[...items.slice(0, maxCount), ...overflow].map((item) => `  ${item}`)].join("\n");
}
