import { createRequirement } from "../../project/requirements/requirement.js";
import { findLatestReleases } from "../resolution/latest-versions.js";
import type { UvPip } from "../uv/uv-pip.js";
import { findAdvisories, getFixingVersion, type Advisory } from "./advisories.js";

/** The version that fixes one advisory may be affected by another. */
const MAX_QUERY_COUNT = 5;

export interface SecurityFix {
  name: string;
  from: string;
  /** The lowest release that has every available fix and supports the interpreter, if there is one. */
  version: string | undefined;
  advisories: Advisory[];
}

/** The smallest upgrade of each of `currentVersions` that has an advisory. */
export async function findSecurityFixes(pip: UvPip, currentVersions: Record<string, string>): Promise<SecurityFix[]> {
  const currentAdvisories = await findAdvisories(currentVersions, pip.signal);
  const fixedVersions: Record<string, string> = {};
  let remainingAdvisories = currentAdvisories;
  for (let queryCount = 0; queryCount < MAX_QUERY_COUNT && remainingAdvisories.size > 0; queryCount++) {
    const requirements = [...remainingAdvisories].flatMap(([name, advisories]) => {
      const fixingVersion = getFixingVersion(advisories);
      return fixingVersion ? [createRequirement(name, `>=${fixingVersion}`)] : [];
    });
    const releases = await findLatestReleases(pip, requirements, ["--resolution=lowest"]);
    const versions = Object.fromEntries(Object.entries(releases).map(([name, { version }]) => [name, version]));
    Object.assign(fixedVersions, versions);
    remainingAdvisories = await findAdvisories(versions, pip.signal);
  }
  return [...currentAdvisories].map(([name, advisories]) => ({
    name,
    from: currentVersions[name] ?? "",
    version: fixedVersions[name],
    advisories,
  }));
}
