import { createRequirement } from "../../project/requirements/requirement.js";
import { getReleaseSegments } from "../../project/requirements/versions.js";
import { findLatestReleases } from "../resolution/latest-versions.js";
import type { UvPip } from "../uv/uv-pip.js";

/**
 * A final release of `name` near the middle of those strictly between `lower` and `upper` that support the interpreter.
 * uv cannot list versions, so this halves the first release segment in which the oldest and the newest differ.
 */
export async function findMiddleVersion(
  pip: UvPip,
  name: string,
  [lower, upper]: readonly [string, string],
): Promise<string | undefined> {
  const findVersion = async (upperBound: string, resolution: "lowest" | "highest"): Promise<string | undefined> => {
    const requirement = createRequirement(name, `>${lower},<${upperBound}`.replace(/\+[^,]*/g, ""));
    const flags = ["--prerelease=disallow", `--resolution=${resolution}`];
    return (await findLatestReleases(pip, [requirement], flags))[name]?.version;
  };
  const [oldest, newest] = await Promise.all([findVersion(upper, "lowest"), findVersion(upper, "highest")]);
  if (!oldest || !newest) return undefined;
  const [oldestSegments, newestSegments] = [getReleaseSegments(oldest), getReleaseSegments(newest)];
  const index = newestSegments.findIndex((segment, position) => segment > (oldestSegments[position] ?? 0));
  if (index === -1 || newest.includes("!")) return newest;
  const middleSegment = Math.floor(((oldestSegments[index] ?? 0) + (newestSegments[index] ?? 0)) / 2);
  return (await findVersion([...newestSegments.slice(0, index), middleSegment + 1].join("."), "highest")) ?? newest;
}
