import type { Project, Requirement } from "../../project/types.js";
import { normalizeName } from "../../project/requirements/package-name.js";
import { UptrialError } from "../../system/errors.js";
import { formatList } from "../../system/text-format.js";
import { findCurrentVersions, getStatedVersions, resolveWithoutBuilding } from "../outdated.js";
import { toPinnedRequirements } from "../resolution/baseline-resolution.js";
import { createRequirement } from "../../project/requirements/requirement.js";
import type { Interpreter } from "../types.js";
import { expandIndexVariables, listLockOnlyIndexes, PYPI_URL_PATTERN } from "../uv/indexes.js";
import { findUnsatisfied } from "../uv/uv-errors.js";
import { UvPip } from "../uv/uv-pip.js";

/** What may be sent to the advisory service. */
export interface AdvisoryQuery {
  versions: Record<string, string>;
  /** True if a package comes from one of the user's own indexes, so that its name may be private. */
  needsConfirmation: boolean;
  /** Messages about the packages that are not checked. */
  notes: string[];
}

/** Selects the direct and transitive dependencies to check. Sends nothing to the advisory service. */
export async function prepareAdvisoryQuery(project: Project, interpreter: Interpreter): Promise<AdvisoryQuery> {
  const [pip, directVersions, resolvedVersions] = await Promise.all([
    UvPip.open(project, interpreter),
    findCurrentVersions(project, interpreter),
    project.locks.length > 0
      ? getStatedVersions(project, interpreter.version)
      : resolveWithoutBuilding(project, interpreter),
  ]);
  const allVersions = { ...resolvedVersions, ...getStatedVersions(project, interpreter.version), ...directVersions };
  const [indexUrls, projectHosts] = await Promise.all([
    findIndexUrls(pip, toPinnedRequirements(allVersions)),
    listProjectIndexHosts(project, interpreter),
  ]);
  const isProjectIndex = (url: string): boolean => !/^https?:/.test(url) || projectHosts.includes(getHost(url));
  const isWithheld = (name: string): boolean =>
    isProjectIndex(indexUrls.get(name) ?? "") ||
    project.locks.some(({ entries }) =>
      entries.some((entry) => entry.name === name && entry.registry && projectHosts.includes(getHost(entry.registry))),
    );
  const { withheld = [], sent = [] } = Object.groupBy(Object.entries(allVersions), ([name]) =>
    isWithheld(name) ? "withheld" : "sent",
  );
  const withheldNote = `Not checked for advisories, because they come from an index that the project names, or from an unknown source: ${formatList(
    withheld.map(([name]) => name),
    20,
  )}.`;
  if (withheld.length > 0 && sent.length === 0)
    throw new UptrialError("usage", withheldNote, "Check them with the advisory service of that index.");
  return {
    versions: Object.fromEntries(sent),
    needsConfirmation: sent.some(([name]) => !PYPI_URL_PATTERN.test(indexUrls.get(name) ?? "")),
    notes: [
      withheld.length > 0 && withheldNote,
      !resolvedVersions &&
        "Unpinned transitive dependencies were not checked for advisories: the project does not resolve without building a package.",
    ].filter((note) => note !== false),
  };
}

/** The hosts of the indexes that the project names, other than the public one. */
async function listProjectIndexHosts(project: Project, interpreter: Interpreter): Promise<string[]> {
  const declaredIndexes = project.indexes.map(expandIndexVariables);
  const lockHosts = listLockOnlyIndexes(project, declaredIndexes).map(({ url }) => getHost(url));
  // A lockfile also records the user's own default index, which is the one that serves pip without the project's settings.
  const userIndexUrls = await findIndexUrls(
    await UvPip.open({ ...project, indexes: [], sources: [], locks: [] }, interpreter),
    lockHosts.length > 0 ? [createRequirement("pip")] : [],
  );
  return [
    ...declaredIndexes.filter(({ url }) => !PYPI_URL_PATTERN.test(url)).map(({ url }) => getHost(url)),
    ...lockHosts.filter((host) => host !== getHost(userIndexUrls.get("pip") ?? "")),
  ];
}

/** The URL of the index that serves each requirement. Unsatisfiable requirements are omitted. */
async function findIndexUrls(pip: UvPip, requirements: readonly Requirement[]): Promise<Map<string, string>> {
  if (requirements.length === 0) return new Map();
  const result = await pip.compile({ requirements, flags: ["--no-deps", "--no-annotate", "--emit-index-annotation"] });
  if (!result.ok) {
    const unsatisfiedNames = findUnsatisfied(result.detail, requirements);
    return findIndexUrls(
      pip,
      requirements.filter(({ name }) => !unsatisfiedNames.includes(name)),
    );
  }
  const matches = result.stdout.matchAll(/^([\w.-]+)==\S+\s+# from (\S+)/gm);
  return new Map(Array.from(matches, ([, name = "", url = ""]) => [normalizeName(name), url]));
}

function getHost(url: string): string {
  return URL.parse(url)?.host ?? url;
}
