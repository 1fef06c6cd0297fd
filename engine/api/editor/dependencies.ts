import type { ManifestLine } from "../../environments/types.js";
import { listUpgradeCandidates, findCurrentVersions, getStatedVersions } from "../../environments/outdated.js";
import { planUpgrades, type UpgradePlan } from "../../environments/planning/upgrade-plan.js";
import { getNewestCoveredVersion } from "../../packs/load.js";
import type { Upgrade } from "../../scan/types.js";
import { getPackFiles, prepareUpgrades } from "../../scan/prepare-upgrades.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { locateProject, readProject, type Project } from "../../project/project.js";
import { satisfiesSpecifier, compareVersions } from "../../project/requirements/versions.js";
import type { ProjectLocation } from "../../system/git/git.js";
import {
  resolveEffectiveInterpreter,
  loadProjectAndInterpreter,
  type EditorProject,
} from "../../environments/interpreters/editor-selection.js";

export interface Dependency {
  name: string;
  from: string;
  to: string;
  releasedAt?: string | null;
  declarations?: ManifestLine[];
  /** A transitive dependency. It is listed only if the code has findings for it, as with pydantic under FastAPI. */
  indirect?: boolean;
  /** The direct dependencies that must be upgraded with this one. */
  upgradeWith?: string[];
}

export interface DependencyPlan {
  /** The interpreter's version. Undefined in Restricted Mode. */
  pythonVersion?: string;
  /** In descending order of urgency. */
  outdated: Dependency[];
  /** The direct dependencies whose latest version requires a newer Python, whether or not they are in `outdated`. */
  needsNewerPython: UpgradePlan["needsNewerPython"];
}

export interface ManifestSummary {
  packFiles: string[];
  /** The project's own directory, its workspace members and its path dependencies, relative to the root. */
  packageDirectories: string[];
  /** The most likely Python version that the manifests allow. */
  pythonVersion: string;
  /**
   * Each pinned dependency for which a pack describes a later change. `to` is the version of the latest such change.
   */
  covered: Dependency[];
  /** The version that a lockfile or an exact pin gives, by package name. */
  statedVersions: Record<string, string>;
}

const PREFERRED_PYTHON_VERSIONS = ["3.12.0", "3.13.0", "3.11.0", "3.10.0", "3.9.0", "3.8.0", "3.14.0"] as const;

/** Only reads files; spawns no process. */
export async function summarizeManifests(location: ProjectLocation): Promise<ManifestSummary> {
  const project = await readProject(location);
  const pythonVersion = guessPythonVersion(project);
  const packageDirectories = project.packages.map(({ directory }) => directory);
  return {
    packFiles: getPackFiles(project),
    packageDirectories,
    pythonVersion,
    statedVersions: getStatedVersions(project, pythonVersion),
    covered: await findPackCoveredDependencies(project, pythonVersion),
  };
}

export async function planDependencies(editorProject: EditorProject): Promise<DependencyPlan> {
  const { project, interpreter } = await loadProjectAndInterpreter(editorProject);
  const transitiveNames = (await findPackCoveredDependencies(project, interpreter.version)).map(({ name }) => name);
  const { python, outdated, needsNewerPython } = await planUpgrades(project, interpreter, { transitiveNames });
  return {
    pythonVersion: python,
    outdated: outdated.map((dependency) => ({ ...dependency, indirect: dependency.declarations.length === 0 })),
    needsNewerPython: [
      ...outdated.filter(({ latestRequiresPython, group }) => latestRequiresPython !== null && group !== null),
      ...needsNewerPython,
    ],
  };
}

/** Returns the latest version of each major version (minor, for 0.x) above the current version of `name`. */
export async function listTargetVersions({
  name,
  ...editorProject
}: EditorProject & { name: string }): Promise<string[]> {
  const { project, interpreter } = await loadProjectAndInterpreter(editorProject);
  const currentVersions = await findCurrentVersions(project, interpreter, [name]);
  return listUpgradeCandidates(project, interpreter, name, currentVersions[normalizeName(name)] ?? "0");
}

export async function downloadReleases({
  upgrade,
  ...editorProject
}: EditorProject & { upgrade: Upgrade }): Promise<{ upgrade: Upgrade; pythonVersion: string }> {
  const project = await readProject(await locateProject(editorProject.directory));
  const options = { from: upgrade.from, python: await resolveEffectiveInterpreter(editorProject) };
  const { upgrades, pythonVersion } = await prepareUpgrades(
    project,
    [{ name: upgrade.name, version: upgrade.to }],
    options,
  );
  return { upgrade: upgrades[0] ?? upgrade, pythonVersion };
}

async function findPackCoveredDependencies(project: Project, pythonVersion: string): Promise<Dependency[]> {
  const declaredNames = new Set(project.declarations.map(({ name }) => name));
  const pendingDependencies = Object.entries(getStatedVersions(project, pythonVersion)).map(async ([name, from]) => {
    const to = await getNewestCoveredVersion(name);
    return to && compareVersions(to, from) > 0 ? [{ name, from, to, indirect: !declaredNames.has(name) }] : [];
  });
  return (await Promise.all(pendingDependencies)).flat();
}

function guessPythonVersion({ pythonConstraints }: Project): string {
  return (
    PREFERRED_PYTHON_VERSIONS.find((version) =>
      pythonConstraints.every(({ specifier }) => satisfiesSpecifier(specifier, version)),
    ) ?? PREFERRED_PYTHON_VERSIONS[0]
  );
}
