import { getGroupCategory, GROUP_CATEGORIES } from "../../project/groups/group-category.js";
import { createRequirement } from "../../project/requirements/requirement.js";
import { compareVersions, getReleaseSegments } from "../../project/requirements/versions.js";
import type { Project } from "../../project/types.js";
import { findCurrentVersions, listOutdated, type OutdatedDependency } from "../outdated.js";
import { findLatestReleases } from "../resolution/latest-versions.js";
import { listPackageGroups } from "../resolution/resolver-input.js";
import type { Interpreter, ManifestLine } from "../types.js";
import { UvPip } from "../uv/uv-pip.js";
import { findAdvisories, SEVERITIES, type Advisory } from "./advisories.js";
import type { AdvisoryQuery } from "./advisory-query.js";
import { findCoupledUpgrades } from "./coupled-upgrades.js";
import { getUpdateType, UPDATE_TYPES, type UpdateType } from "./update-type.js";

const LATEST_PYTHON_MINOR = 15;

export interface PlannedUpgrade extends OutdatedDependency {
  updateType: UpdateType;
  /** The latest version, whichever Python it requires. */
  latest: string;
  /** The lowest Python that `latest` supports, if it differs from `to`. */
  latestRequiresPython: string | null;
  /** The direct dependencies that must be upgraded with this one. */
  upgradeWith: string[];
  /** `main` for a runtime dependency, or the name of its group, extra or file. Null for a transitive dependency. */
  group: string | null;
  /** Absent unless the package was checked. */
  advisories?: Advisory[];
}

export interface UpgradePlan {
  python: string;
  /** In descending order of urgency. A package with an advisory is listed even if `to` equals `from`. */
  outdated: PlannedUpgrade[];
  /** The packages whose only newer versions require a newer Python. */
  needsNewerPython: Pick<PlannedUpgrade, "name" | "from" | "latest" | "latestRequiresPython">[];
  notes: string[];
}

interface PlanOptions {
  /** The advisory service is contacted only if this is given. */
  advisoryQuery?: AdvisoryQuery;
  /** Transitive dependencies to list too, if they are outdated. */
  transitiveNames?: readonly string[];
}

/** Lists what to upgrade first. */
export async function planUpgrades(
  project: Project,
  interpreter: Interpreter,
  { advisoryQuery, transitiveNames = [] }: PlanOptions = {},
): Promise<UpgradePlan> {
  const [pip, directVersions, advisoriesByName] = await Promise.all([
    UvPip.open(project, interpreter),
    findCurrentVersions(project, interpreter),
    findAdvisories(advisoryQuery?.versions ?? {}),
  ]);
  const knownVersions = { ...advisoryQuery?.versions, ...directVersions };
  const additionalNames = [...advisoriesByName.keys(), ...transitiveNames];
  const outdated = await listOutdated(project, interpreter, { knownVersions, additionalNames });
  const targetVersions = Object.fromEntries(outdated.map(({ name, to }) => [name, to]));
  const [newerReleases, coupledNames] = await Promise.all([
    findReleasesForNewerPython(pip, { ...directVersions, ...targetVersions }),
    findCoupledUpgrades(pip, directVersions, targetVersions),
  ]);
  const withoutUpgrade = [...advisoriesByName.keys()]
    .filter((name) => !(name in targetVersions))
    .map((name): OutdatedDependency => {
      const declarations = listDeclarationLines(project, name);
      const version = knownVersions[name] ?? "";
      return { name, from: version, to: version, releasedAt: null, declarations };
    });
  const upgrades = [...outdated, ...withoutUpgrade].map((dependency): PlannedUpgrade => ({
    ...dependency,
    updateType: getUpdateType(dependency.from, dependency.to),
    ...(newerReleases.get(dependency.name) ?? { latest: dependency.to, latestRequiresPython: null }),
    upgradeWith: coupledNames.get(dependency.name) ?? [],
    group: dependency.name in directVersions ? findGroupName(project, dependency.name) : null,
    ...(advisoryQuery?.versions[dependency.name] && { advisories: advisoriesByName.get(dependency.name) ?? [] }),
  }));
  return {
    python: interpreter.version,
    outdated: upgrades.sort(compareUrgency),
    needsNewerPython: [...newerReleases]
      .filter(([name]) => !(name in targetVersions))
      .map(([name, release]) => ({ name, from: directVersions[name] ?? "", ...release })),
    notes: [...project.notes, ...(advisoryQuery?.notes ?? [])],
  };
}

export function listDeclarationLines({ declarations }: Project, name: string): ManifestLine[] {
  return declarations.filter((declaration) => declaration.name === name).map(({ path, line }) => ({ path, line }));
}

function compareUrgency(a: PlannedUpgrade, b: PlannedUpgrade): number {
  const getSeverityRank = ({ advisories: [advisory] = [] }: PlannedUpgrade): number =>
    advisory ? SEVERITIES.indexOf(advisory.severity) : SEVERITIES.length;
  return (
    getSeverityRank(a) - getSeverityRank(b) ||
    UPDATE_TYPES.indexOf(a.updateType) - UPDATE_TYPES.indexOf(b.updateType) ||
    Number(b.group === "main") - Number(a.group === "main") ||
    a.name.localeCompare(b.name)
  );
}

function findGroupName(project: Project, name: string): string {
  const [firstGroup] = listPackageGroups(project)
    .filter(({ group }) => group.declarations.some((entry) => entry.name === name && entry.role === "requirement"))
    .map(({ group }) => ({ group, rank: GROUP_CATEGORIES.indexOf(getGroupCategory(group)) }))
    .filter(({ group, rank }) => project.locks.length === 0 || group.kind !== "file" || rank > 0)
    .sort((a, b) => a.rank - b.rank);
  return !firstGroup || firstGroup.rank === 0 ? "main" : firstGroup.group.name;
}

/** The latest release of each package that has one above `versions`, and the lowest Python that it supports. */
async function findReleasesForNewerPython(
  pip: UvPip,
  versions: Record<string, string>,
): Promise<Map<string, Pick<PlannedUpgrade, "latest" | "latestRequiresPython">>> {
  const releases = new Map<string, { latest: string; latestRequiresPython: string }>();
  const currentMinor = getReleaseSegments(pip.interpreter.version)[1] ?? 0;
  let names = Object.keys(versions).sort();
  for (let minor = LATEST_PYTHON_MINOR; minor > currentMinor && names.length > 0; minor--) {
    const requirements = names.map((name) => createRequirement(name));
    const latestReleases = await findLatestReleases(pip, requirements, [`--python-version=3.${minor}.99`]);
    names = names.filter((name) => {
      const latest = latestReleases[name]?.version;
      // A package without a source distribution may have no wheel for the latest Python yet.
      if (!latest) return !releases.has(name);
      const isNewer = compareVersions(latest, versions[name] ?? latest) > 0;
      if (!isNewer || latest !== (releases.get(name)?.latest ?? latest)) return false;
      releases.set(name, { latest, latestRequiresPython: `3.${minor}` });
      return true;
    });
  }
  return releases;
}
