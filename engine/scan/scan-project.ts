import type { VersionChange, UpgradeTarget } from "../environments/types.js";
import { NEWLY_ADDED_VERSION } from "../packs/load.js";
import type { Project } from "../project/types.js";
import { compareVersions, isVersion } from "../project/requirements/versions.js";
import { loadParser } from "../python/syntax/parser.js";
import { listFiles } from "../system/git/git.js";
import { formatList } from "../system/text-format.js";
import type { FindingRecord, Scanner, SkippedFile } from "./types.js";
import { findingSchema } from "./finding.js";
import { openScanner } from "./scanner.js";
import { getPackFiles, prepareUpgrades, type UpgradeOptions } from "./prepare-upgrades.js";

export interface ScanReport {
  moves: VersionChange[];
  places: (FindingRecord & { ignored: boolean })[];
  skipped: SkippedFile[];
  /** Set if a target version is the one in use, so that the absence of findings means nothing. */
  warning?: string;
}

/** Finds the code in `project` affected by upgrading `targets`. Executes no project or library code. */
export async function scanProject(
  project: Project,
  targets: readonly UpgradeTarget[],
  options: UpgradeOptions = {},
): Promise<ScanReport> {
  const scanner = await createScanner(project, targets, options);
  try {
    return createScanReport(scanner);
  } finally {
    scanner.dispose();
  }
}

export async function createScanner(
  project: Project,
  targets: readonly UpgradeTarget[],
  options: UpgradeOptions,
): Promise<Scanner> {
  const { root, folder: directory } = project;
  const [prepared, files] = await Promise.all([
    prepareUpgrades(project, targets, options),
    listFiles(root),
    loadParser(),
  ]);
  return openScanner({ root, projectDirectory: directory, files, ...prepared, packFiles: getPackFiles(project) });
}

export function createScanReport(scanner: Scanner): ScanReport {
  const { findings, skipped } = scanner.scan();
  const unchangedLabels = scanner.upgrades
    .filter(({ from, to }) => isVersion(from) && isVersion(to) && compareVersions(from, to) === 0)
    .map(({ name, to }) => `${name} ${to}`);
  return {
    moves: scanner.upgrades.map(({ name, from, to }) => ({
      name,
      from: from === NEWLY_ADDED_VERSION ? null : from,
      to,
      why: "asked",
    })),
    places: findings.map((finding) => ({ ...findingSchema.parse(finding), ignored: finding.ignored })),
    skipped,
    ...(unchangedLabels.length > 0 && {
      warning: `The project already uses ${formatList(unchangedLabels)}, so nothing was compared.`,
    }),
  };
}

/** Whether a finding is certain, breaking and not ignored. */
export function isBlockingFinding({ severity, certainty, ignored }: ScanReport["places"][number]): boolean {
  return severity === "breaking" && certainty === "certain" && !ignored;
}
