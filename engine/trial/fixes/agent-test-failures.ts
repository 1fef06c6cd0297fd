import path from "node:path";
import { type FixRequest } from "../../agent/fix-request.js";
import type { Environment } from "../../environments/types.js";
import { decodeSource } from "../../python/syntax/source-file.js";
import type { StackFrame, TestChange } from "../../test-runs/types.js";
import { getTestFunctionId } from "../../test-runs/test-ids.js";
import type { ValueDifference } from "../../test-runs/value-changes.js";
import { splitLines } from "../../system/diffs.js";
import { readFileIfExists, getRelativePath } from "../../system/files.js";
import type { Redactor } from "../../system/redaction/redactor.js";
import type { UpgradeAttempt, TestedEditSet } from "../upgrade-attempt.js";
import { getOriginalLine, type EditSet } from "../edits/edit-set.js";
import { AgentFixSession, hasEditedOutcome, markReverted } from "./agent-fix-session.js";
import {
  createLineFinding,
  findDifferenceFrame,
  findLastLibraryUse,
  isTestCode,
  listCallers,
  readTestSource,
} from "./agent-failure-sites.js";
import type { FixStrategy } from "./fix-strategy.js";

const DEFAULT_MAX_ROUND_COUNT = 3;
/** Locating a failure from coverage costs one test run. */
const MAX_COVERAGE_RUN_COUNT = 5;
const MAX_NOTE_CHARACTERS = 300;
const LIBRARY_EXCERPT_LIMITS = { above: 20, below: 5, characters: 2500 };

/** A project line at which one or more regressed tests fail. */
interface FailureLocation {
  frame: StackFrame;
  /** The line number in the unedited file. With `text`, it identifies the line after other edits have shifted it. */
  originalLine: number;
  text: string;
  /** The text of the file that `test` ran. */
  testedText: string;
  test: TestChange;
  difference?: ValueDifference;
}

type AssertionLocations = Map<TestChange, Partial<Pick<FailureLocation, "frame" | "difference">>>;

/** Requests model fixes for the lines at which regressed tests fail, for as long as each round makes progress. */
export function createAgentFixStrategy(attempt: UpgradeAttempt): FixStrategy {
  let remainingRoundCount = attempt.context.agent ? (attempt.context.request.maxRounds ?? DEFAULT_MAX_ROUND_COUNT) : 0;
  return async function* (current) {
    if (remainingRoundCount <= 0) return undefined;
    const locations = findFailureLocations(attempt, current, await locateAssertionFailures(attempt, current));
    const { environment } = current.after;
    const files = [...new Set(locations.map(({ frame }) => frame.path))];
    const { editSet, requestRecords } = await AgentFixSession.run(
      attempt,
      current.editSet,
      environment,
      files,
      async (fixSession, file) => {
        for (const location of locations.filter(({ frame }) => frame.path === file))
          await requestFailureFix(attempt, fixSession, environment, location);
      },
    );
    const testedEditSet = requestRecords.some(hasEditedOutcome) ? yield { editSet, previous: current } : undefined;
    // One error can hide another in the same test, so a fix need not reduce the failure count.
    const hasProgress =
      testedEditSet &&
      (testedEditSet.broken.length < current.broken.length || hasFixedLocation(attempt, current, testedEditSet));
    remainingRoundCount = hasProgress ? remainingRoundCount - 1 : 0;
    if (hasProgress) return testedEditSet;
    markReverted(requestRecords);
    return undefined;
  };
}

/** Whether a line that raised an error in `before` raises none in `after`, and no more tests break. */
function hasFixedLocation(attempt: UpgradeAttempt, before: TestedEditSet, after: TestedEditSet): boolean {
  const remainingLocations = findFailureLocations(attempt, after);
  // The edit itself may cause a failure that has no location. A test that reaches its assertion has made progress.
  const isComparable =
    remainingLocations.length > 0 || after.broken.every(({ error }) => error?.startsWith("AssertionError"));
  return (
    after.broken.length <= before.broken.length &&
    isComparable &&
    findFailureLocations(attempt, before).some(
      (location) => !remainingLocations.some((otherLocation) => isSameLocation(location, otherLocation)),
    )
  );
}

/** Locates the failures whose traceback has no frame outside test code, such as failed assertions. */
async function locateAssertionFailures(attempt: UpgradeAttempt, current: TestedEditSet): Promise<AssertionLocations> {
  const locations: AssertionLocations = new Map();
  const tests = current.broken.filter((test) => test.after === "failed" && !findFixableFrame(test));
  if (tests.length === 0) return locations;
  const { differences } = await attempt.compareValues(current);
  const rerunFunctionIds = new Set<string>();
  for (const test of tests) {
    const difference = differences.get(test.id);
    const functionId = getTestFunctionId(test.id);
    let frame = findDifferenceFrame(test, difference);
    if (!frame && !rerunFunctionIds.has(functionId) && rerunFunctionIds.size < MAX_COVERAGE_RUN_COUNT) {
      rerunFunctionIds.add(functionId);
      frame = await findLastLibraryUse(attempt, current.editSet, test);
    }
    locations.set(test, { frame, difference });
  }
  return locations;
}

/** Returns one location per line, in descending line order. */
function findFailureLocations(
  { builder }: UpgradeAttempt,
  { broken, editSet }: TestedEditSet,
  assertionLocations?: AssertionLocations,
): FailureLocation[] {
  const locations = new Map<string, FailureLocation>();
  for (const test of broken) {
    const frame = findFixableFrame(test) ?? assertionLocations?.get(test)?.frame;
    if (!frame || locations.has(`${frame.path}:${frame.line}`)) continue;
    const testedText = builder.scanner.getText(frame.path) ?? "";
    const text = splitLines(testedText)[frame.line - 1];
    if (text)
      locations.set(`${frame.path}:${frame.line}`, {
        frame,
        originalLine: getOriginalLine(editSet, frame.path, frame.line),
        text,
        testedText,
        test,
        difference: assertionLocations?.get(test)?.difference,
      });
  }
  return [...locations.values()].sort((a, b) => b.frame.line - a.frame.line);
}

/** Returns the innermost project frame outside test code. */
function findFixableFrame(test: TestChange): StackFrame | undefined {
  return test.frames?.findLast((frame) => frame.origin === "project" && !isTestCode(frame.path, test));
}

function isSameLocation(a: FailureLocation, b: FailureLocation): boolean {
  return a.frame.path === b.frame.path && a.originalLine === b.originalLine;
}

async function requestFailureFix(
  attempt: UpgradeAttempt,
  fixSession: AgentFixSession,
  environment: Environment,
  location: FailureLocation,
): Promise<void> {
  const { builder, context } = attempt;
  const { frame, test, difference } = location;
  const frames = test.frames ?? [];
  const libraryFrames = frames.slice(frames.lastIndexOf(frame) + 1).filter(({ origin }) => origin === "library");
  const raisedIn = await readLibraryExcerpts(environment, libraryFrames, context.reporter.redact);
  const text = builder.scanner.getText(frame.path) ?? "";
  const line = findCurrentLine(fixSession.editSet, text, location);
  if (line === 0 || fixSession.isLineReplaced(frame.path, line)) return;

  const sanitizeText = (text: string): string =>
    normalizeErrorText(context.reporter.redact(text), [environment.sitePackages, context.newCopy.root]);
  const name = truncateMiddle(sanitizeText(test.id), MAX_NOTE_CHARACTERS / 3);
  const note = `${name}: ${truncateMiddle(sanitizeText(test.error ?? test.after), MAX_NOTE_CHARACTERS - name.length - 2)}`;
  const symbol = getEnclosingFunctionName(frame, frames);
  const [library = ""] = [
    ...libraryFrames.flatMap((stackFrame) => fixSession.apiContext.findLibraryName(stackFrame.path) ?? []),
    ...listRequestedLibraries(attempt, frame.path),
  ];
  const finding = createLineFinding(text, { path: frame.path, line, library, symbol, message: note });
  await fixSession.requestFix({
    kind: "repair",
    path: frame.path,
    line,
    symbol,
    note,
    raisedIn,
    calledFrom: listCallers(test, frame),
    earlierEdits: fixSession.formatEditsSince(frame.path, location.testedText),
    test: readTestSource(builder.scanner, test, context.reporter.redact),
    difference: difference && {
      symbol: difference.symbol,
      before: sanitizeText(difference.before),
      after: sanitizeText(difference.after),
    },
    findings: [finding],
  });
}

/** A comprehension or a lambda is reported under the name of its enclosing function. */
function getEnclosingFunctionName(frame: StackFrame, frames: StackFrame[]): string {
  const enclosingFrames = frames
    .slice(0, frames.lastIndexOf(frame) + 1)
    .filter((stackFrame) => stackFrame.path === frame.path);
  return (
    enclosingFrames.findLast((stackFrame) => !/^<(?:\w+comp|genexpr|lambda)>$/.test(stackFrame.function)) ?? frame
  ).function;
}

/** Returns 0 if a response has changed the line. */
function findCurrentLine(editSet: EditSet, text: string, location: FailureLocation): number {
  return (
    splitLines(text).findIndex(
      (line, index) =>
        line === location.text && getOriginalLine(editSet, location.frame.path, index + 1) === location.originalLine,
    ) + 1
  );
}

/** Lists the libraries whose upgrade was requested, starting with those that `file` uses. */
function listRequestedLibraries({ libraryUsages }: UpgradeAttempt, file: string): string[] {
  const names = [...libraryUsages.keys()];
  return [...names.filter((name) => libraryUsages.get(name)?.lines[file]), ...names];
}

/** Removes `directories` and memory addresses, which differ between runs and would cause response cache misses. */
function normalizeErrorText(error: string, directories: string[]): string {
  return directories
    .reduce((text, directory) => text.replaceAll(directory + path.sep, ""), error)
    .replace(/\b0x[\da-f]{6,}\b/gi, "0x…");
}

/** Keeps both ends, because an error that quotes a long value often states its cause last. */
function truncateMiddle(text: string, maxLength: number): string {
  const halfLength = Math.floor((maxLength - 1) / 2);
  return text.length > maxLength ? `${text.slice(0, halfLength)}…${text.slice(-halfLength)}` : text;
}

/** Reads the source around the first library frame and the frame that raised the error. */
async function readLibraryExcerpts(
  { sitePackages }: Environment,
  frames: StackFrame[],
  redact: Redactor,
): Promise<FixRequest["raisedIn"]> {
  const boundaryFrames = frames.filter(
    (frame, index) => index === frames.length - 1 || (index === 0 && frame.function !== frames.at(-1)?.function),
  );
  const excerpts = boundaryFrames.map(async (frame) => {
    const file = path.join(sitePackages, frame.path);
    const bytes = getRelativePath(sitePackages, file) ? await readFileIfExists(file) : undefined;
    if (!bytes) return [];
    const { above, below, characters } = LIBRARY_EXCERPT_LIMITS;
    const lines = splitLines(redact(decodeSource(bytes).text)).slice(
      Math.max(0, frame.line - 1 - above),
      frame.line + below,
    );
    return [{ path: frame.path, function: frame.function, code: lines.join("").slice(-characters) }];
  });
  return (await Promise.all(excerpts)).flat();
}
