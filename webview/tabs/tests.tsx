import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { VersionChange } from "../../engine/api/editor/common.js";
import { usePersistedState } from "../host.js";
import { Explorer } from "../components/explorer.js";
import type { TreeGroup, RowAppearance } from "../components/rows.js";
import type { TestRow, TestRows } from "../protocol.js";
import { formatOutcomeChange, OUTCOME_ICONS, splitTestId, TestDetail } from "./test-detail.js";

/** Selects the tests that regressed at the location `at`. */
export interface TestLocationFilter {
  at: string;
  tests: string[];
}

interface Props {
  tests: TestRows;
  versionChanges?: VersionChange[];
  locationFilter?: TestLocationFilter | null;
  onShowAll?: () => void;
}

const KINDS = ["All tests", "Regressed", "Passing now", "Flaky", "Fixed", "Not passing", "Still passing"] as const;
type Kind = (typeof KINDS)[number];

export function countTests({ causes, recovered = [], flaky, fixed, unblamed, held }: TestRows): number {
  return [...causes.map((cause) => cause.tests), recovered, flaky, fixed, unblamed, held].reduce(
    (sum, { length }) => sum + length,
    0,
  );
}

export function Tests({ tests, versionChanges = [], locationFilter, onShowAll }: Props): JSX.Element {
  const [kind, setKind] = usePersistedState<Kind>("kind of tests", "All tests");
  const groupsByKind = useMemo(() => groupTestsByKind(tests), [tests]);
  const groups = useMemo(
    () => (locationFilter ? filterGroupsByIds(groupsByKind.Regressed, locationFilter.tests) : groupsByKind[kind]),
    [groupsByKind, kind, locationFilter],
  );

  return (
    <Explorer
      name="tests"
      scope={locationFilter?.at ?? kind}
      groups={groups}
      getAppearance={getAppearance}
      getSearchText={getTestId}
      renderDetail={(row) => <TestDetail row={row} versionChanges={versionChanges} />}
    >
      <select
        aria-label="Which tests"
        value={locationFilter ? locationFilter.at : kind}
        onChange={(event) => {
          setKind(event.currentTarget.value as Kind);
          onShowAll?.();
        }}
      >
        {locationFilter && <option value={locationFilter.at}>Regressed at {locationFilter.at}</option>}
        {KINDS.filter((name) => groupsByKind[name].length > 0).map((name) => (
          <option value={name}>{name}</option>
        ))}
      </select>
    </Explorer>
  );
}

function groupTestsByKind({
  causes,
  recovered = [],
  flaky,
  fixed,
  unblamed,
  held,
}: TestRows): Record<Kind, TreeGroup<TestRow>[]> {
  const regressionGroups = causes.map(({ error, at, tests }, index): TreeGroup<TestRow> => {
    return {
      key: `cause ${index}`,
      icon: "error",
      level: "bad",
      label: error,
      note: at,
      trailingText: at?.replace(/.*\//, ""),
      items: tests,
    };
  });
  const createGroups = (appearance: RowAppearance, items: TestRow[]): TreeGroup<TestRow>[] =>
    items.length === 0 ? [] : [{ ...appearance, key: appearance.label, items }];
  const stillPassingRows = held.map((id): TestRow => ({ id, before: "passed", after: "passed" }));
  const otherGroupsByKind = {
    "Passing now": createGroups(
      { icon: "pass", level: "good", label: "Passing now", note: "with your changes" },
      recovered,
    ),
    Flaky: createGroups({ icon: "warning", level: "warning", label: "Flaky", note: "failed once, then passed" }, flaky),
    Fixed: createGroups({ icon: "pass", level: "good", label: "Fixed", note: "passed only after" }, fixed),
    "Not passing": createGroups({ icon: "circle-slash", label: "Not passing", note: "before or after" }, unblamed),
    "Still passing": createGroups(
      { icon: "pass", level: "good", label: "Still passing", note: "passed before and after" },
      stillPassingRows,
    ),
  };
  const otherGroups = Object.values(otherGroupsByKind).flatMap((groups) =>
    groups.map((group) => ({ ...group, isCollapsed: regressionGroups.length > 0 })),
  );
  return { "All tests": [...regressionGroups, ...otherGroups], Regressed: regressionGroups, ...otherGroupsByKind };
}

function filterGroupsByIds(groups: TreeGroup<TestRow>[], ids: string[]): TreeGroup<TestRow>[] {
  const includedIds = new Set(ids);
  return groups.map((group) => ({ ...group, items: group.items.filter(({ id }) => includedIds.has(id)) }));
}

function getAppearance(row: TestRow): RowAppearance {
  const { name, container } = splitTestId(row.id);
  const trailingText = row.before === "passed" && row.after === "passed" ? undefined : formatOutcomeChange(row);
  return { ...OUTCOME_ICONS[row.after], label: name, note: container, trailingText };
}

function getTestId({ id }: TestRow): string {
  return id;
}
