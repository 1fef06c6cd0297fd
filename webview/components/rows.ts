import type { StatusIcon } from "./controls.js";

export interface RowAppearance extends StatusIcon {
  label: string;
  note?: string;
  /** Aligned to the end of the row. */
  trailingText?: string;
}

export interface TreeGroup<Item> extends RowAppearance {
  key: string;
  items: readonly Item[];
  isCollapsed?: boolean;
}

export interface Row<Item> {
  group: TreeGroup<Item>;
  /** The group's items that pass the filter. */
  items: readonly Item[];
  /** This row's index in `items`, or -1 for the group header. */
  index: number;
  isExpanded: boolean;
}

/**
 * Flattens a two-level tree into rows. An item is included if each term of `filter` occurs in its text or its group's
 * heading. `toggledKeys` lists the groups that the user collapsed or expanded; a filter expands all groups by default.
 */
export function buildTreeRows<Item>(
  groups: readonly TreeGroup<Item>[],
  getSearchText: (item: Item) => string,
  filter: string,
  toggledKeys: readonly string[],
): Row<Item>[] {
  const patterns = (filter.match(/\S+/g) ?? []).map((term) => new RegExp(term.replace(/\W/g, "\\$&"), "i"));
  const rows: Row<Item>[] = [];
  for (const group of groups) {
    const heading = `${group.label} ${group.note ?? ""}`;
    const itemPatterns = patterns.filter((pattern) => !pattern.test(heading));
    const items = itemPatterns.reduce(
      (remainingItems, pattern) => remainingItems.filter((item) => pattern.test(getSearchText(item))),
      group.items,
    );
    if (items.length === 0) continue;
    const isExpanded = (patterns.length > 0 || !group.isCollapsed) !== toggledKeys.includes(group.key);
    for (let index = -1; index < (isExpanded ? items.length : 0); index++)
      rows.push({ group, items, index, isExpanded });
  }
  return rows;
}
