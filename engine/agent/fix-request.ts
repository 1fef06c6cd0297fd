import { splitLines } from "../system/diffs.js";
import { findImports } from "../python/semantics/imports.js";
import { walk, type SyntaxNode } from "../python/syntax/syntax-node.js";
import { markIdentifiers, redactBySchema, type RedactionSchema } from "../system/redaction/redaction-schema.js";
import type { Redactor } from "../system/redaction/redactor.js";
import { getLineNumber } from "../system/text-edits.js";
import { truncateText } from "../system/text-format.js";
import { MAX_SENT_LINE_COUNT } from "./consent-text.js";

const CONTEXT_LINE_COUNT = 20;
const MAX_LINE_CHARACTERS = 500;
const MAX_SENT_IMPORT_COUNT = 60;
const MAX_CLASS_OUTLINE_CHARACTERS = 4000;

export interface SentLine {
  line: number;
  text: string;
}

/** Redacted lines of one project file. */
export interface SourceExcerpt {
  path: string;
  lines: SentLine[];
}

/** Everything that is sent to the model about one finding or test failure. */
export interface FixRequest {
  path: string;
  line: number;
  symbol: string;
  note: string;
  /** The upgrades, as `name from -> to`. */
  upgrades?: string[];
  /** Notes on nearby symbols in the old and the new release. */
  api?: string[];
  /** For a finding, the truncated source of the library's definitions. */
  definitions?: { name: string; release: "old" | "new"; code: string }[];
  /** For a test failure, the library frames of its traceback. */
  raisedIn?: { path: string; function: string; code: string }[];
  /** For a test failure, the project frames that lead to `line`, outermost first. */
  calledFrom?: { path: string; line: number }[];
  /** For a test failure, the test's source. It is not editable unless it is read. */
  test?: { path: string; code: string };
  /** The first value that differs between the old and the new release. */
  difference?: { symbol: string; before: string; after: string };
  /** The diff of the file's edits that the failure does not reflect, or that changed a result. */
  earlierEdits?: string;
  /** The library's changelog entries that mention a name in the statement at `line`. */
  releaseNotes?: string[];
  /** The enclosing class if it does not fit in `lines`, without the bodies of methods other than `__init__`. */
  enclosingClass?: string;
  /** The modules that a proposed edit may import. */
  modules: string[];
  /** The file's imports, and the headers of the definitions that enclose `line`. */
  context: string[];
  /** A contiguous range of the file's lines. */
  lines: SentLine[];
}

export type FixRequestMetadata = Omit<FixRequest, "context" | "lines">;

const METADATA_REDACTION: RedactionSchema<FixRequestMetadata> = {
  ...markIdentifiers("path", "symbol", "upgrades", "modules"),
  definitions: markIdentifiers("name", "release"),
  test: markIdentifiers("path"),
  calledFrom: markIdentifiers("path"),
  raisedIn: markIdentifiers("path", "function"),
};

/** Adds a source excerpt to `metadata`. `root` is the syntax tree of the file's current text. */
export function createFixRequest(metadata: FixRequestMetadata, root: SyntaxNode, redact: Redactor): FixRequest {
  const redactedLines = createRedactedLines(root.text, redact);
  const enclosingNodes = findEnclosingStatements(root, metadata.line);
  const { first, last } = selectExcerptRange(metadata.line, redactedLines.length, enclosingNodes.map(getLineRange));
  const headers = enclosingNodes.flatMap((node) => {
    const body = node.type.endsWith("_definition") && node.childForFieldName("body");
    return body ? [{ first: getLineRange(node).first, last: getLineRange(body).first - 1 }] : [];
  });
  const statements = [...new Set(findImports(root).map(({ statement }) => statement))];
  const imports = statements.filter((node) => !node.closest("function_definition")).slice(0, MAX_SENT_IMPORT_COUNT);
  const context = [...imports.map(getLineRange), ...headers]
    .filter((range) => range.first < first || range.last > last)
    .map((range) =>
      truncateText(
        redactedLines
          .slice(range.first - 1, range.last)
          .map(({ text }) => stripComment(text))
          .join(" "),
        MAX_LINE_CHARACTERS,
      ),
    );
  const lines = redactedLines.slice(first - 1, last);
  return { ...redactBySchema(metadata, METADATA_REDACTION, redact), ...outlineEnclosingClass(), context, lines };

  function outlineEnclosingClass(): Pick<FixRequest, "enclosingClass"> {
    const classNode = enclosingNodes.findLast(({ type }) => type === "class_definition");
    const range = classNode && getLineRange(classNode);
    if (!range || (first <= range.first && range.last <= last)) return {};
    const omittedRanges = classNode
      .descendantsOfType("function_definition")
      .filter((method) => method.childForFieldName("name")?.text !== "__init__")
      .flatMap((method) => method.childForFieldName("body") ?? [])
      .map(getLineRange);
    const outline = redactedLines
      .slice(range.first - 1, range.last)
      .filter(({ line, text }) => text && !omittedRanges.some((body) => body.first <= line && line <= body.last))
      .map(({ text }) => text);
    return { enclosingClass: truncateText(outline.join("\n"), MAX_CLASS_OUTLINE_CHARACTERS) };
  }

  function getLineRange(node: SyntaxNode): LineRange {
    return { first: getLineNumber(root.text, node.startIndex), last: getLineNumber(root.text, node.endIndex - 1) };
  }
}

/** Redacts the entire `text`, because a secret may start above the lines that are sent. */
export function createRedactedLines(text: string, redact: Redactor): SentLine[] {
  return splitLines(redact(text)).map((line, index) => ({
    line: index + 1,
    text: truncateText(stripLineEnding(line), MAX_LINE_CHARACTERS),
  }));
}

export function stripLineEnding(line: string): string {
  return line.replace(/\r?\n$/, "");
}

/** Returns the offset of the first non-whitespace character of `line`. */
export function getLineContentOffset(text: string, line: number): number {
  const lines = splitLines(text);
  return lines.slice(0, line - 1).join("").length + Math.max(0, lines[line - 1]?.search(/\S/) ?? 0);
}

/** Returns the statements and definitions that contain `line`, outermost first. */
export function findEnclosingStatements(root: SyntaxNode, line: number): SyntaxNode[] {
  const offset = getLineContentOffset(root.text, line);
  const enclosingNodes: SyntaxNode[] = [];
  walk(root, (node) => {
    const containsOffset = node.startIndex <= offset && offset < node.endIndex;
    if (containsOffset && /_(?:statement|definition)$/.test(node.type)) enclosingNodes.push(node);
    return containsOffset;
  });
  return enclosingNodes;
}

interface LineRange {
  first: number;
  last: number;
}

/** Returns the lines near `line`, extended to the largest enclosing statement within `MAX_SENT_LINE_COUNT`. */
function selectExcerptRange(line: number, lineCount: number, enclosingRanges: LineRange[]): LineRange {
  const defaultRange = {
    first: Math.max(1, line - CONTEXT_LINE_COUNT),
    last: Math.min(lineCount, line + CONTEXT_LINE_COUNT),
  };
  const widened = enclosingRanges.map(({ first, last }) => ({
    first: Math.min(first, defaultRange.first),
    last: Math.max(last, defaultRange.last),
  }));
  return widened.find(({ first, last }) => last - first < MAX_SENT_LINE_COUNT) ?? defaultRange;
}

function stripComment(line: string): string {
  return line.replace(/(?:^|\s)#.*/, "").trim();
}
