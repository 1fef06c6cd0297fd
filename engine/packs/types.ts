import type { Import } from "../python/semantics/imports.js";
import type { SyntaxNode } from "../python/syntax/syntax-node.js";
import type { Condition } from "./schema.js";

/** The key path of a value in a pack file. */
export type KeyPath = readonly (string | number)[];

interface RuleBase {
  /** Unique among the packs. */
  id: string;
  keys: KeyPath;
  symbol: string;
  message: string;
  severity: "breaking" | "deprecated";
  possible: boolean;
  quiet: boolean;
  error?: string;
  needsEdit: boolean;
  requirements: string[];
  /** The rewrite preserves behavior, so it may be applied to code that is only deprecated. */
  isEquivalent: boolean;
}

/** A removed or deprecated dotted name, and its replacement `to`, if any. */
export interface NameRule extends RuleBase {
  kind: "name";
  to?: string;
}

export interface PatternRule extends RuleBase {
  kind: "pattern";
  match: string;
  replace?: string;
  where: Record<string, Condition>;
  params: string[];
  fresh: string[];
  at?: string;
  symptom?: string;
  /** Regular expressions for unedited code in which `symptom` confirms nothing. */
  unless?: { scope?: string; project?: string };
  /** The tokens that a file must contain for the rule to match. */
  requiredTokens: string[];
  /** Code that the rule must match, for a rule that needs no written example. */
  sample?: string;
}

export type Rule = NameRule | PatternRule;

/** The rules of one pack file that apply between two versions. */
export interface Pack {
  library: string;
  /** Changes whenever the rules do. */
  key: string;
  modules: string[];
  /** A file that matches this may have findings even if it imports none of `modules`. */
  prefilterPattern: RegExp;
  /** Hints for type inference. */
  types: Record<string, string>;
  aliases: Record<string, string>;
  imports: Import[];
  /** The source of each function that a template may name. */
  functions: string[];
  /** A dotted name in a pattern that starts with one of these matches by resolved name instead of by text. */
  roots: ReadonlySet<string>;
  names: ReadonlyMap<string, NameRule>;
  patterns: readonly PatternRule[];
  /** Parses a pattern or a template. Memoized. */
  parse(pattern: string): SyntaxNode;
}
