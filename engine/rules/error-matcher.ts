import type { Rule } from "../packs/types.js";
import { LineIndex } from "../scan/line-index.js";
import type { ScanFinding, ProjectFile, Scanner } from "../scan/types.js";
import { matchPack, type PackMatch } from "../scan/patterns/pack-matcher.js";
import { memoize } from "../python/syntax/memoize.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";

/** Confirms possible findings whose rule's `symptom` matches an error raised anywhere in a test run. */
export class ErrorMatcher {
  /** For each rule whose `symptom` matched, the first capture group of each match; undefined if it captured nothing. */
  private readonly capturesByRule = new Map<Rule, (string | undefined)[]>();

  constructor(
    private readonly scanner: Scanner,
    errors: readonly string[],
    /** The text before any edit, for the files that have been edited. */
    private readonly originalTexts: ReadonlyMap<string, string> = new Map(),
  ) {
    for (const rule of scanner.packs.flatMap(({ patterns }) => patterns)) {
      if (rule.symptom === undefined) continue;
      const symptom = new RegExp(rule.symptom, "g");
      const captures = errors.flatMap((error) => Array.from(error.matchAll(symptom), ([, capture]) => capture));
      if (captures.length > 0) this.capturesByRule.set(rule, [...new Set(captures)]);
    }
  }

  /** The files that may contain confirmed findings. */
  get paths(): string[] {
    const { scanner, capturesByRule } = this;
    if (capturesByRule.size === 0) return [];
    const importingPaths = scanner.packs.flatMap(({ library }) => Object.keys(scanner.getLibraryUsage(library).lines));
    // An edited file may use the library only through a project class, and have no finding left.
    const editedPaths = this.originalTexts.keys();
    return [...new Set([...importingPaths, ...editedPaths, ...scanner.scan().findings.map(({ path }) => path)])];
  }

  getConfirmedFindings(path: string): ScanFinding[] {
    const file = this.capturesByRule.size > 0 ? this.scanner.getFile(path) : undefined;
    if (!file) return [];
    const matches = this.scanner.packs.flatMap((pack) => matchPack(file, pack));
    return matches
      .filter((match) => this.isConfirmed(match) && !this.isExcluded(file, match))
      .map((match) => toConfirmedFinding(file, match));
  }

  /**
   * Checks the rule's `unless` on the unedited code, because another rule may have removed the text that it matches.
   */
  private isExcluded(file: ProjectFile, { matched, node }: PackMatch): boolean {
    const { scope, project } = (matched.kind === "pattern" && matched.unless) || {};
    if (scope !== undefined && new RegExp(scope).test(this.getOriginalScopeText(file, node))) return true;
    return project !== undefined && this.matchesProject(project);
  }

  private readonly matchesProject = memoize((pattern: string): boolean =>
    [...this.originalTexts.keys(), ...this.paths].some((path) =>
      new RegExp(pattern).test(this.originalTexts.get(path) ?? this.scanner.getText(path) ?? ""),
    ),
  );

  /** The enclosing function; the entire file at module level, or if edits have changed the number of functions. */
  private getOriginalScopeText({ path, root, text }: ProjectFile, node: SyntaxNode): string {
    const originalText = this.originalTexts.get(path) ?? text;
    const functions = root.descendantsOfType("function_definition");
    const originalFunctions = this.scanner.parseSyntax(originalText).descendantsOfType("function_definition");
    const enclosingFunction = node.closest("function_definition");
    if (!enclosingFunction || functions.length !== originalFunctions.length) return originalText;
    return originalFunctions[functions.indexOf(enclosingFunction)]?.text ?? originalText;
  }

  private isConfirmed(match: PackMatch): boolean {
    const captures = this.capturesByRule.get(match.matched);
    if (!captures || !("enclosingNode" in match) || match.certainty === "certain") return false;
    const tokens = new Set(match.enclosingNode.text.match(/\w+/g));
    return captures.some((capture) => capture === undefined || tokens.has(capture));
  }
}

/** Converts `match` to a finding with certainty `certain`. */
export function toConfirmedFinding({ path, text }: ProjectFile, match: PackMatch): ScanFinding {
  const { node, pack, symbol, severity, message, needsEdit, rule } = match;
  const lines = new LineIndex(text);
  const range = lines.getRange(node.startIndex, node.endIndex);
  return {
    ...{ path, ...range, library: pack.library, symbol, severity, message, needsEdit, rule },
    ...{ certainty: "certain", closest: [], source: "pack", hasFailed: true },
    ignored: lines.isIgnored(range.line) || lines.isIgnored(range.endLine),
  };
}
