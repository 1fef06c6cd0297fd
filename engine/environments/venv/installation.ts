import * as z from "zod";
import type { Requirement } from "../../project/types.js";
import { createRequirement } from "../../project/requirements/requirement.js";
import { satisfiesSpecifier } from "../../project/requirements/versions.js";
import { toPinnedRequirements } from "../resolution/baseline-resolution.js";
import type { UvPipFailure, Resolution } from "../uv/uv-pip.js";
import { listPytestConstraints } from "../resolution/pytest-compatibility.js";
import { summarizeUvError, listMissingPackages, findFailedBuildPackage } from "../uv/uv-errors.js";
import type { Venv } from "./venv.js";

/** Official binary distributions of the same code, for a machine without the C headers. */
const BINARY_ALTERNATIVES: Record<string, string> = { psycopg2: "psycopg2-binary" };
/** The last release that has `pkg_resources` and does not warn about it. */
const SEED_SETUPTOOLS_VERSIONS = { "<3.9": "75.3.2", ">=3.9": "79.0.1" };
/** The last version that does not expose its vendored pytest plugin. */
const SETUPTOOLS_FOR_OLD_PYTEST = "70.3.0";

/** The differences between an environment and its resolution. */
export const installOverridesSchema = z.object({
  /** The error summary of each package that failed to build. */
  unbuilt: z.record(z.string(), z.string()),
  /** Whether setuptools is added, as older virtual environments had it. */
  seeded: z.boolean(),
});
export type InstallOverrides = z.infer<typeof installOverridesSchema>;

/**
 * Installs `resolution`. A package that fails to build is omitted if `isOptional` returns true, and recorded in the
 * result.
 */
export async function installResolution(
  venv: Venv,
  resolution: Resolution,
  installOverrides: InstallOverrides,
  isOptional: (name: string) => boolean = () => false,
): Promise<({ ok: true } & InstallOverrides) | UvPipFailure> {
  const failure = await venv.sync(
    listInstallRequirements(resolution, installOverrides, venv.context.interpreter.version),
  );
  if (!failure) return { ...installOverrides, ok: true };
  if (installOverrides.seeded && listMissingPackages(failure.detail).includes("setuptools")) {
    return installResolution(venv, resolution, { ...installOverrides, seeded: false }, isOptional);
  }
  const name = findFailedBuildPackage(failure.detail);
  if (!name || name in installOverrides.unbuilt || !(name in BINARY_ALTERNATIVES || isOptional(name))) return failure;
  const buildErrors = { ...installOverrides.unbuilt, [name]: summarizeUvError(failure.detail) };
  return installResolution(venv, resolution, { ...installOverrides, unbuilt: buildErrors }, isOptional);
}

export function formatInstallOverrides({ unbuilt: buildErrors }: InstallOverrides): string[] {
  return Object.entries(buildErrors).map(([name, errorSummary]) =>
    name in BINARY_ALTERNATIVES
      ? `${name} failed to build, so ${BINARY_ALTERNATIVES[name]} was installed instead.`
      : `Skipped ${name}. ${errorSummary}`,
  );
}

/** `names` and their transitive dependencies. */
export function getDependencyClosure(names: readonly string[], { parents }: Resolution): Set<string> {
  const closure = new Set(names);
  for (const name of closure) {
    for (const [child, parentNames] of Object.entries(parents)) if (parentNames.includes(name)) closure.add(child);
  }
  return closure;
}

function listInstallRequirements(
  { versions, urls }: Resolution,
  { unbuilt: buildErrors, seeded: shouldSeedSetuptools }: InstallOverrides,
  pythonVersion: string,
): Requirement[] {
  const [, latestSeedVersion = ""] =
    Object.entries(SEED_SETUPTOOLS_VERSIONS).find(([range]) => satisfiesSpecifier(range, pythonVersion)) ?? [];
  const hasUpperBound = listPytestConstraints(versions.pytest).some(({ name }) => name === "setuptools");
  const seedVersion = hasUpperBound ? SETUPTOOLS_FOR_OLD_PYTEST : latestSeedVersion;
  const requirements = [
    ...toPinnedRequirements(
      shouldSeedSetuptools && !urls.setuptools ? { setuptools: seedVersion, ...versions } : versions,
    ),
    ...Object.entries(urls).map(([name, url]) => ({ ...createRequirement(name), url })),
  ];
  return requirements.flatMap((requirement) => {
    if (!(requirement.name in buildErrors)) return [requirement];
    const name = BINARY_ALTERNATIVES[requirement.name];
    return name && !(name in versions) ? [{ ...requirement, name }] : [];
  });
}
