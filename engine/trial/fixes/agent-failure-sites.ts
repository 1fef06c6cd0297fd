import { findEnclosingStatements, getLineContentOffset, type FixRequest } from "../../agent/fix-request.js";
import { isTestPath } from "../../python/syntax/source-file.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import type { ScanFinding, Scanner } from "../../scan/types.js";
import { splitLines } from "../../system/diffs.js";
import type { Redactor } from "../../system/redaction/redactor.js";
import { getLineNumber } from "../../system/text-edits.js";
import { truncateText } from "../../system/text-format.js";
import type { StackFrame, TestChange } from "../../test-runs/types.js";
import type { ValueDifference } from "../../test-runs/value-changes.js";
import { getOriginalLine, type EditSet } from "../edits/edit-set.js";
import type { UpgradeAttempt } from "../upgrade-attempt.js";

const MAX_TEST_SOURCE_CHARACTERS = 4000;
const MAX_CALLER_COUNT = 6;

/** Returns the frame of the test function itself. */
export function findTestFrame({ id, frames = [] }: TestChange): StackFrame | undefined {
  const name = /::([^:[]+)/.exec(id)?.[1];
  return frames.find((frame) => frame.origin === "project" && frame.function === name);
}

/** A request is never located in test code. The test's own file counts as such, whatever its name. */
export function isTestCode(path: string, test: TestChange): boolean {
  return isTestPath(path) || path === findTestFrame(test)?.path;
}

/** Returns the source of the test function, with its decorators. */
export function readTestSource(scanner: Scanner, test: TestChange, redact: Redactor): FixRequest["test"] {
  const frame = findTestFrame(test);
  const definition = frame && findEnclosingFunction(scanner, frame);
  if (!definition) return undefined;
  const { text } = definition.parent?.type === "decorated_definition" ? definition.parent : definition;
  return { path: frame.path, code: truncateText(redact(text), MAX_TEST_SOURCE_CHARACTERS) };
}

/** Returns the last project frames of the traceback of `test` that precede `frame`. */
export function listCallers({ frames = [] }: TestChange, frame: StackFrame): FixRequest["calledFrom"] {
  const callers = frames
    .slice(0, Math.max(0, frames.lastIndexOf(frame)))
    .filter(({ origin }) => origin === "project")
    .slice(-MAX_CALLER_COUNT)
    .map(({ path, line }) => ({ path, line }));
  return callers.length > 0 ? callers : undefined;
}

/** Returns the location of `difference`, unless it is in test code. */
export function findDifferenceFrame(test: TestChange, difference: ValueDifference | undefined): StackFrame | undefined {
  if (!difference || isTestCode(difference.path, test)) return undefined;
  return { path: difference.path, line: difference.line, function: difference.symbol, origin: "project" };
}

/**
 * Returns the last use of an upgraded library in a non-test function that `test` runs. Only passing tests report their
 * lines, so `test` runs alone on the baseline. Coverage has no order: the function that the test names last wins, and
 * otherwise the last one in the source.
 */
export async function findLastLibraryUse(
  { context, baselineState, builder: { scanner } }: UpgradeAttempt,
  editSet: EditSet,
  test: TestChange,
): Promise<StackFrame | undefined> {
  // With `--base`, the baseline's line numbers apply only to a file that is the same on both sides.
  const isCandidateFile = (path: string): boolean =>
    !isTestCode(path, test) && context.baseline.copy.getBlobId(path) === context.newCopy.getBlobId(path);
  const libraryUses = scanner.upgrades
    .flatMap(({ name }) => Object.entries(scanner.getLibraryUsage(name).lines))
    .flatMap(([path, lines]) => (isCandidateFile(path) ? lines.map((line) => ({ path, line })) : []));
  if (libraryUses.length === 0) return undefined;
  const { lines: coveredLines } = await context.rerunWithValues(
    "baseline",
    baselineState.before.environment,
    [test.id],
    [],
  );
  const frames = libraryUses
    .filter(({ path, line }) => coveredLines?.[path]?.includes(getOriginalLine(editSet, path, line)))
    .flatMap((use): StackFrame[] => {
      const name = findRunningFunctionName(scanner, use);
      return name ? [{ ...use, function: name, origin: "project" }] : [];
    });
  const testFrame = findTestFrame(test);
  const testIdentifiers =
    (testFrame && findEnclosingFunction(scanner, testFrame))?.descendantsOfType("identifier") ?? [];
  const getMentionIndex = (frame: StackFrame): number =>
    testIdentifiers.findLastIndex(({ text }) => text === frame.function);
  return frames.toSorted((a, b) => getMentionIndex(a) - getMentionIndex(b)).at(-1);
}

/** Returns undefined for a line of a function's header, which runs on import even if nothing calls the function. */
export function findRunningFunctionName(
  scanner: Scanner,
  location: { path: string; line: number },
): string | undefined {
  const definition = findEnclosingFunction(scanner, location);
  const body = definition?.childForFieldName("body");
  const isInBody = body && getLineNumber(scanner.getText(location.path) ?? "", body.startIndex) <= location.line;
  return isInBody ? definition?.childForFieldName("name")?.text : undefined;
}

export function findEnclosingFunction(
  scanner: Scanner,
  { path, line }: { path: string; line: number },
): SyntaxNode | undefined {
  const text = scanner.getText(path);
  const statements = text === undefined ? [] : findEnclosingStatements(scanner.parseSyntax(text), line);
  return statements.findLast(({ type }) => type === "function_definition");
}

/** Creates a runtime finding that spans one line of `text`. */
export function createLineFinding(
  text: string,
  fields: Pick<ScanFinding, "path" | "line" | "library" | "symbol" | "message">,
): ScanFinding {
  const lineText = (splitLines(text)[fields.line - 1] ?? "").trimEnd();
  const start = getLineContentOffset(text, fields.line);
  const { length } = lineText.trimStart();
  return {
    ...fields,
    ...{ column: lineText.length - length + 1, endLine: fields.line, endColumn: lineText.length + 1 },
    ...{ start, end: start + length, closest: [], source: "run" },
    ...{ severity: "breaking", certainty: "certain", ignored: false, needsEdit: false },
  };
}
