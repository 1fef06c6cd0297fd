import type { ConflictItem, Declaration, DependencyGroup, Package, Project } from "../types.js";
import { getGroupCategory, GROUP_CATEGORIES } from "./group-category.js";

interface ConflictSelection {
  /** The items of uv's `conflicts` that a trial enables. */
  enabledItems: ConflictItem[];
  /** The groups and extras that describe another environment. They are neither installed nor edited. */
  excludedGroups: Set<DependencyGroup>;
}

/** Enables at most one item of each conflict set: a default group, else the first in `GROUP_CATEGORIES` order. */
export function selectConflictItems({ packages, conflicts = [], defaultGroups = [] }: Project): ConflictSelection {
  const selection: ConflictSelection = { enabledItems: [], excludedGroups: new Set() };
  if (conflicts.length === 0) return selection;
  const getRank = (group: DependencyGroup): number =>
    group.kind === "group" && defaultGroups.includes(group.name)
      ? -1
      : GROUP_CATEGORIES.indexOf(getGroupCategory(group));
  const candidates = packages
    .flatMap((projectPackage) => projectPackage.groups.map((group) => ({ owner: projectPackage, group })))
    .sort((a, b) => getRank(a.group) - getRank(b.group));
  for (const { owner: projectPackage, group } of candidates) {
    const items = conflicts.flat().filter((item) => enablesItem(projectPackage, group, item));
    if (items.length === 0) continue;
    const combinedItems = [...selection.enabledItems, ...items];
    const hasConflict = conflicts.some(
      (conflictSet) => conflictSet.filter((item) => combinedItems.includes(item)).length > 1,
    );
    if (hasConflict || getGroupCategory(group) === "tooling") selection.excludedGroups.add(group);
    else selection.enabledItems = [...new Set(combinedItems)];
  }
  return selection;
}

/** Whether `group` is `item`, includes it with `include-group`, or requires it as an extra. */
function enablesItem(projectPackage: Package, group: DependencyGroup, item: ConflictItem): boolean {
  const requiresExtra = ({ name, extras }: Declaration): boolean => name === item.package && extras.includes(item.name);
  if (item.kind === "extra" && group.declarations.some(requiresExtra)) return true;
  if (group.kind !== item.kind || (projectPackage.name ?? "") !== item.package) return false;
  if (group.name === item.name) return true;
  const includedDeclarations =
    projectPackage.groups.find(({ kind, name }) => kind === "group" && name === item.name)?.declarations ?? [];
  const isIncluded = ({ entry }: Declaration): boolean =>
    entry !== undefined && group.declarations.some((declaration) => declaration.entry?.start === entry.start);
  return (
    includedDeclarations.length > 0 &&
    includedDeclarations.length <= group.declarations.length &&
    includedDeclarations.every(isIncluded)
  );
}
