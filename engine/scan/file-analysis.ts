import * as z from "zod";
import type { Pack } from "../packs/types.js";
import { isTypeCheckingOnly } from "../python/semantics/reaching-definitions.js";
import { IMPORT_TYPES } from "../python/semantics/imports.js";
import { isDottedName } from "../python/semantics/inferred-value.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";
import type { ScannedFile } from "./source/scanned-file.js";
import type { UpgradedLibrary } from "./upgraded-libraries.js";
import { LineIndex } from "./line-index.js";
import { matchCall, matchOverrides } from "./matchers/calls.js";
import { joinSentences, type ReleaseMatch } from "./matchers/release-match.js";
import { findUsedClasses, matchMembers } from "./matchers/members.js";
import { matchChangedKind, matchName } from "./matchers/names.js";
import { matchPytestParameters } from "./matchers/pytest-parameters.js";
import { findReferences, type Reference } from "./matchers/references.js";
import type { ScanFinding } from "./types.js";
import { matchPack } from "./patterns/pack-matcher.js";
import { findingSchema } from "./finding.js";
import { toLookupName } from "./api-changes.js";

const optionalString = z.string().optional();
const changeSchema = z.union([
  z.object({
    kind: z.enum(["removed", "deprecated"]),
    name: z.string(),
    isMember: z.boolean(),
    libraryMessage: optionalString,
    movedTo: optionalString,
  }),
  z.object({
    kind: z.literal("keyword"),
    name: z.string(),
    keyword: z.string(),
    libraryMessage: optionalString,
    renamedTo: optionalString,
  }),
]);

const candidateSchema = findingSchema.extend({
  start: z.number(),
  end: z.number(),
  ignored: z.boolean(),
  needsEdit: z.boolean(),
  change: changeSchema.optional(),
  rule: optionalString,
  quiet: z.boolean().optional(),
  byName: optionalString,
  error: optionalString,
}) satisfies z.ZodType<ScanFinding>;

export const analysisSchema = z.object({
  candidates: z.array(candidateSchema),
  /** The dotted library names that the file references. */
  names: z.array(z.string()),
  /** Maps each imported or used library to the lines that use it. */
  uses: z.record(z.string(), z.array(z.number())),
  /** The library classes that the file uses. */
  classes: z.array(z.string()),
  /** The reason the file was fully or partly skipped. */
  skipReason: optionalString,
});

/** A finding before test results are applied. `needsEdit` has the value it would have if the finding were certain. */
export type CandidateFinding = z.infer<typeof candidateSchema>;
/** The per-file result that a scan caches. */
export type FileAnalysis = z.infer<typeof analysisSchema>;

export const EMPTY_ANALYSIS: FileAnalysis = { candidates: [], names: [], uses: {}, classes: [] };

export interface AnalysisContext {
  packs: readonly Pack[];
  /** The libraries that any project file mentions. */
  mentionedLibraries: readonly UpgradedLibrary[];
  /** The class names that appeared in tracebacks for this file. */
  tracebackClasses: readonly string[];
  /** The classes that the file uses outside its focus range. */
  classes?: readonly string[];
}

export function analyzeFile(
  file: ScannedFile,
  { packs, mentionedLibraries, tracebackClasses, classes: knownClasses = [] }: AnalysisContext,
): FileAnalysis {
  const lines = new LineIndex(file.text);
  const references = findReferences(file);
  const classes = [
    ...new Set([
      ...knownClasses,
      ...mentionedLibraries.flatMap((library) => findUsedClasses(file, library, references, tracebackClasses)),
    ]),
  ];
  const releaseMatches = [
    ...references.flatMap((reference) => matchName(file, reference) ?? matchChangedKind(file, reference) ?? []),
    ...file.getNodesInFocus("call").flatMap((call) => matchCall(file, call)),
    ...file.getNodesInFocus("class_definition").flatMap((definition) => matchOverrides(file, definition)),
    ...mentionedLibraries.flatMap((library) => matchMembers(file, library, classes)),
    ...matchPytestParameters(file),
  ];
  const packMatches = packs.flatMap((pack) =>
    matchPack(file, pack).map((match): ReleaseMatch => ({
      ...match,
      enclosingNode: undefined,
      library: pack.library,
      source: "pack",
    })),
  );
  const isUnguarded = ({ node, enclosingNode }: ReleaseMatch): boolean => !file.isGuarded(enclosingNode ?? node);
  const [error] = file.getNodes("ERROR").filter((node) => file.root.contains(node));
  return {
    candidates: mergeMatches(releaseMatches.filter(isUnguarded), packMatches.filter(isUnguarded)).map((match) =>
      toCandidateFinding(file, lines, match),
    ),
    names: [
      ...new Set(
        references.flatMap(({ kind, targets }) =>
          kind === "string" ? [] : targets.flatMap(({ path }) => toLookupName(path) ?? []),
        ),
      ),
    ],
    uses: collectLibraryUses(file, lines, references),
    classes,
    skipReason:
      error && `Line ${lines.getLineNumber(error.startIndex)} does not parse, so findings near it may be missed.`,
  };
}

function getPriority({ certainty, severity, quiet }: ReleaseMatch): number {
  return certainty === "certain" ? (severity === "breaking" ? 4 : 3) : quiet ? 0 : severity === "breaking" ? 2 : 1;
}

/** Returns one match per node. A pack match takes precedence, but cannot lower a certain release match's severity. */
function mergeMatches(releaseMatches: ReleaseMatch[], packMatches: ReleaseMatch[]): ReleaseMatch[] {
  const byNode = new Map<SyntaxNode, ReleaseMatch>();
  for (const match of releaseMatches.toSorted((a, b) => getPriority(a) - getPriority(b))) byNode.set(match.node, match);
  for (const match of packMatches) {
    // A pack may underline only the name of a keyword argument that the release reports in full.
    const { field, parent } = match.node;
    const keywordMatch = field === "name" && parent?.type === "keyword_argument" ? byNode.get(parent) : undefined;
    const duplicateMatch = keywordMatch?.source === "pack" ? undefined : keywordMatch;
    if (duplicateMatch) byNode.delete(duplicateMatch.node);
    const existingMatch = byNode.get(match.node) ?? duplicateMatch;
    if (existingMatch?.source === "pack" && getPriority(existingMatch) >= getPriority(match)) continue;
    const provenFields =
      existingMatch && getPriority(existingMatch) > Math.max(2, getPriority(match))
        ? {
            certainty: existingMatch.certainty,
            severity: match.severity === "breaking" ? match.severity : existingMatch.severity,
          }
        : {};
    const needsEdit = match.needsEdit || (existingMatch?.certainty === "certain" && existingMatch.needsEdit);
    byNode.set(match.node, {
      ...match,
      ...provenFields,
      needsEdit,
      change: existingMatch?.change,
      closest: existingMatch?.closest,
      quiet: match.quiet && (existingMatch?.quiet ?? !existingMatch),
    });
  }
  const isCovered = (match: ReleaseMatch): boolean => {
    for (let node = match.node; node.field === "object" && node.parent; node = node.parent) {
      const outerMatch = byNode.get(node.parent);
      if (outerMatch?.source === "pack" && getPriority(outerMatch) >= getPriority(match)) return true;
    }
    return false;
  };
  return [...byNode.values()].filter((match) => match.source === "pack" || !isCovered(match));
}

function toCandidateFinding(file: ScannedFile, lines: LineIndex, match: ReleaseMatch): CandidateFinding {
  const { node, library, symbol, source, change, rule, quiet, byName, error } = match;
  const range = lines.getRange(node.startIndex, node.endIndex);
  const isTypeOnly =
    match.severity === "breaking" && source !== "pack" ? isNeverRun(file, node) : isTypeCheckingOnly(node);
  const statementStart = (match.enclosingNode ?? node.closest(...IMPORT_TYPES) ?? node).startIndex;
  return {
    path: file.path,
    ...range,
    library,
    symbol,
    severity: isTypeOnly ? "deprecated" : match.severity,
    certainty: node.closest("ERROR") ? "possible" : match.certainty,
    message: joinSentences(match.message, isTypeOnly ? "Only type checkers read this." : undefined),
    closest: match.closest ?? [],
    source,
    ignored: [range.line, range.endLine, lines.getLineNumber(statementStart)].some((line) => lines.isIgnored(line)),
    needsEdit: match.needsEdit && !isTypeOnly,
    change,
    rule,
    quiet,
    byName,
    error,
  };
}

/** Whether `node` is type-checking-only code or an annotation that Python does not evaluate. */
function isNeverRun(file: ScannedFile, node: SyntaxNode): boolean {
  let annotation = node.closest("type");
  while (annotation?.closest("type")) annotation = annotation.closest("type");
  if (!annotation) return isTypeCheckingOnly(node);
  const isLocal =
    annotation.parent?.type === "assignment" &&
    annotation.closest("function_definition", "class_definition")?.type === "function_definition";
  return (
    isLocal ||
    isTypeCheckingOnly(node) ||
    file.getNodes("future_import_statement").some((statement) => statement.text.includes("annotations"))
  );
}

function collectLibraryUses(file: ScannedFile, lines: LineIndex, references: Reference[]): FileAnalysis["uses"] {
  const uses = new Map<string, Set<number>>();
  const recordUse = (path: string, node: SyntaxNode, isUse = true): void => {
    const library = file.modules.libraries.findLibrary(path)?.name;
    if (library === undefined || isNeverRun(file, node)) return;
    const lineNumbers = uses.get(library) ?? new Set();
    uses.set(library, isUse ? lineNumbers.add(lines.getLineNumber(node.startIndex)) : lineNumbers);
  };
  for (const { node, kind, targets } of references) {
    if (kind === "import" || kind === "code") for (const { path } of targets) recordUse(path, node, kind === "code");
  }
  // These nodes may use a library through a variable assigned elsewhere.
  for (const node of ["call", "subscript", "decorator"].flatMap((type) => file.getNodesInFocus(type))) {
    for (const value of node.namedChildren[0] ? file.inferValues(node.namedChildren[0]) : []) {
      if (value.kind === "external" && (value.origin || !isDottedName(value.path))) recordUse(value.path, node);
    }
  }
  return Object.fromEntries(
    [...uses].map(([library, lineNumbers]) => [library, [...lineNumbers].sort((a, b) => a - b)]),
  );
}
