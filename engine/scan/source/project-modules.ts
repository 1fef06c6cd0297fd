import type { UpgradeContext } from "../../python/semantics/condition-evaluator.js";
import { isUnreachableAfterUpgrade } from "../../python/semantics/compatibility-guards.js";
import { isDottedName, type ModuleNode, type ModuleProvider } from "../../python/semantics/inferred-value.js";
import { memoize } from "../../python/syntax/memoize.js";
import { Module } from "../../python/semantics/module.js";
import { extractNotebookCode } from "../../python/syntax/notebooks.js";
import { IncrementalParser } from "../../python/syntax/incremental-parser.js";
import { Resolver } from "../../python/semantics/resolver.js";
import type { SyntaxParser } from "../../python/syntax/syntax-node.js";
import { getModuleBase, ModuleIndex } from "./module-index.js";
import { ParseQueue } from "./parse-queue.js";
import type { UpgradedLibraries } from "../upgraded-libraries.js";
import type { SourceFiles } from "./source-files.js";
import type { ApiChangeIndex } from "../api-changes.js";

/** Above this total text length, cached modules are evicted and reparsed on demand, to bound memory use. */
const MAX_CACHED_TEXT_LENGTH = 3 * 1024 * 1024;

/** Provides the project's modules to the resolver. Libraries are treated as external. */
export class ProjectModuleProvider implements ModuleProvider, UpgradeContext {
  moduleIndex: ModuleIndex;
  resolver = new Resolver(this);
  private readonly moduleCache = new Map<string, Module | undefined>();
  private readonly incrementalParser: IncrementalParser;
  /** The most recently changed file, which is likely to change again. */
  private lastEditedPath: string | undefined;
  private cachedTextLength = 0;
  private parseQueue: ParseQueue | undefined;

  constructor(
    readonly sources: SourceFiles,
    readonly libraries: UpgradedLibraries,
    readonly apiChanges: ApiChangeIndex,
    readonly parseSyntax: SyntaxParser,
    private readonly settings: { projectDirectory: string; pythonVersion: string },
  ) {
    this.incrementalParser = new IncrementalParser(parseSyntax);
    this.moduleIndex = this.buildModuleIndex();
  }

  /** Fully parses the file at `path` for scanning. */
  parseFile(path: string): Module | { skipReason?: string } {
    if (this.cachedTextLength > MAX_CACHED_TEXT_LENGTH) this.invalidate();
    const { content: text, skipReason } = this.readText(path);
    if (text === undefined) return { skipReason };
    const code = path.endsWith(".ipynb") ? extractNotebookCode(text) : { text };
    if (!code) return { skipReason: "It is not a Jupyter notebook of format 4 or later." };
    const isEdited = path === this.lastEditedPath && path.endsWith(".py");
    const flatTree = this.parseQueue?.getTree(path, text);
    const root = isEdited ? this.incrementalParser.read(text) : this.parseSyntax(code, flatTree);
    return new Module({ ...getModuleLocation(path), kind: "source", text, code }, this.parseSyntax, () => root);
  }

  /**
   * Calls `visit` for each of `paths` in order. Meanwhile each file is parsed once, whether it is visited or imported.
   * `isImported` returns whether another file may import a path.
   */
  visitFiles(paths: readonly string[], isImported: (path: string) => boolean, visit: (path: string) => void): void {
    const modulePaths = paths.filter((path) => path.endsWith(".py") && path !== this.lastEditedPath);
    const parseQueue = (this.parseQueue = new ParseQueue(this.parseSyntax.parse, this.sources, modulePaths));
    try {
      for (const path of paths) {
        parseQueue.prefetchFiles();
        visit(path);
        parseQueue.markVisited(path, isImported(path));
      }
    } finally {
      this.parseQueue = undefined;
      parseQueue.close();
    }
  }

  /** Invalidates the module at `path` and the values inferred from it, or every module if `path` is omitted. */
  invalidate(path?: string): void {
    if (path !== this.lastEditedPath) this.incrementalParser.reset();
    this.lastEditedPath = path;
    if (path === undefined || this.moduleCache.delete(getModuleBase(path))) this.resolver = new Resolver(this);
    if (path !== undefined) return;
    this.moduleCache.clear();
    this.cachedTextLength = 0;
  }

  rebuildIndex(): void {
    this.invalidate();
    this.moduleIndex = this.buildModuleIndex();
  }

  findByBasePath(base: string): Module | undefined {
    if (!this.moduleCache.has(base)) this.moduleCache.set(base, this.loadModule(base));
    return this.moduleCache.get(base);
  }

  findTopLevel(name: string, importer?: Module): Module | undefined {
    const { base = ".", isPackage = false } = importer?.file ?? {};
    const moduleBase = this.moduleIndex.resolveTopLevel(name, isPackage ? `${base}/__init__.py` : base);
    return moduleBase === undefined ? undefined : this.findByBasePath(moduleBase);
  }

  exports(module: string, name: string): boolean | undefined {
    return this.libraries.getOldRelease(module)?.exportsName(module, name);
  }

  has(path: string): boolean | undefined {
    const state = this.libraries.getOldRelease(path)?.lookUp(path).state;
    return state === "present" || (state === "missing" ? false : undefined);
  }

  isUnreachable(code: ModuleNode): boolean {
    return isUnreachableAfterUpgrade(this, code);
  }

  narrow(path: string): string {
    const className = isDottedName(path) ? undefined : this.libraries.getClassName(path);
    return className ? `${className}()` : path;
  }

  getVersion(subject: string): string | undefined {
    const name = subject === "sys" ? "python" : subject.toLowerCase().replace(/[-_.]+/g, "-");
    const library = this.libraries.all.find(
      (candidate) => candidate.name === name || (candidate.name !== "python" && candidate.modules.includes(subject)),
    );
    return library?.to ?? (name === "python" ? this.settings.pythonVersion : undefined);
  }

  exists(path: string): boolean | "unanalyzed" | undefined {
    return this.apiChanges.exists(path);
  }

  private readText(path: string): { content?: string; skipReason?: string } {
    const content = this.parseQueue?.getText(path);
    return content ? { content } : this.sources.readText(path);
  }

  private loadModule(base: string): Module | undefined {
    const path = this.moduleIndex.getFilePath(base);
    if (!path)
      return this.moduleIndex.isDirectory(base)
        ? new Module({ base, isPackage: true, kind: "namespace", text: "" }, this.parseSyntax)
        : undefined;
    const text = this.readText(path).content ?? "";
    this.cachedTextLength += text.length;
    return new Module({ ...getModuleLocation(path), kind: "source", text }, this.parseSyntax, () => {
      const flatTree = this.parseQueue?.getTree(path, text);
      // Parsing with elided bodies confines a syntax error to its definition.
      return flatTree?.hasError === false ? this.parseSyntax(text, flatTree) : undefined;
    });
  }

  private buildModuleIndex(): ModuleIndex {
    const libraryNames = new Set(
      this.libraries.all.flatMap(({ modules }) => modules.map((module) => module.split(".")[0])),
    );
    const getTopLevelImports = memoize((path: string) =>
      this.sources.readText(path).content?.match(/(?<=^(?:lazy )?(?:import|from) )\w+/gm),
    );
    const importsItself = (path: string, name: string): boolean => getTopLevelImports(path)?.includes(name) ?? false;
    return new ModuleIndex(
      this.sources.paths,
      this.settings.projectDirectory,
      (name) => libraryNames.has(name),
      (path, name) => libraryNames.has(name) && importsItself(path, name),
    );
  }
}

function getModuleLocation(path: string): { base: string; isPackage: boolean } {
  return { base: getModuleBase(path), isPackage: /(?:^|\/)__init__\.py$/.test(path) };
}
