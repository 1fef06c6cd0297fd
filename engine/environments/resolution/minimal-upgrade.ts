import type { Requirement } from "../../project/types.js";
import { formatRequirement, createRequirement } from "../../project/requirements/requirement.js";
import { satisfiesSpecifier, compareVersions, getCompatibleRange } from "../../project/requirements/versions.js";
import type { CachedSolution } from "./resolution-cache.js";
import { toPinnedRequirements } from "./baseline-resolution.js";
import type { UvPipResult, UvPip, UvPipRequest, Resolution } from "../uv/uv-pip.js";
import { filterAllowedVersions, replaceSpecifiers, type ResolverInput } from "./resolver-input.js";
import { listUpperBoundedPackages } from "../uv/uv-errors.js";

interface MinimalUpgradeRequest {
  resolverInput: ResolverInput;
  /** The versions before the upgrade. */
  currentVersions: Record<string, string>;
  /** Requirements that override the project's specifiers for the same packages. */
  upgradeConstraints: readonly Requirement[];
  /** Preferred versions for packages that are not yet installed. */
  preferences: Record<string, string>;
  /** The packages to restrict to wheels when other dependencies must change. */
  listWheelOnlyPackages: () => Promise<readonly string[]>;
  /** True if even an unchanged version may have no wheel, as on a new Python. */
  mayLackWheels: boolean;
  /** Earlier solutions from `currentVersions`. A new one is appended. */
  solutions: CachedSolution[];
}

type ResolveFunction = (
  constraints: Requirement[],
  additions?: Partial<UvPipRequest>,
) => Promise<UvPipResult<Resolution>>;

/**
 * Finds the smallest change that satisfies `upgradeConstraints`. Other dependencies keep their versions if possible.
 * One that cannot gets the latest version in the closest compatible range, whereas uv by default would select the
 * latest overall.
 */
export async function resolveMinimalUpgrade(
  pip: UvPip,
  request: MinimalUpgradeRequest,
): Promise<UvPipResult<Resolution>> {
  const { upgradeConstraints, currentVersions } = request;
  const constrainedNames = new Set(upgradeConstraints.map(({ name }) => name));
  const resolverInput = replaceSpecifiers(request.resolverInput, ({ name }) =>
    constrainedNames.has(name) ? "" : undefined,
  );
  const omitConstrained = (versions: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(versions).filter(([name]) => !constrainedNames.has(name)));
  const retainedVersions = filterAllowedVersions(resolverInput, omitConstrained(currentVersions));
  const preferences = omitConstrained({ ...request.preferences, ...retainedVersions });

  const createResolveFunction = (input: ResolverInput, wheelOnlyNames: readonly string[]): ResolveFunction => {
    const flags = wheelOnlyNames.filter((name) => !constrainedNames.has(name)).map((name) => `--only-binary=${name}`);
    return (constraints, additions = {}) =>
      pip.resolve({
        ...input,
        preferences: additions.preferences ?? preferences,
        requirements: [...upgradeConstraints, ...input.requirements, ...(additions.requirements ?? [])],
        // An override replaces requirements, but not constraints.
        constraints: [
          ...input.constraints,
          ...upgradeConstraints.map((upgradeConstraint) => ({ ...upgradeConstraint, extras: [] })),
          ...constraints,
        ],
        flags: [...flags, ...(additions.flags ?? [])],
      });
  };

  const [pythonVersion, formattedConstraints] = [
    pip.interpreter.version,
    upgradeConstraints.map((upgradeConstraint) => formatRequirement(upgradeConstraint)),
  ];
  // Changes forced by a subset of these constraints are still required, unless a changed dependency is now constrained.
  const cachedSolution = request.solutions.findLast(
    (solution) =>
      solution.pythonVersion === pythonVersion &&
      solution.upgradeConstraints.every((upgradeConstraint) => formattedConstraints.includes(upgradeConstraint)) &&
      !solution.changedDependencies.some((name) => constrainedNames.has(name)),
  );
  if (!cachedSolution) {
    const pinnedResult = await createResolveFunction(
      resolverInput,
      request.mayLackWheels ? await request.listWheelOnlyPackages() : [],
    )(toPinnedRequirements(retainedVersions));
    if (pinnedResult.ok) return pinnedResult;
  }

  const relaxedInput = replaceSpecifiers(resolverInput, ({ name, specifier, url }) => {
    const shouldKeepSpecifier = url !== undefined || (name in currentVersions && !(name in retainedVersions));
    return shouldKeepSpecifier ? undefined : (specifier.match(/!=[^,]+/g) ?? []).join(",");
  });
  const resolve = createResolveFunction(
    { ...relaxedInput, overrides: resolverInput.overrides },
    await request.listWheelOnlyPackages(),
  );
  const extendedResult =
    cachedSolution && (await resolve(toPinnedRequirements(omitConstrained(cachedSolution.versions))));
  if (extendedResult?.ok) return extendedResult;
  const latestResult = await resolveWithLowerBounds(resolve, retainedVersions, request);
  if (!latestResult.ok) return latestResult;
  const closestResult = await resolveClosestVersions(resolve, {
    retainedVersions,
    preferences,
    resolverInput,
    latestVersions: latestResult.versions,
  });
  const result = closestResult.ok ? closestResult : latestResult;
  const changedDependencies = Object.keys(omitConstrained(currentVersions)).filter(
    (name) => result.versions[name] !== currentVersions[name],
  );
  request.solutions.push({
    pythonVersion,
    upgradeConstraints: formattedConstraints,
    versions: result.versions,
    changedDependencies,
  });
  return result;
}

/**
 * Allows every package to be upgraded. One is downgraded only if a constrained package sets an upper bound on it,
 * because a sufficiently old plugin has no bounds and would satisfy any resolution.
 */
async function resolveWithLowerBounds(
  resolve: ResolveFunction,
  retainedVersions: Record<string, string>,
  { upgradeConstraints, currentVersions }: MinimalUpgradeRequest,
): Promise<UvPipResult<Resolution>> {
  const lowerBounds = new Map(Object.entries(retainedVersions));
  const isDowngrade = upgradeConstraints.some(
    ({ name, specifier }) =>
      /^==[^*]+$/.test(specifier) && compareVersions(specifier.slice(2), currentVersions[name] ?? "0") < 0,
  );
  let firstFailure: UvPipResult<Resolution> | undefined;
  for (;;) {
    const result = await resolve(
      [...lowerBounds].map(([name, version]) => createRequirement(name, `>=${stripLocalVersion(version)}`)),
    );
    if (result.ok) return result;
    firstFailure ??= result;
    const upperBoundedNames = upgradeConstraints.flatMap(({ name }) => listUpperBoundedPackages(result.detail, name));
    const blockingNames = isDowngrade ? (result.detail.match(/[\w.-]+(?=[<>=])/g) ?? []) : upperBoundedNames;
    if (blockingNames.filter((name) => lowerBounds.delete(name)).length === 0) return firstFailure;
  }
}

interface ClosestVersionInputs {
  retainedVersions: Record<string, string>;
  preferences: Record<string, string>;
  resolverInput: ResolverInput;
  latestVersions: Record<string, string>;
}

/**
 * Finds the lowest compatible version of each upgraded dependency, then the latest in that version's compatible range.
 */
async function resolveClosestVersions(
  resolve: ResolveFunction,
  { retainedVersions, preferences, resolverInput, latestVersions }: ClosestVersionInputs,
): Promise<UvPipResult<Resolution>> {
  const upgradedEntries = Object.entries(retainedVersions).filter(
    ([name, version]) => compareVersions(latestVersions[name] ?? version, version) > 0,
  );
  const isNotUpgraded = (name: string): boolean => !upgradedEntries.some(([upgradedName]) => upgradedName === name);
  const isDirectRequirement = (name: string): boolean =>
    resolverInput.requirements.some((requirement) => requirement.name === name);
  // A newly added package stays unpinned, because an older version of a dependency may require another version of it.
  const pins = toPinnedRequirements({ ...retainedVersions, ...latestVersions }).filter(
    ({ name }) => isNotUpgraded(name) && (name in retainedVersions || isDirectRequirement(name)),
  );
  const baseRequest = {
    preferences: Object.fromEntries(
      Object.entries({ ...latestVersions, ...preferences }).filter(([name]) => isNotUpgraded(name)),
    ),
  };
  if (upgradedEntries.length === 0) return resolve(pins, baseRequest);

  const requirements = upgradedEntries.map(([name, version]) =>
    createRequirement(name, `>=${stripLocalVersion(version)}`),
  );
  const lowestResult = await resolve(pins, { ...baseRequest, requirements, flags: ["--resolution=lowest-direct"] });
  if (!lowestResult.ok) return lowestResult;
  const constraints = upgradedEntries.flatMap(([name, currentVersion]) => {
    const lowestVersion = lowestResult.versions[name] ?? currentVersion;
    if (lowestVersion === currentVersion) return [createRequirement(name, `==${currentVersion}`)];
    const declaredRequirements = [...resolverInput.requirements, ...resolverInput.constraints].filter(
      (requirement) => requirement.name === name && satisfiesSpecifier(requirement.specifier, lowestVersion),
    );
    const ranges = [
      `>=${stripLocalVersion(lowestVersion)},==${getCompatibleRange(lowestVersion)}`,
      ...declaredRequirements.map(({ specifier }) => specifier),
    ];
    return ranges.map((specifier) => createRequirement(name, specifier));
  });
  return resolve([...pins, ...constraints], baseRequest);
}

function stripLocalVersion(version: string): string {
  return version.replace(/\+.*/, "");
}
