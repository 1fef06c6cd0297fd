import type { BaselineEnvironment, InstallFailure } from "../../environments/baseline-environment.js";
import { diffVersions } from "../../environments/resolution/upgrade-constraints.js";
import { addRequiredBy } from "../../environments/resolution/required-by.js";
import type { Environment, UpgradeTarget, VersionChange } from "../../environments/types.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import type { TrialContext } from "../trial-context.js";
import type { TrialBase } from "./base.js";

/** Installs the versions that the tested tree's manifests give. Unchanged requirements keep the version in `before`. */
export function installCandidate(
  { candidate, command }: TrialContext,
  { candidateInterpreter, changedNames, recordedVersions, source: baseSource }: TrialBase,
  before: BaselineEnvironment,
): Promise<BaselineEnvironment | InstallFailure> {
  const { source } = candidate.copy;
  const upgradesSinceBase = Object.entries(source.upgradedVersions).filter(
    ([name, version]) => baseSource.upgradedVersions[name] !== version,
  );
  return candidate.installBaseline(candidateInterpreter, {
    asOf: source.dirty ? `${new Date().toISOString().slice(0, 10)}T23:59:59.000Z` : source.date,
    isAsOfExplicit: false,
    from: [],
    versionOverrides: {
      ...before.current.resolution.versions,
      ...Object.fromEntries(changedNames.map((name) => [name, null])),
      ...Object.fromEntries(upgradesSinceBase),
      ...recordedVersions.versions,
    },
    tools: command.tools,
  });
}

/** Returns the `targets` that `candidate` does not already upgrade. */
export function listRemainingTargets(
  targets: readonly UpgradeTarget[],
  before: Environment,
  candidate: Environment,
): UpgradeTarget[] {
  return targets.filter(({ name, version }) => {
    const candidateVersion = candidate.freeze[normalizeName(name)];
    return version === undefined
      ? candidateVersion === before.freeze[normalizeName(name)]
      : version !== candidateVersion;
  });
}

/**
 * Returns the version changes from the base. `trialChanges` are those that the trial made to `candidate`. A change counts
 * as requested if the user named it, or if the tested tree made it and no other change forces it.
 */
export async function diffBaseVersions(
  { plan, request }: TrialContext,
  before: BaselineEnvironment,
  candidate: BaselineEnvironment,
  { moves: trialChanges, environment }: { moves: readonly VersionChange[]; environment: Environment },
): Promise<VersionChange[]> {
  const { resolution } = candidate.current;
  const versionEntries = Object.entries({
    ...resolution.versions,
    ...Object.fromEntries(trialChanges.map(({ name, to }) => [name, to])),
  }).filter((entry): entry is [string, string] => entry[1] !== null);
  const computeChanges = (getReason: (name: string) => VersionChange["why"]): VersionChange[] =>
    diffVersions(
      before.current.resolution.versions,
      { ...resolution, versions: Object.fromEntries(versionEntries) },
      getReason,
    );
  const changes = await addRequiredBy(
    computeChanges(() => "required"),
    environment,
  );
  const declaredNames = new Set(plan.project.declarations.map(({ name }) => name));
  const unforcedNames = changes.filter(({ to, requiredBy }) => to && !requiredBy?.length).map(({ name }) => name);
  const unforcedDeclaredNames = unforcedNames.filter((name) => declaredNames.has(name));
  const requestedNames = new Set([
    ...request.targets.map(({ name }) => normalizeName(name)),
    ...(unforcedDeclaredNames.length > 0 ? unforcedDeclaredNames : unforcedNames),
  ]);
  const isDependentUpgrade = (name: string): boolean =>
    trialChanges.some((change) => change.name === name && change.why === "companion");
  return computeChanges((name) =>
    isDependentUpgrade(name) ? "companion" : requestedNames.has(name) ? "asked" : "required",
  );
}
