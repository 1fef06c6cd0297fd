import { diffArrays } from "diff";
import type { JSX } from "preact";
import { formatValues, escapeInvisibleCharacters, type ValueDifference } from "../../engine/api/editor/common.js";
import { CLASS_BY_PREFIX, HunkView, pairChangedLines } from "./hunk.js";

const CONTEXT_LINE_COUNT = 6;

/** A line diff of the two values. Falls back to their short forms if no details were stored. */
export function ValueDiff({ difference }: { difference: ValueDifference }): JSX.Element {
  const { beforeDetail, afterDetail, format } = difference;
  if (beforeDetail === undefined || afterDetail === undefined || beforeDetail.normalize() === afterDetail.normalize()) {
    const { before, after } = formatValues(difference);
    return <HunkView hunk={{ newStart: 1, lines: [`-${before}`, `+${after}`] }} />;
  }
  const blocks = diffArrays(beforeDetail.split("\n"), afterDetail.split("\n"));
  const lines = blocks.flatMap(({ added, removed, value }) =>
    (added || removed || format === "table" ? value : foldUnchangedLines(value)).map(
      (line) => (added ? "+" : removed ? "-" : " ") + line,
    ),
  );
  if (format === "table") return <TableDiff lines={lines} />;
  const visibleLines = lines.map((line) => line.charAt(0) + escapeInvisibleCharacters(line.slice(1)));
  return <HunkView hunk={{ newStart: 1, lines: visibleLines }} />;
}

/** Omits the middle of a long block, which would push the change out of view. */
function foldUnchangedLines(lines: string[]): string[] {
  const omittedCount = lines.length - 2 * CONTEXT_LINE_COUNT;
  return omittedCount > 1
    ? lines.toSpliced(CONTEXT_LINE_COUNT, omittedCount, `… ${omittedCount} unchanged lines …`)
    : lines;
}

/** Each of `lines` is a diff prefix and a row of tab-separated cells. */
function TableDiff({ lines }: { lines: string[] }): JSX.Element {
  const pairedLines = pairChangedLines(lines);
  return (
    <div class="hunk table-diff" role="group" aria-label="Table diff" tabIndex={0}>
      <table>
        {lines.map((line, rowIndex) => {
          const pairedCells = pairedLines.get(rowIndex)?.split("\t");
          return (
            <tr class={CLASS_BY_PREFIX[line.charAt(0)]}>
              <td class="gutter">{line.charAt(0)}</td>
              {line
                .slice(1)
                .split("\t")
                .map((cell, columnIndex) => {
                  const text = escapeInvisibleCharacters(cell);
                  return <td>{pairedCells && pairedCells[columnIndex] !== cell ? <mark>{text}</mark> : text}</td>;
                })}
            </tr>
          );
        })}
      </table>
    </div>
  );
}
