import { diffWordsWithSpace } from "diff";
import type { JSX } from "preact";
import { toPrintableText, type Hunk, type TrialEdit } from "../../engine/api/editor/common.js";
import { Icon } from "../components/controls.js";

export const CLASS_BY_PREFIX: Record<string, string | undefined> = { "+": "inserted", "-": "removed" };
const MAX_WORD_EDIT_DISTANCE = 40;

/** Renders a diff hunk with changed words highlighted. With `edit`, adds line numbers and coverage. */
export function HunkView({ hunk: { newStart, lines }, edit }: { hunk: Hunk; edit?: TrialEdit }): JSX.Element {
  const pairedLines = pairChangedLines(lines);
  let line = newStart - 1;
  return (
    <div class={edit ? "hunk" : "hunk value-diff"}>
      {lines.map((text, index) => {
        const prefix = text.charAt(0);
        if (prefix !== "-") line++;
        return (
          <div class={CLASS_BY_PREFIX[prefix]}>
            {edit && <span class="gutter muted">{prefix === "-" ? "" : line}</span>}
            {edit && <span class="gutter">{prefix === "+" && <CoverageIcon edit={edit} line={line} />}</span>}
            <span class="gutter">{prefix}</span>
            <CodeLine text={toPrintableText(text.slice(1))} pairedLine={pairedLines.get(index)} />
          </div>
        );
      })}
    </div>
  );
}

/** For blocks with equally many removed and added lines, maps each index in `lines` to the text of its counterpart. */
export function pairChangedLines(lines: string[]): Map<number, string | undefined> {
  const prefixes = lines.map((text) => text.charAt(0)).join("");
  const pairedLines = new Map<number, string | undefined>();
  for (const { 0: block, index: start } of prefixes.matchAll(/-+\++/g)) {
    const halfLength = block.length / 2;
    if (block.indexOf("+") !== halfLength) continue;
    for (let offset = 0; offset < block.length; offset++) {
      pairedLines.set(start + offset, lines[start + ((offset + halfLength) % block.length)]?.slice(1));
    }
  }
  return pairedLines;
}

function CodeLine({ text, pairedLine }: { text: string; pairedLine: string | undefined }): JSX.Element {
  const parts =
    pairedLine === undefined
      ? undefined
      : diffWordsWithSpace(pairedLine, text, { maxEditLength: MAX_WORD_EDIT_DISTANCE });
  const segments = parts
    ?.filter(({ removed }) => !removed)
    .map(({ added, value }) => (added ? <mark>{value}</mark> : value));
  return <span class="code">{segments ?? text}</span>;
}

function CoverageIcon({ edit, line }: { edit: TrialEdit; line: number }): JSX.Element | null {
  const isCovered = edit.linesRun.includes(line);
  if (!isCovered && !edit.linesNotRun.includes(line)) return null;
  return (
    <span title={isCovered ? "A passing test ran this line" : "No passing test ran this line"}>
      {isCovered ? <Icon icon="check" level="good" /> : <Icon icon="warning" level="warning" />}
    </span>
  );
}
