import { splitLines } from "../../system/diffs.js";
import { detectLineEnding } from "../../python/editing/whitespace.js";
import { REDACTED } from "../../system/redaction/redactor.js";
import { stripLineEnding, type SentLine } from "../fix-request.js";
import type { ProposedEdit } from "../record.js";
import { rejectEdit } from "./types.js";
import { findAddedItems } from "./policy.js";

const MAX_ADDED_CHARACTERS = 20_000;
const INVISIBLE_CHARACTER_PATTERN = /(?![\t\n ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

/** Patterns that a proposed edit may keep but not add, each with its rejection reason. */
const RESERVED_PATTERNS: [RegExp, string][] = [
  [/#\s*uptrial:\s*ignore/gi, "Only the user may mark a line with `uptrial: ignore`."],
  [/^[ \t\f]*#.*?coding[:=][ \t]*[-\w.]+/gm, "The replacement declares an encoding."],
];

/** Returns `text` with the proposed lines replaced. All other bytes are preserved. */
export function replaceLines(text: string, sentLines: readonly SentLine[], proposals: readonly ProposedEdit[]): string {
  const sentTexts = new Map(sentLines.map((sentLine) => [sentLine.line, sentLine.text]));
  // From the bottom up, so that each range still has the line numbers that were sent.
  const sortedProposals = proposals.toSorted((a, b) => b.startLine - a.startLine);
  return sortedProposals.reduce((editedText, proposal, index) => {
    if (proposal.endLine >= (sortedProposals[index - 1]?.startLine ?? Infinity))
      rejectEdit(`Two edits overlap at line ${sortedProposals[index - 1]?.startLine}.`);
    return replaceLineRange(editedText, sentTexts, proposal);
  }, text);
}

function replaceLineRange(
  text: string,
  sentTexts: ReadonlyMap<number, string>,
  { startLine, endLine, replacement }: ProposedEdit,
): string {
  if (startLine > endLine) rejectEdit(`startLine ${startLine} is greater than endLine ${endLine}.`);
  for (let line = startLine; line <= endLine; line++)
    if (!sentTexts.has(line)) rejectEdit(`Only lines that were sent may be replaced, and line ${line} was not.`);

  const fileLines = splitLines(text);
  const oldLines = fileLines.slice(startLine - 1, endLine);
  const hiddenLineIndex = oldLines.findIndex(
    (line, index) => stripLineEnding(line) !== sentTexts.get(startLine + index),
  );
  const newLines = splitLines(replacement).map(stripLineEnding);
  checkReplacementText(oldLines.map(stripLineEnding).join("\n"), newLines.join("\n"));
  if (hiddenLineIndex !== -1)
    rejectEdit(`Line ${startLine + hiddenLineIndex} was not sent in full, so it may not be replaced.`);

  // An unchanged line keeps its line ending, in case the file mixes them.
  const terminatedLines = new Map(
    oldLines.filter((line) => line.endsWith("\n")).map((line) => [stripLineEnding(line), line]),
  );
  const block = newLines.map((line) => terminatedLines.get(line) ?? line + detectLineEnding(text)).join("");
  const replacementText = oldLines.at(-1)?.endsWith("\n") ? block : stripLineEnding(block);
  return [...fileLines.slice(0, startLine - 1), replacementText, ...fileLines.slice(endLine)].join("");
}

/** Rejects forbidden content in `newText`, regardless of its meaning as code. */
export function checkReplacementText(oldText: string, newText: string): void {
  const findAddedMatch = (pattern: RegExp): string | undefined =>
    findAddedItems(oldText.match(pattern) ?? [], newText.match(pattern) ?? [])[0];
  if (newText.length > oldText.length + MAX_ADDED_CHARACTERS)
    rejectEdit("The replacement is far longer than the lines it replaces.");
  if (newText.split(REDACTED).length > oldText.split(REDACTED).length) {
    rejectEdit(`The replacement holds ${REDACTED}, which stands for a secret. Leave that line out of those replaced.`);
  }
  const invisibleCodePoint = findAddedMatch(INVISIBLE_CHARACTER_PATTERN)
    ?.codePointAt(0)
    ?.toString(16)
    .toUpperCase()
    .padStart(4, "0");
  if (invisibleCodePoint) rejectEdit(`The response contains the invisible character U+${invisibleCodePoint}.`);
  for (const [pattern, reason] of RESERVED_PATTERNS) if (findAddedMatch(pattern)) rejectEdit(reason);
}
