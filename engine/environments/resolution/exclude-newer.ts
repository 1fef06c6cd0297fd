import { getExactVersion } from "../../project/requirements/versions.js";
import type { UvPipResult, UvPip, UvPipRequest, Resolution } from "../uv/uv-pip.js";
import { getWheelAvailabilityDate } from "../interpreters/discovery.js";
import { parseDateExclusions, listUnavailablePackages, findFailedBuildPackage } from "../uv/uv-errors.js";

const MAX_ROUND_COUNT = 8;
/** An old pytest does not run on a later Python. */
const TEST_RUNNER_PACKAGES = ["pytest", "pluggy", "py", "iniconfig", "exceptiongroup", "tomli", "setuptools"];

export type DatedResolutionResult = UvPipResult<Resolution> & {
  /** True if later releases cannot change the result. */
  isCacheable?: boolean;
};

/** Resolves as of the date `asOf`. A package for which the date excludes every usable version is exempted from it. */
export async function resolveAsOf(
  pip: UvPip,
  request: UvPipRequest,
  asOf: string,
  tools: readonly string[] = [],
): Promise<DatedResolutionResult> {
  const { requirements, constraints = [], overrides = [], preferences = {} } = request;
  const pinned = [...requirements, ...constraints, ...overrides].filter(({ specifier }) => getExactVersion(specifier));
  const wheelDate = getWheelAvailabilityDate(pip.interpreter.version);
  // A plugin must be as recent as the pytest that loads it.
  const isPytestPinned = "pytest" in preferences || pinned.some(({ name }) => name === "pytest");
  const testRunnerNames = [...TEST_RUNNER_PACKAGES, ...(isPytestPinned ? [] : tools)];
  const cutoffByName = new Map<string, string>([
    ...testRunnerNames.filter(() => Date.parse(asOf) < Date.parse(wheelDate)).map((name) => [name, wheelDate] as const),
    ...[...pinned.map(({ name }) => name), ...Object.keys(preferences)].map((name) => [name, "false"] as const),
  ]);
  for (let round = 0; round < MAX_ROUND_COUNT; round++) {
    const exceptionFlags = [...cutoffByName].map(([name, date]) => `--exclude-newer-package=${name}=${date}`);
    const flags = [...(request.flags ?? []), `--exclude-newer=${asOf}`, ...exceptionFlags];
    const result = await pip.resolve({ ...request, flags });
    const { tooNewNames, undatedNames } = parseDateExclusions(result.stderr);
    // The cutoff also applies to the build requirements of a source distribution.
    const buildTools = !result.ok && findFailedBuildPackage(result.detail) ? ["setuptools", "wheel"] : [];
    const excludedNames = result.ok
      ? undatedNames
      : [...undatedNames, ...tooNewNames, ...listUnavailablePackages(result.detail), ...buildTools];
    const namesToExempt = excludedNames.filter((name) => cutoffByName.get(name) !== "false");
    if (namesToExempt.length === 0) return { ...result, isCacheable: round === 0 && Date.parse(asOf) < Date.now() };
    for (const name of namesToExempt) cutoffByName.set(name, "false");
  }
  return pip.resolve(request);
}
