import { isMarkerTrue } from "../../project/requirements/markers.js";
import type { Requirement } from "../../project/types.js";
import { formatRequirement } from "../../project/requirements/requirement.js";
import {
  satisfiesSpecifier,
  getExactVersion,
  getLowerBound,
  getNextVersion,
  compareVersions,
  truncateVersion,
} from "../../project/requirements/versions.js";
import { formatList } from "../../system/text-format.js";
import { findDistributionMetadata } from "../venv/distribution-metadata.js";
import type { Environment } from "../types.js";
import { summarizeUvError, listMentionedPackages } from "../uv/uv-errors.js";
import type { NextStep } from "../../system/next-actions.js";

interface ConflictExplanation {
  message: string;
  next: NextStep;
}

/** Identifies what conflicts with `upgradeConstraints`, from uv's error output and the baseline environment. */
export async function explainConflict(
  detail: string,
  upgradeConstraints: readonly Requirement[],
  baseline: Environment,
  pythonVersion: string,
): Promise<ConflictExplanation> {
  const constrainedNames = listMentionedPackages(
    detail,
    upgradeConstraints.map(({ name }) => name),
  );
  const involvedConstraints = upgradeConstraints.filter(({ name }) => constrainedNames.includes(name));
  const subject =
    formatList(
      involvedConstraints.map((upgradeConstraint) => formatRequirement(upgradeConstraint).replace("==", " ")),
    ) || `Python ${pythonVersion}`;

  const [, requiringName = "", pythonSpecifier] =
    /([\w.-]+)==\S+ (?:depends on|requires) Python ?(\S+?)[,.]?(?:\s|$)/.exec(detail) ?? [];
  if (pythonSpecifier && constrainedNames.includes(requiringName)) {
    return {
      message: `${subject} needs Python ${pythonSpecifier}, and the project runs on ${pythonVersion}.`,
      next: {
        code: "upgradePythonFirst",
        packageName: requiringName,
        targets: listCombinedTargets(upgradeConstraints, pythonSpecifier, pythonVersion),
      },
    };
  }

  const otherNames = listMentionedPackages(detail, Object.keys(baseline.freeze)).filter(
    (name) => !constrainedNames.includes(name),
  );
  const blockingRequirements = (
    await Promise.all(otherNames.map((name) => findBlockingRequirements(name, involvedConstraints, baseline)))
  ).flat();
  const blockers =
    blockingRequirements.length > 0 ? [...new Set(blockingRequirements.map(({ blocker }) => blocker))] : otherNames;
  if (blockers.length === 0) {
    return { message: `${subject} cannot be installed: ${summarizeUvError(detail)}`, next: "Specify another version." };
  }
  const cause =
    blockingRequirements.length > 0
      ? `${formatList(
          blockingRequirements.map(({ description }) => description),
          3,
        )}, and no later version is compatible.`
      : `no versions of ${formatList(blockers)} are compatible with it.`;
  const suggestion = blockingRequirements[0]
    ? `Specify a version within ${blockingRequirements[0].range}`
    : "Specify an older version";
  return {
    message: `${subject} cannot be installed with the other dependencies: ${cause}`,
    next: `${suggestion}, or remove or replace ${formatList(blockers)}.`,
  };
}

/** The exact `upgradeConstraints` and the oldest later Python that `pythonSpecifier` allows, if a later one is needed. */
function listCombinedTargets(
  upgradeConstraints: readonly Requirement[],
  pythonSpecifier: string,
  pythonVersion: string,
): string[] | undefined {
  const lowerBound = getLowerBound(pythonSpecifier);
  if (!lowerBound || compareVersions(lowerBound, pythonVersion) <= 0) return undefined;
  const minorVersion = truncateVersion(lowerBound, 2);
  const targetVersion =
    minorVersion === truncateVersion(pythonVersion, 2) ? getNextVersion(minorVersion, 2) : minorVersion;
  const pins = upgradeConstraints.filter(({ specifier }) => getExactVersion(specifier));
  return [...pins.map(({ name, specifier }) => name + specifier), `python==${targetVersion}`];
}

async function findBlockingRequirements(
  blocker: string,
  upgradeConstraints: readonly Requirement[],
  { sitePackages, freeze, pythonVersion }: Environment,
): Promise<{ blocker: string; range: string; description: string }[]> {
  const { requires = [] } = (await findDistributionMetadata(sitePackages, blocker)) ?? {};
  return requires
    .filter(({ name, specifier, marker }) => {
      const version = getExactVersion(
        upgradeConstraints.find((upgradeConstraint) => upgradeConstraint.name === name)?.specifier ?? "",
      );
      return version !== undefined && isMarkerTrue(marker, pythonVersion) && !satisfiesSpecifier(specifier, version);
    })
    .map(({ name, specifier }) => ({
      blocker,
      range: name + specifier,
      description: `${blocker} ${freeze[blocker]} requires ${name}${specifier}`,
    }));
}
