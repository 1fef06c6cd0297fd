import { createRequirement } from "../../project/requirements/requirement.js";
import { getReleaseSegments } from "../../project/requirements/versions.js";
import { listFailedBuilds } from "../uv/uv-errors.js";
import type { UvPip } from "../uv/uv-pip.js";

const MIN_PYTHON_MINOR_VERSION = 8;

/**
 * Returns a sentence that names the latest older Python with a wheel of the release whose build failed in `detail`.
 * Undefined if there is none, or if the interpreter has a wheel too.
 */
export async function findWheelHint(pip: UvPip, detail: string): Promise<string | undefined> {
  const { name, version } = listFailedBuilds(detail).find((build) => build.version !== undefined) ?? {};
  if (!name) return undefined;
  const [, currentMinor = 0] = getReleaseSegments(pip.interpreter.version);
  for (let minor = currentMinor; minor >= MIN_PYTHON_MINOR_VERSION; minor--) {
    const { ok } = await pip.compile({
      requirements: [createRequirement(name, `==${version}`)],
      flags: ["--no-deps", "--no-build", `--python-version=3.${minor}.99`],
    });
    if (ok)
      return minor < currentMinor
        ? `${name} ${version} has a wheel for Python 3.${minor}, and needs no build there.`
        : undefined;
  }
  return undefined;
}
