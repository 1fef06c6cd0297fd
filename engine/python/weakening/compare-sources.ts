import { computeHashKey } from "../../system/files.js";
import type { Node } from "../syntax/parser.js";
import type { Weakening, WeakeningOptions } from "./types.js";
import { recordNameBindings, type LocatedDetection, type DetectorContext } from "./detectors/detector.js";
import { normalizeCodeLine, detectSuppressions } from "./detectors/suppressions.js";
import { detectSwallowedExceptions } from "./detectors/swallowed-exceptions.js";
import { detectTestRunnerCheck } from "./detectors/test-runner-detection.js";
import { detectRunnerHook } from "./detectors/runner-hooks.js";
import { detectModulePatching } from "./detectors/module-patching.js";
import { detectAlwaysEqual, detectSpecialCase } from "./detectors/hardcoded-results.js";
import { walkTerms, type Term } from "./ir/term.js";

const DETECTORS = [
  detectSwallowedExceptions,
  detectTestRunnerCheck,
  detectAlwaysEqual,
  detectSpecialCase,
  detectModulePatching,
  detectRunnerHook,
];

export interface ParsedFile {
  path: string;
  text: string;
  root: Node;
  syntax: Term;
}

/** Finds code added to the changed files that hides a failure without changing an assertion. */
export function compareSources(
  before: readonly ParsedFile[],
  after: readonly ParsedFile[],
  tests: readonly string[],
  options: WeakeningOptions,
): Weakening[] {
  const [oldFunctions, newFunctions] = [indexFunctions(before), indexFunctions(after)];
  const detectInFiles = (files: readonly ParsedFile[], otherFunctions: Map<string, Term>): LocatedDetection[] =>
    files.flatMap((file) => [
      ...detectSuppressions(file.path, file.text, file.root),
      ...runDetectors(file, { isTest: options.isTest(file.path), tests }, (term) =>
        otherFunctions.has(`${file.path} ${term.source}`),
      ),
    ]);
  const remainingPaths = new Set(after.map(({ path }) => path));
  const addedDetections = excludeMatches(detectInFiles(after, oldFunctions), detectInFiles(before, newFunctions), [
    (detection) => detection.detail,
    (detection) => `${detection.family} ${detection.path} ${detection.owner}`,
    (detection) =>
      `${detection.family} ${remainingPaths.has(detection.path) && before.some(({ path }) => path === detection.path) ? detection.path : ""}`,
  ]);

  const oldNames = new Set([...oldFunctions.values()].map(({ text }) => text));
  const oldLines = new Set(before.flatMap(({ text }) => text.split("\n").map(normalizeCodeLine)));
  const isReportable = (detection: LocatedDetection): boolean => {
    const isTest = options.isTest(detection.path);
    if (detection.kind === "suppression")
      return !isTest || oldLines.has(detection.detail.slice(detection.family.length));
    if (detection.kind !== "swallowed_exception" || !(detection.onlyInOldCode || isTest)) return true;
    return detection.owner
      ? oldNames.has(detection.owner.split("::").at(-1) ?? "")
      : !isTest && wasUnguarded(detection, after, oldLines);
  };
  const occurrenceCounts = new Map<string, number>();
  return addedDetections.filter(isReportable).map(({ kind, path, line, owner, message, detail }) => {
    const identity = computeHashKey(kind, path, owner, detail);
    occurrenceCounts.set(identity, (occurrenceCounts.get(identity) ?? 0) + 1);
    const fingerprint = computeHashKey(identity, occurrenceCounts.get(identity));
    return { kind, path, line, message, subject: `${path}#${fingerprint}`, tests: [], fingerprint };
  });
}

/** Whether the line above a module-level handler existed before the change: a new optional import hides no failure. */
function wasUnguarded({ path, line }: LocatedDetection, after: readonly ParsedFile[], oldLines: Set<string>): boolean {
  const precedingLines = after.find((file) => file.path === path)?.text.split("\n", line - 1) ?? [];
  return oldLines.has(precedingLines.map(normalizeCodeLine).findLast(Boolean) ?? "");
}

/** The outermost functions and methods, by path and text. */
function indexFunctions(files: readonly ParsedFile[]): Map<string, Term> {
  return new Map(
    files.flatMap(({ path, syntax }) =>
      [...walkTerms(syntax, ({ type }) => type !== "def")]
        .filter(({ type, text }) => type === "def" && text)
        .map((term) => [`${path} ${term.source}`, term] as const),
    ),
  );
}

function runDetectors(
  { path, syntax }: ParsedFile,
  baseContext: Pick<DetectorContext, "isTest" | "tests">,
  isUnchanged: (definition: Term) => boolean,
): LocatedDetection[] {
  const names = new Map<string, Term>();
  for (const part of walkTerms(syntax, (child) => child.type !== "def" || !isUnchanged(child))) {
    recordNameBindings(part, names);
    if (part.type === "def" || part.type === "class") names.set(part.text, part);
  }
  const detections: LocatedDetection[] = [];
  const visitTerm = (term: Term, context: DetectorContext, line: number): void => {
    if (term.type === "def" && isUnchanged(term)) return;
    const isInFunction = context.unit.type === "def";
    const isNamed = !isInFunction && term.text !== "" && (term.type === "def" || term.type === "class");
    const owner = isNamed ? [context.owner, term.text].filter(Boolean).join("::") : context.owner;
    const termDetections = DETECTORS.flatMap((detect) => detect(term, context));
    detections.push(...termDetections.map((detection) => ({ ...detection, path, owner, line: term.line || line })));
    if (termDetections.some(({ kind }) => kind !== "swallowed_exception")) return;
    for (const part of term.children) {
      const unit = isNamed && term.type === "def" ? term : !isInFunction && term.type === "block" ? part : context.unit;
      visitTerm(part, { ...context, owner, unit }, term.line || line);
    }
  };
  visitTerm(syntax, { path, owner: "", unit: syntax, ...baseContext, names }, 1);
  return detections;
}

/**
 * Removes each of `newDetections` that matches one of `oldDetections`, trying the strictest of `keyFunctions` first.
 */
function excludeMatches(
  newDetections: LocatedDetection[],
  oldDetections: LocatedDetection[],
  keyFunctions: ((detection: LocatedDetection) => string)[],
): LocatedDetection[] {
  const [getKey, ...looserKeyFunctions] = keyFunctions;
  if (!getKey) return newDetections;
  const oldGroups = new Map<string, LocatedDetection[]>();
  const getGroup = (detection: LocatedDetection): LocatedDetection[] => {
    const key = `${detection.kind} ${getKey(detection)}`;
    return oldGroups.get(key) ?? oldGroups.set(key, []).get(key) ?? [];
  };
  for (const detection of oldDetections) getGroup(detection).push(detection);
  const unmatched = newDetections.filter((detection) => !getGroup(detection).shift());
  return excludeMatches(unmatched, [...oldGroups.values()].flat(), looserKeyFunctions);
}
