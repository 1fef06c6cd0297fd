import { selectConflictItems } from "../../project/groups/conflicts.js";
import type { Project } from "../../project/types.js";
import { getGroupCategory, GROUP_CATEGORIES, type GroupCategory } from "../../project/groups/group-category.js";
import type { Environment } from "../types.js";
import { listPackageGroups, type PackageGroup } from "./resolver-input.js";

/** Packages of several gigabytes, which are not installed for an optional feature. */
const LARGE_PACKAGE_PATTERN =
  /^(?:torch|tensorflow(?:-.*)?|jax(?:lib)?|cupy.*|nvidia-.*|pyspark|mxnet|paddlepaddle|sentence-transformers|vllm)$/;

export interface GroupSelection {
  required: PackageGroup[];
  /** Installed if possible, in order of priority. */
  optional: (PackageGroup & { category: GroupCategory })[];
  /** Feature groups that were skipped because of their size. */
  oversized: PackageGroup[];
}

/** The groups that the project's tests may need. */
export function selectGroups(project: Project, userEnvironment: Environment | undefined): GroupSelection {
  const { excludedGroups } = selectConflictItems(project);
  const packageGroups = listPackageGroups(project)
    .filter(({ group }) => !excludedGroups.has(group))
    .map((packageGroup) => ({ ...packageGroup, category: getEffectiveCategory(project, packageGroup) }))
    .sort((a, b) => GROUP_CATEGORIES.indexOf(a.category) - GROUP_CATEGORIES.indexOf(b.category));
  const required = packageGroups.filter(({ category }) => category === "main");
  const alwaysInstalledNames = new Set(
    packageGroups.filter(({ category }) => GROUP_CATEGORIES.indexOf(category) < 3).flatMap(listRequirementNames),
  );
  const hasPytest = packageGroups.some(
    (packageGroup) =>
      packageGroup.group.kind !== "runner" &&
      packageGroup.category !== "tooling" &&
      listRequirementNames(packageGroup).includes("pytest"),
  );
  const oversized = packageGroups.filter(
    (packageGroup) =>
      packageGroup.category === "feature" &&
      listRequirementNames(packageGroup).some(
        (name) => LARGE_PACKAGE_PATTERN.test(name) && !alwaysInstalledNames.has(name) && !userEnvironment?.freeze[name],
      ),
  );
  const optional = packageGroups.filter((packageGroup) => {
    if (packageGroup.category === "main" || packageGroup.category === "tooling" || oversized.includes(packageGroup))
      return false;
    // A test runner's dependencies substitute for a test group when the project has none.
    if (packageGroup.group.kind === "runner") return !hasPytest || project.locks.length === 0;
    return (
      packageGroup.category !== "feature" ||
      packageGroup.group.kind === "file" ||
      !userEnvironment ||
      listRequirementNames(packageGroup).some((name) => name in userEnvironment.freeze)
    );
  });
  return { required, optional, oversized };
}

/** For example, "the dev group" or "requirements-test.txt". */
export function formatGroupLabel({ owner, group: { kind, name } }: PackageGroup, project: Project): string {
  const label = kind === "extra" || kind === "group" ? `the ${name} ${kind}` : name;
  return owner.directory === project.folder ? label : `${label} of ${owner.directory}`;
}

function getEffectiveCategory(project: Project, packageGroup: PackageGroup): GroupCategory {
  const category = getGroupCategory(packageGroup.group);
  if (category === "tooling" && listRequirementNames(packageGroup).includes("pytest")) return "development";
  return category === "main" && packageGroup.group.kind === "file" && project.locks.length > 0 ? "feature" : category;
}

function listRequirementNames({ group }: PackageGroup): string[] {
  return group.declarations.filter(({ role }) => role === "requirement").map(({ name }) => name);
}
