import { normalizeName } from "../../project/requirements/package-name.js";
import { compareVersions, isVersion } from "../../project/requirements/versions.js";
import { getFirstLine, toPrintableText, truncateText } from "../../system/text-format.js";
import { groupConnected } from "./connected-groups.js";
import { fetchOsvRecords, type OsvRecord } from "./osv-client.js";

/** In descending order. */
export const SEVERITIES = ["critical", "high", "moderate", "low", "unknown"] as const;

export interface Advisory {
  id: string;
  aliases: string[];
  summary: string;
  severity: (typeof SEVERITIES)[number];
  /** The lowest later version that is not affected. Null if there is none. */
  fixedIn: string | null;
}

/** The advisories of each affected package in `versions`, most severe first. */
export async function findAdvisories(
  versions: Record<string, string>,
  signal?: AbortSignal,
): Promise<Map<string, Advisory[]>> {
  const entries = [...(await fetchOsvRecords(versions, signal))].map(
    ([name, records]) => [name, toAdvisories(records, name, versions[name] ?? "0")] as const,
  );
  return new Map(entries.filter(([, advisories]) => advisories.length > 0));
}

/** The lowest version that fixes every one of `advisories` that has a fix. */
export function getFixingVersion(advisories: readonly Pick<Advisory, "fixedIn">[]): string | undefined {
  return advisories
    .flatMap(({ fixedIn }) => fixedIn ?? [])
    .sort(compareVersions)
    .at(-1);
}

/** Several databases may describe one vulnerability, so records that share an id or an alias are merged. */
function toAdvisories(records: readonly OsvRecord[], name: string, version: string): Advisory[] {
  const listIds = ({ id, aliases }: OsvRecord): string[] => [id, ...(aliases ?? [])];
  const activeRecords = records.filter(({ withdrawn }) => !withdrawn).sort((a, b) => a.id.localeCompare(b.id));
  return groupConnected(activeRecords, listIds)
    .map((group): Advisory => {
      const [id = "", ...aliases] = [...new Set(group.flatMap(listIds))].map(toPrintableText);
      const severities = group.map((record) =>
        record.database_specific?.severity?.toLowerCase().replace("medium", "moderate"),
      );
      const summary = group.find((record) => record.summary)?.summary ?? group[0]?.details ?? "";
      return {
        id,
        aliases,
        summary: truncateText(toPrintableText(getFirstLine(summary)), 200),
        severity: SEVERITIES.find((severity) => severities.includes(severity)) ?? "unknown",
        fixedIn:
          getFixingVersion(group.map((record) => ({ fixedIn: findFixedVersion(record, name, version) }))) ?? null,
      };
    })
    .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
}

function findFixedVersion({ affected }: OsvRecord, name: string, version: string): string | null {
  const ranges = (affected ?? [])
    .filter((entry) => entry.package?.ecosystem === "PyPI" && normalizeName(entry.package.name) === name)
    .flatMap((entry) => entry.ranges ?? [])
    .filter(({ type }) => type !== "GIT");
  const isAffected = (candidate: string): boolean =>
    ranges.some(({ events }) => {
      const precedingEvents = events
        .map((event) => ({ event, boundary: event.introduced ?? event.fixed ?? event.last_affected }))
        .flatMap(({ event, boundary }) => (boundary === undefined ? [] : [{ event, boundary }]))
        .filter(({ event, boundary }) => compareVersions(boundary, candidate) < (event.last_affected ? 0 : 1))
        .sort((a, b) => compareVersions(a.boundary, b.boundary));
      return precedingEvents.at(-1)?.event.introduced !== undefined;
    });
  return (
    ranges
      .flatMap(({ events }) => events.flatMap(({ fixed }) => fixed ?? []))
      .filter((fixed) => isVersion(fixed) && compareVersions(fixed, version) > 0)
      .sort(compareVersions)
      .find((fixed) => !isAffected(fixed)) ?? null
  );
}
