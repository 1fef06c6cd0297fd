// How the requirements of a tested tree differ from those of its base. Shared by `gate` and `try --base`.
import { getDeclaredPythonVersion } from "../environments/interpreters/selection.js";
import type { Environment } from "../environments/types.js";
import { findDistributionMetadata } from "../environments/venv/distribution-metadata.js";
import type { Project } from "../project/project.js";
import { isAncestor } from "../system/git/base-commit.js";
import type { ProjectLocation } from "../system/git/git.js";
import { listUnverifiedUpgrades, type UnverifiedUpgrade } from "../system/git/upgrade-commits.js";
import { collectSpecifiers, findChangedRequirements, findOutdatedPackages } from "./evaluation/requirements.js";

export interface BaseComparison {
  /** The packages whose specifiers differ. */
  changedNames: string[];
  /** If true, the user's environment has the Python of at most one side, so it must select neither interpreter. */
  isPythonRedeclared: boolean;
  /** The `versionOverrides` for installing the base. */
  baseVersionOverrides: Record<string, string | null>;
}

interface BaseComparisonInput {
  baseProject: Project;
  candidateProject: Project;
  userEnvironment: Environment | undefined;
  /** The versions that Uptrial's commits up to the base record. */
  committedVersions: Record<string, string>;
  /** The old versions that an unverified commit after the base records. */
  recordedVersions: Record<string, string>;
}

/** Returns the newest unverified commit from `rev` that started at `baseCommit`, or was rebased onto it. */
export async function findUnverifiedUpgrade(
  location: ProjectLocation,
  rev: string,
  baseCommit: string,
): Promise<UnverifiedUpgrade | undefined> {
  for (const upgrade of await listUnverifiedUpgrades(location, rev, [baseCommit]))
    if (await isAncestor(location.root, upgrade.base, baseCommit)) return upgrade;
  return undefined;
}

/**
 * `userEnvironment` may already have the new versions. A base that used them would fail the tests that they break, which
 * then would not count as regressions. So it supplies the version of a changed requirement only if that is outdated.
 */
export async function compareWithBase(input: BaseComparisonInput): Promise<BaseComparison> {
  const { baseProject, candidateProject, userEnvironment, committedVersions, recordedVersions } = input;
  const [baseSpecifiers, specifiers] = [collectSpecifiers(baseProject), collectSpecifiers(candidateProject)];
  const allNames = Object.keys({ ...baseSpecifiers, ...specifiers });
  const changedNames = findChangedRequirements(baseSpecifiers, specifiers, allNames);
  const { freeze = {}, sitePackages = "" } = userEnvironment ?? {};
  const outdatedNames = findOutdatedPackages(baseSpecifiers, specifiers, freeze);
  // `recordedVersions` already includes the transitive changes of its packages.
  const updatedNames = new Set(
    changedNames.filter((name) => name in freeze && !(name in recordedVersions) && !outdatedNames.includes(name)),
  );
  for (const name of updatedNames) {
    const { requires = [] } = (await findDistributionMetadata(sitePackages, name)) ?? {};
    for (const requirement of requires) if (requirement.name in freeze) updatedNames.add(requirement.name);
  }
  const fallbackVersions = { ...baseProject.condaVersions, ...committedVersions };
  return {
    changedNames,
    isPythonRedeclared: getDeclaredPythonVersion(baseProject) !== getDeclaredPythonVersion(candidateProject),
    baseVersionOverrides: {
      ...Object.fromEntries([...updatedNames].map((name) => [name, fallbackVersions[name] ?? null])),
      ...Object.fromEntries(outdatedNames.map((name) => [name, freeze[name] ?? null])),
      ...recordedVersions,
    },
  };
}
