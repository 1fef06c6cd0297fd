import { compareVersions } from "../../project/requirements/versions.js";
import { compilePack } from "../../packs/compile.js";
import type { KeyPath, Pack, Rule } from "../../packs/types.js";
import type { PackValidationError, PackSource } from "../../packs/read.js";
import { toArray, type PackExample, type PackChange } from "../../packs/schema.js";
import type { ScanFinding, Scanner } from "../../scan/types.js";
import { matchPack, type PackMatch } from "../../scan/patterns/pack-matcher.js";
import { openEmptyScanner } from "../../scan/scanner-setup.js";
import { formatImport, getImportLocalName, getImportTarget } from "../../python/semantics/imports.js";
import { loadSyntaxParser } from "../../python/syntax/syntax-node.js";
import { rewriteFile } from "../apply-rules.js";
import { createDirectImport } from "../name-qualifier.js";
import { toConfirmedFinding } from "../error-matcher.js";

const EXAMPLE_PATH = "example/settings.py";

/** An example and its rewrite, to be run on the last release before `version` and on `version`. */
export interface RunnableExample {
  keys: KeyPath;
  version: string;
  before: string;
  after: string;
  /** Installed with the new release. */
  requirements: string[];
  /** Installed with both releases. */
  setupRequirements: string[];
  /** Whether the old code must fail or warn on the new release. */
  mustBreak: boolean;
  /** Whether `before` and `after` must evaluate to the same value. */
  expectsSameValue: boolean;
}

interface ExampleReport {
  count: number;
  errors: PackValidationError[];
  runnableExamples: RunnableExample[];
}

/** An example, and the rules of which at least one must match it. */
interface ExampleCase extends PackExample {
  keys: KeyPath;
  rules: Rule[];
  /** For a generated example, the table rule that it was generated from. Such an example has no `after`. */
  generated?: Rule;
}

/** Applies the pack's rules to each of its examples, without executing any Python code. */
export async function checkExamples(source: PackSource): Promise<ExampleReport> {
  const parseSource = await loadSyntaxParser();
  const { library, change: changes } = source.data;
  const versions = [...new Set(changes.map(getChangeVersion))].toSorted(compareVersions);
  const report: ExampleReport = { count: 0, errors: [], runnableExamples: [] };
  for (const [versionIndex, to] of versions.entries()) {
    const range = { from: versions[versionIndex - 1] ?? "0", to };
    const pack = compilePack(parseSource, source, range);
    const scanner = await openEmptyScanner({ name: library, ...range }, [pack], "3.12");
    changes.forEach((change, index) => {
      if (getChangeVersion(change) === to) checkChange({ scanner, pack, source, change, index }, report);
    });
    scanner.dispose();
  }
  return report;
}

function getChangeVersion({ removed, changed, deprecated }: PackChange): string {
  return removed ?? changed ?? deprecated ?? "0";
}

interface CheckContext {
  scanner: Scanner;
  pack: Pack;
  source: PackSource;
  change: PackChange;
  index: number;
}

function checkChange(context: CheckContext, report: ExampleReport): void {
  const { pack, index } = context;
  const rules = [...pack.patterns, ...pack.names.values()].filter(({ keys }) => keys[1] === index);
  const matchedRuleKeys = new Set<string>();
  for (const example of collectExampleCases(context, rules)) {
    const { keys, before } = example;
    const falsePositives = toArray(example.keeps).flatMap((code) => {
      const match = findMatches(context, prependSetupCode(context, example, code)).find(({ matched }) =>
        rules.includes(matched),
      );
      return match ? [{ keys, cause: `\`${code.trim()}\` should not be flagged, but is: ${match.message}` }] : [];
    });
    report.errors.push(...falsePositives);
    report.count += toArray(example.keeps).length + toArray(before).length;
    if (before === undefined) continue;
    const result = migrateExample(context, prependSetupCode(context, example, before));
    for (const rule of result.matchedRules) matchedRuleKeys.add(rule.keys.join());
    const cause = findExampleError(context, example, result);
    if (cause) report.errors.push({ keys, cause });
    else if (example.run ?? context.change.run ?? true)
      report.runnableExamples.push(toRunnableExample(context.change, example, result));
  }
  const needsExample = ({ keys }: Rule): boolean => keys.includes("pattern") || keys.includes("rewrite");
  for (const { keys } of rules.filter((rule) => needsExample(rule) && !matchedRuleKeys.has(rule.keys.join()))) {
    report.errors.push({ keys, cause: "This rule matches no example of its change." });
  }
}

function prependSetupCode({ source, change }: CheckContext, example: ExampleCase, code: string): string {
  const setupCode = example.generated ? [] : [source.data.given, change.given, example.given];
  return [...setupCode, code].flatMap((part) => (part ? `${part.trim()}\n` : [])).join("");
}

function findExampleError(
  context: CheckContext,
  example: ExampleCase,
  { before, after, matchedRules }: MigrationResult,
): string | undefined {
  const { generated, rules } = example;
  if (!rules.some((rule) => matchedRules.has(rule))) return `This example is not flagged:\n${example.before?.trim()}`;
  const hasReplacement = (generated?.kind === "name" ? generated.to : generated?.replace) !== undefined;
  const expected = example.after === undefined ? before : prependSetupCode(context, example, example.after);
  if (generated ? !hasReplacement || after !== before : normalizeCode(after) === normalizeCode(expected))
    return undefined;
  return after === before
    ? `This example is not rewritten:\n${example.before?.trim()}`
    : `This example becomes:\n${after.trim()}`;
}

function toRunnableExample(
  change: PackChange,
  { keys, rules, generated }: ExampleCase,
  { matchedRules, ...code }: MigrationResult,
): RunnableExample {
  // A deprecated function may warn only when it is called, which a generated example does not do.
  const isObservable = generated ? change.removed !== undefined : change.changed === undefined;
  const mustBreak = isObservable && rules.some((rule) => matchedRules.has(rule) && !rule.possible);
  const setupRequirements = toArray(change.installs);
  return {
    ...code,
    keys,
    version: getChangeVersion(change),
    setupRequirements,
    mustBreak,
    expectsSameValue: !generated,
  };
}

function collectExampleCases({ change, index }: CheckContext, rules: Rule[]): ExampleCase[] {
  const keys = ["change", index];
  const getPatternRules = (itemIndex: number): Rule[] =>
    rules.filter((rule) => rule.keys[2] === "pattern" && rule.keys[3] === itemIndex);
  return [
    { ...change, given: undefined, keys, rules },
    ...(change.example ?? []).map((example, itemIndex) => ({
      ...example,
      keys: [...keys, "example", itemIndex],
      rules,
    })),
    ...(change.pattern ?? []).map((pattern, itemIndex) => ({
      ...pattern,
      keys: [...keys, "pattern", itemIndex],
      rules: getPatternRules(itemIndex),
    })),
    ...rules.flatMap((rule) => {
      const before = rule.kind === "name" ? createSampleCode(rule.symbol) : rule.sample;
      // A pattern rule may take precedence, so a match by any rule of the change is accepted.
      return before
        ? [{ before, keys: rule.keys, rules, generated: rule, run: rule.kind === "name" && undefined }]
        : [];
    }),
  ];
}

function createSampleCode(name: string): string {
  const directImport = createDirectImport(name);
  return `${formatImport(directImport)}\nprint(${getImportLocalName(directImport)}${name.slice(getImportTarget(directImport).length)})\n`;
}

function findMatches({ scanner, pack }: CheckContext, text: string): PackMatch[] {
  scanner.update(EXAMPLE_PATH, text);
  const file = scanner.getFile(EXAMPLE_PATH);
  return file ? matchPack(file, pack) : [];
}

interface MigrationResult extends Pick<RunnableExample, "before" | "after" | "requirements"> {
  /** The rules that matched in any pass. */
  matchedRules: Set<Rule>;
}

/** Rewrites `before` until nothing changes, treating every possible finding as confirmed. */
function migrateExample(context: CheckContext, before: string): MigrationResult {
  const { scanner, pack } = context;
  const matchedRules = new Set<Rule>();
  const getFindings = (): ScanFinding[] => {
    const file = scanner.getFile(EXAMPLE_PATH);
    if (!file) return [];
    const matches = matchPack(file, pack);
    for (const { matched } of matches) matchedRules.add(matched);
    return matches.map((match) => toConfirmedFinding(file, match));
  };
  scanner.update(EXAMPLE_PATH, before);
  const { text: after = before, requirements = [] } = rewriteFile(scanner, EXAMPLE_PATH, getFindings) ?? {};
  return { before, after, requirements, matchedRules };
}

/** Strips top-level imports and blank lines. */
function normalizeCode(text: string): string {
  return text.replace(/^(?:import .*|from \S+ import (?:\([^)]*\)|.*))$/gm, "").replace(/^\s*\n/gm, "");
}
