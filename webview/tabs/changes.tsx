import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import {
  formatList,
  formatShortValueChange,
  toPrintableText,
  type BehaviorChange,
  type TrialRecord,
} from "../../engine/api/editor/common.js";
import { postToHost } from "../host.js";
import { Button, DefinitionList, FileLink, InlineMarkdown } from "../components/controls.js";
import { Explorer } from "../components/explorer.js";
import type { RowAppearance, TreeGroup } from "../components/rows.js";
import { ValueDiff } from "./value-diff.js";

type Change = BehaviorChange | TrialRecord["weakening"][number];

interface Props {
  trial: Pick<TrialRecord, "behaviorChanges" | "weakening" | "verdict">;
  acceptedIds: string[];
  /** The change that a CodeLens selected. Its file is listed first, and it is first in its file. */
  revealedId: string | null;
}

/** The behavior changes and weakened tests, by file. */
export function Changes({ trial, acceptedIds, revealedId }: Props): JSX.Element {
  const { behaviorChanges, weakening, verdict } = trial;
  const groups = useMemo(() => {
    const changes: Change[] = [...weakening, ...behaviorChanges];
    changes.sort((a, b) => Number(b.id === revealedId) - Number(a.id === revealedId));
    return [...new Set(changes.map(({ path }) => path))].map((path): TreeGroup<Change> => ({
      key: path,
      icon: "file",
      label: path,
      items: changes.filter((change) => change.path === path),
    }));
  }, [behaviorChanges, weakening, revealedId]);
  const isAccepted = ({ id }: Change): boolean => verdict === "pass" || acceptedIds.includes(id);

  const getAppearance = (change: Change): RowAppearance => ({
    label: getTitle(change),
    note: getDescription(change),
    ...(isAccepted(change)
      ? { icon: "pass", level: "good", trailingText: "accepted" }
      : { icon: "diff", level: "warning" }),
  });

  return (
    <Explorer
      name="changes"
      scope={revealedId ?? ""}
      groups={groups}
      getAppearance={getAppearance}
      getSearchText={(change) => `${getTitle(change)} ${getDescription(change)}`}
      renderDetail={(change) => (
        <ChangeDetail change={change} isAccepted={isAccepted(change)} isReadOnly={verdict === "pass"} />
      )}
      onOpen={(change) => postToHost({ type: "open", path: change.path, line: change.line, edited: "kind" in change })}
    />
  );
}

function ChangeDetail(props: { change: Change; isAccepted: boolean; isReadOnly: boolean }): JSX.Element {
  const { change, isAccepted, isReadOnly } = props;
  const isProtected = "kind" in change && change.isProtected;
  return (
    <>
      <div class="heading">
        <h2>{toPrintableText(getTitle(change))}</h2>
        {!isReadOnly && !isProtected && (
          <Button onClick={() => postToHost({ type: "acceptChange", id: change.id, isAccepted: !isAccepted })}>
            {isAccepted ? "Undo acceptance" : "Accept this change"}
          </Button>
        )}
      </div>
      <DefinitionList
        entries={{
          Location: <FileLink path={change.path} line={change.line} edited={"kind" in change} />,
          Package: "package" in change && change.package && toPrintableText(change.package),
          Tests: toPrintableText(formatList(change.tests, 10)),
          Contract: isProtected && "A contract protects this test, so only a revision of the contract can change it.",
        }}
      />
      {"kind" in change ? (
        <p>
          <InlineMarkdown text={change.message} />
        </p>
      ) : (
        <ValueDiff difference={change} />
      )}
    </>
  );
}

function getTitle(change: Change): string {
  return "kind" in change ? "Weakened test" : change.symbol;
}

function getDescription(change: Change): string {
  return "kind" in change ? change.message : formatShortValueChange(change);
}
