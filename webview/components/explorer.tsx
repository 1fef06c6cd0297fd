import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { usePersistedState } from "../host.js";
import { buildTreeRows, type TreeGroup, type RowAppearance } from "./rows.js";
import { Tree } from "./tree.js";

interface Props<Item> {
  /** The plural name of the items, such as "tests". */
  name: string;
  groups: readonly TreeGroup<Item>[];
  getAppearance: (item: Item) => RowAppearance;
  /** Returns the text that the filter matches against. */
  getSearchText: (item: Item) => string;
  renderDetail: (item: Item) => JSX.Element;
  onOpen?: (item: Item) => void;
  /** Identifies the set of items. A change resets the filter and the selection. */
  scope?: string;
  /** Shown beside the filter. */
  children?: ComponentChildren;
}

/** A filterable tree, with the details of the selected item beside it. */
export function Explorer<Item>(props: Props<Item>): JSX.Element {
  const { name, groups, getAppearance, getSearchText, renderDetail, onOpen, scope = "", children } = props;
  // Row 0 is a group header, so row 1 is the first item.
  const initialView = { scope, filter: "", toggled: [] as string[], selected: 1 };
  const [storedView, setView] = usePersistedState(name, initialView);
  const view = storedView.scope === scope ? storedView : initialView;
  const rows = useMemo(
    () => buildTreeRows(groups, getSearchText, view.filter, view.toggled),
    [groups, view.filter, view.toggled],
  );
  const selectedIndex = Math.min(view.selected, rows.length - 1);
  const selectedItem = rows[selectedIndex]?.items[Math.max(0, rows[selectedIndex].index)];

  const activateRow = (rowIndex: number): void => {
    const row = rows[rowIndex];
    if (!row) return;
    const item = row.items[row.index];
    if (item !== undefined) return onOpen?.(item);
    const otherKeys = view.toggled.filter((key) => key !== row.group.key);
    const toggled = otherKeys.length < view.toggled.length ? otherKeys : [...otherKeys, row.group.key];
    setView({ ...view, toggled, selected: rowIndex });
  };

  return (
    <div class="explorer">
      <div class="master">
        <div class="toolbar">
          <input
            type="text"
            placeholder={`Filter ${name}`}
            aria-label={`Filter ${name}`}
            spellcheck={false}
            value={view.filter}
            onInput={(event) => setView({ ...initialView, filter: event.currentTarget.value })}
            onKeyDown={(event) => event.key === "Escape" && setView(initialView)}
          />
          {children}
        </div>
        {rows.length === 0 ? (
          <p class="empty muted" role="status">
            No {name} match.
          </p>
        ) : (
          <Tree
            name={name}
            rows={rows}
            getAppearance={getAppearance}
            selectedIndex={selectedIndex}
            onSelect={(rowIndex) => setView({ ...view, selected: rowIndex })}
            onActivate={activateRow}
          />
        )}
      </div>
      <section class="detail" aria-label="Detail">
        {selectedItem !== undefined && renderDetail(selectedItem)}
      </section>
    </div>
  );
}
