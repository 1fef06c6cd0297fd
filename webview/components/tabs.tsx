import type { JSX } from "preact";

export interface Tab {
  name: string;
  /** A tab whose count is zero is not shown. */
  count?: number;
  renderContent: () => JSX.Element;
}

interface Props {
  tabs: Tab[];
  current: string;
  onChange: (name: string) => void;
}

export function Tabs({ tabs, current, onChange }: Props): JSX.Element {
  const visibleTabs = tabs.filter((tab) => tab.count !== 0);
  const activeIndex = Math.max(
    0,
    visibleTabs.findIndex((tab) => tab.name === current),
  );

  const onKeyDown = (event: KeyboardEvent & { currentTarget: HTMLElement }): void => {
    const indexByKey: Record<string, number> = {
      ArrowLeft: activeIndex - 1,
      ArrowRight: activeIndex + 1,
      Home: 0,
      End: -1,
    };
    const targetIndex = indexByKey[event.key];
    if (targetIndex === undefined) return;
    event.preventDefault();
    const index = (targetIndex + visibleTabs.length) % visibleTabs.length;
    onChange(visibleTabs[index]?.name ?? current);
    event.currentTarget.querySelectorAll("button")[index]?.focus();
  };

  const activeTab = visibleTabs[activeIndex];
  if (!activeTab) return <></>;
  return (
    <>
      <div class="tabs" role="tablist" onKeyDown={onKeyDown}>
        {visibleTabs.map((tab) => (
          <button
            key={tab.name}
            type="button"
            role="tab"
            aria-selected={tab === activeTab}
            tabIndex={tab === activeTab ? 0 : -1}
            onClick={() => onChange(tab.name)}
          >
            {tab.name}
            {tab.count !== undefined && <span class="badge">{tab.count.toLocaleString("en-US")}</span>}
          </button>
        ))}
      </div>
      <div key={activeTab.name} class="body" role="tabpanel" aria-label={activeTab.name}>
        {activeTab.renderContent()}
      </div>
    </>
  );
}
