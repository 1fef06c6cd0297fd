import type { FindingRecord } from "../../engine/api/editor/common.js";
import type { ListedFinding } from "./protocol.js";

export interface NotebookCell {
  uri: string;
  isPython: boolean;
  text: string;
}

interface SourceLine {
  cell: { uri: string; index: number };
  line: number;
}

/** An open notebook, serialized as the `.ipynb` text that the scanner reads, with one JSON line per source line. */
export class NotebookText {
  private readonly jsonLines = ['{"cells":['];
  /** Keyed by 1-based line number in `text`. */
  private readonly sourceLines = new Map<number, SourceLine>();
  readonly text: string;

  constructor(cells: readonly NotebookCell[]) {
    for (const [index, { uri, isPython, text }] of cells.entries()) {
      if (!isPython) continue;
      this.jsonLines.push('{"cell_type":"code","source":[');
      for (const [lineIndex, lineText] of text.split(/\r?\n/).entries()) {
        this.jsonLines.push(`${JSON.stringify(`${lineText}\n`)},`);
        this.sourceLines.set(this.jsonLines.length, { cell: { uri, index }, line: lineIndex + 1 });
      }
      this.jsonLines.push('""]},');
    }
    // JSON allows no trailing comma, so an empty cell ends the list.
    this.text = [...this.jsonLines, '{"cell_type":"raw","source":[]}]}'].join("\n");
  }

  /** Converts the range of `finding` from `text` to its cell. */
  mapToCell<Finding extends FindingRecord>(finding: Finding): Finding & ListedFinding {
    const [start, end] = [this.sourceLines.get(finding.line), this.sourceLines.get(finding.endLine)];
    if (!start) return finding;
    const column = this.getCellColumn(finding.line, finding.column);
    const endPosition =
      end?.cell.index === start.cell.index
        ? { endLine: end.line, endColumn: this.getCellColumn(finding.endLine, finding.endColumn) }
        : { endLine: start.line, endColumn: column };
    return { ...finding, ...start, column, ...endPosition };
  }

  /** Counts each escape sequence as one character. The opening quote makes the result 1-based. */
  private getCellColumn(jsonLine: number, jsonColumn: number): number {
    return (this.jsonLines[jsonLine - 1] ?? "").slice(0, jsonColumn - 1).replace(/\\(?:u....|.)/g, "_").length;
  }
}
