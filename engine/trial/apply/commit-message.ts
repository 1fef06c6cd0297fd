import { TRAILERS } from "../../system/git/upgrade-commits.js";
import { neutralizeDirectives } from "../../system/directives.js";
import { truncateText, formatCount, formatList, toPrintableText } from "../../system/text-format.js";
import { formatChangeReason, isBlockingTrialFinding, formatVersionChange, formatLocation } from "../reports/format.js";
import { formatDifferenceSource, formatValueChange, getChangeTitles } from "../reports/change-format.js";
import { withEditedLines } from "../reports/edited-lines.js";
import type { TrialRecord } from "../storage/trial-schema.js";

const MAX_ITEM_COUNT = 100;

export function formatCommitMessage(storedTrial: TrialRecord, parentCommit: string): string {
  const trial = withEditedLines(storedTrial);
  const { moves: versionChanges, places: findings, tests } = trial;
  const requestedChanges = versionChanges.filter((versionChange) => versionChange.why === "asked");
  const upgradeDescription =
    requestedChanges.length > 2
      ? formatCount(requestedChanges.length, "dependency", "dependencies")
      : formatList(requestedChanges.map((versionChange) => `${versionChange.name} to ${versionChange.to}`));
  const isVerified = trial.verdict === "pass";
  const parts = [
    sanitizeLine(isVerified ? `Upgrade ${upgradeDescription}` : `Unverified: start upgrading ${upgradeDescription}`),
    sanitizeLine(isVerified ? trial.summary : `This commit is not verified by the tests. ${trial.summary}`),
    formatSection(
      "Version changes",
      versionChanges.map(
        (versionChange) =>
          formatVersionChange(versionChange) +
          (versionChange.why === "asked" ? "" : `, ${formatChangeReason(versionChange)}`),
      ),
    ),
    formatSection(
      "Held back",
      trial.heldBack.map((upgrade) => `${upgrade.name} ${upgrade.to}: ${upgrade.summary}`),
    ),
    formatSection(
      "Regressed tests",
      tests.broken.map((test) => test.id),
    ),
    formatSection(
      getChangeTitles(trial).changes,
      trial.behaviorChanges.map((change) => `${formatDifferenceSource(change)}: ${formatValueChange(change)}`),
    ),
    formatSection(
      getChangeTitles(trial).weakening,
      trial.weakening.map((finding) => `${formatLocation(finding)}: ${finding.message}`),
    ),
    formatSection(
      "Unresolved findings",
      findings.filter(isBlockingTrialFinding).map((finding) => `${formatLocation(finding)} ${finding.symbol}`),
    ),
    formatSection(
      "Edited by a model",
      trial.edits.filter((edit) => edit.by === "agent").map((edit) => edit.path),
    ),
    formatSection(
      "No change needed, according to a model",
      findings
        .filter((finding) => finding.outcome === "unchanged")
        .map((finding) => `${formatLocation(finding)} ${finding.symbol}`),
    ),
    formatSection("Requirements to update manually", trial.unwritten),
    formatTrailers(trial, parentCommit),
  ];
  return `${parts.filter(Boolean).join("\n\n")}\n`;
}

/** Later commands read these trailers to reuse the trial's interpreter and versions. */
function formatTrailers(
  { id, python, moves: versionChanges, verdict, base }: TrialRecord,
  parentCommit: string,
): string {
  const pins = versionChanges.flatMap(({ name, to }) => (to === null ? [] : `${name}==${to}`));
  const basePins = versionChanges.flatMap(({ name, from }) => (from === null ? [] : `${name}==${from}`));
  return [
    `${TRAILERS.python}: ${versionChanges.find(({ name }) => name === "python")?.to ?? python}`,
    ...(pins.length > 0 ? [`${TRAILERS.versions}: ${pins.join(" ")}`] : []),
    ...(verdict === "pass" ? [] : [`${TRAILERS.base}: ${base ?? parentCommit}`]),
    ...(verdict === "pass" || basePins.length === 0 ? [] : [`${TRAILERS.baseVersions}: ${basePins.join(" ")}`]),
    `${TRAILERS.trial}: ${id}`,
  ].join("\n");
}

function formatSection(title: string, items: readonly string[]): string {
  if (items.length === 0) return "";
  const overflowLines = items.length > MAX_ITEM_COUNT ? [`${items.length - MAX_ITEM_COUNT} more`] : [];
  return [
    `${title}:`,
    ...[...items.slice(0, MAX_ITEM_COUNT), ...overflowLines].map((item) => `- ${sanitizeLine(item)}`),
  ].join("\n");
}

/** Prevents text from the project from starting a trailer or acting as a directive to a code host. */
function sanitizeLine(text: string): string {
  return neutralizeDirectives(truncateText(toPrintableText(text).replace(/\s+/g, " "), 400));
}
