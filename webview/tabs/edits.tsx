import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { formatCount, formatLineRanges, toPrintableText, type TrialEdit } from "../../engine/api/editor/common.js";
import { postToHost, useReply } from "../host.js";
import { Button, DefinitionList, InlineMarkdown } from "../components/controls.js";
import { Explorer } from "../components/explorer.js";
import type { TreeGroup, RowAppearance } from "../components/rows.js";
import type { HostMessage } from "../protocol.js";
import { HunkView } from "./hunk.js";

const AUTHOR_APPEARANCES: Record<TrialEdit["by"], RowAppearance & { author: string }> = {
  agent: { icon: "sparkle", label: "By the model", note: "read these closely", author: "The model" },
  rule: { icon: "wand", label: "By rules", author: "A rule" },
  pin: { icon: "pin", label: "Requirements and lockfiles", author: "The version change" },
};

interface Props {
  edits: TrialEdit[];
  rejected: string[];
  isCommitted: boolean;
}

export function Edits({ edits, rejected, isCommitted }: Props): JSX.Element {
  const groups = useMemo(
    () =>
      Object.entries(AUTHOR_APPEARANCES).map(([author, appearance]): TreeGroup<TrialEdit> => {
        return { ...appearance, key: author, items: edits.filter((edit) => edit.by === author) };
      }),
    [edits],
  );

  const getAppearance = (edit: TrialEdit): RowAppearance => {
    const separatorIndex = edit.path.lastIndexOf("/");
    const labels = {
      label: edit.path.slice(separatorIndex + 1),
      note: edit.path.slice(0, Math.max(separatorIndex, 0)),
    };
    if (rejected.includes(edit.path)) return { ...labels, icon: "discard", level: "bad", trailingText: "rejected" };
    if (edit.linesNotRun.length === 0)
      return { ...labels, icon: "file", trailingText: edit.linesRun.length > 0 ? "tested" : "" };
    return {
      ...labels,
      icon: "warning",
      level: "warning",
      trailingText: `${formatCount(edit.linesNotRun.length, "line")} not run`,
    };
  };

  return (
    <Explorer
      name="edits"
      groups={groups}
      getAppearance={getAppearance}
      getSearchText={(edit) => `${edit.path} ${edit.why}`}
      renderDetail={(edit) => (
        <EditDetail edit={edit} rejected={rejected.includes(edit.path)} isCommitted={isCommitted} />
      )}
      onOpen={({ path }) => postToHost({ type: "diff", path })}
    />
  );
}

function EditDetail({
  edit,
  rejected,
  isCommitted,
}: {
  edit: TrialEdit;
  rejected: boolean;
  isCommitted: boolean;
}): JSX.Element {
  const { path, linesRun, linesNotRun } = edit;
  const isResponse = (message: HostMessage): message is HostMessage & { type: "hunks" } =>
    message.type === "hunks" && message.path === path;
  const reply = useReply(path, { type: "getHunks", path }, isResponse);

  return (
    <>
      <div class="heading">
        <h2>{toPrintableText(path)}</h2>
        <Button onClick={() => postToHost({ type: "diff", path })}>Open diff</Button>
        {edit.by !== "pin" && !isCommitted && (
          <Button onClick={() => postToHost({ type: "reject", path, rejected: !rejected })}>
            {rejected ? "Keep" : "Reject"}
          </Button>
        )}
      </div>
      <DefinitionList
        entries={{
          "Made by": AUTHOR_APPEARANCES[edit.by].author,
          Why: <InlineMarkdown text={edit.why} />,
          "Tests ran": linesRun.length > 0 && formatLines(linesRun),
          "No test ran": linesNotRun.length > 0 && formatLines(linesNotRun),
        }}
      />
      {reply?.errorMessage && <p class="muted">{toPrintableText(reply.errorMessage)}</p>}
      {reply?.hunks.map((hunk) => (
        <HunkView hunk={hunk} edit={edit} />
      ))}
    </>
  );
}

function formatLines(lines: number[]): string {
  return `${lines.length === 1 ? "Line" : "Lines"} ${formatLineRanges(lines)}`;
}
