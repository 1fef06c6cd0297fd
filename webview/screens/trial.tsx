import type { JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { addHostListener, usePersistedState } from "../host.js";
import { Tabs, type Tab } from "../components/tabs.js";
import type { TrialScreen } from "../protocol.js";
import { AgentRequests } from "../tabs/agent.js";
import { Changes } from "../tabs/changes.js";
import { Details } from "../tabs/details.js";
import { Edits } from "../tabs/edits.js";
import { Packages } from "../tabs/packages.js";
import { PastTrials } from "../tabs/history.js";
import { ReleaseNotes } from "../tabs/release-notes.js";
import { Findings } from "../tabs/findings.js";
import { countTests, Tests, type TestLocationFilter } from "../tabs/tests.js";

export function TrialResult({ screen }: { screen: TrialScreen }): JSX.Element {
  const { trial, tests, rejected, pastTrials } = screen;
  const { agent } = trial;
  const [tab, setTab] = usePersistedState("tab", getInitialTab(screen));
  const [locationFilter, setLocationFilter] = usePersistedState<TestLocationFilter | null>("tests at", null);
  const [revealedChangeId, setRevealedChangeId] = usePersistedState<string | null>("change", null);

  const showTests = (filter: TestLocationFilter): void => {
    setLocationFilter(filter);
    setTab("Tests");
  };
  useLayoutEffect(() => addHostListener((message) => message.type === "reveal" && showTests(message)), []);
  const showChange = (id: string): void => {
    setRevealedChangeId(id);
    setTab("Changes");
  };
  useLayoutEffect(() => addHostListener((message) => message.type === "revealChange" && showChange(message.id)), []);

  const tabs: Tab[] = [
    {
      name: "Changes",
      count: trial.behaviorChanges.length + trial.weakening.length,
      renderContent: () => <Changes trial={trial} acceptedIds={screen.acceptedIds} revealedId={revealedChangeId} />,
    },
    {
      name: "Tests",
      count: countTests(tests),
      renderContent: () => (
        <Tests
          tests={tests}
          versionChanges={trial.moves}
          locationFilter={locationFilter}
          onShowAll={() => setLocationFilter(null)}
        />
      ),
    },
    {
      name: "Edits",
      count: trial.edits.length,
      renderContent: () => <Edits edits={trial.edits} rejected={rejected} isCommitted={trial.branch !== null} />,
    },
    {
      name: "Findings",
      count: trial.places.length,
      renderContent: () => <Findings findings={trial.places} onShowTests={showTests} />,
    },
    ...(agent
      ? [
          {
            name: "Model",
            count: agent.questions.length || undefined,
            renderContent: () => (
              <AgentRequests agent={agent} rejected={rejected} isCommitted={trial.branch !== null} />
            ),
          },
        ]
      : []),
    {
      name: "Packages",
      count: trial.moves.length + trial.heldBack.length,
      renderContent: () => <Packages moves={trial.moves} heldBack={trial.heldBack} />,
    },
    {
      name: "Release notes",
      count: trial.releaseNotes?.length ?? 0,
      renderContent: () => <ReleaseNotes releaseNotes={trial.releaseNotes} />,
    },
    {
      name: trial.notes.length > 0 ? "Notes" : "Details",
      count: trial.notes.length || undefined,
      renderContent: () => <Details trial={trial} />,
    },
    { name: "Past trials", count: pastTrials.length, renderContent: () => <PastTrials pastTrials={pastTrials} /> },
  ];
  return <Tabs tabs={tabs} current={tab} onChange={setTab} />;
}

/** Returns the name of the tab that best explains the verdict. */
function getInitialTab({ trial, tests }: TrialScreen): string {
  if (trial.reason === "behavior_changed" || trial.reason === "tests_weakened") return "Changes";
  if (trial.request.all && trial.moves.length + trial.heldBack.length > 0) return "Packages";
  if (trial.agent?.failure && trial.verdict !== "pass") return "Model";
  if (tests.causes.length > 0) return "Tests";
  if (trial.reason === "unresolved") return "Findings";
  if (trial.verdict === "pass") return trial.edits.some((edit) => edit.by !== "pin") ? "Edits" : "Tests";
  if (!trial.detail && countTests(tests) > 0) return "Tests";
  return trial.notes.length > 0 ? "Notes" : "Details";
}
