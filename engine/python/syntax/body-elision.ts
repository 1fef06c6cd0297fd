import { joinSourceFragments, type MappedSource } from "./syntax-node.js";

const createStringPattern = (quote: string): string =>
  `${quote.repeat(3)}[^${quote}\\\\]*(?:(?:\\\\[^]|${quote}(?!${quote}${quote}))[^${quote}\\\\]*)*${quote.repeat(3)}` +
  `|${quote}[^${quote}\\\\\\n]*(?:\\\\\\r?[^][^${quote}\\\\\\n]*)*${quote}`;
const TOKEN = new RegExp(
  `${createStringPattern('"')}|${createStringPattern("'")}|#[^\\n]*|\\\\\\r?\\n|[()[\\]{}\\n]`,
  "g",
);
const INDENTATION = /[ \t\f]*/y;
const DEFINITION_HEADER = /(?:async[ \t]+)?def[ \t]+[^\s([]+|class[ \t]/y;
const DOCSTRING = /^[ru]?("""|''')[^]*\1\s*(?:#.*\s*)?$/i;

interface LogicalLine {
  indent: number;
  /** The offsets of its first character and of its line end. */
  start: number;
  end: number;
}

/**
 * Reduces each function to `def name():...`, each class body to `...` and long docstrings to `""`, which parses many
 * times faster. Elided code keeps its range in the file, in which `text` starts at `offset`. The first
 * `preservedLineCount` logical lines are unchanged.
 */
export function elideBodies(text: string, offset = 0, preservedLineCount = 0): MappedSource {
  const lines = splitLogicalLines(text);
  const fragments: { text: string; offset: number }[] = [];
  let copiedOffset = 0;
  const replaceRange = (start: number, end: number, placeholder: string): void => {
    fragments.push({ text: text.slice(copiedOffset, start) + placeholder.slice(0, -1), offset: offset + copiedOffset });
    fragments.push({ text: placeholder.slice(-1), offset: offset + end - 1 });
    copiedOffset = end;
  };
  for (let index = preservedLineCount; index < lines.length; index++) {
    const { indent, start, end } = lines[index] as LogicalLine;
    DEFINITION_HEADER.lastIndex = start;
    const header = DEFINITION_HEADER.exec(text);
    if (header) {
      const firstBodyLine = lines[index + 1];
      while ((lines[index + 1]?.indent ?? 0) > indent) index++;
      const [elisionStart, placeholder] = header[0].startsWith("class")
        ? [firstBodyLine?.start ?? Infinity, "..."]
        : [DEFINITION_HEADER.lastIndex, "():..."];
      const lastLine = lines[index] as LogicalLine;
      if (lastLine.end - elisionStart > placeholder.length) replaceRange(elisionStart, lastLine.end, placeholder);
    } else if (end - start > 200 && DOCSTRING.test(text.slice(start, end))) replaceRange(start, end, '""');
  }
  fragments.push({ text: text.slice(copiedOffset), offset: offset + copiedOffset });
  return joinSourceFragments(fragments);
}

/** The lines that contain code, each with its continuation lines. Empty if the brackets are unbalanced. */
function splitLogicalLines(text: string): LogicalLine[] {
  const lines: LogicalLine[] = [];
  let lineStart = 0;
  let depth = 0;
  const endLine = (end: number): void => {
    INDENTATION.lastIndex = lineStart;
    INDENTATION.test(text);
    const start = INDENTATION.lastIndex;
    if (start < end && text[start] !== "#" && text[start] !== "\r")
      lines.push({ indent: start - lineStart, start, end });
    lineStart = end + 1;
  };
  TOKEN.lastIndex = 0;
  for (let token = TOKEN.exec(text); token; token = TOKEN.exec(text)) {
    const character = text.charAt(token.index);
    if (character === "\n" && depth === 0) endLine(token.index);
    else if ("([{".includes(character)) depth++;
    else if (")]}".includes(character) && depth > 0) depth--;
  }
  endLine(text.length);
  return depth === 0 ? lines : [];
}
