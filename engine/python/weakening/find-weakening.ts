import { computeHashKey } from "../../system/files.js";
import type { Parse, Tree } from "../syntax/parser.js";
import { isTestPath } from "../syntax/source-file.js";
import { compareDoctests } from "./compare-doctests.js";
import { lowerNode } from "./ir/lowering.js";
import type { SourceTextsByPath, Weakening, WeakeningOptions } from "./types.js";
import { compareSources, type ParsedFile } from "./compare-sources.js";
import { getModuleBasename, TestSuiteAnalyzer, type AnalyzedTest } from "./test-suite-analyzer.js";
import { compareTests, type TestComparison } from "./compare-tests.js";

export type { Weakening, WeakeningKind } from "./types.js";

interface FileEdit {
  path: string;
  before: string;
  after: string;
  /** The dotted names that the edit migrates. Another name may replace them, even as an expected value. */
  replaced?: readonly string[];
}

/** Whether a file has one of the names under which pytest or unittest looks for tests. */
export function isTestModule(path: string): boolean {
  return /(?:^|\/)(?:test[^/]*|[^/]*_tests?)\.py$/.test(path) && (isTestPath(path) || /_tests\.py$/.test(path));
}

/**
 * Compares two versions of a project's Python files by what their tests assert. An unchanged file may be omitted,
 * unless it is a test or a test helper.
 */
export function findWeakening(
  parse: Parse,
  before: SourceTextsByPath,
  after: SourceTextsByPath,
  overrides: Partial<WeakeningOptions> = {},
): TestComparison {
  const options = {
    isTest: isTestPath,
    isCollected: isTestModule,
    runsDoctests: () => true,
    replaced: [],
    ...overrides,
  };
  const changedPaths = [...new Set([...before.keys(), ...after.keys()])].filter(
    (path) => before.get(path) !== after.get(path),
  );
  const trees: Tree[] = [];
  const parseCache = new Map<string, Omit<ParsedFile, "path">>();
  const parseFile = (path: string, text = ""): ParsedFile => {
    if (!parseCache.has(text)) {
      const tree = parse(text);
      trees.push(tree);
      parseCache.set(text, { text, root: tree.rootNode, syntax: lowerNode(tree.rootNode) });
    }
    return { ...(parseCache.get(text) as Omit<ParsedFile, "path">), path };
  };
  const parseChangedFiles = (sourceTexts: SourceTextsByPath): ParsedFile[] =>
    changedPaths.flatMap((path) => (sourceTexts.has(path) ? parseFile(path, sourceTexts.get(path)) : []));
  try {
    const affectedPaths = findAffectedTestFiles(changedPaths, before, after, options);
    const [oldTests = [], newTests = []] = [before, after].map((sourceTexts) => {
      const suite = new TestSuiteAnalyzer(
        new Set([...sourceTexts.keys()].filter(options.isTest)),
        (path) => parseFile(path, sourceTexts.get(path)).syntax,
        options,
      );
      return affectedPaths.flatMap((path) => suite.collectTests(path));
    });
    const unchangedKeys = findUnchangedTests(oldTests, newTests, changedPaths, before, after, options);
    const [oldChangedTests = [], newChangedTests = []] = [oldTests, newTests].map((tests) =>
      tests.filter(({ key }) => !unchangedKeys.has(key)),
    );
    const { findings, replacementKeys } = compareTests(oldChangedTests, newChangedTests, options.replaced);
    const testTexts = [...before].flatMap(([path, text]) => (options.isCollected(path) ? text : []));
    const sourceFindings = [
      ...compareSources(parseChangedFiles(before), parseChangedFiles(after), testTexts, options),
      ...changedPaths
        .filter(options.runsDoctests)
        .flatMap((path) => compareDoctests(path, before.get(path), after.get(path))),
    ];
    const isAlreadyReported = ({ kind, path }: Weakening): boolean =>
      findings.some((finding) => finding.kind === kind && finding.path === path);
    return {
      findings: [...findings, ...sourceFindings.filter((finding) => !isAlreadyReported(finding))],
      replacementKeys,
    };
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return { findings: [createTooDeepFinding(changedPaths, after)], replacementKeys: new Map() };
  } finally {
    for (const tree of trees) tree.delete();
  }
}

/** Runs `findWeakening` on one edited file. */
export function findWeakeningInEdit(parse: Parse, { path, before, after, replaced }: FileEdit): Weakening[] {
  const options = { isCollected: isTestPath, replaced: replaced ?? [], readsHelpers: true };
  return findWeakening(parse, new Map([[path, before]]), new Map([[path, after]]), options).findings;
}

/** The test files that changed, and those that may use a helper or a conftest that did. */
function findAffectedTestFiles(
  changedPaths: string[],
  before: SourceTextsByPath,
  after: SourceTextsByPath,
  options: WeakeningOptions,
): string[] {
  const files = [...new Map([...before, ...after])].filter(([path]) => options.isTest(path));
  const affectedPaths = new Set(changedPaths.filter(options.isTest));
  for (const path of affectedPaths) {
    const name = getModuleBasename(path);
    const directory = path.slice(0, path.lastIndexOf("/") + 1);
    const importPattern = new RegExp(
      `^\\s*(?:lazy\\s+)?(?:from|import)\\s.*\\b${name.replace(/\W/g, "\\$&")}\\b|^\\s*(?:lazy\\s+)?from\\s+\\.+\\s`,
      "m",
    );
    for (const [otherPath, text] of files) {
      if (name === "conftest" ? otherPath.startsWith(directory) : importPattern.test(text))
        affectedPaths.add(otherPath);
    }
  }
  return [...affectedPaths].filter(options.isCollected);
}

/** If only test functions changed, returns the keys of those whose text is unchanged, which need no analysis. */
function findUnchangedTests(
  oldTests: AnalyzedTest[],
  newTests: AnalyzedTest[],
  changedPaths: string[],
  before: SourceTextsByPath,
  after: SourceTextsByPath,
  options: WeakeningOptions,
): Set<string> {
  const getTextOutsideTests = (path: string, sourceTexts: SourceTextsByPath, tests: AnalyzedTest[]): string =>
    tests
      .filter(({ location, isHelper }) => location.path === path && !isHelper)
      .reduce((remainingText, { source }) => remainingText.replace(source, ""), sourceTexts.get(path) ?? "")
      .replace(/\n\s*\n/g, "\n")
      .trim();
  const isUnchangedOutsideTests = (path: string): boolean =>
    getTextOutsideTests(path, before, oldTests) === getTextOutsideTests(path, after, newTests);
  if (!changedPaths.filter(options.isTest).every(isUnchangedOutsideTests)) return new Set();
  const sources = new Map(newTests.map(({ key, source }) => [key, source]));
  return new Set(oldTests.filter(({ key, source }) => source && sources.get(key) === source).map(({ key }) => key));
}

function createTooDeepFinding(changedPaths: string[], after: SourceTextsByPath): Weakening {
  const [path = ""] = changedPaths;
  const fingerprint = computeHashKey(changedPaths.map((changedPath) => after.get(changedPath)));
  const message = "A changed file nests too deeply to be compared.";
  return { kind: "unreadable", path, line: 1, message, subject: path, tests: [], fingerprint };
}
