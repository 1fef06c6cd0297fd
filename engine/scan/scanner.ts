import { getTopLevelModule } from "../python/semantics/inferred-value.js";
import { loadPacks } from "../packs/load.js";
import type { Pack } from "../packs/types.js";
import { detachSlice } from "../python/syntax/memoize.js";
import { loadSyntaxParser, type SyntaxParser } from "../python/syntax/syntax-node.js";
import type { NameLookup, TestRun } from "../test-runs/types.js";
import type { CandidateFinding } from "./file-analysis.js";
import { openScanCache } from "./scan-cache.js";
import { RuntimeFindings } from "./runtime/runtime-findings.js";
import { UpgradedLibraries } from "./upgraded-libraries.js";
import type { ScanFinding, LibraryUsage, ProjectFile, ReleaseApiPair, Scan, Scanner, Upgrade } from "./types.js";
import { ProjectModuleProvider } from "./source/project-modules.js";
import { SourceFiles } from "./source/source-files.js";
import { AnalysisStore } from "./analysis-store.js";
import { ApiChangeIndex } from "./api-changes.js";

export interface ScannerOptions {
  root: string;
  /** The project directory, relative to `root`. Only its files are scanned. */
  projectDirectory: string;
  /** All files in the repository, relative to `root`. */
  files: readonly string[];
  upgrades: readonly Upgrade[];
  pythonVersion: string;
  /** The oldest version that the project supports. Defaults to the oldest that Uptrial supports. */
  oldestPythonVersion?: string;
  /** Absolute paths of user-defined packs. */
  packFiles: readonly string[];
  /** Overrides both the built-in packs and `packFiles`. */
  packs?: readonly Pack[];
}

const MEMBER_DEFINITION_PATTERN = /(?<=\bdef )\w+|(?<=\bself\.)\w+(?= *[:=][^=])|(?<=^ {4})\w+(?= *[:=][^=])/gm;

/** Spawns no process and executes no project or library code. */
export async function openScanner(options: ScannerOptions): Promise<Scanner> {
  const { root, projectDirectory: directory, files, upgrades, pythonVersion, packFiles } = options;
  const [parseSyntax, packs] = await Promise.all([loadSyntaxParser(), options.packs ?? loadPacks(upgrades, packFiles)]);
  const sources = new SourceFiles(root, directory, files);
  const libraries = new UpgradedLibraries(upgrades, packs, parseSyntax);
  const modules = new ProjectModuleProvider(sources, libraries, new ApiChangeIndex(libraries), parseSyntax, options);
  const releaseKeys = libraries.all.map(({ name, from, to, releases: releaseKeys }) => [
    name,
    from,
    to,
    releaseKeys?.from.distribution.fingerprint,
    releaseKeys?.to.distribution.fingerprint,
  ]);
  const cache = await openScanCache(
    directory,
    [...sources.paths],
    releaseKeys,
    pythonVersion,
    packs.map(({ key }) => key),
  );
  return new ProjectScanner(
    upgrades,
    packs,
    parseSyntax,
    modules,
    new AnalysisStore(modules, packs, cache),
    options.oldestPythonVersion,
  );
}

class ProjectScanner implements Scanner {
  private readonly runtimeFindings: RuntimeFindings;
  private projectMembers: Set<string> | undefined;

  constructor(
    readonly upgrades: readonly Upgrade[],
    readonly packs: readonly Pack[],
    readonly parseSyntax: SyntaxParser,
    private readonly modules: ProjectModuleProvider,
    private readonly analysisStore: AnalysisStore,
    readonly oldestPythonVersion = "3.8",
  ) {
    this.runtimeFindings = new RuntimeFindings(analysisStore, modules.libraries);
  }

  getReleases(library: string): ReleaseApiPair | undefined {
    return this.modules.libraries.all.find(({ name }) => name === library)?.releases;
  }

  getFile(path: string): ProjectFile | undefined {
    return this.analysisStore.getFile(path);
  }

  scan(): Scan {
    const { sources } = this.modules;
    const analyses = [...this.analysisStore.analyzeAll()].sort(([a], [b]) => (a < b ? -1 : 1));
    const environments = sources.virtualEnvironments.filter((path) => sources.isInProject(path));
    return {
      findings: analyses.flatMap(([path, { candidates }]) => this.finalizeFindings(path, candidates)),
      skipped: [
        ...environments.map((path) => ({ path, why: "It is a virtual environment." })),
        ...analyses.flatMap(([path, { skipReason }]) => (skipReason ? [{ path, why: skipReason }] : [])),
      ],
    };
  }

  scanFile(path: string): ScanFinding[] {
    return this.finalizeFindings(path, this.analysisStore.getAnalysis(path).candidates);
  }

  scanIncrementally(path: string): ScanFinding[] {
    return this.finalizeFindings(path, this.analysisStore.analyzeAfterEdit(path).candidates);
  }

  getText(path: string): string | undefined {
    return this.modules.sources.readText(path).content;
  }

  update(path: string, text: string | undefined): void {
    const { sources } = this.modules;
    const previousText = this.runtimeFindings.has(path) ? this.getText(path) : undefined;
    sources.setOverride(path, text);
    if (!sources.isSource(path)) return;
    this.runtimeFindings.remapLines(path, previousText ?? "", text ?? this.getText(path) ?? "");
    this.analysisStore.markChanged(path);
    if (this.projectMembers) this.collectMembers(this.projectMembers, path);
  }

  getLibraryUsage(library: string): LibraryUsage {
    const usingFiles = [...this.analysisStore.analyzeAll()].filter(([, { uses }]) => Object.hasOwn(uses, library));
    const lines = usingFiles
      .map(([path, { uses }]) => [path, uses[library] ?? []] as const)
      .filter(([, lineNumbers]) => lineNumbers.length > 0);
    const moduleNames = this.modules.libraries.all.find(({ name }) => name === library)?.modules ?? [];
    return { modules: moduleNames, isImported: usingFiles.length > 0, lines: Object.fromEntries(lines) };
  }

  listDependentPaths(library: string): string[] {
    const graph = this.analysisStore.getImportGraph();
    const moduleNames = this.modules.libraries.all.find(({ name }) => name === library)?.modules ?? [];
    return [
      ...graph.withImporters(moduleNames.flatMap((module) => [...graph.getMentioningPaths(getTopLevelModule(module))])),
    ];
  }

  listUsedNames(): string[] {
    const names = new Set([...this.analysisStore.analyzeAll().values()].flatMap((analysis) => analysis.names));
    return [...names].sort();
  }

  async recordNameLookups(before: Record<string, NameLookup>, after: Record<string, NameLookup>): Promise<void> {
    const cache = await this.analysisStore.extendCacheKey([before, after]);
    const analyses = [...this.analysisStore.analyzeAll()];
    this.modules.apiChanges.recordLookups(before, after);
    this.modules.invalidate();
    const affectsFindings = (name: string): boolean =>
      after[name]?.message !== undefined || (after[name]?.state === "missing" && before[name]?.state !== "missing");
    this.analysisStore.invalidate(
      analyses
        .filter(([, { names, candidates }]) => candidates.length > 0 || names.some(affectsFindings))
        .map(([path]) => path),
      cache,
    );
  }

  recordTestRun(phase: "before" | "after", run: Pick<TestRun, "tests" | "failures" | "warnings">): void {
    this.runtimeFindings.recordRun(phase, run);
  }

  dispose(): void {
    this.modules.invalidate();
  }

  private finalizeFindings(path: string, candidates: CandidateFinding[]): ScanFinding[] {
    const mergedCandidates = this.runtimeFindings.has(path)
      ? this.runtimeFindings.applyTo(path, this.getText(path) ?? "", candidates)
      : candidates;
    return mergedCandidates
      .map((candidate) => this.runtimeFindings.addLibraryMessage(candidate))
      .flatMap(({ quiet, byName, ...finding }) => {
        delete finding.error;
        if (finding.certainty === "certain") return [finding];
        return quiet || (byName && this.definesMember(byName)) ? [] : [{ ...finding, needsEdit: false }];
      })
      .sort((a, b) => a.start - b.start || a.end - b.end);
  }

  definesMember(name: string): boolean {
    if (!this.projectMembers) {
      this.projectMembers = new Set();
      for (const path of this.modules.sources.paths)
        if (this.modules.sources.isInProject(path)) this.collectMembers(this.projectMembers, path);
    }
    return this.projectMembers.has(name);
  }

  private collectMembers(members: Set<string>, path: string): void {
    for (const name of this.getText(path)?.match(MEMBER_DEFINITION_PATTERN) ?? [])
      if (!members.has(name)) members.add(detachSlice(name));
  }
}
