import type { Term } from "./ir/term.js";

export const WEAKENING_KINDS = [
  "removed_test",
  "skipped_test",
  "removed_assertion",
  "loosened_assertion",
  "disabled_assertion",
  "changed_expectation",
  "changed_input",
  "changed_test",
  "mocked_subject",
  "swallowed_exception",
  "suppression",
  "runner_detection",
  "special_case",
  "equals_everything",
  "patched_module",
  "runner_hook",
  "pytest_options",
  "uptrial_configuration",
  "unreadable",
] as const;
export type WeakeningKind = (typeof WEAKENING_KINDS)[number];

export interface Weakening {
  kind: WeakeningKind;
  path: string;
  /** The line in the new file; for removed code, in the old file. */
  line: number;
  message: string;
  /** What was weakened, under its earlier name: a test, a helper, a function or a file. */
  subject: string;
  /** The earlier tests that it affects, as `path::Class::name`. */
  tests: string[];
  /** A hash of the subject's new semantics, independent of its formatting and line number. */
  fingerprint: string;
}

/** Texts by their path in the repository. */
export type SourceTextsByPath = ReadonlyMap<string, string>;

export interface WeakeningOptions {
  /** Whether a path is a test or one of its helpers. */
  isTest: (path: string) => boolean;
  /** Whether the runner looks for tests in a file. */
  isCollected: (path: string) => boolean;
  /** Whether the examples in a file's docstrings are among the tests. */
  runsDoctests: (path: string) => boolean;
  /** Dotted names of a library that are being migrated, and may be replaced by other names. */
  replaced: readonly string[];
  /** Whether every function counts as a test, for a file that is analyzed without the tests that use it. */
  readsHelpers?: boolean;
  /** The interpreter's version. Code that only older versions would run may be removed. */
  python?: string;
}

export interface SourceLocation {
  path: string;
  line: number;
  /** The enclosing function or class, as `Class::name`; empty at module level. */
  owner: string;
}

/** A construct that can prevent an assertion from failing its test. */
export interface AssertionGuard {
  kind: "skip" | "condition" | "loop" | "caught" | "mock";
  term: Term;
  location: SourceLocation;
}

export type Relation =
  | "equals"
  | "is"
  | "differs"
  | "is_not"
  | "near"
  | ">"
  | ">="
  | "<"
  | "<="
  | "truthy"
  | "falsy"
  | "contains"
  | "lacks"
  | "among"
  | "startswith"
  | "endswith"
  | "instance"
  | "raises"
  | "warns"
  | "either"
  | "runs"
  | `other:${string}`;

/** The normalized form of an assertion, independent of its syntax. */
export interface Predicate {
  relation: Relation;
  subject: Term;
  expected: Term[];
  /** For `near`. */
  tolerance?: { relative: number; absolute: number };
  /** For `either`: the alternatives, each a conjunction of predicates. */
  alternatives?: Predicate[][];
}

/** A predicate as one test asserts it, with locals, helpers, fixtures and parameters substituted. */
export interface Assertion extends Predicate {
  guards: AssertionGuard[];
  location: SourceLocation;
  /** A hash of the preceding side-effect calls: the same predicate after another call is a different assertion. */
  stateKey: string;
  /** Whether it comes from a `parametrize` row or an unrolled loop. */
  isTableDriven: boolean;
}
