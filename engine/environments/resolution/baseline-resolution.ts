import * as z from "zod";
import type { Project, Requirement } from "../../project/types.js";
import { createRequirement } from "../../project/requirements/requirement.js";
import { formatList } from "../../system/text-format.js";
import { resolveAsOf, type DatedResolutionResult } from "./exclude-newer.js";
import { resolveGroups } from "./optional-groups.js";
import type { Environment } from "../types.js";
import { resolutionSchema, type UvPipFailure, type UvPip } from "../uv/uv-pip.js";
import {
  filterAllowedVersions,
  buildResolverInput,
  getLockedVersions,
  listPackageGroups,
  replaceSpecifiers,
  type PackageGroup,
  type ResolverInput,
} from "./resolver-input.js";
import { selectGroups } from "./group-selection.js";

/** The project's current versions, and the inputs that selected them. */
export const baselineResolutionSchema = z.object({
  resolution: resolutionSchema,
  /** The included groups by id, each with the package names that were omitted from it. */
  parts: z.record(z.string(), z.array(z.string())),
  /** The ids of the groups that could not be installed together with the others. */
  refused: z.array(z.string()),
  /** The packages that the tests need and that the project may not declare. */
  tools: z.array(z.string()),
  /** The packages that the tests use and that only the user's environment has. */
  undeclared: z.array(z.string()),
  notes: z.array(z.string()),
});
export type BaselineResolution = z.infer<typeof baselineResolutionSchema>;

export interface BaselineResolutionOptions {
  asOf: string;
  /** The current versions that the user specified. */
  from: Record<string, string>;
  tools: readonly string[];
  /** Its installed versions are preferred for unpinned requirements. */
  userEnvironment: Environment | undefined;
  /** Versions that Uptrial committed after `asOf`. A lockfile or `userEnvironment` takes precedence over them. */
  upgradedVersions?: Record<string, string>;
  /** Takes precedence over `userEnvironment`, but not over a lockfile. A null version is resolved as of `asOf`. */
  versionOverrides?: Record<string, string | null>;
  flags?: readonly string[];
}

/** Rebuilds the input that `baselineResolution` was resolved from, for `project` and `pythonVersion`. */
export function getBaselineResolverInput(
  project: Project,
  baselineResolution: Pick<BaselineResolution, "parts" | "tools" | "undeclared">,
  pythonVersion: string,
): ResolverInput {
  const packageGroups = listPackageGroups(project).flatMap((packageGroup): PackageGroup[] => {
    const omittedNames = baselineResolution.parts[packageGroup.id];
    if (!omittedNames?.length) return omittedNames ? [packageGroup] : [];
    const declarations = packageGroup.group.declarations.filter(({ name }) => !omittedNames.includes(name));
    return [{ ...packageGroup, group: { ...packageGroup.group, declarations } }];
  });
  const resolverInput = buildResolverInput(project, packageGroups, pythonVersion);
  const addedRequirements = [...baselineResolution.tools, ...baselineResolution.undeclared].map((name) =>
    createRequirement(name),
  );
  return { ...resolverInput, requirements: [...resolverInput.requirements, ...addedRequirements] };
}

export function toPinnedRequirements(versions: Record<string, string>): Requirement[] {
  return Object.entries(versions).map(([name, version]) => createRequirement(name, `==${version}`));
}

/** Resolves the current versions from the lockfile, or else from the pins, the user's environment and `asOf`. */
export async function resolveBaseline(
  pip: UvPip,
  project: Project,
  options: BaselineResolutionOptions,
): Promise<{ ok: true; current: BaselineResolution; isCacheable: boolean } | UvPipFailure> {
  const { version } = pip.interpreter;
  const [lock] = project.locks;
  const selection = selectGroups(project, options.userEnvironment);
  const lockedVersions = lock && getLockedVersions(project, version);
  // The overrides also apply to packages that the lockfile lacks, such as an undeclared test runner.
  const preferredVersions = lockedVersions
    ? { ...options.versionOverrides, ...lockedVersions }
    : {
        ...project.condaVersions,
        ...options.upgradedVersions,
        ...options.userEnvironment?.freeze,
        ...options.versionOverrides,
      };
  const knownVersions = Object.fromEntries(
    Object.entries(preferredVersions).filter((entry): entry is [string, string] => entry[1] !== null),
  );
  const tools = [...options.tools, ...Object.keys(options.from)];
  const createGroupResolver = (isStrict: boolean) => (omittedNamesByGroup: BaselineResolution["parts"]) =>
    resolveWithKnownVersions(
      pip,
      getBaselineResolverInput(project, { parts: omittedNamesByGroup, tools, undeclared: [] }, version),
      { ...options, knownVersions, isStrict },
    );

  // Optional groups may be omitted to satisfy a lockfile, but not to match an outdated virtual environment.
  const hasKnownVersions = Object.keys(knownVersions).length > 0;
  const strictResult = hasKnownVersions
    ? await resolveGroups(project, selection, createGroupResolver(true), lock !== undefined)
    : undefined;
  const {
    result,
    parts: omittedNamesByGroup,
    failedGroupIds,
    notes,
  } = strictResult?.result.ok ? strictResult : await resolveGroups(project, selection, createGroupResolver(false));
  if (!result.ok) return result;

  const { versions, urls, parents, isCacheable = false } = result;
  const differingNames = Object.keys(versions).filter(
    (name) => lockedVersions?.[name] && lockedVersions[name] !== versions[name] && !options.from[name],
  );
  if (lock && differingNames.length > 0) {
    notes.push(
      `${lock.path} does not satisfy the manifests, so other versions of ${formatList(differingNames)} were used.`,
    );
  }
  return {
    ok: true,
    current: {
      resolution: { versions, urls, parents },
      parts: omittedNamesByGroup,
      refused: failedGroupIds,
      tools,
      undeclared: [],
      notes,
    },
    isCacheable,
  };
}

/** `knownVersions` are constraints if `isStrict`, and otherwise preferences. */
function resolveWithKnownVersions(
  pip: UvPip,
  declaredInput: ResolverInput,
  {
    asOf,
    from,
    knownVersions,
    isStrict,
    flags,
    tools,
  }: BaselineResolutionOptions & { knownVersions: Record<string, string>; isStrict: boolean },
): Promise<DatedResolutionResult> {
  const resolverInput = replaceSpecifiers(declaredInput, ({ name }) => from[name] && `==${from[name]}`);
  const preferences = filterAllowedVersions(resolverInput, knownVersions);
  const constraints = [...resolverInput.constraints, ...(isStrict ? toPinnedRequirements(preferences) : [])];
  const allowedRequirements = flags?.includes("--no-build")
    ? resolverInput.requirements.filter(({ url }) => !url)
    : resolverInput.requirements;
  return resolveAsOf(
    pip,
    { ...resolverInput, requirements: allowedRequirements, constraints, preferences, flags },
    asOf,
    tools,
  );
}
