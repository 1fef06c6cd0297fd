import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { toPrintableText } from "../../engine/api/editor/common.js";
import { Icon } from "./controls.js";
import type { RowAppearance, Row } from "./rows.js";

const ROW_HEIGHT_PIXELS = 22;
const OVERSCAN_ROW_COUNT = 10;

interface Props<Item> {
  name: string;
  rows: readonly Row<Item>[];
  getAppearance: (item: Item) => RowAppearance;
  selectedIndex: number;
  onSelect: (rowIndex: number) => void;
  /** Enter, a double click on an item, or a click on a group. */
  onActivate: (rowIndex: number) => void;
}

/** A virtualized tree: only the visible rows are in the DOM, so rendering cost is independent of `rows.length`. */
export function Tree<Item>({
  name,
  rows,
  getAppearance,
  selectedIndex,
  onSelect,
  onActivate,
}: Props<Item>): JSX.Element {
  const containerRef = useRef<HTMLDivElement>(null);
  const [scrollTop, setScrollTop] = useState(0);

  useLayoutEffect(() => {
    const element = containerRef.current;
    if (!element) return;
    const rowTop = selectedIndex * ROW_HEIGHT_PIXELS;
    const previousRowTop = Math.max(0, rowTop - ROW_HEIGHT_PIXELS);
    element.scrollTop = Math.min(
      previousRowTop,
      Math.max(element.scrollTop, rowTop + ROW_HEIGHT_PIXELS - element.clientHeight),
    );
    setScrollTop(element.scrollTop);
  }, [selectedIndex, rows.length]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const row = rows[selectedIndex];
    if (!row || event.altKey || event.ctrlKey || event.metaKey) return;
    const isGroup = row.index < 0;
    const pageRowCount = Math.floor((containerRef.current?.clientHeight ?? 0) / ROW_HEIGHT_PIXELS);
    const selectRow = (rowIndex: number): void => onSelect(Math.max(0, Math.min(rows.length - 1, rowIndex)));
    const keyHandlers: Record<string, () => void> = {
      ArrowDown: () => selectRow(selectedIndex + 1),
      ArrowUp: () => selectRow(selectedIndex - 1),
      PageDown: () => selectRow(selectedIndex + pageRowCount),
      PageUp: () => selectRow(selectedIndex - pageRowCount),
      Home: () => selectRow(0),
      End: () => selectRow(Infinity),
      ArrowLeft: () =>
        isGroup && row.isExpanded ? onActivate(selectedIndex) : selectRow(selectedIndex - row.index - 1),
      ArrowRight: () => isGroup && (row.isExpanded ? selectRow(selectedIndex + 1) : onActivate(selectedIndex)),
      Enter: () => onActivate(selectedIndex),
      " ": () => onActivate(selectedIndex),
    };
    if (!keyHandlers[event.key]) return;
    event.preventDefault();
    keyHandlers[event.key]?.();
  };

  const renderRow = (row: Row<Item>, rowIndex: number): JSX.Element => {
    const item = row.items[row.index];
    const isGroup = item === undefined;
    const appearance = isGroup ? row.group : getAppearance(item);
    return (
      <div
        key={rowIndex}
        id={`row-${rowIndex}`}
        class={isGroup ? "row group" : "row"}
        style={{ top: `${rowIndex * ROW_HEIGHT_PIXELS}px` }}
        title={toPrintableText([appearance.label, appearance.note].filter(Boolean).join("\n"))}
        role="treeitem"
        aria-level={isGroup ? 1 : 2}
        aria-expanded={isGroup ? row.isExpanded : undefined}
        aria-posinset={isGroup ? undefined : row.index + 1}
        aria-setsize={isGroup ? undefined : row.items.length}
        aria-selected={rowIndex === selectedIndex}
        onClick={() => (isGroup ? onActivate : onSelect)(rowIndex)}
        onDblClick={() => !isGroup && onActivate(rowIndex)}
      >
        {isGroup && <Icon icon={row.isExpanded ? "chevron-down" : "chevron-right"} />}
        <Icon icon={appearance.icon} level={appearance.level} />
        <span class="label">
          {toPrintableText(appearance.label)} <span class="muted">{toPrintableText(appearance.note ?? "")}</span>
        </span>
        <span class="muted">{toPrintableText(appearance.trailingText ?? "")}</span>
        {isGroup && <span class="badge">{row.items.length.toLocaleString("en-US")}</span>}
      </div>
    );
  };

  const firstIndex = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT_PIXELS) - OVERSCAN_ROW_COUNT);
  const visibleRows = rows.slice(
    firstIndex,
    firstIndex + Math.ceil(screen.height / ROW_HEIGHT_PIXELS) + 2 * OVERSCAN_ROW_COUNT,
  );
  return (
    <div
      class="tree"
      role="tree"
      aria-label={name}
      aria-activedescendant={`row-${selectedIndex}`}
      tabIndex={0}
      ref={containerRef}
      onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
      onKeyDown={onKeyDown}
    >
      <div role="presentation" style={{ height: `${rows.length * ROW_HEIGHT_PIXELS}px` }}>
        {visibleRows.map((row, offset) => renderRow(row, firstIndex + offset))}
      </div>
    </div>
  );
}
