import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import {
  formatCount,
  formatLocation,
  getSuggestedNames,
  isBlockingTrialFinding,
  toPrintableText,
  type TrialFinding,
} from "../../engine/api/editor/common.js";
import { postToHost } from "../host.js";
import { DefinitionList, FileLink, Link, InlineMarkdown } from "../components/controls.js";
import { Explorer } from "../components/explorer.js";
import type { TreeGroup, RowAppearance } from "../components/rows.js";
import type { TestLocationFilter } from "./tests.js";

const STATUS_APPEARANCES: Record<TrialFinding["outcome"] | "blocking", RowAppearance> = {
  blocking: { icon: "error", level: "bad", label: "Unresolved and breaking" },
  open: { icon: "warning", level: "warning", label: "Unresolved", note: "possible or deprecated, so they never block" },
  unchanged: { icon: "sparkle", label: "No change needed, according to the model" },
  agent: { icon: "sparkle", label: "Edited by the model" },
  rule: { icon: "wand", label: "Edited by a rule" },
  cleared: { icon: "pass", level: "good", label: "Covered by a passing test" },
  ignored: { icon: "eye-closed", label: "Ignored by a comment" },
};

interface Props {
  findings: TrialFinding[];
  onShowTests: (filter: TestLocationFilter) => void;
}

export function Findings({ findings, onShowTests }: Props): JSX.Element {
  const groups = useMemo(
    () =>
      Object.entries(STATUS_APPEARANCES).map(([key, appearance]): TreeGroup<TrialFinding> => {
        return { ...appearance, key, items: findings.filter((finding) => getFindingStatus(finding) === key) };
      }),
    [findings],
  );

  return (
    <Explorer
      name="findings"
      groups={groups}
      getAppearance={getAppearance}
      getSearchText={(finding) => `${formatLocation(finding)} ${finding.symbol} ${finding.message}`}
      renderDetail={(finding) => <FindingDetail finding={finding} onShowTests={onShowTests} />}
      onOpen={({ path, line }) => postToHost({ type: "open", path, line, edited: true })}
    />
  );
}

function FindingDetail({ finding, onShowTests }: { finding: TrialFinding } & Pick<Props, "onShowTests">): JSX.Element {
  const { tests, ran } = finding;
  return (
    <>
      <h2>{toPrintableText(finding.symbol)}</h2>
      <p>
        <InlineMarkdown text={finding.message} />
      </p>
      <DefinitionList
        entries={{
          Where: <FileLink path={finding.path} line={finding.line} edited />,
          Change: `${finding.certainty === "certain" ? "Definitely" : "Possibly"} ${finding.severity} in ${finding.library}`,
          Outcome: STATUS_APPEARANCES[getFindingStatus(finding)].label,
          "Closest new names": toPrintableText(getSuggestedNames(finding).join(", ")),
          "Run by a passing test": ran !== null && (ran ? "Yes" : "No"),
          "Regressed here": tests.length > 0 && (
            <Link onClick={() => onShowTests({ at: formatLocation(finding), tests })}>
              {formatCount(tests.length, "test")}
            </Link>
          ),
        }}
      />
    </>
  );
}

function getFindingStatus(finding: TrialFinding): keyof typeof STATUS_APPEARANCES {
  return isBlockingTrialFinding(finding) ? "blocking" : finding.outcome;
}

function getAppearance(finding: TrialFinding): RowAppearance {
  const trailingText =
    finding.tests.length > 0
      ? `${formatCount(finding.tests.length, "test")} regressed`
      : finding.ran === false
        ? "not run"
        : "";
  return { icon: "symbol-method", label: finding.symbol, note: formatLocation(finding), trailingText };
}
