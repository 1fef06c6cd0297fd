import { formatCount, formatList, getSuggestedNames } from "../../api/format.js";
import {
  createFixPatch,
  createScanner,
  createScanReport,
  isBlockingFinding,
  readProjectWithConsent,
  toSarif,
  type FixPatch,
} from "../../api/scan.js";
import type { ScanReport, UpgradeTarget } from "../../api/types.js";
import type { ScanOptions } from "./scan.js";
import { createIndexConsentHandler } from "../consent.js";
import { EXIT_CODES } from "../exit.js";
import { print, printJson, printToStderr } from "../output.js";

const MAX_LOCATIONS_PER_MESSAGE = 20;
const SAME_VERSION_NEXT_STEP = "Specify another version, or the previous one with --from.";

export async function runScan(target: UpgradeTarget, options: ScanOptions): Promise<number> {
  const project = await readProjectWithConsent(options.repo, createIndexConsentHandler(options.yes));
  const scanner = await createScanner(project, [target], options);
  const report = createScanReport(scanner);
  if (options.diff) printFixPatch(await createFixPatch(scanner, project, report, options.json), report, options.json);
  else if (options.sarif) printJson(toSarif(report));
  else if (options.json) printJson(report);
  else print(formatScanReport(report));
  if (report.warning && (options.diff || options.sarif)) printToStderr(`${report.warning} ${SAME_VERSION_NEXT_STEP}`);
  return report.places.some(isBlockingFinding) ? EXIT_CODES.failed : EXIT_CODES.ok;
}

function formatScanReport({ moves: versionChanges, places: findings, skipped, warning }: ScanReport): string {
  if (warning && findings.length === 0) return `${warning} ${SAME_VERSION_NEXT_STEP}`;
  const activeFindings = findings.filter(({ ignored }) => !ignored);
  const categories = [
    { title: "breaking", findings: activeFindings.filter(isBlockingFinding) },
    {
      title: "possibly breaking",
      findings: activeFindings.filter((finding) => finding.severity === "breaking" && !isBlockingFinding(finding)),
    },
    { title: "deprecated", findings: activeFindings.filter(({ severity }) => severity === "deprecated") },
  ].filter((category) => category.findings.length > 0);
  const categoryCounts = categories.map((category) => `${category.findings.length} ${category.title}`);
  if (activeFindings.length < findings.length)
    categoryCounts.push(`${findings.length - activeFindings.length} ignored`);
  const upgradeDescription = formatList(
    versionChanges.map(({ name, from, to }) => `${name} ${from ? `${from} → ` : ""}${to}`),
  );
  return [
    ...categories.map(
      (category) => `${category.title.toUpperCase()}\n${formatFindingGroups(category.findings).join("\n")}\n`,
    ),
    ...skipped.map(({ path, why }) => `Not fully analyzed: ${path}. ${why}`),
    `${upgradeDescription}: ${findings.length > 0 ? `${formatCount(findings.length, "finding")} (${categoryCounts.join(", ")})` : "no findings"}.`,
    warning
      ? `${warning} ${SAME_VERSION_NEXT_STEP}`
      : `A scan cannot see changed behavior. To run your tests on it: uptrial try ${versionChanges.map(({ name, to }) => `${name}==${to}`).join(" ")}`,
  ].join("\n");
}

/** Formats each distinct message once, followed by its locations. */
function formatFindingGroups(findings: ScanReport["places"]): string[] {
  const groups = Map.groupBy(findings, (finding) => {
    const names = getSuggestedNames(finding);
    return names.length > 0 ? `${finding.message} Closest new names: ${names.join(", ")}.` : finding.message;
  });
  return [...groups].flatMap(([text, group]) => {
    const locations = group.map(({ path, line, column }) => `    ${path}:${line}:${column}`);
    const overflowLines =
      locations.length > MAX_LOCATIONS_PER_MESSAGE
        ? [`    and ${locations.length - MAX_LOCATIONS_PER_MESSAGE} more (--json lists all)`]
        : [];
    return [`  ${text}`, ...locations.slice(0, MAX_LOCATIONS_PER_MESSAGE), ...overflowLines];
  });
}

function printFixPatch(fixPatch: FixPatch, report: ScanReport, asJson = false): void {
  const { patches, requirements, remainingCount, skippedDirectories, unencodablePaths, nonUtf8Paths } = fixPatch;
  // The patch must keep each file's exact bytes, so it bypasses the sanitizing in `print`.
  if (asJson) printJson({ ...report, patch: Buffer.concat(patches).toString(), needs: requirements });
  else process.stdout.write(Buffer.concat(patches));
  printToStderr(
    `The patch edits ${formatCount(patches.length, "file")} and leaves ${formatCount(remainingCount, "breaking finding")}. No test has run on it.`,
  );
  if (skippedDirectories.length > 0)
    printToStderr(
      `It skips nested projects, which have their own requirements: ${formatList(skippedDirectories)}. Scan each with --repo.`,
    );
  if (unencodablePaths.length > 0)
    printToStderr(`It skips files whose content does not fit the declared encoding: ${formatList(unencodablePaths)}.`);
  if (nonUtf8Paths.length > 0)
    printToStderr(
      `JSON cannot contain the patch of ${formatList(nonUtf8Paths)}, which is not UTF-8. Omit --json to include it.`,
    );
  if (requirements.length > 0) printToStderr(`The edited code requires ${formatList(requirements)}.`);
}
