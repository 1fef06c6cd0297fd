import { availableParallelism } from "node:os";
import pLimit from "p-limit";
import { createRequirement } from "../../project/requirements/requirement.js";
import { toPinnedRequirements } from "../resolution/baseline-resolution.js";
import { listMentionedPackages } from "../uv/uv-errors.js";
import type { Resolution, UvPip } from "../uv/uv-pip.js";

const NO_BUILD_FLAGS = ["--no-build"];

/**
 * For each of `targetVersions`, the other direct dependencies that it forces to a later version. A package that cannot
 * be resolved without a build is ignored.
 */
export async function findCoupledUpgrades(
  pip: UvPip,
  directVersions: Record<string, string>,
  targetVersions: Record<string, string>,
): Promise<Map<string, string[]>> {
  const [current, upgraded] = await Promise.all([
    resolveResolvableSubset(pip, directVersions),
    pip.resolve({ requirements: toPinnedRequirements(targetVersions), flags: NO_BUILD_FLAGS }),
  ]);
  if (!current) return new Map();
  const resolvedNames = Object.keys(directVersions).filter((name) => name in current.versions);
  // A package with no edge in either dependency graph constrains no other, and needs no resolution of its own.
  const connectedNames = new Set(
    [current, ...(upgraded.ok ? [upgraded] : [])]
      .flatMap(({ parents }) => Object.entries(parents))
      .flatMap(([name, parentNames]) => (parentNames.length > 0 ? [name, ...parentNames] : [])),
  );
  const targets = Object.entries(targetVersions).filter(([name]) => !upgraded.ok || connectedNames.has(name));
  const entries = await pLimit(availableParallelism()).map(targets, async ([name, version]) => {
    const otherNames = resolvedNames.filter((otherName) => otherName !== name);
    const result = await pip.resolve({
      requirements: [
        createRequirement(name, `==${version}`),
        ...otherNames.map((other) => createRequirement(other, `>=${current.versions[other]?.replace(/\+.*/, "")}`)),
      ],
      preferences: current.versions,
      flags: NO_BUILD_FLAGS,
    });
    const changedNames = otherNames.filter((other) => result.ok && result.versions[other] !== current.versions[other]);
    return [name, changedNames.sort()] as const;
  });
  return new Map(entries);
}

/** Resolves `versions` without the packages that make the resolution fail. */
async function resolveResolvableSubset(pip: UvPip, versions: Record<string, string>): Promise<Resolution | undefined> {
  for (let requirements = toPinnedRequirements(versions); requirements.length > 0;) {
    const result = await pip.resolve({ requirements, flags: NO_BUILD_FLAGS });
    if (result.ok) return result;
    const failedNames = listMentionedPackages(
      result.detail,
      requirements.map(({ name }) => name),
    );
    if (failedNames.length === 0) break;
    requirements = requirements.filter(({ name }) => !failedNames.includes(name));
  }
  return undefined;
}
