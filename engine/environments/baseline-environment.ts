import path from "node:path";
import * as z from "zod";
import type { Project } from "../project/types.js";
import { normalizeName } from "../project/requirements/package-name.js";
import { satisfiesSpecifier, truncateVersion } from "../project/requirements/versions.js";
import { tryRunGit } from "../system/git/git.js";
import { formatList } from "../system/text-format.js";
import { addUndeclaredPackages, ensureCompatibleTestTools } from "./resolution/baseline-additions.js";
import { buildLocalPackages, getFallbackImportPaths, type BuildResult } from "./venv/editable-installs.js";
import {
  baselineResolutionSchema,
  resolveBaseline,
  type BaselineResolution,
  type BaselineResolutionOptions,
} from "./resolution/baseline-resolution.js";
import {
  getDependencyClosure,
  installOverridesSchema,
  formatInstallOverrides,
  installResolution,
  type InstallOverrides,
} from "./venv/installation.js";
import type { Environment, UpgradeTarget } from "./types.js";
import { findLatestVersion } from "./resolution/latest-versions.js";
import { findProjectEnvironment } from "./interpreters/project-venv.js";
import { findWheelHint } from "./interpreters/wheel-hint.js";
import { UvPip, type UvPipFailure } from "./uv/uv-pip.js";
import { getWheelAvailabilityDate } from "./interpreters/discovery.js";
import { buildResolverInput, withBuildMetadata } from "./resolution/resolver-input.js";
import { getStatedVersions } from "./outdated.js";
import { selectGroups } from "./resolution/group-selection.js";
import { getBuildPolicy, getResolutionCacheEntry, type EnvironmentContext } from "./environment-context.js";
import { summarizeUvError, listMissingPackages, findFailedBuildPackage } from "./uv/uv-errors.js";
import { Venv } from "./venv/venv.js";

export interface BaselineEnvironmentOptions {
  /** An ISO date. Unpinned versions are resolved as of this date. */
  asOf: string;
  /** True if the user specified `asOf`, which then takes precedence over the project's virtual environment. */
  isAsOfExplicit: boolean;
  from: readonly UpgradeTarget[];
  /** Versions that Uptrial committed after `asOf`. They take precedence over that date. */
  upgradedVersions?: Record<string, string>;
  versionOverrides?: BaselineResolutionOptions["versionOverrides"];
  /** The packages that the test command requires. Missing ones are added without changing other versions. */
  tools: readonly string[];
}

export interface BaselineEnvironment {
  ok: true;
  environment: Environment;
  notes: string[];
  asOf: string;
  /** The packages whose current version the user specified. */
  explicitNames: string[];
  current: BaselineResolution;
  installOverrides: InstallOverrides;
  buildResults: BuildResult[];
}

export interface InstallFailure {
  ok: false;
  reason: "install_failed";
  message: string;
  detail: string;
}

const installOutcomeSchema = z.object({ current: baselineResolutionSchema, departures: installOverridesSchema });
type InstallOutcome = z.infer<typeof installOutcomeSchema>;

/** Creates the environment with the project's current versions. */
export async function prepareBaselineEnvironment(
  context: EnvironmentContext,
  options: BaselineEnvironmentOptions,
): Promise<BaselineEnvironment | InstallFailure> {
  const { project, interpreter } = context;
  const pip = await UvPip.open(project, interpreter, context.signal, context.originalProject, getBuildPolicy(context));
  const userEnvironment = options.isAsOfExplicit
    ? undefined
    : await findProjectEnvironment(context.originalProject, interpreter);
  const fromVersions = Object.fromEntries(
    options.from.flatMap(({ name, version }) => (version ? [[normalizeName(name), version]] : [])),
  );
  const resolutionOptions: BaselineResolutionOptions = {
    asOf: options.asOf,
    from: fromVersions,
    tools: options.tools.map(normalizeName),
    userEnvironment,
    upgradedVersions: options.upgradedVersions,
    versionOverrides: options.versionOverrides,
  };
  const { required, optional } = selectGroups(project, userEnvironment);
  const { localPackages, externalPaths } = buildResolverInput(project, [...required, ...optional], interpreter.version);

  const venv = await Venv.open(context, pip, options.asOf);
  const buildPromise = buildLocalPackages(venv, localPackages);
  // The build runs concurrently with the resolver, unless the dependencies are dynamic and only known after it.
  const builtProject = localPackages.some(({ dynamic, installable }) => dynamic && installable)
    ? withBuildMetadata(project, await buildPromise)
    : project;
  const [installResult, buildResults] = await awaitBoth(
    installBaseline({ venv, pip, project: builtProject, resolutionOptions, buildPromise }, options.isAsOfExplicit),
    buildPromise,
  );
  if (!installResult.ok) {
    await venv.finalize();
    for (const name of listMissingPackages(installResult.detail).filter((packageName) => packageName in fromVersions))
      await findLatestVersion(pip, name, `==${fromVersions[name]}`);
    const message = `The project could not be installed with its current versions on ${formatPythonVersion(context)}: ${summarizeUvError(installResult.detail)}`;
    const wheelHint = await findWheelHint(pip, installResult.detail);
    return {
      ok: false,
      reason: "install_failed",
      message: wheelHint ? `${message.replace(/\.?$/, ".")} ${wheelHint}` : message,
      detail: installResult.detail,
    };
  }

  const { current: baselineResolution, departures: installOverrides } = installResult;
  const notes = [
    ...project.notes,
    ...baselineResolution.notes,
    ...formatInstallOverrides(installOverrides),
    ...(externalPaths.length > 0
      ? [`Skipped ${formatList([...new Set(externalPaths)])}, which the repository does not contain.`]
      : []),
    ...buildResults.flatMap(({ folder: directory, failure }) =>
      failure
        ? `${directory || "The project"} failed to build, so its directory is on the import path instead: ${failure}`
        : [],
    ),
  ];
  const environment = await venv.finalize(getFallbackImportPaths(project.root, buildResults));
  return {
    ok: true,
    environment,
    notes,
    asOf: options.asOf,
    explicitNames: Object.keys(fromVersions),
    current: baselineResolution,
    installOverrides,
    buildResults,
  };
}

interface InstallJob {
  venv: Venv;
  pip: UvPip;
  project: Project;
  resolutionOptions: BaselineResolutionOptions;
  buildPromise: Promise<unknown>;
}

async function installBaseline(
  job: InstallJob,
  isAsOfExplicit: boolean,
): Promise<({ ok: true } & InstallOutcome) | UvPipFailure> {
  const { venv, pip, resolutionOptions } = job;
  const cacheEntry = getResolutionCacheEntry(venv.context, installOutcomeSchema, pip.indexes.key, resolutionOptions);
  const cached = await cacheEntry.read();
  if (cached) {
    await job.buildPromise;
    if ((await installResolution(venv, cached.current.resolution, cached.departures)).ok)
      return { ok: true, ...cached };
  }
  const firstResult = await resolveAndInstall(job);
  const fallbackDate = getFallbackDate(pip.interpreter.version);
  const shouldRetry =
    !firstResult.ok &&
    !isAsOfExplicit &&
    Date.parse(resolutionOptions.asOf) < Date.parse(fallbackDate) &&
    canFallbackDateHelp(job, firstResult);
  const finalResult = shouldRetry
    ? await resolveAndInstall({ ...job, resolutionOptions: { ...resolutionOptions, asOf: fallbackDate } })
    : firstResult;
  if (!finalResult.ok) return firstResult;
  if (finalResult.isCacheable) await cacheEntry.write(finalResult);
  return finalResult;
}

/** Six months after `getWheelAvailabilityDate`, when the remaining packages had wheels too. */
function getFallbackDate(pythonVersion: string): string {
  return new Date(Date.parse(getWheelAvailabilityDate(pythonVersion)) + 182 * 86_400_000).toISOString();
}

/** An unpinned version that predates the interpreter may not build on it. */
function canFallbackDateHelp({ project, pip }: InstallJob, { detail }: UvPipFailure): boolean {
  const name = findFailedBuildPackage(detail);
  return name ? !(name in getStatedVersions(project, pip.interpreter.version)) : detail.includes("Python");
}

/** Also names the project's declared Python if it differs, because old pins rarely build on another version. */
function formatPythonVersion({ project, interpreter: { version } }: EnvironmentContext): string {
  const versionDeclaration = project.pythonConstraints.find(({ specifierText }) => specifierText?.dialect === "bare");
  const isDifferentMinor =
    versionDeclaration?.specifierText &&
    !satisfiesSpecifier(`==${truncateVersion(versionDeclaration.specifierText.text, 2)}.*`, version);
  return `Python ${version}${isDifferentMinor ? ` (${versionDeclaration.path} names ${versionDeclaration.specifierText?.text})` : ""}`;
}

async function resolveAndInstall(
  job: InstallJob,
): Promise<({ ok: true; isCacheable: boolean } & InstallOutcome) | UvPipFailure> {
  const { venv, pip, project, resolutionOptions } = job;
  const resolved = await resolveBaseline(pip, project, resolutionOptions);
  if (!resolved.ok) return resolved;
  const shouldSeedSetuptools = await needsSetuptools(project, pip, resolved.current);
  const { requirements } = buildResolverInput(
    project,
    selectGroups(project, resolutionOptions.userEnvironment).required,
    pip.interpreter.version,
  );
  const requiredNames = getDependencyClosure(
    [...requirements.map(({ name }) => name), ...resolved.current.tools],
    resolved.current.resolution,
  );
  await job.buildPromise;
  const installResult = await installResolution(
    venv,
    resolved.current.resolution,
    { unbuilt: {}, seeded: shouldSeedSetuptools },
    (name) => !requiredNames.has(name),
  );
  if (!installResult.ok) return installResult;
  let outcome: InstallOutcome = { current: resolved.current, departures: installOverridesSchema.parse(installResult) };
  const context = { pip, project, options: resolutionOptions, sitePackages: venv.layout.sitePackages };
  for (const amendResolution of [ensureCompatibleTestTools, addUndeclaredPackages]) {
    const baselineResolution = await amendResolution(context, outcome.current);
    if (baselineResolution === outcome.current) continue;
    const amended = await installResolution(
      venv,
      baselineResolution.resolution,
      outcome.departures,
      (name) => !requiredNames.has(name),
    );
    if (!amended.ok) return amended;
    outcome = {
      current: baselineResolutionSchema.parse(baselineResolution),
      departures: installOverridesSchema.parse(amended),
    };
  }
  return { ok: true, isCacheable: resolved.isCacheable, ...outcome };
}

/**
 * Before Python 3.12, every virtual environment except uv's included setuptools, and much code imports it undeclared.
 */
async function needsSetuptools(
  { root, folder: directory, locks }: Project,
  { interpreter }: UvPip,
  baselineResolution: BaselineResolution,
): Promise<boolean> {
  if (locks[0]?.tool === "uv") return false;
  if (satisfiesSpecifier("<3.12", interpreter.version)) return true;
  // Seeding would mask an upgrade that removes setuptools as a transitive dependency.
  if ("setuptools" in baselineResolution.resolution.versions) return false;
  const args = ["grep", "-q", "-E", "(import|from) +(pkg_resources|distutils)", "--", "*.py", ":!setup.py"];
  return (await tryRunGit(path.join(root, directory), args)).exitCode === 0;
}

/** Waits for both even when one fails, so that no process outlives the call. */
async function awaitBoth<A, B>(a: Promise<A>, b: Promise<B>): Promise<[A, B]> {
  await Promise.allSettled([a, b]);
  return [await a, await b];
}
