import { isMarkerTrue } from "../../project/requirements/markers.js";
import { satisfiesSpecifier } from "../../project/requirements/versions.js";
import type { Environment, VersionChange } from "../types.js";
import { findDistributionMetadata } from "../venv/distribution-metadata.js";

/**
 * Sets `requiredBy` on each change that was not requested: the changed packages whose requirements in the upgraded
 * `environment` exclude its old version, or need the added package.
 */
export async function addRequiredBy(
  versionChanges: readonly VersionChange[],
  { sitePackages, pythonVersion }: Environment,
): Promise<VersionChange[]> {
  if (versionChanges.every(({ why }) => why === "asked")) return [...versionChanges];
  const requirements: { dependent: string; name: string; specifier: string; needsExtra: boolean }[] = [];
  for (const { name: dependent } of versionChanges) {
    const { requires = [], extras = [] } = (await findDistributionMetadata(sitePackages, dependent)) ?? {};
    for (const { name, specifier, marker } of requires) {
      const needsExtra = !isMarkerTrue(marker, pythonVersion);
      if (name !== dependent && (!needsExtra || extras.some((extra) => isMarkerTrue(marker, pythonVersion, extra))))
        requirements.push({ dependent, name, specifier, needsExtra });
    }
  }
  return versionChanges.map((versionChange) => {
    const { name, from, to, why } = versionChange;
    if (why === "asked") return versionChange;
    const forcingRequirements = requirements.filter(
      ({ name: requiredName, specifier }) =>
        requiredName === name &&
        to !== null &&
        satisfiesSpecifier(specifier, to) &&
        (from === null || !satisfiesSpecifier(specifier, from)),
    );
    // The metadata does not record which extras are installed, so their requirements count only if no other one does.
    const unconditional = forcingRequirements.filter(({ needsExtra }) => !needsExtra);
    const causes = unconditional.length > 0 ? unconditional : forcingRequirements;
    return { ...versionChange, requiredBy: [...new Set(causes.map(({ dependent }) => dependent))].sort() };
  });
}
