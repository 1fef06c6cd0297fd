import type { Pack } from "../packs/types.js";
import { getTopLevelModule } from "../python/semantics/inferred-value.js";
import { Module } from "../python/semantics/module.js";
import { analyzeFile, EMPTY_ANALYSIS, type FileAnalysis } from "./file-analysis.js";
import type { ScanCache, StoredScan } from "./scan-cache.js";
import { ScannedFile } from "./source/scanned-file.js";
import { analyzeEditedRange } from "./incremental-analysis.js";
import { ImportGraph } from "./source/import-graph.js";
import { isReferencedExternally } from "./source/external-references.js";
import type { UpgradedLibrary } from "./upgraded-libraries.js";
import type { ProjectModuleProvider } from "./source/project-modules.js";
import { listChangedPytestNames } from "./matchers/pytest-parameters.js";
import { listDependentModules } from "./matchers/re-exports.js";
import { getRemovedMethods } from "./api-changes.js";

const MAX_OPEN_FILE_COUNT = 8;

/** Caches the analysis of each project file until the file, or a file it imports, changes. */
export class AnalysisStore {
  /** Maps a path to the class names that appeared in tracebacks for that file. */
  private readonly tracebackClasses = new Map<string, string[]>();
  /** Valid for the file contents before the changes listed in `changedPaths`. */
  private readonly analyses = new Map<string, FileAnalysis>();
  private readonly changedPaths = new Set<string>();
  /** Analyses computed since the last change. */
  private readonly freshAnalyses = new Map<string, FileAnalysis>();
  private readonly openFiles = new Map<string, ScannedFile>();
  /** The last text and analysis of the file being edited. */
  private lastEdit: { path: string; text: string; analysis: FileAnalysis } | undefined;
  private importGraph: ImportGraph | undefined;
  /** Cleared after the first read or write, and once results depend on anything but the files on disk. */
  private cache: ScanCache | undefined;

  constructor(
    private readonly modules: ProjectModuleProvider,
    private readonly packs: readonly Pack[],
    private latestCache: ScanCache,
  ) {
    this.cache = latestCache;
  }

  /** Returns the cache for one more input of the analyses, to pass to `invalidate`. */
  async extendCacheKey(keyPart: unknown): Promise<ScanCache> {
    return (this.latestCache = await this.latestCache.extendKey(keyPart));
  }

  /** Returns the analysis of every project file. */
  analyzeAll(): ReadonlyMap<string, FileAnalysis> {
    const { sources } = this.modules;
    const cache = sources.hasNoOverrides ? this.cache : undefined;
    this.cache = undefined;
    const hashes = cache?.storedScan ? this.restoreFromCache(cache.storedScan) : {};
    for (const path of this.changedPaths.size > 0 ? this.getImportGraph().withImporters(this.changedPaths) : [])
      this.analyses.delete(path);
    this.changedPaths.clear();
    const pendingPaths = [...sources.paths].filter((path) => sources.isInProject(path) && !this.analyses.has(path));
    if (pendingPaths.length === 0) return this.analyses;
    // Hash before analyzing, so that a file saved during the analysis is analyzed again next time.
    for (const path of cache ? this.getImportGraph().paths : []) hashes[path] ??= sources.computeHash(path);
    const isRelevant = this.createRelevanceFilter();
    const relevantPaths = pendingPaths.filter((path) => !this.freshAnalyses.has(path) && isRelevant(path));
    const newAnalyses = new Map(this.freshAnalyses);
    this.modules.visitFiles(
      relevantPaths,
      (path) => this.getImportGraph().getImporters(path).length > 0,
      (path) => newAnalyses.set(path, this.analyzePath(path)),
    );
    for (const path of pendingPaths) this.analyses.set(path, newAnalyses.get(path) ?? EMPTY_ANALYSIS);
    const nonEmptyAnalyses = [...this.analyses].filter(([, analysis]) => analysis !== EMPTY_ANALYSIS);
    cache?.store({ hashes, analyses: Object.fromEntries(nonEmptyAnalyses) });
    return this.analyses;
  }

  getAnalysis(path: string): FileAnalysis {
    if (!this.modules.sources.paths.has(path) || !this.modules.sources.isInProject(path)) return EMPTY_ANALYSIS;
    const cachedAnalysis =
      this.freshAnalyses.get(path) ?? (this.changedPaths.size === 0 ? this.analyses.get(path) : undefined);
    if (cachedAnalysis) return cachedAnalysis;
    this.getFile(path);
    const analysis = this.analyzePath(path);
    this.freshAnalyses.set(path, analysis);
    return analysis;
  }

  /** Faster than `getAnalysis` after a small edit, and equally accurate for the edited statements. */
  analyzeAfterEdit(path: string): FileAnalysis {
    const previous = this.lastEdit?.path === path && path.endsWith(".py") ? this.lastEdit : undefined;
    const file = this.modules.sources.isInProject(path) ? this.getFile(path) : undefined;
    const analysis = file && previous ? this.analyzePath(path, previous) : this.getAnalysis(path);
    this.lastEdit = file && { path, text: file.text, analysis };
    return analysis;
  }

  getFile(path: string): ScannedFile | undefined {
    const file = this.openFiles.get(path) ?? this.parseFile(path);
    if (!(file instanceof ScannedFile)) return undefined;
    this.openFiles.delete(path);
    this.openFiles.set(path, file);
    for (const oldestPath of [...this.openFiles.keys()].slice(0, -MAX_OPEN_FILE_COUNT))
      this.openFiles.delete(oldestPath);
    return file;
  }

  /** Records that the file at `path` was modified, created or deleted. */
  markChanged(path: string): void {
    const { sources } = this.modules;
    const { content, skipReason } = sources.readText(path);
    const exists = content !== undefined || skipReason !== undefined;
    this.freshAnalyses.clear();
    this.openFiles.clear();
    this.modules.invalidate(path);
    this.changedPaths.add(path);
    if (exists === sources.paths.has(path)) return this.importGraph?.indexFiles([path]);
    sources.paths[exists ? "add" : "delete"](path);
    this.modules.rebuildIndex();
    this.analyses.clear();
    this.importGraph = this.cache = undefined;
  }

  /** Discards the cached analyses of `paths`. The key of `cache` must include the input that outdated them. */
  invalidate(paths: Iterable<string>, cache?: ScanCache): void {
    this.cache = this.tracebackClasses.size === 0 ? cache : undefined;
    for (const path of paths) {
      this.openFiles.delete(path);
      this.analyses.delete(path);
      this.freshAnalyses.delete(path);
    }
  }

  /** Records that a traceback in `path` involved an instance of `className`. */
  recordTracebackClass(path: string, className: string): void {
    const classNames = this.tracebackClasses.get(path) ?? [];
    if (classNames.includes(className)) return;
    this.tracebackClasses.set(path, [...classNames, className]);
    this.invalidate([path]);
  }

  private restoreFromCache({ hashes, analyses }: StoredScan): Record<string, string> {
    const { sources } = this.modules;
    const currentHashes: Record<string, string> = {};
    for (const [path, hash] of Object.entries(hashes)) {
      currentHashes[path] = sources.computeHash(path);
      if (currentHashes[path] !== hash) this.changedPaths.add(path);
      if (sources.isInProject(path)) this.analyses.set(path, analyses[path] ?? EMPTY_ANALYSIS);
    }
    return currentHashes;
  }

  getImportGraph(): ImportGraph {
    const { sources, moduleIndex, libraries } = this.modules;
    const packModules = this.packs.flatMap(({ modules, aliases }) => [...modules, ...Object.keys(aliases)]);
    const dependentModules = listDependentModules(libraries).map(({ module }) => module);
    const moduleNames = [...libraries.all.flatMap((library) => library.modules), ...packModules, ...dependentModules];
    return (this.importGraph ??= new ImportGraph(
      sources,
      moduleIndex,
      createTokenPattern(moduleNames.map(getTopLevelModule), "g"),
    ));
  }

  /** Returns the libraries whose modules the project mentions. Other libraries are never parsed. */
  private getMentionedLibraries(): UpgradedLibrary[] {
    return this.modules.libraries.all.filter(({ modules: moduleNames }) =>
      moduleNames.some((module) => this.getImportGraph().getMentioningPaths(getTopLevelModule(module)).size > 0),
    );
  }

  private createRelevanceFilter(): (path: string) => boolean {
    const dependentPaths = this.getImportGraph().withImporters(this.getImportGraph().getMentioningPaths());
    const members = this.getMentionedLibraries().flatMap(({ releases }) =>
      releases ? [...getRemovedMethods(releases).keys()] : [],
    );
    const patterns = [
      createTokenPattern([...members, ...listChangedPytestNames(this.modules.libraries)], ""),
      ...this.packs.map(({ prefilterPattern }) => prefilterPattern),
    ];
    return (path) => {
      if (dependentPaths.has(path) || this.tracebackClasses.has(path)) return true;
      const { content, skipReason } = this.modules.sources.readText(path);
      return skipReason !== undefined || patterns.some((pattern) => content?.search(pattern) !== -1);
    };
  }

  private parseFile(path: string): ScannedFile | { skipReason?: string } {
    const module = this.modules.parseFile(path);
    return module instanceof Module
      ? new ScannedFile(path, module, this.modules, (name) =>
          isReferencedExternally(this.getImportGraph(), this.modules.sources, path, name),
        )
      : module;
  }

  private analyzePath(path: string, previous?: { text: string; analysis: FileAnalysis }): FileAnalysis {
    const file = this.openFiles.get(path) ?? this.parseFile(path);
    if (!(file instanceof ScannedFile)) return { ...EMPTY_ANALYSIS, skipReason: file.skipReason };
    try {
      const context = {
        packs: this.packs,
        mentionedLibraries: this.getMentionedLibraries(),
        tracebackClasses: this.tracebackClasses.get(path) ?? [],
      };
      if (previous) return analyzeEditedRange(file, previous, context);
      const analysis = analyzeFile(file, context);
      if (this.lastEdit?.path === path) this.lastEdit = { path, text: file.text, analysis };
      return analysis;
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      this.modules.invalidate();
      return { ...EMPTY_ANALYSIS, skipReason: "Its code is nested too deeply." };
    }
  }
}

function createTokenPattern(tokens: string[], flags: string): RegExp {
  return new RegExp(tokens.length > 0 ? `\\b(?:${[...new Set(tokens)].join("|")})\\b` : "(?!)", flags);
}
