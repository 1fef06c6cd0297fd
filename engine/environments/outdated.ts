import { isMarkerTrue } from "../project/requirements/markers.js";
import type { Project } from "../project/types.js";
import { normalizeName } from "../project/requirements/package-name.js";
import { createRequirement } from "../project/requirements/requirement.js";
import {
  compareVersions,
  getExactVersion,
  getReleaseSegments,
  truncateVersion,
} from "../project/requirements/versions.js";
import { getLastCommitDate, readTrailingUpgrades } from "../system/git/upgrade-commits.js";
import { getPinnedVersions } from "./resolution/upgrade-constraints.js";
import { resolveBaseline } from "./resolution/baseline-resolution.js";
import type { Interpreter, ManifestLine } from "./types.js";
import { findLatestVersion, findLatestReleases } from "./resolution/latest-versions.js";
import { findProjectEnvironment } from "./interpreters/project-venv.js";
import { UvPip } from "./uv/uv-pip.js";
import {
  filterAllowedVersions,
  buildResolverInput,
  getLockedVersions,
  listPackageGroups,
} from "./resolution/resolver-input.js";
import { selectGroups } from "./resolution/group-selection.js";
import { createUvError, isUnsatisfiable, findFailedBuildPackage } from "./uv/uv-errors.js";

// This module never builds or runs project or library code, so it requires no consent.

export { unpackRelease } from "./unpack-wheel.js";

const MAX_LISTED_VERSION_COUNT = 8;
const DAY_MILLISECONDS = 86_400_000;

export interface OutdatedDependency {
  name: string;
  from: string;
  to: string;
  /** The ISO release date of `to`. Null if the index has no upload times. */
  releasedAt: string | null;
  declarations: ManifestLine[];
}

interface OutdatedOptions {
  /** Versions released more recently than this are skipped. */
  minAgeDays?: number;
  /** Current versions that are already known from an environment. */
  knownVersions?: Record<string, string>;
  /** Packages to list even if they are only transitive dependencies, in which case they have no declarations. */
  additionalNames?: readonly string[];
}

/** The current versions according to the lockfile, or else the exact pins. Starts no process. */
export function getStatedVersions(project: Project, pythonVersion: string): Record<string, string> {
  const { required, optional } = selectGroups(project, undefined);
  const { requirements, constraints } = buildResolverInput(project, [...required, ...optional], pythonVersion);
  const pins = [...requirements, ...constraints].flatMap(({ name, specifier }) => {
    const version = getExactVersion(specifier);
    return version ? [[name, version] as const] : [];
  });
  return {
    ...getPinnedVersions(project, (marker) => isMarkerTrue(marker, pythonVersion)),
    ...Object.fromEntries(pins.toReversed()),
    ...getLockedVersions(project, pythonVersion),
  };
}

/**
 * The current version of each of `names`, by default the direct dependencies: from the lockfile, a pin or the project's
 * virtual environment, or else resolved as of the last commit. Names that the project does not use are omitted.
 */
export async function findCurrentVersions(
  project: Project,
  interpreter: Interpreter,
  names: readonly string[] = [...getDirectDependencies(project, interpreter).keys()],
): Promise<Record<string, string>> {
  const normalizedNames = names.map(normalizeName);
  const userEnvironment = await findProjectEnvironment(project, interpreter);
  const resolverInput = buildResolverInput(
    project,
    selectGroups(project, userEnvironment).required,
    interpreter.version,
  );
  const knownVersions = {
    ...filterAllowedVersions(resolverInput, userEnvironment?.freeze ?? {}),
    ...getStatedVersions(project, interpreter.version),
  };
  if (normalizedNames.some((name) => !(name in knownVersions))) {
    const [pip, asOf, resolvedVersions] = await Promise.all([
      UvPip.open(project, interpreter),
      getLastCommitDate(project.root),
      resolveWithoutBuilding(project, interpreter),
    ]);
    Object.assign(knownVersions, { ...resolvedVersions, ...knownVersions });
    Object.assign(
      knownVersions,
      await resolveIndividuallyAsOf(
        pip,
        project,
        normalizedNames.filter((name) => !(name in knownVersions)),
        asOf,
      ),
    );
  }
  return Object.fromEntries(
    normalizedNames.flatMap((name) => (knownVersions[name] ? [[name, knownVersions[name]]] : [])),
  );
}

/** The current versions of all dependencies, transitive ones included. Undefined if the resolution requires a build. */
export async function resolveWithoutBuilding(
  project: Project,
  interpreter: Interpreter,
): Promise<Record<string, string> | undefined> {
  const [pip, asOf, { versions: upgradedVersions }, userEnvironment] = await Promise.all([
    UvPip.open(project, interpreter),
    getLastCommitDate(project.root),
    readTrailingUpgrades(project.root),
    findProjectEnvironment(project, interpreter),
  ]);
  const options = { asOf, from: {}, tools: [], userEnvironment, upgradedVersions, flags: ["--no-build"] };
  const resolved = await resolveBaseline(pip, project, options);
  if (resolved.ok) return resolved.current.resolution.versions;
  if (isUnsatisfiable(resolved.detail) || findFailedBuildPackage(resolved.detail)) return undefined;
  throw createUvError("resolve the project", resolved.detail);
}

/** The latest version that supports `interpreter` and satisfies `specifier`, if given. */
export async function findLatestProjectVersion(
  project: Project,
  interpreter: Interpreter,
  name: string,
  specifier?: string,
): Promise<string> {
  return findLatestVersion(await UvPip.open(project, interpreter), normalizeName(name), specifier);
}

/**
 * Versions above `currentVersion`, newest first: the latest of each later major version, then of each minor version in
 * the current major.
 */
export async function listUpgradeCandidates(
  project: Project,
  interpreter: Interpreter,
  name: string,
  currentVersion: string,
): Promise<string[]> {
  const [pip, normalizedName] = [await UvPip.open(project, interpreter), normalizeName(name)];
  const versions: string[] = [];
  for (let upperBound = ""; versions.length < MAX_LISTED_VERSION_COUNT;) {
    const range = `>${currentVersion.replace(/\+.*/, "")}${upperBound}`;
    const version = (
      await findLatestReleases(pip, [createRequirement(normalizedName, range)], ["--prerelease=disallow"])
    )[normalizedName]?.version;
    if (!version) break;
    versions.push(version);
    upperBound = `,<${truncateVersion(version, getReleaseSegments(version)[0] === getReleaseSegments(currentVersion)[0] ? 2 : 1)}`;
  }
  return versions;
}

/** The direct dependencies that have a newer version for `interpreter`. */
export async function listOutdated(
  project: Project,
  interpreter: Interpreter,
  { minAgeDays = 0, knownVersions = {}, additionalNames = [] }: OutdatedOptions = {},
): Promise<OutdatedDependency[]> {
  const direct = getDirectDependencies(project, interpreter);
  const names = [...new Set([...direct.keys(), ...additionalNames])].sort();
  const pip = await UvPip.open(project, interpreter);
  const [currentVersions, latestReleases] = await Promise.all([
    findCurrentVersions(
      project,
      interpreter,
      names.filter((name) => !(name in knownVersions)),
    ),
    findLatestReleases(
      pip,
      names.map((name) => createRequirement(name)),
    ),
  ]);
  // If the index has none of the packages, it is misconfigured: `findLatestVersion` throws with the cause.
  if (names[0] && Object.keys(latestReleases).length === 0) await findLatestVersion(pip, names[0]);
  const cutoff = new Date(Date.now() - minAgeDays * DAY_MILLISECONDS).toISOString();
  const recentNames = minAgeDays > 0 ? names.filter((name) => (latestReleases[name]?.releasedAt ?? "") > cutoff) : [];
  const releasesBeforeCutoff = await findLatestReleases(
    pip,
    recentNames.map((name) => createRequirement(name)),
    [`--exclude-newer=${cutoff}`],
  );
  return names.flatMap((name) => {
    const [from, release] = [
      knownVersions[name] ?? currentVersions[name],
      (recentNames.includes(name) ? releasesBeforeCutoff : latestReleases)[name],
    ];
    if (!from || !release || compareVersions(release.version, from) <= 0) return [];
    return [{ name, from, to: release.version, releasedAt: release.releasedAt, declarations: direct.get(name) ?? [] }];
  });
}

/** The direct dependencies that come from an index, each with all of its declaration lines. */
function getDirectDependencies(project: Project, { version }: Interpreter): Map<string, ManifestLine[]> {
  const nonIndexNames = new Set(
    [...project.sources, ...project.declarations]
      .filter((source) => (source.url ?? source.local) !== undefined)
      .map(({ name }) => name),
  );
  const declarations = project.declarations.filter(
    ({ name, marker }) => !nonIndexNames.has(name) && isMarkerTrue(marker, version),
  );
  // The resolver input also marks the entries of a lockfile's export as indirect.
  const { requirements } = buildResolverInput(project, listPackageGroups(project), version);
  const exportedNames = new Set(
    [...Map.groupBy(requirements, ({ name }) => name)]
      .filter(([, entries]) => entries.every(({ indirect }) => indirect))
      .map(([name]) => name),
  );
  const direct = declarations.filter(
    ({ name, role, indirect }) => role === "requirement" && !indirect && !exportedNames.has(name),
  );
  const linesByName = new Map(
    (direct.length > 0 ? direct : declarations).map(({ name }) => [name, [] as ManifestLine[]]),
  );
  for (const { name, path, line } of declarations) linesByName.get(name)?.push({ path, line });
  return linesByName;
}

/** Resolves each of `names` without its dependencies, for packages that the `--no-build` resolution omitted. */
async function resolveIndividuallyAsOf(
  pip: UvPip,
  project: Project,
  names: string[],
  asOf: string,
): Promise<Record<string, string>> {
  const requirements = project.declarations
    .filter(({ name, url, marker }) => names.includes(name) && !url && isMarkerTrue(marker, pip.interpreter.version))
    .map(({ name, specifier }) => createRequirement(name, specifier));
  const datedReleases = await findLatestReleases(pip, requirements, [`--exclude-newer=${asOf}`]);
  const undatedReleases = await findLatestReleases(
    pip,
    requirements.filter(({ name }) => !(name in datedReleases)),
  );
  return Object.fromEntries(
    Object.entries({ ...datedReleases, ...undatedReleases }).map(([name, { version }]) => [name, version]),
  );
}
