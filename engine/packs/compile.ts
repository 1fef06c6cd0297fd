import { compareVersions, getReleaseSegments } from "../project/requirements/versions.js";
import { findImports, getImportTarget } from "../python/semantics/imports.js";
import { lazy, memoize } from "../python/syntax/memoize.js";
import type { SyntaxParser } from "../python/syntax/syntax-node.js";
import { computeHashKey } from "../system/files.js";
import { flattenCondition, resolveNamedConditions } from "./conditions.js";
import { expandChange, type ExpandedRule } from "./expand.js";
import type { Pack, PatternRule, Rule } from "./types.js";
import { findPatternNames, parsePattern } from "./pattern.js";
import type { PackSource } from "./read.js";
import { toArray, type Condition, type PackChange } from "./schema.js";

const PYTHON_KEYWORD_PATTERN = /^(?:def|class|with|as|in|is|not|and|or|if|for|return|await|True|False|None)$/;

/** The versions before and after an upgrade. Without `to`, it includes every change after `from`. */
interface VersionRange {
  from: string;
  to?: string;
}

export function compilePack(parseSource: SyntaxParser, source: PackSource, range: VersionRange): Pack {
  const { library, modules, aliases = {}, types = {} } = source.data;
  const imports = findImports(parseSource((source.data.imports ?? []).join("\n")));
  const roots = new Set(
    [...modules, ...imports.map(getImportTarget), "builtins"].map((name) => name.split(".", 1)[0] ?? ""),
  );
  // Rules are compiled lazily, because a cached scan needs none.
  const getRules = lazy(() => compileRules(source, range, roots));
  const getPatternRules = lazy(() => getRules().filter((rule) => rule.kind === "pattern"));
  const getPrefilterPattern = lazy(() => createPrefilterPattern(getPatternRules(), modules, aliases));
  const getNameRules = lazy(() => {
    const nameRules = getRules().filter((rule) => rule.kind === "name");
    // If several rules have the same symbol, the first breaking one wins.
    const rankedRules = [...nameRules.filter(({ severity }) => severity === "breaking"), ...nameRules];
    return new Map(rankedRules.reverse().map((rule) => [rule.symbol, rule]));
  });
  return {
    library,
    key: computeHashKey(source.text, range),
    modules,
    types,
    aliases,
    imports,
    functions: source.data.functions ?? [],
    roots,
    get prefilterPattern() {
      return getPrefilterPattern();
    },
    get names() {
      return getNameRules();
    },
    get patterns() {
      return getPatternRules();
    },
    parse: memoize((pattern: string) => parsePattern(parseSource, pattern)),
  };
}

function compileRules({ name, data }: PackSource, range: VersionRange, roots: ReadonlySet<string>): Rule[] {
  const namedConditions = resolveNamedConditions(data.conditions);
  return data.change.flatMap((change, index) => {
    const severity = getChangeSeverity(change, range);
    if (!severity) return [];
    return expandChange(change, namedConditions).map((rule, ruleIndex) => ({
      ...compileRule(data.library, change, rule, severity, roots),
      id: `${name}:${index}:${ruleIndex}`,
      keys: ["change", index, ...rule.keys],
    }));
  });
}

export function getChangeSeverity(change: PackChange, { from, to }: VersionRange): Rule["severity"] | undefined {
  // A release candidate already has the changes of its release.
  const isReached = (version: string | undefined, release: string | undefined): boolean =>
    version !== undefined &&
    (release === undefined || compareVersions(getReleaseSegments(release).join("."), version) >= 0);
  const isCrossed = (version: string | undefined): boolean => isReached(version, to) && !isReached(version, from);
  if (to !== undefined && isReached(change.restored, to)) return undefined;
  if (isCrossed(change.removed ?? change.changed)) return "breaking";
  return isCrossed(change.deprecated) ? "deprecated" : undefined;
}

type CompiledRule<T> = T extends Rule ? Omit<T, "id" | "keys"> : never;

function compileRule(
  library: string,
  change: PackChange,
  rule: ExpandedRule,
  severity: Rule["severity"],
  roots: ReadonlySet<string>,
): CompiledRule<Rule> {
  const options = { ...change, ...("pattern" in rule && rule.pattern) };
  const isBreaking = severity === "breaking";
  const isRemoved = change.removed !== undefined && ("name" in rule || rule.isMemberRemoved === true);
  const summary = rule.subject && `${rule.subject} ${describeChange(library, change, isBreaking)}.`;
  const entryName = "name" in rule ? rule.name : String(rule.keys.at(-1));
  const baseRule = {
    message: [summary, rule.hint, options.message].filter(Boolean).join(" "),
    severity,
    possible: options.possible ?? false,
    // `unless` is checked only for a `symptom`, so an error on the line itself must not confirm the finding.
    error: options.unless ? "(?!)" : options.error,
    isEquivalent: Array.isArray(options.equivalent)
      ? options.equivalent.includes(entryName)
      : options.equivalent === true,
    quiet: options.quiet ?? false,
    needsEdit: isBreaking && (isRemoved || (options.silent ?? false)),
    requirements: toArray(options.needs),
  };
  if ("name" in rule) return { ...baseRule, kind: "name", symbol: rule.name, to: rule.to };
  const { match, replace, where = {}, params = [], fresh = [], at, symbol, symptom, unless } = rule.pattern;
  const names = findPatternNames(match);
  const isLibraryName = (name: string): boolean => roots.has(name.split(".", 1)[0] ?? "");
  const tokens = names
    .flatMap((name) => (isLibraryName(name) ? name.split(".").slice(-1) : name.split(".")))
    .filter((token) => token && !params.includes(token));
  const ownerType = Object.values(where)
    .flatMap(flattenCondition)
    .flatMap((condition) => toArray(condition.type ?? condition.is))[0];
  const member = names.find((name) => name.startsWith(".")) ?? (tokens[0] ? `.${tokens[0]}` : "");
  return {
    ...baseRule,
    kind: "pattern",
    symbol: symbol ?? names.find(isLibraryName) ?? `${ownerType ?? library}${member}`,
    sample: rule.sample,
    ...{ match, replace, where, params, fresh, at, symptom, unless, requiredTokens: tokens },
  };
}

function describeChange(library: string, change: PackChange, isBreaking: boolean): string {
  const name = library === "python" ? "Python" : library;
  if (!isBreaking) return `is deprecated since ${name} ${change.deprecated}`;
  return change.removed ? `was removed in ${name} ${change.removed}` : `changed in ${name} ${change.changed}`;
}

/**
 * Matches the aliases, and the longest token of each rule that can match in a file that does not import the library.
 */
function createPrefilterPattern(patterns: PatternRule[], modules: string[], aliases: Record<string, string>): RegExp {
  const referencesClass = ({ is, all = [] }: Condition): boolean => is !== undefined || all.some(referencesClass);
  const needsImport = ({ match, where }: PatternRule): boolean =>
    findPatternNames(match).some((name) => modules.some((module) => name.startsWith(`${module}.`))) ||
    Object.values(where).some(referencesClass);
  const getLongestToken = ({ requiredTokens: tokens }: PatternRule): string[] =>
    tokens
      .filter((token) => !PYTHON_KEYWORD_PATTERN.test(token))
      .toSorted((a, b) => b.length - a.length)
      .slice(0, 1);
  const tokens = patterns.filter((rule) => !needsImport(rule)).flatMap(getLongestToken);
  const uniqueTokens = [...new Set([...tokens, ...Object.keys(aliases).map((alias) => alias.split(".", 1)[0])])];
  return uniqueTokens.length > 0 ? new RegExp(`\\b(?:${uniqueTokens.join("|")})\\b`) : /(?!)/;
}
