import type { ScanFinding, Scanner } from "../scan/types.js";
import { matchPack, type PackMatch } from "../scan/patterns/pack-matcher.js";
import { editImports } from "../python/editing/import-edits.js";
import { findImports, getImportLocalName, findUsedNames, type ImportItem } from "../python/semantics/imports.js";
import { validateEdits } from "../python/editing/validate.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";
import { applyEdits, type TextEdit } from "../system/text-edits.js";
import { listDerivedFixes } from "./derived/derived-fixes.js";
import { isRewriteAllowed } from "./equivalence.js";
import { EditedRanges } from "./edited-ranges.js";
import { getNodeRangeKey, getRangeKey, tryCreateFix, type Fix, type RewriteTarget } from "./fix.js";
import { addHelperFunctions } from "./helper-functions.js";
import { createPackFix } from "./templates/pack-fix.js";
import { isPossiblyExported } from "./rename.js";

/** Overlapping rules are applied in separate passes. Exceeding this count implies that two rules undo each other. */
const MAX_PASS_COUNT = 12;

interface RewriteResult {
  text: string;
  /** Relative to the scanner's current text. Includes import edits. */
  edits: TextEdit[];
  /** The findings that `edits` resolve. */
  fixedFindings: ScanFinding[];
  /** The requirements that the new code needs. */
  requirements: string[];
}

/**
 * Applies the rules to the `findings` in `path`. Overlapping findings are deferred to the next call, after a rescan.
 * Returns undefined if no rule changes anything.
 */
export function applyRulesOnce(
  scanner: Scanner,
  path: string,
  findings: readonly ScanFinding[],
): RewriteResult | undefined {
  const activeFindings = findings.filter((finding) => finding.path === path && !finding.ignored);
  const target = activeFindings.length > 0 ? getRewriteTarget(scanner, path) : undefined;
  if (!target) return undefined;
  const fixes = selectCompatibleFixes(findFixes(scanner, target, activeFindings), target.file.text.length);
  const applySubset = (subset: Fix[]): RewriteResult | undefined => applyFixes(scanner, target, subset, activeFindings);
  // A fix that the validator rejects must not block the others.
  const bisectAcceptedFixes = (subset: Fix[]): Fix[][] => {
    const halves = subset.length > 1 ? [subset.slice(0, subset.length >> 1), subset.slice(subset.length >> 1)] : [];
    return halves.flatMap((half) => (applySubset(half) ? [half] : bisectAcceptedFixes(half)));
  };
  const result = applySubset(fixes);
  if (result) return result;
  // Groups that are accepted separately may be rejected together; the rest are deferred to the next call.
  const groups = bisectAcceptedFixes(fixes);
  return applySubset(groups.flat()) ?? applySubset(groups[0] ?? []);
}

/** Yields rewrites of `path` until no rule applies. The caller must update `scanner` with each result, or stop. */
export function* iterateRewrites(
  scanner: Scanner,
  path: string,
  getFindings: () => readonly ScanFinding[],
): Generator<RewriteResult> {
  for (let pass = 0; pass < MAX_PASS_COUNT; pass++) {
    const result = applyRulesOnce(scanner, path, getFindings());
    if (!result) return;
    yield result;
  }
}

/**
 * Rewrites `path` in `scanner` until no rule applies, or until `canApply` rejects the text of a pass. Returns the
 * combined result, or undefined if nothing changed.
 */
export function rewriteFile(
  scanner: Scanner,
  path: string,
  getFindings: () => readonly ScanFinding[],
  canApply: (text: string) => boolean = () => true,
): Omit<RewriteResult, "edits"> | undefined {
  const passes: RewriteResult[] = [];
  for (const pass of iterateRewrites(scanner, path, getFindings)) {
    if (!canApply(pass.text)) break;
    scanner.update(path, pass.text);
    passes.push(pass);
  }
  const text = passes.at(-1)?.text;
  if (text === undefined) return undefined;
  const fixedFindings = passes.flatMap((pass) => pass.fixedFindings);
  return { text, fixedFindings, requirements: passes.flatMap((pass) => pass.requirements) };
}

/** Returns a short description of the fix for `finding`, or undefined if no rule can fix it. */
export function getFixTitle(scanner: Scanner, finding: ScanFinding): string | undefined {
  const target = finding.ignored ? undefined : getRewriteTarget(scanner, finding.path);
  return target && findFix(scanner, target, finding)?.title;
}

type MatchedTarget = RewriteTarget & { matchesByRange: Map<string, PackMatch[]> };

const targetCache = new WeakMap<object, MatchedTarget>();

function getRewriteTarget(scanner: Scanner, path: string): MatchedTarget | undefined {
  const file = path.endsWith(".ipynb") ? undefined : scanner.getFile(path);
  if (file && !targetCache.has(file)) {
    const matches = scanner.packs.flatMap((pack) => matchPack(file, pack));
    targetCache.set(file, {
      file,
      imports: findImports(file.root),
      oldestPythonVersion: scanner.oldestPythonVersion,
      matchesByRange: Map.groupBy(matches, ({ node }) => getNodeRangeKey(node)),
    });
  }
  return file && targetCache.get(file);
}

/** The fix of an import rewrites all its uses, so it is computed for only one of the findings that it resolves. */
function findFixes(scanner: Scanner, target: MatchedTarget, findings: readonly ScanFinding[]): Fix[] {
  const resolvedKeys = new Set<string>();
  return findings.flatMap((finding) => {
    const cause = `${finding.symbol} ${finding.rule}`;
    const fix = resolvedKeys.has(`${getRangeKey(finding)} ${cause}`) ? undefined : findFix(scanner, target, finding);
    if (fix?.importsToRemove.length)
      for (const node of fix.coveredNodes) resolvedKeys.add(`${getNodeRangeKey(node)} ${cause}`);
    return fix ?? [];
  });
}

function findFix(scanner: Scanner, target: MatchedTarget, finding: ScanFinding): Fix | undefined {
  if (finding.certainty !== "certain") return undefined;
  const match = target.matchesByRange.get(getRangeKey(finding))?.find(({ rule }) => rule === finding.rule);
  if (!isRewriteAllowed(scanner, finding, match?.matched)) return undefined;
  const fixFactories = [
    ...(match ? [() => addHelperFunctions(target, match.pack, createPackFix(target, match))] : []),
    ...listDerivedFixes(scanner, target, finding),
  ];
  for (const createFix of fixFactories) {
    const fix = tryCreateFix(createFix);
    if (fix && isSafeInContext(target, fix)) return fix;
  }
  return undefined;
}

/** In a doctest, only a change within one line is safe. */
function isSafeInContext({ file }: RewriteTarget, fix: Fix): boolean {
  if (fix.coveredNodes.every((node) => file.isPlainCode(node))) return true;
  const isInlineEdit = ({ start, end, text }: TextEdit): boolean =>
    !/[\n"'\\]/.test(file.text.slice(start, end) + text);
  return fix.importsToAdd.length + fix.importsToRemove.length === 0 && fix.edits.every(isInlineEdit);
}

/** Selects non-conflicting fixes, innermost first. All uses of one import produce the same fix; it is selected once. */
function selectCompatibleFixes(fixes: Fix[], textLength: number): Fix[] {
  const getLargestEditLength = ({ edits }: Fix): number => Math.max(0, ...edits.map(({ start, end }) => end - start));
  const selectedFixes: Fix[] = [];
  const editedRanges = new EditedRanges(textLength);
  /** Maps a node that a selected pattern matched to whether that match is exclusive. */
  const matchedNodes = new Map<SyntaxNode, boolean>();
  const removedImports = new Set<ImportItem>();
  const insertedNames = new Set<string>();
  // An import fix rewrites every use of the name, so more specific fixes of a single use are sorted before it.
  for (const fix of fixes.toSorted(
    (a, b) => a.importsToRemove.length - b.importsToRemove.length || getLargestEditLength(a) - getLargestEditLength(b),
  )) {
    if (fix.importsToRemove.some((item) => removedImports.has(item) || insertedNames.has(getImportLocalName(item))))
      continue;
    if (fix.edits.some((edit) => editedRanges.overlaps(edit))) continue;
    const { node, isExclusive = false } = fix.patternMatch ?? {};
    if (node && matchedNodes.has(node) && (isExclusive || matchedNodes.get(node))) continue;
    if (node) matchedNodes.set(node, isExclusive);
    selectedFixes.push(fix);
    for (const edit of fix.edits) editedRanges.add(edit);
    for (const item of fix.importsToRemove) removedImports.add(item);
    for (const name of fix.edits.flatMap(({ text }) => text.match(/(?<![\w.])\w+/g) ?? [])) insertedNames.add(name);
  }
  return selectedFixes;
}

function applyFixes(
  scanner: Scanner,
  target: RewriteTarget,
  fixes: Fix[],
  findings: ScanFinding[],
): RewriteResult | undefined {
  if (fixes.length === 0) return undefined;
  const { file, imports } = target;
  const codeEdits = fixes.flatMap((fix) => fix.edits);
  const [usedBefore, usedAfter] = [file.root, scanner.parseSyntax(applyEdits(file.text, codeEdits))].map(findUsedNames);
  const becomesUnused = (item: ImportItem): boolean =>
    usedBefore?.has(getImportLocalName(item)) === true &&
    !usedAfter?.has(getImportLocalName(item)) &&
    !isPossiblyExported(target, item);
  const importsToRemove = [...fixes.flatMap((fix) => fix.importsToRemove), ...imports.filter(becomesUnused)];
  const importsToAdd = fixes.flatMap((fix) => fix.importsToAdd);
  const edits = [...editImports(file.text, file.root, importsToAdd, importsToRemove), ...codeEdits];
  const coveredNodes = fixes.flatMap((fix) => fix.coveredNodes);
  const replacedNames = coveredNodes
    .flatMap(({ text }) => /^[\w.]+/.exec(text)?.[0] ?? [])
    .concat(findings.map(({ symbol }) => symbol));
  const validation = validateEdits(scanner.parseSyntax, {
    path: file.path,
    text: file.text,
    edits,
    by: "rule",
    replaced: replacedNames,
  });
  if ("failure" in validation || validation.text === file.text) return undefined;

  const remainingStatements = new Set(
    imports.filter((item) => !importsToRemove.includes(item)).map(({ statement }) => statement),
  );
  const removedNodes = importsToRemove.map(({ node, statement }) =>
    remainingStatements.has(statement) ? node : statement,
  );
  const coveredRanges = new Set(coveredNodes.map(getNodeRangeKey));
  const isFixed = (finding: ScanFinding): boolean =>
    removedNodes.some((node) => node.startIndex <= finding.start && finding.end <= node.endIndex) ||
    coveredRanges.has(getRangeKey(finding)) ||
    (finding.source === "run" && coveredNodes.some((node) => isWithinFinding(node, finding)));
  return {
    text: validation.text,
    edits: edits.toSorted((a, b) => a.start - b.start || a.end - b.end),
    fixedFindings: findings.filter(isFixed),
    requirements: [...new Set(fixes.flatMap((fix) => fix.requirements))],
  };
}

function isWithinFinding(node: SyntaxNode, { start, end }: ScanFinding): boolean {
  return start <= node.startIndex && node.endIndex <= end;
}
