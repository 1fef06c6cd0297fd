import { isMarkerTrue } from "../../project/requirements/markers.js";
import type { Requirement } from "../../project/types.js";
import { compareVersions } from "../../project/requirements/versions.js";
import { formatList } from "../../system/text-format.js";
import {
  toAdditionConstraints,
  toDependentUpgradeConstraint,
  getPinnedVersions,
  diffVersions,
  resolveTargetVersions,
} from "./upgrade-constraints.js";
import type { BaselineEnvironment } from "../baseline-environment.js";
import { explainConflict } from "./conflict.js";
import { toPinnedRequirements, getBaselineResolverInput } from "./baseline-resolution.js";
import { listBinaryPackages } from "../venv/wheel-availability.js";
import type { VersionChange, UpgradeTarget } from "../types.js";
import { resolutionSchema, type UvPipFailure, type UvPipResult, type UvPip, type Resolution } from "../uv/uv-pip.js";
import { getLockedVersions, replaceSpecifiers, withBuildMetadata, type ResolverInput } from "./resolver-input.js";
import { findLatestVersion } from "./latest-versions.js";
import { getResolutionCacheEntry, type EnvironmentContext } from "../environment-context.js";
import { resolveMinimalUpgrade } from "./minimal-upgrade.js";
import {
  summarizeUvError,
  listMentionedPackages,
  listMissingPackages,
  findFailedBuildPackage,
} from "../uv/uv-errors.js";
import type { NextStep } from "../../system/next-actions.js";

/** A package with this much compiled code takes minutes to build, if it builds at all. */
const LARGE_BINARY_THRESHOLD_BYTES = 3_000_000;

/** uv's own cache lifetime for responses from the public index. */
const INDEX_CACHE_TTL_SECONDS = 600;

export interface UpgradeFailure {
  ok: false;
  reason: "conflict" | "same_release" | "install_failed";
  message: string;
  next: NextStep;
  detail: string;
  moves: VersionChange[];
}

interface UpgradeRequest {
  targets: readonly UpgradeTarget[];
  dependentUpgrades: readonly UpgradeTarget[];
  add: readonly Requirement[];
}

/** Resolves a trial's requested upgrades against its baseline environment. */
export class UpgradeResolver {
  /** Other dependencies that failed to build from source, and are therefore restricted to wheels. */
  readonly buildFailureNames = new Set<string>();
  private readonly currentVersions: Record<string, string>;

  private constructor(
    private readonly context: EnvironmentContext,
    private readonly pip: UvPip,
    private readonly baseline: BaselineEnvironment,
    private readonly request: UpgradeRequest,
    private readonly knownVersions: Record<string, string>,
    readonly requestedVersions: Record<string, string>,
    readonly replacements: Record<string, string>,
  ) {
    const requestedEntries = Object.keys(requestedVersions).flatMap((name) =>
      knownVersions[name] ? [[name, knownVersions[name]] as const] : [],
    );
    this.currentVersions = { ...Object.fromEntries(requestedEntries), ...baseline.current.resolution.versions };
  }

  static async open(
    context: EnvironmentContext,
    pip: UvPip,
    baseline: BaselineEnvironment,
    request: UpgradeRequest,
  ): Promise<UpgradeResolver> {
    const { project, interpreter } = context;
    const knownVersions = {
      ...getPinnedVersions(project, (marker) => isMarkerTrue(marker, interpreter.version)),
      ...getLockedVersions(project, interpreter.version),
      ...baseline.environment.freeze,
      ...baseline.current.resolution.versions,
    };
    const { versions, replacements } = await context.resolutionCache.getOrCompute(
      ["targets", interpreter.version, request.targets, baseline.current.resolution.versions],
      () => resolveTargetVersions(pip, project, request.targets, knownVersions),
    );
    return new UpgradeResolver(context, pip, baseline, request, knownVersions, versions, replacements);
  }

  get isPythonUpgrade(): boolean {
    return this.context.interpreter.version !== this.baseline.environment.pythonVersion;
  }

  /** The baseline's resolver input, without the pins of its transitive dependencies. */
  get resolverInput(): ResolverInput {
    const { current: baselineResolution, buildResults } = this.baseline;
    const { urls, parents } = baselineResolution.resolution;
    const baselineInput = getBaselineResolverInput(
      withBuildMetadata(this.context.project, buildResults),
      baselineResolution,
      this.context.interpreter.version,
    );
    // As in the baseline, a version that the user specified takes precedence over the manifests.
    const resolverInput = replaceSpecifiers(baselineInput, ({ name }) =>
      this.baseline.explicitNames.includes(name) ? "" : undefined,
    );
    const requirements = resolverInput.requirements
      .filter(({ name, indirect }) => !(indirect && parents[name]?.length) && !(name in this.replacements))
      .map((requirement) =>
        requirement.url && !requirement.url.startsWith("file:")
          ? { ...requirement, url: urls[requirement.name] ?? requirement.url }
          : requirement,
      );
    return {
      ...resolverInput,
      requirements: [...requirements, ...this.request.add.map((requirement) => ({ ...requirement, specifier: "" }))],
    };
  }

  async resolve(): Promise<({ ok: true } & Resolution) | UpgradeFailure> {
    const { context, pip, baseline, request } = this;
    const unchangedEntries = Object.entries(this.requestedVersions).filter(
      ([name, to]) => this.currentVersions[name] && compareVersions(this.currentVersions[name], to) === 0,
    );
    if (
      request.targets.length > 0 &&
      unchangedEntries.length === request.targets.length &&
      !this.isPythonUpgrade &&
      request.dependentUpgrades.length === 0
    ) {
      const message = `The project already uses ${formatList(unchangedEntries.map((nameAndVersion) => nameAndVersion.join(" ")))}.`;
      const next: NextStep = { code: "chooseLaterVersion" };
      return { ok: false, reason: "same_release", message, next, detail: "", moves: [] };
    }
    const { versions: baselineVersions } = baseline.current.resolution;
    const upgradeConstraints = [
      ...toPinnedRequirements(this.requestedVersions),
      ...request.dependentUpgrades.map((dependentUpgrade) =>
        toDependentUpgradeConstraint(dependentUpgrade, this.knownVersions),
      ),
      ...request.add
        .filter(({ name }) => !(name in this.requestedVersions))
        .flatMap((requirement) => toAdditionConstraints(requirement, baselineVersions)),
    ];
    const { resolverInput } = this;
    const mayLackWheels = this.isPythonUpgrade || this.buildFailureNames.size > 0;
    const cacheEntry = getResolutionCacheEntry(
      context,
      resolutionSchema,
      pip.indexes.key,
      resolverInput,
      baselineVersions,
      upgradeConstraints,
      [...this.buildFailureNames],
    );
    const cached = await cacheEntry.read();
    if (cached) return { ok: true, ...cached };

    const resolveWithWheels = async (preferredNames: readonly string[]): Promise<UvPipResult<Resolution>> => {
      const listWheelOnlyPackages = async (): Promise<string[]> => [
        ...(await listBinaryPackages(baseline.environment, LARGE_BINARY_THRESHOLD_BYTES)),
        ...this.buildFailureNames,
        ...preferredNames,
      ];
      const attemptResult = await resolveMinimalUpgrade(pip, {
        resolverInput,
        currentVersions: baselineVersions,
        upgradeConstraints,
        preferences: this.knownVersions,
        listWheelOnlyPackages,
        mayLackWheels,
        solutions: context.resolutionCache.getSolutions(baselineVersions),
      });
      if (attemptResult.ok || preferredNames.length === 0) return attemptResult;
      // A small package may still be built from source, if no version with a wheel resolves.
      const failedNames = listMentionedPackages(attemptResult.detail, preferredNames);
      return resolveWithWheels(
        failedNames.length > 0 ? preferredNames.filter((name) => !failedNames.includes(name)) : [],
      );
    };
    const result = await resolveWithWheels(
      this.isPythonUpgrade ? await listBinaryPackages(baseline.environment, 0) : [],
    );
    if (!result.ok) return this.createFailure(result, upgradeConstraints);
    const { versions, urls, parents } = result;
    // If every new version was requested explicitly, later releases cannot change the result.
    const isFullyPinned = this.getVersionChanges(result).every(({ why, to }) => why === "asked" || to === null);
    await cacheEntry.write({ versions, urls, parents }, isFullyPinned ? undefined : INDEX_CACHE_TTL_SECONDS);
    return { ok: true, versions, urls, parents };
  }

  getVersionChanges(resolution: Resolution): VersionChange[] {
    const dependentNames = this.request.dependentUpgrades.map(
      (dependentUpgrade) => toDependentUpgradeConstraint(dependentUpgrade, this.knownVersions).name,
    );
    return diffVersions(this.currentVersions, resolution, (name) =>
      name in this.requestedVersions ? "asked" : dependentNames.includes(name) ? "companion" : "required",
    );
  }

  /** Converts a failed resolution or installation to an `UpgradeFailure`. */
  async createFailure(
    { detail }: UvPipFailure,
    upgradeConstraints: readonly Requirement[] = [],
  ): Promise<UpgradeFailure> {
    const versionChanges = Object.entries(this.requestedVersions).map(([name, to]): VersionChange => ({
      name,
      from: this.currentVersions[name] ?? null,
      to,
      why: "asked",
    }));
    if (findFailedBuildPackage(detail) || !/No solution found/.test(detail)) {
      const message = `The upgrade could not be installed: ${summarizeUvError(detail)}`;
      const next = "Install its build dependencies, or specify a version that has a wheel for this Python.";
      return { ok: false, reason: "install_failed", message, next, detail, moves: versionChanges };
    }
    for (const name of listMissingPackages(detail).filter((packageName) => packageName in this.requestedVersions)) {
      await findLatestVersion(this.pip, name, `==${this.requestedVersions[name]}`);
    }
    const explanation = await explainConflict(
      detail,
      upgradeConstraints,
      this.baseline.environment,
      this.context.interpreter.version,
    );
    return { ok: false, reason: "conflict", ...explanation, detail, moves: versionChanges };
  }
}
