import { parseRequirement } from "../project/requirements/requirement.js";
import { satisfiesSpecifier } from "../project/requirements/versions.js";
import type { BaselineEnvironment } from "./baseline-environment.js";
import { buildLocalPackages, getFallbackImportPaths } from "./venv/editable-installs.js";
import type { ResolvedUpgrade } from "./lockfiles/resolved-upgrade.js";
import { toPinnedRequirements } from "./resolution/baseline-resolution.js";
import { installResolution, type InstallOverrides } from "./venv/installation.js";
import {
  findComputedPins,
  findRemovedExtras,
  findStaleLockfiles,
  formatUntestedPinNotes,
  type RemovedExtra,
} from "./lockfiles/unedited-declarations.js";
import { updateExternalFiles } from "./lockfiles/external-updates.js";
import { regeneratePoetryExports } from "./lockfiles/poetry-export.js";
import { regenerateUvExports } from "./lockfiles/uv-export.js";
import { listSourceBuilds } from "./venv/wheel-availability.js";
import { formatList } from "../system/text-format.js";
import { updateLockfile, type LockUpdateResult } from "./lockfiles/update-lockfile.js";
import { writeManifests } from "./lockfiles/manifest-updates.js";
import type { Environment, ManifestLine, VersionChange, UpgradeTarget } from "./types.js";
import { UpgradeResolver, type UpgradeFailure } from "./resolution/upgrade-resolver.js";
import { UvPip, type Resolution } from "./uv/uv-pip.js";
import { replaceSpecifiers } from "./resolution/resolver-input.js";
import { getBuildPolicy, type EnvironmentContext } from "./environment-context.js";
import { summarizeUvError, findFailedBuildPackage } from "./uv/uv-errors.js";
import { Venv } from "./venv/venv.js";

export interface UpgradedEnvironmentOptions {
  targets: readonly UpgradeTarget[];
  /**
   * Dependent packages to upgrade too: within `version`, which may be a range such as `1.*`, or else to the latest
   * compatible version.
   */
  dependentUpgrades: readonly UpgradeTarget[];
  /** New requirements that the code edits need. */
  add: readonly string[];
  /** The packages whose lower bound must be raised, because the edited code does not work with the old version. */
  raiseLowerBounds: readonly string[];
  dropExtras?: readonly { name: string; extra: string }[];
  /** Leaves the lockfile unchanged, for an intermediate environment of a search. */
  skipLockfile?: boolean;
  /** Called as soon as the version changes are resolved. */
  onResolved?: (versionChanges: VersionChange[]) => void;
}

export interface UpgradedEnvironment {
  ok: true;
  environment: Environment;
  moves: VersionChange[];
  /** The manifests and lockfiles that were written, with symlinks resolved. */
  edited: string[];
  unwritten: ManifestLine[];
  /** The scripts (PEP 723) that keep an old version in an environment of their own. */
  isolatedScripts?: string[];
  removedExtras: RemovedExtra[];
  notes: string[];
}

const SKIPPED_LOCK_UPDATE: LockUpdateResult = { ok: true, edited: [], changed: {}, notes: [] };

/** Resolves and installs the upgrade, and updates the manifests and the lockfile in the working copy. */
export async function prepareUpgradedEnvironment(
  context: EnvironmentContext,
  baseline: BaselineEnvironment,
  options: UpgradedEnvironmentOptions,
): Promise<UpgradedEnvironment | UpgradeFailure> {
  const pip = await UvPip.open(
    context.project,
    context.interpreter,
    context.signal,
    context.originalProject,
    getBuildPolicy(context),
    context.resolutionCache,
  );
  const addedRequirements = options.add.flatMap((text) => parseRequirement(text)?.requirement ?? []);
  const resolver = await UpgradeResolver.open(context, pip, baseline, { ...options, add: addedRequirements });
  // A virtual environment of Python 3.12 or later comes without setuptools.
  const shouldSeedSetuptools =
    baseline.installOverrides.seeded &&
    !(resolver.isPythonUpgrade && satisfiesSpecifier(">=3.12", context.interpreter.version));
  const installOverrides = { ...baseline.installOverrides, seeded: shouldSeedSetuptools };
  const installResult = await resolveAndInstall(
    resolver,
    () => Venv.open(context, pip, baseline.asOf),
    installOverrides,
    options.onResolved,
  );
  if (!installResult.ok) return installResult;

  const { venv, resolution } = installResult;
  const upgrade: ResolvedUpgrade = {
    context,
    pip,
    versionChanges: resolver.getVersionChanges(resolution),
    resolution,
    layout: venv.layout,
    newPythonVersion: resolver.isPythonUpgrade ? context.interpreter.version : undefined,
    addedRequirements,
    // A package that only the user's environment has gets no declaration, unless the user requested its upgrade.
    lowerBoundsToRaise: options.raiseLowerBounds.filter(
      (name) => name in resolver.requestedVersions || !baseline.current.undeclared.includes(name),
    ),
    extrasToRemove: options.dropExtras ?? [],
    replacements: resolver.replacements,
    failedGroupIds: baseline.current.refused,
  };
  const written = await writeManifests(upgrade);
  const lockResult = options.skipLockfile ? SKIPPED_LOCK_UPDATE : await updateLockfile(upgrade, written.originalTexts);
  if (!lockResult.ok) return venv.finalize().then(() => lockResult);
  const syncResult = await syncWithLockfile(resolver, venv, installOverrides, upgrade, lockResult.changed);
  if (!syncResult.ok) return syncResult;

  const uvExports = lockResult.edited.length > 0 ? await regenerateUvExports(upgrade) : { edited: [], unwritten: [] };
  const poetryExports =
    lockResult.edited.length > 0 ? await regeneratePoetryExports(upgrade) : { edited: [], notes: [] };
  const edited = [
    ...new Set([...written.originalTexts.keys(), ...lockResult.edited, ...uvExports.edited, ...poetryExports.edited]),
  ];
  const buildResults = await buildLocalPackages(venv, resolver.resolverInput.localPackages, {
    edited,
    previousBuilds: baseline.buildResults,
  });
  const environment = await venv.finalize(getFallbackImportPaths(context.project.root, buildResults));
  const newBuildFailure = buildResults.find(
    ({ folder: directory, failure }) =>
      failure &&
      baseline.buildResults.some((baselineBuild) => baselineBuild.folder === directory && !baselineBuild.failure),
  );
  if (newBuildFailure) {
    const message = `The project no longer builds with the updated requirements: ${newBuildFailure.failure}`;
    return {
      ok: false,
      reason: "install_failed",
      message,
      next: { code: "updateRequirementManually" },
      detail: "",
      moves: syncResult.moves,
    };
  }
  const external = await updateExternalFiles(
    { ...upgrade, versionChanges: syncResult.moves },
    baseline.environment.pythonVersion,
  );
  const sourceBuilds = resolver.isPythonUpgrade ? await listSourceBuilds(environment) : [];
  const uneditedLines = [
    ...written.unwritten,
    ...uvExports.unwritten,
    ...external.unwritten,
    ...(await findComputedPins(upgrade, buildResults)),
    ...(await findStaleLockfiles(upgrade)).filter(({ path }) => !edited.includes(path)),
  ];
  const unwritten = [...new Map(uneditedLines.map(({ path, line }) => [`${path}:${line}`, { path, line }])).values()];
  const removedExtras = await findRemovedExtras(upgrade, baseline.environment);
  return {
    ok: true,
    environment,
    moves: syncResult.moves,
    edited: [...edited, ...external.edited],
    unwritten,
    isolatedScripts: external.isolatedScripts,
    removedExtras: removedExtras,
    notes: [
      ...lockResult.notes,
      ...poetryExports.notes,
      ...formatUntestedPinNotes(upgrade, baseline, edited),
      ...external.notes,
      ...(sourceBuilds.length > 0
        ? [`Built from source on Python ${environment.pythonVersion}: ${formatList(sourceBuilds, 20)}.`]
        : []),
    ],
  };
}

/** If another dependency fails to build from source, resolves again with that dependency restricted to wheels. */
async function resolveAndInstall(
  resolver: UpgradeResolver,
  openVenv: () => Promise<Venv>,
  installOverrides: InstallOverrides,
  onResolved: UpgradedEnvironmentOptions["onResolved"],
): Promise<{ ok: true; venv: Venv; resolution: Resolution } | UpgradeFailure> {
  const resolution = await resolver.resolve();
  if (!resolution.ok) return resolution;
  onResolved?.(resolver.getVersionChanges(resolution));
  const venv = await openVenv();
  const installResult = await installResolution(venv, resolution, installOverrides);
  if (installResult.ok) return { ok: true, venv, resolution };
  await venv.finalize();
  const name = findFailedBuildPackage(installResult.detail);
  if (!name || name in resolver.requestedVersions || resolver.buildFailureNames.has(name))
    return resolver.createFailure(installResult);
  resolver.buildFailureNames.add(name);
  return resolveAndInstall(resolver, openVenv, installOverrides, onResolved);
}

/**
 * Installs the lock tool's versions where they differ from the resolution, so that the tested versions are the
 * committed ones.
 */
async function syncWithLockfile(
  resolver: UpgradeResolver,
  venv: Venv,
  installOverrides: InstallOverrides,
  { pip, resolution, versionChanges }: ResolvedUpgrade,
  lockedVersions: Record<string, string>,
): Promise<{ ok: true; moves: VersionChange[] } | UpgradeFailure> {
  const differsFromResolution = ([name, version]: [string, string]): boolean =>
    (resolution.versions[name] ?? version) !== version;
  if (!Object.entries(lockedVersions).some(differsFromResolution)) return { ok: true, moves: [...versionChanges] };
  const resolverInput = replaceSpecifiers(resolver.resolverInput, ({ url }) => (url ? undefined : ""));
  const requirements = [...resolverInput.requirements, ...toPinnedRequirements(resolver.requestedVersions)];
  const result = await pip.resolve({
    ...resolverInput,
    requirements,
    constraints: toPinnedRequirements({ ...resolution.versions, ...lockedVersions }),
  });
  if (!result.ok) {
    const message = `The updated lockfile cannot be installed: ${summarizeUvError(result.detail)}`;
    return {
      ok: false,
      reason: "conflict",
      message,
      next: "Update the lockfile, commit it and try again.",
      detail: result.detail,
      moves: [...versionChanges],
    };
  }
  const installResult = await installResolution(venv, result, installOverrides);
  return installResult.ok
    ? { ok: true, moves: resolver.getVersionChanges(result) }
    : resolver.createFailure(installResult);
}
