import type { JSX } from "preact";
import {
  formatVersionChange,
  isBreakingChange,
  isWeakening,
  toPrintableText,
  type ObligationResult,
  type WeakeningFinding,
} from "../../engine/api/editor/common.js";
import { postToHost, usePersistedState } from "../host.js";
import {
  Button,
  DefinitionList,
  FileLink,
  Icon,
  Output,
  InlineMarkdown,
  STATUS_ICONS,
} from "../components/controls.js";
import { Tabs, type Tab } from "../components/tabs.js";
import type { ContractScreen, StatusLevel } from "../protocol.js";
import { Notes } from "../tabs/details.js";
import { countTests, Tests } from "../tabs/tests.js";

const OUTCOME_LEVELS: Record<ObligationResult["outcome"], StatusLevel> = {
  met: "good",
  unmet: "bad",
  unknown: "warning",
};

export function ContractResult({ screen: { report, tests } }: { screen: ContractScreen }): JSX.Element {
  const { weakening, approved, obligations } = report;
  const hasUnmetObligation = obligations.some(({ outcome }) => outcome !== "met");
  const findingsTab = weakening.some(isBreakingChange) ? "Breaking changes" : "Weakened tests";
  const initialTab =
    tests.causes.length > 0
      ? "Tests"
      : weakening.length > 0
        ? findingsTab
        : hasUnmetObligation
          ? "Required checks"
          : "Tests";
  const [tab, setTab] = usePersistedState("tab", initialTab);

  const findings = [...weakening, ...approved];
  const createFindingsTab = (name: string, predicate: (finding: WeakeningFinding) => boolean): Tab => ({
    name,
    count: findings.filter(predicate).length,
    renderContent: () => (
      <div class="page">
        {findings.filter(predicate).map((finding) => (
          <FindingCard key={finding.id} finding={finding} approved={approved.includes(finding)} />
        ))}
      </div>
    ),
  });
  const tabs: Tab[] = [
    { name: "Tests", count: countTests(tests), renderContent: () => <Tests tests={tests} /> },
    ...(findings.some(isBreakingChange) ? [createFindingsTab("Breaking changes", isBreakingChange)] : []),
    createFindingsTab("Weakened tests", isWeakening),
    {
      name: "Required checks",
      count: obligations.length,
      renderContent: () => (
        <div class="page">
          {obligations.map((obligation) => (
            <ObligationCard key={obligation.id} obligation={obligation} />
          ))}
        </div>
      ),
    },
    {
      name: "Details",
      renderContent: () => (
        <div class="page">
          <Notes notes={report.notes} />
          <DefinitionList
            entries={{
              "Changed packages": report.moves.map(formatVersionChange).join(", "),
              Mode: report.mode,
              Revision: report.revision,
            }}
          />
        </div>
      ),
    },
  ];
  return <Tabs tabs={tabs} current={tab} onChange={setTab} />;
}

function FindingCard({ finding, approved }: { finding: WeakeningFinding; approved: boolean }): JSX.Element {
  return (
    <div class="card">
      <Icon {...STATUS_ICONS[approved ? "good" : "bad"]} />
      <div>
        <p>
          <InlineMarkdown text={finding.message} />
        </p>
        <FileLink path={finding.path} line={Math.max(1, finding.line)} />
      </div>
      {approved ? (
        <span class="muted">Approved</span>
      ) : (
        <Button onClick={() => postToHost({ type: "approve", id: finding.id })}>Approve</Button>
      )}
    </div>
  );
}

function ObligationCard({ obligation }: { obligation: ObligationResult }): JSX.Element {
  const { id, kind, mandatory, outcome, detail, output } = obligation;
  return (
    <div class="card">
      <Icon {...STATUS_ICONS[OUTCOME_LEVELS[outcome]]} />
      <div>
        <strong>{toPrintableText(id)}</strong> <span class="muted">{mandatory ? kind : `${kind}, optional`}</span>
        <p class="muted">
          <InlineMarkdown text={detail} />
        </p>
        {output && <Output label={`Output of ${id}`} text={output} />}
      </div>
      <span class="muted">{outcome}</span>
    </div>
  );
}
