import path from "node:path";
import type { Environment } from "../../environments/types.js";
import { unpackRelease } from "../../environments/unpack-wheel.js";
import { NEWLY_ADDED_VERSION } from "../../packs/load.js";
import type { ScanFinding, Scanner, Upgrade } from "../../scan/types.js";
import { isBlockingFinding } from "../../scan/scan-project.js";
import { createSameVersionUpgrade, openCopyScanner } from "../../scan/scanner-setup.js";
import { readProject, type Project } from "../../project/project.js";
import { truncateVersion } from "../../project/requirements/versions.js";
import { getTopLevelModule } from "../../python/semantics/inferred-value.js";
import { lookUpNames } from "../../test-runs/runtime-symbol-lookup.js";
import type { NameLookup, TestRun, TestChange } from "../../test-runs/types.js";
import { computeHashKey } from "../../system/files.js";
import { UptrialError } from "../../system/errors.js";
import type { ContractWorkspace } from "../contract-workspace.js";
import type { WeakeningFinding, ContractReport, Revision } from "../schema.js";

interface BreakingChangeRequest {
  workspace: ContractWorkspace;
  revision: Revision;
  versionChanges: ContractReport["moves"];
  /** The environment that the baseline ran in. Without it, the old versions are downloaded. */
  baselineEnvironment: Environment | undefined;
  /** The runs of the current tests, and the regressions in them. */
  runs: TestRun[];
  regressions: TestChange[];
}

/**
 * Returns the findings that would fail a trial of `versionChanges`: definite, breaking, and not covered by a passing
 * test.
 */
export async function findBreakingChanges(request: BreakingChangeRequest): Promise<WeakeningFinding[]> {
  const { workspace, revision, runs, regressions } = request;
  const { copy, environment } = workspace;
  const project = await readProject({ root: copy.root, folder: copy.source.folder });
  const { upgrades, unavailable } = await resolveUpgrades(request, project);
  if (upgrades.length === 0) return unavailable;
  const scanner = await openRevisionScanner(workspace, revision, upgrades);
  try {
    const names = scanner.listUsedNames();
    if (names.length > 0) {
      const after = await lookUpNames(environment, names, workspace);
      const before = request.baselineEnvironment
        ? await lookUpNames(request.baselineEnvironment, names, workspace)
        : inferBaselineNames(request.versionChanges, scanner, after);
      await scanner.recordNameLookups(before, after);
    }
    const tests = regressions.map((test) => ({ ...test, outcome: test.after }));
    scanner.recordTestRun("after", { tests, failures: [], warnings: runs.flatMap(({ warnings }) => warnings) });
    const frames = regressions.flatMap((test) => test.frames ?? []);
    const isCoveredByPassingTest = ({ path: file, line, needsEdit }: ScanFinding): boolean =>
      !needsEdit &&
      runs.some(({ lines }) => lines?.[file]?.includes(line)) &&
      !frames.some((frame) => frame.path === file && frame.line === line);
    const breakingFindings = scanner.scan().findings.filter(isBlockingFinding);
    const unresolvedFindings = breakingFindings.filter((finding) => !isCoveredByPassingTest(finding));
    return [...unavailable, ...convertFindings(unresolvedFindings, scanner, workspace)];
  } finally {
    scanner.dispose();
  }
}

/** Opens a scanner on the workspace's copy with the rule packs of `revision`. */
export function openRevisionScanner(
  { copy, environment: { pythonVersion } }: ContractWorkspace,
  revision: Revision,
  upgrades: Upgrade[],
  overrides?: ReadonlyMap<string, Buffer>,
): Promise<Scanner> {
  const packFiles = revision.settings.packs.map((file) => path.resolve(copy.directory, file));
  return openCopyScanner(copy, { upgrades, pythonVersion, packFiles }, overrides);
}

/**
 * Returns the upgrade with the directories of both releases. Without `baselineEnvironment` the old one is downloaded. If
 * that fails, `error` is set and the upgrade has no directories, so only rule packs apply to it.
 */
export async function locateReleases(
  project: Project,
  { python, pythonVersion, sitePackages }: Environment,
  { name, from, to }: { name: string; from: string; to: string | null },
  baselineEnvironment?: Environment,
): Promise<{ upgrade: Upgrade; error?: UptrialError }> {
  const upgrade = { name, from, to: to ?? from };
  try {
    const oldDirectory =
      baselineEnvironment?.sitePackages ??
      (await unpackRelease(project, { path: python, version: pythonVersion }, name, from));
    // A removed package is compared with itself; the lookup in the new environment then finds its names missing.
    const directories = { from: oldDirectory, to: to === null ? oldDirectory : sitePackages };
    return { upgrade: { ...upgrade, directories } };
  } catch (error) {
    if (error instanceof UptrialError) return { upgrade, error };
    throw error;
  }
}

/** `unavailable` has a finding for each imported package whose old version cannot be downloaded for comparison. */
async function resolveUpgrades(
  request: BreakingChangeRequest,
  project: Project,
): Promise<{ upgrades: Upgrade[]; unavailable: WeakeningFinding[] }> {
  const { workspace, revision, versionChanges, baselineEnvironment } = request;
  const { pythonVersion } = workspace.environment;
  const [upgrades, unavailable]: [Upgrade[], WeakeningFinding[]] = [[], []];
  const baselineVersion = revision.baselinePython?.version ?? pythonVersion;
  if (truncateVersion(baselineVersion, 2) !== truncateVersion(pythonVersion, 2))
    upgrades.push({ name: "python", from: baselineVersion, to: pythonVersion });

  const importLocations = baselineEnvironment ? undefined : await findImportedPackages(request);
  for (const { name, from, to } of versionChanges) {
    const declaration = project.declarations.find((candidate) => candidate.name === name);
    if (from === null) {
      if (to !== null && declaration) upgrades.push({ name, from: NEWLY_ADDED_VERSION, to });
      continue;
    }
    if (importLocations && !(to === null ? name in revision.required : declaration || importLocations.has(name)))
      continue;
    const { upgrade, error } = await locateReleases(
      project,
      workspace.environment,
      { name, from, to },
      baselineEnvironment,
    );
    if (!error || to !== null) upgrades.push(upgrade);
    const location = importLocations?.get(name);
    if (!error || location === undefined) continue;
    const message = `The uses of ${name} ${to} could not be checked against ${from}: ${error.errorInfo.message}`;
    const id = computeHashKey("breaking_change", name, from, to).slice(0, 10);
    unavailable.push({ id, kind: "breaking_change", ...location, message: workspace.redact(message), tests: [] });
  }
  return { upgrades, unavailable };
}

/** The first use of each upgraded package that the project uses. */
async function findImportedPackages({
  workspace,
  revision,
  versionChanges,
}: BreakingChangeRequest): Promise<Map<string, Pick<WeakeningFinding, "path" | "line">>> {
  const installed = versionChanges.flatMap(({ name, from, to }) =>
    from && to ? createSameVersionUpgrade(name, to, workspace.environment.sitePackages) : [],
  );
  const scanner = await openRevisionScanner(workspace, revision, installed);
  try {
    return new Map(
      installed.flatMap(({ name }) => {
        const [file, lines] = Object.entries(scanner.getLibraryUsage(name).lines)[0] ?? [];
        return file === undefined ? [] : [[name, { path: file, line: lines?.[0] ?? 1 }] as const];
      }),
    );
  } finally {
    scanner.dispose();
  }
}

/** Without the baseline's environment, only the names of a removed package are known to have been present. */
function inferBaselineNames(
  versionChanges: ContractReport["moves"],
  scanner: Scanner,
  after: Record<string, NameLookup>,
): Record<string, NameLookup> {
  const removedPackages = versionChanges.filter(({ name, to }) => to === null && scanner.getReleases(name));
  const modules = new Set(removedPackages.flatMap(({ name }) => scanner.getLibraryUsage(name).modules));
  return Object.fromEntries(
    Object.keys(after).map((name) => [name, { state: modules.has(getTopLevelModule(name)) ? "present" : "unknown" }]),
  );
}

/** An id depends on the text of the line and not on its number, so an approval survives edits elsewhere in the file. */
function convertFindings(
  findings: readonly ScanFinding[],
  scanner: Scanner,
  { redact }: ContractWorkspace,
): WeakeningFinding[] {
  const occurrenceCounts = new Map<string, number>();
  return findings.map(({ path: file, line, library, symbol, message }) => {
    const sourceLines = scanner.getText(file)?.split(/\r\n?|\n/);
    const key = computeHashKey(file, library, symbol, sourceLines?.[line - 1]?.trim());
    const occurrence = occurrenceCounts.get(key) ?? 0;
    occurrenceCounts.set(key, occurrence + 1);
    const id = computeHashKey("breaking_change", key, occurrence).slice(0, 10);
    return { id, kind: "breaking_change", path: file, line, message: redact(message), tests: [] };
  });
}
