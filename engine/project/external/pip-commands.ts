import type { Manifest } from "../manifest.js";
import { parseRequirement } from "../requirements/requirement.js";
import type { Declaration, OffsetRange } from "../types.js";

const INSTALL_COMMAND_PATTERN = /\bpip[\d.]*[ \t]+(?:-\S+[ \t]+)*install\b((?:"[^"\r\n]*"|'[^'\r\n]*'|[^\r\n;&|])*)/g;
const ARGUMENT_PATTERN = /"([^"]*)"|'([^']*)'|[^\s"']+/g;

/** Reads the versioned arguments of each `pip install` command in `range` of `file`. */
export function readPipCommands(file: Manifest, range: OffsetRange): Declaration[] {
  const toSpaces = (part: string): string => " ".repeat(part.length);
  // Masking preserves offsets. A Dockerfile allows comment lines inside a continued command.
  const text = file.text
    .slice(range.start, range.end)
    .replace(/(?<=^|\s)#.*/g, toSpaces)
    .replace(/\\[ \t]*[\r\n]\s*/g, toSpaces);
  return [...text.matchAll(INSTALL_COMMAND_PATTERN)].flatMap(({ 0: command, 1: argumentsText = "", index }) => {
    const argumentsStart = range.start + index + command.length - argumentsText.length;
    return [...argumentsText.matchAll(ARGUMENT_PATTERN)].flatMap((argument) => {
      const start = argumentsStart + argument.index;
      const value = argument[1] ?? argument[2] ?? argument[0];
      return readVersionedRequirement(file, value, { start, end: start + argument[0].length });
    });
  });
}

/** Returns no declaration if `value` is not a requirement with a specifier, such as an option or a variable. */
export function readVersionedRequirement(file: Manifest, value: string, range: OffsetRange): Declaration[] {
  return parseRequirement(value)?.requirement.specifier
    ? [file.parseDeclaration(value, { ...range, form: "item" })]
    : [];
}
