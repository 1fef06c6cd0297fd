import type { Manifest } from "../manifest.js";
import type { OffsetRange } from "../types.js";

/** One line of a value, trimmed. */
export interface IniLine extends OffsetRange {
  text: string;
}

/** The lines of each value, by section and then by lowercase key. */
export type Ini = Map<string, Map<string, IniLine[]>>;

/** Parses Python's configparser syntax, recording each line's offsets so that pins can be edited. */
export function parseIni(file: Manifest): Ini {
  const ini: Ini = new Map();
  let section: Map<string, IniLine[]> | undefined;
  let currentValue: { indent: number; lines: IniLine[] } | undefined;
  for (const { 0: rawLine, index } of file.text.matchAll(/[^\r\n]+/g)) {
    const line = rawLine.replace(/(?:^|\s)#.*/, "").trimEnd();
    const indent = line.search(/\S/);
    if (indent === -1 || line[indent] === ";") continue;
    const sliceLine = (offset: number): IniLine => ({
      text: line.slice(offset),
      start: index + offset,
      end: index + line.length,
    });
    const header = /^\s*\[(.+)\]/.exec(line)?.[1];
    const assignment = /^[^=:]+[=:]\s*/.exec(line)?.[0];
    if (currentValue && indent > currentValue.indent) {
      currentValue.lines.push(sliceLine(indent));
    } else if (header !== undefined) {
      ini.set(header, (section = ini.get(header) ?? new Map<string, IniLine[]>()));
      currentValue = undefined;
    } else if (section && assignment !== undefined) {
      currentValue = { indent, lines: assignment === line ? [] : [sliceLine(assignment.length)] };
      section.set(assignment.trim().slice(0, -1).trim().toLowerCase(), currentValue.lines);
    } else {
      throw file.createSyntaxError(
        file.getLineNumber(index),
        "this is neither a [section] nor a `key = value` within one",
      );
    }
  }
  return ini;
}
