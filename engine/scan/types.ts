import type { Pack } from "../packs/types.js";
import type { Parameter } from "../python/semantics/signature.js";
import type { SyntaxParser, SyntaxNode } from "../python/syntax/syntax-node.js";
import type { ReleaseApi } from "../release-api/types.js";
import type { LinesByPath, NameLookup, TestRun } from "../test-runs/types.js";
import type { FindingRecord } from "./finding.js";

export type { FindingRecord };

/** The upgrade of one library between two versions. `name` is `python` for the interpreter. */
export interface Upgrade {
  name: string;
  from: string;
  to: string;
  /**
   * The directories of the two unpacked releases, each with its dist-info. Without them, only packs produce findings.
   */
  directories?: { from: string; to: string };
}

/** A scan finding, with the fields that rules and the verdict need. */
export interface ScanFinding extends FindingRecord {
  /** The line has a `# uptrial: ignore` comment. */
  ignored: boolean;
  /** Only an edit or the user can resolve it: the name was removed, or a pack marks the change as silent. */
  needsEdit: boolean;
  /** UTF-16 offsets of the range in the scanner's current text of the file. */
  start: number;
  end: number;
  /** The API change between the two releases, for derived rules. Retained when a pack matches the same range. */
  change?: ApiChange;
  /** The id of the pack's rule that matched. */
  rule?: string;
  /** A test failed on it, so it needs a rewrite even if it is only deprecated. */
  hasFailed?: boolean;
  /** It was only possible until a test failed on it. */
  isConfirmedByFailure?: boolean;
}

/**
 * `name` is the dotted name the project uses, with an instance member under its class. `libraryMessage` is the library's
 * message: the new version's error or warning, otherwise the old version's warning.
 */
export type ApiChange =
  /**
   * The range is the expression that refers to `name` (an identifier, an attribute, a `mock.patch` string), or a
   * `dotted_name` of an import statement. `movedTo` is the symbol's unique public name in the new version.
   */
  | { kind: "removed" | "deprecated"; name: string; isMember: boolean; libraryMessage?: string; movedTo?: string }
  /** The range is the `keyword_argument`. `renamedTo` is the new parameter with the same index, default and usage. */
  | { kind: "keyword"; name: string; keyword: string; libraryMessage?: string; renamedTo?: string };

/** A matcher's result for a node, which the scanner converts to a finding. */
export interface Match extends Pick<
  ScanFinding,
  "symbol" | "severity" | "certainty" | "message" | "needsEdit" | "change" | "rule"
> {
  node: SyntaxNode;
  closest?: string[];
  /** Reported only if it is certain or a test run confirmed it. */
  quiet?: boolean;
  /**
   * A regular expression for the error or warning that confirms the match, if that message does not name the symbol.
   */
  error?: string;
}

/** A parsed project file with semantic queries. Valid until the scanner's next `update`. */
export interface ProjectFile {
  path: string;
  text: string;
  /** The module; for a notebook, its code cells as one module. */
  root: SyntaxNode;
  /** The nodes of these types in the module and then in its doctests. */
  getNodes(...types: string[]): SyntaxNode[];
  /** Whether `node` is in the range being analyzed, which is the entire file except in an incremental scan. */
  isInFocus(node: SyntaxNode): boolean;
  /** The identifiers with this text, in the same order. */
  getIdentifiers(text: string): readonly SyntaxNode[];
  /** False in a notebook or a doctest, where the code is embedded in other text. */
  isPlainCode(node: SyntaxNode): boolean;
  /**
   * Resolves an identifier, an attribute or an import's `dotted_name` to an external dotted name, following aliases,
   * star imports and the project's re-exports: `numpy.float_`, `builtins.len`.
   */
  resolveExternalName(node: SyntaxNode): string | undefined;
  /** Whether `node` refers to the symbol `name`, under any name it has in the old version. */
  refersTo(node: SyntaxNode, name: string): boolean;
  /** Whether a `class_definition` or class expression is `className` or a subclass of it. */
  isSubclass(node: SyntaxNode, className: string): boolean;
  /** Whether `isSubclass` can be true for `node`: each of its values is a project class or an external name. */
  isClassCandidate(node: SyntaxNode): boolean;
  /** Whether the value is an instance of `className` (including builtins). Undefined if its type is unknown. */
  isInstance(node: SyntaxNode, className: string): boolean | undefined;
  /** Whether the project defines the member that `attribute` names, as when a subclass overrides a method. */
  isProjectMember(attribute: SyntaxNode): boolean;
  /** Returns the only expression assigned to `identifier` in this file. */
  getAssignedValue(identifier: SyntaxNode): SyntaxNode | undefined;
  /**
   * Returns the identifiers that bind `name` in the scope visible from `location`. Empty for a builtin or unbound name.
   */
  findBindings(name: string, location: SyntaxNode): SyntaxNode[];
  /** The identifiers that read the variable which `binding` binds. */
  findReferences(binding: SyntaxNode): SyntaxNode[];
  /** Returns the parameters of the project function or `__init__` that `call` invokes first. */
  getProjectParameters(call: SyntaxNode): Parameter[] | undefined;
  /** Whether another file of the project may import or patch this name of the module. */
  isImportedElsewhere(name: string): boolean;
}

/** The two releases of an upgrade. */
export interface ReleaseApiPair {
  from: ReleaseApi;
  to: ReleaseApi;
}

export interface SkippedFile {
  path: string;
  why: string;
}

export interface Scan {
  findings: ScanFinding[];
  skipped: SkippedFile[];
}

export interface LibraryUsage {
  /** Its top-level modules. */
  modules: string[];
  /** Whether any project file imports it. */
  isImported: boolean;
  /** The lines that use it, excluding import statements. */
  lines: LinesByPath;
}

/** Scans a project against a set of upgrades. Retains updates and test results, and reanalyzes only what changed. */
export interface Scanner {
  readonly upgrades: readonly Upgrade[];
  readonly packs: readonly Pack[];
  readonly parseSyntax: SyntaxParser;
  /** The oldest Python version that rewritten code must run on. */
  readonly oldestPythonVersion: string;
  /** Undefined for an upgrade without `folders`. */
  getReleases(library: string): ReleaseApiPair | undefined;
  /** Undefined for a missing or skipped file. */
  getFile(path: string): ProjectFile | undefined;
  scan(): Scan;
  scanFile(path: string): ScanFinding[];
  /** Fast enough to run per keystroke. The effect of an edit on other statements appears in the next `scan`. */
  scanIncrementally(path: string): ScanFinding[];
  /** Returns the scanner's current text of the file. */
  getText(path: string): string | undefined;
  /** Overrides the file's content with `text`; undefined reverts to the content on disk. */
  update(path: string, text: string | undefined): void;
  /** Whether a class of the project defines a member with this name. */
  definesMember(name: string): boolean;
  getLibraryUsage(library: string): LibraryUsage;
  /** Lists the project files that mention `library`, and their transitive importers. */
  listDependentPaths(library: string): string[];
  /** Lists the dotted library names that the project references, for lookup in the installed environments. */
  listUsedNames(): string[];
  recordNameLookups(before: Record<string, NameLookup>, after: Record<string, NameLookup>): Promise<void>;
  /**
   * Records the warnings and tracebacks of a test run of the current files. They confirm `possible` findings and add
   * new findings, which are remapped on later updates. For the `after` phase, pass only regressions.
   */
  recordTestRun(phase: "before" | "after", run: Pick<TestRun, "tests" | "failures" | "warnings">): void;
  dispose(): void;
}
