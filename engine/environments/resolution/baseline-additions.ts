import type { Project, Requirement } from "../../project/types.js";
import { createRequirement } from "../../project/requirements/requirement.js";
import { satisfiesSpecifier } from "../../project/requirements/versions.js";
import { formatList } from "../../system/text-format.js";
import {
  toPinnedRequirements,
  getBaselineResolverInput,
  type BaselineResolution,
  type BaselineResolutionOptions,
} from "./baseline-resolution.js";
import { resolveAsOf, type DatedResolutionResult } from "./exclude-newer.js";
import { getDependencyClosure } from "../venv/installation.js";
import { findDistributionMetadata } from "../venv/distribution-metadata.js";
import type { UvPip } from "../uv/uv-pip.js";
import { listPytestConstraints } from "./pytest-compatibility.js";
import { getLockedVersions, replaceSpecifiers } from "./resolver-input.js";
import { findUndeclaredPackages, type UndeclaredPackage } from "./undeclared-packages.js";
import { summarizeUvError, listMissingPackages } from "../uv/uv-errors.js";

interface AmendmentContext {
  pip: UvPip;
  project: Project;
  options: BaselineResolutionOptions;
  /** The trial's environment, in which the resolution to amend is installed. */
  sitePackages: string;
}

/** Replaces the versions that Uptrial chose and that cannot run with the project's pytest or interpreter. */
export async function ensureCompatibleTestTools(
  context: AmendmentContext,
  original: BaselineResolution,
): Promise<BaselineResolution> {
  const { pip, project, options, sitePackages } = context;
  const pythonVersion = pip.interpreter.version;
  const fixedVersions = {
    ...options.userEnvironment?.freeze,
    ...getLockedVersions(project, pythonVersion),
    ...options.from,
  };
  const declaredNames = getBaselineResolverInput(project, { ...original, tools: [] }, pythonVersion).requirements.map(
    ({ name }) => name,
  );
  const requiredNames = getDependencyClosure(declaredNames, original.resolution);
  let current = original;
  async function applyConstraint(constraint: Requirement): Promise<boolean> {
    const result = await resolveAmended(
      context,
      current,
      [constraint],
      (name) => requiredNames.has(name) || name in fixedVersions,
    );
    if (result.ok) current = { ...current, resolution: result };
    return result.ok;
  }

  // uv ignores the upper bound of `Requires-Python`.
  for (const [name, version] of Object.entries(current.resolution.versions)) {
    if (requiredNames.has(name) || fixedVersions[name] === version) continue;
    const { requiresPython = "" } = (await findDistributionMetadata(sitePackages, name)) ?? {};
    if (!requiresPython.includes("<") || satisfiesSpecifier(requiresPython, pythonVersion)) continue;
    if (!(await applyConstraint(createRequirement(name, `>${version}`)))) {
      const note = `${name} ${version} requires Python ${requiresPython}, and no later version resolves on ${pythonVersion}.`;
      current = { ...current, notes: [...current.notes, note] };
    }
  }
  for (const constraint of listPytestConstraints(current.resolution.versions.pytest)) {
    const version = current.resolution.versions[constraint.name];
    if (version && fixedVersions[constraint.name] !== version && !satisfiesSpecifier(constraint.specifier, version)) {
      await applyConstraint(constraint);
    }
  }
  return current;
}

/** Adds the packages that the tests use from the user's environment. No version of `original` changes. */
export async function addUndeclaredPackages(
  context: AmendmentContext,
  original: BaselineResolution,
): Promise<BaselineResolution> {
  const { project, options, sitePackages } = context;
  if (!options.userEnvironment) return original;
  const packages = (await findUndeclaredPackages(project, options.userEnvironment.sitePackages, sitePackages)).filter(
    ({ name }) => !(name in original.resolution.parents),
  );
  if (packages.length === 0) return original;
  let current = original;
  const notes: string[] = [];
  /** Returns uv's error output if `addedPackages` cannot be resolved. */
  async function addPackages(
    addedPackages: readonly UndeclaredPackage[],
    isPinned: boolean,
  ): Promise<string | undefined> {
    const extended = { ...current, undeclared: [...current.undeclared, ...addedPackages.map(({ name }) => name)] };
    const pins = isPinned ? addedPackages.map(({ name, version }) => createRequirement(name, `==${version}`)) : [];
    const result = await resolveAmended(context, extended, pins);
    if (!result.ok) return result.detail;
    current = { ...extended, resolution: result };
    return undefined;
  }

  const indexPackages = packages.filter(({ isDirect }) => !isDirect);
  const areAllAdded = indexPackages.length === 0 || (await addPackages(indexPackages, true)) === undefined;
  for (const undeclaredPackage of areAllAdded ? [] : indexPackages) {
    let failure = await addPackages([undeclaredPackage], true);
    // If the index lacks the user's version, its package of that name may be unrelated.
    if (failure !== undefined && !listMissingPackages(failure).includes(undeclaredPackage.name))
      failure = await addPackages([undeclaredPackage], false);
    if (failure !== undefined)
      notes.push(`Skipped ${undeclaredPackage.name}, which your environment has: ${summarizeUvError(failure)}`);
  }
  for (const { name } of packages.filter(({ isDirect }) => isDirect)) {
    notes.push(`Skipped ${name}, which your environment has from a path or URL. Declare it in a test group.`);
  }
  const addedLabels = current.undeclared.map((name) => `${name} ${current.resolution.versions[name]}`);
  if (addedLabels.length > 0)
    notes.unshift(
      `Added ${formatList(addedLabels)} to both environments, because the tests use these undeclared packages from your environment.`,
    );
  return { ...current, notes: [...current.notes, ...notes] };
}

/**
 * Resolves `current` again with `constraints`. An unconstrained package keeps its version if `isPinned` returns true.
 */
function resolveAmended(
  { pip, project, options }: AmendmentContext,
  current: BaselineResolution,
  constraints: readonly Requirement[],
  isPinned: (name: string) => boolean = () => true,
): Promise<DatedResolutionResult> {
  const { from, userEnvironment, asOf } = options;
  const declaredInput = getBaselineResolverInput(project, current, pip.interpreter.version);
  const resolverInput = replaceSpecifiers(declaredInput, ({ name }) => from[name] && `==${from[name]}`);
  const { versions } = current.resolution;
  const isUnconstrained = (name: string): boolean => !constraints.some((constraint) => constraint.name === name);
  const pins = toPinnedRequirements(versions).filter(({ name }) => isUnconstrained(name) && isPinned(name));
  const preferredEntries = Object.entries({ ...userEnvironment?.freeze, ...versions }).filter(([name]) =>
    isUnconstrained(name),
  );
  const preferences = Object.fromEntries(preferredEntries);
  return resolveAsOf(
    pip,
    { ...resolverInput, constraints: [...resolverInput.constraints, ...pins, ...constraints], preferences },
    asOf,
  );
}
