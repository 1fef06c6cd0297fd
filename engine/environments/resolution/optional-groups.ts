import type { Project } from "../../project/types.js";
import { formatList } from "../../system/text-format.js";
import type { DatedResolutionResult } from "./exclude-newer.js";
import type { PackageGroup } from "./resolver-input.js";
import { formatGroupLabel, type GroupSelection } from "./group-selection.js";
import { summarizeUvError, listMentionedPackages } from "../uv/uv-errors.js";

const MAX_OMITTED_REQUIREMENT_COUNT = 4;

/** The included groups by id, each with the package names that were omitted from it. */
type OmittedNamesByGroup = Record<string, string[]>;

interface GroupResolution {
  result: DatedResolutionResult;
  parts: OmittedNamesByGroup;
  failedGroupIds: string[];
  notes: string[];
}

/** Resolves all the selected groups. If that fails and `canOmitOptional`, adds the optional groups one at a time. */
export async function resolveGroups(
  project: Project,
  { required, optional, oversized }: GroupSelection,
  resolve: (omittedNamesByGroup: OmittedNamesByGroup) => Promise<DatedResolutionResult>,
  canOmitOptional = true,
): Promise<GroupResolution> {
  async function resolveEntireGroups(groups: PackageGroup[]): Promise<GroupResolution> {
    const omittedNamesByGroup = Object.fromEntries(groups.map(({ id }) => [id, []]));
    const notes = oversized.map(
      (packageGroup) => `Skipped ${formatGroupLabel(packageGroup, project)}, whose packages are very large.`,
    );
    return { result: await resolve(omittedNamesByGroup), parts: omittedNamesByGroup, failedGroupIds: [], notes };
  }

  const fullResolution = await resolveEntireGroups([...required, ...optional]);
  if (fullResolution.result.ok || !canOmitOptional || optional.length === 0) return fullResolution;
  const groupResolution = await resolveEntireGroups(required);
  for (const packageGroup of groupResolution.result.ok ? optional : []) {
    const { result, omittedNames, errorSummary } = await resolveOptionalGroup(packageGroup, (names) =>
      resolve({ ...groupResolution.parts, [packageGroup.id]: names }),
    );
    const label = [...(result.ok ? [formatList(omittedNames)] : []), formatGroupLabel(packageGroup, project)].join(
      " of ",
    );
    if (errorSummary) groupResolution.notes.push(`Skipped ${label}, which could not be installed: ${errorSummary}`);
    if (result.ok)
      Object.assign(groupResolution, {
        result,
        parts: { ...groupResolution.parts, [packageGroup.id]: omittedNames },
      });
    else groupResolution.failedGroupIds.push(packageGroup.id);
  }
  return groupResolution;
}

/**
 * A feature group is included entirely or not at all. From any other group, only conflicting requirements are omitted.
 */
async function resolveOptionalGroup(
  { group, category }: GroupSelection["optional"][number],
  resolve: (omittedNames: string[]) => Promise<DatedResolutionResult>,
): Promise<{ result: DatedResolutionResult; omittedNames: string[]; errorSummary?: string }> {
  const omittedNames: string[] = [];
  let errorSummary: string | undefined;
  for (;;) {
    const result = await resolve(omittedNames);
    if (result.ok) return { result, omittedNames, errorSummary };
    errorSummary ??= summarizeUvError(result.detail);
    const remainingNames = group.declarations.map(({ name }) => name).filter((name) => !omittedNames.includes(name));
    const [conflictingName] = listMentionedPackages(result.detail, remainingNames);
    if (category === "feature" || !conflictingName || omittedNames.length >= MAX_OMITTED_REQUIREMENT_COUNT)
      return { result, omittedNames, errorSummary };
    omittedNames.push(conflictingName);
  }
}
