import {
  groupConnected,
  prepareAdvisoryQuery,
  type AdvisoryQuery,
  type PlannedUpgrade,
  type UpgradePlan,
} from "../api/dependencies.js";
import { UptrialError } from "../api/errors.js";
import { formatCount, formatList } from "../api/format.js";
import { promptForConfirmation } from "./consent.js";
import { printToStderr } from "./output.js";

const DAY_MILLISECONDS = 86_400_000;

/** Lists the names first, and requires consent, if any of them may be private. */
export async function confirmAdvisoryQuery(
  project: Parameters<typeof prepareAdvisoryQuery>[0],
  interpreter: Parameters<typeof prepareAdvisoryQuery>[1],
  yes: boolean | undefined,
): Promise<AdvisoryQuery> {
  const query = await prepareAdvisoryQuery(project, interpreter);
  if (!query.needsConfirmation) return query;
  const names = Object.keys(query.versions).sort().join(", ");
  printToStderr(
    `Your index is not the public one. The advisory service receives these names and their versions: ${names}.`,
  );
  if (yes || (await promptForConfirmation("Continue?"))) return query;
  throw new UptrialError("no_consent", "No name was sent to the advisory service.", "If none is private, pass --yes.");
}

export function formatUpgradePlan(
  { python, outdated, needsNewerPython, notes }: UpgradePlan,
  hasDeclarations: boolean,
  advisoryQuery: AdvisoryQuery | undefined,
): string {
  const groups = groupConnected(outdated, ({ name, upgradeWith }) => [name, ...upgradeWith]);
  const outdatedCount = outdated.filter(({ from, to }) => from !== to).length;
  const summary =
    outdatedCount > 0
      ? `${formatCount(outdatedCount, "dependency is", "dependencies are")} outdated on Python ${python}. Try one with \`uptrial try NAME\`, or all with \`uptrial try --all\`.`
      : hasDeclarations
        ? `No dependency is outdated on Python ${python}.`
        : "No dependencies are declared in this directory. Specify the project's directory with --repo.";
  const newerPythonReleases = new Map(
    [...outdated, ...needsNewerPython]
      .filter((entry) => entry.latestRequiresPython)
      .map((entry) => [entry.name, entry]),
  );
  const sections = [
    formatTable(outdated),
    advisoryQuery ? formatAdvisories(outdated, Object.keys(advisoryQuery.versions).length) : [],
    groups
      .filter((group) => group.length > 1)
      .map((group) => `Upgrade together: \`uptrial try ${group.map(({ name }) => name).join(" ")}\``),
    [...newerPythonReleases.values()].map(
      ({ name, latest, latestRequiresPython: required }) =>
        `${name} ${latest} needs Python ${required}: \`uptrial try ${name}==${latest} python==${required}\``,
    ),
    [summary, ...notes],
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}

function formatAdvisories(outdated: readonly PlannedUpgrade[], checkedCount: number): string[] {
  const lines = outdated.flatMap(({ name, from, advisories = [] }) =>
    advisories.map(
      ({ id, severity, summary, fixedIn }) =>
        `${name} ${from}: ${id} (${severity} severity, ${fixedIn ? `fixed in ${fixedIn}` : "no fix"}) ${summary}`,
    ),
  );
  if (lines.length === 0) return [`OSV has no advisory for the ${formatCount(checkedCount, "package")} checked.`];
  const hasFix = outdated.some(({ advisories = [] }) => advisories.some(({ fixedIn }) => fixedIn));
  return hasFix ? [...lines, "Try the fixes with `uptrial try --security`."] : lines;
}

function formatTable(outdated: readonly PlannedUpgrade[]): string[] {
  if (outdated.length === 0) return [];
  const header = ["Package", "Current", "Latest", "Released", "Update", "Group", "Upgrade with"];
  const rows = [
    header,
    ...outdated.map(({ name, from, to, releasedAt, updateType, group, upgradeWith, advisories }) => [
      name,
      from,
      to,
      formatReleaseAge(releasedAt),
      `${from === to ? "none" : updateType}${advisories?.length ? ", security" : ""}`,
      group ?? "transitive",
      upgradeWith.length > 0 ? formatList(upgradeWith) : "",
    ]),
  ];
  const widths = header.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

function formatReleaseAge(releasedAt: string | null): string {
  if (releasedAt === null) return "unknown";
  const days = Math.floor((Date.now() - Date.parse(releasedAt)) / DAY_MILLISECONDS);
  if (days < 1) return "today";
  return `${days < 60 ? formatCount(days, "day") : days < 730 ? formatCount(Math.floor(days / 30), "month") : formatCount(Math.floor(days / 365), "year")} ago`;
}
