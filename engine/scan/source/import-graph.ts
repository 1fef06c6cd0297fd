import { listConftestBasePaths } from "../../python/semantics/fixtures.js";
import { findMentionedNames } from "../../python/semantics/imports.js";
import type { ModuleIndex } from "./module-index.js";
import type { SourceFiles } from "./source-files.js";

const FIXTURE_REQUEST_PATTERN = /def test_\w*\((?!(?:self)?\))|@(?:\w+\.)?fixture\b/;

/** The imports between project files, and the files that mention each library. Built without parsing. */
export class ImportGraph {
  private readonly imports = new Map<string, string[]>();
  private readonly importers = new Map<string, Set<string>>();
  private readonly mentions = new Map<string, Set<string>>();

  /** `libraryModulePattern` matches the name of any module of an upgraded library. */
  constructor(
    private readonly sources: SourceFiles,
    private readonly moduleIndex: ModuleIndex,
    private readonly libraryModulePattern: RegExp,
  ) {
    this.indexFiles([...sources.paths].filter((path) => sources.isInProject(path)));
  }

  /** The project's files, and the other repository files that they import. */
  get paths(): string[] {
    return [...this.imports.keys()];
  }

  /** Returns the files that mention the top-level `module`, or any library module if it is omitted. */
  getMentioningPaths(module?: string): ReadonlySet<string> {
    if (module !== undefined) return this.mentions.get(module) ?? new Set();
    return new Set([...this.mentions.values()].flatMap((paths) => [...paths]));
  }

  /** Reindexes `paths`, and indexes any newly imported files. */
  indexFiles(paths: Iterable<string>): void {
    const pendingPaths = new Set(paths);
    for (const path of pendingPaths) {
      const rawText = this.sources.readText(path).content ?? "";
      const text = path.endsWith(".ipynb") ? rawText.replaceAll("\\n", "\n") : rawText;
      for (const previousImport of this.imports.get(path) ?? []) this.importers.get(previousImport)?.delete(path);
      const importedPaths = [
        ...new Set([
          ...findMentionedNames(text).flatMap((name) => this.moduleIndex.resolveImportedFiles(name, path)),
          // pytest passes the fixtures of these files without an import.
          ...(FIXTURE_REQUEST_PATTERN.test(text) ? listConftestBasePaths(path) : []).flatMap(
            (base) => this.moduleIndex.getFilePath(base) ?? [],
          ),
        ]),
      ];
      this.imports.set(path, importedPaths);
      for (const importedPath of importedPaths) {
        this.importers.set(importedPath, (this.importers.get(importedPath) ?? new Set()).add(path));
        if (!this.imports.has(importedPath)) pendingPaths.add(importedPath);
      }
      for (const mentioningPaths of this.mentions.values()) mentioningPaths.delete(path);
      for (const module of text.match(this.libraryModulePattern) ?? [])
        this.mentions.set(module, (this.mentions.get(module) ?? new Set()).add(path));
    }
  }

  getImporters(path: string): string[] {
    return [...(this.importers.get(path) ?? [])];
  }

  /** Returns `paths` and their transitive importers. */
  withImporters(paths: Iterable<string>): Set<string> {
    const reachablePaths = new Set(paths);
    for (const path of reachablePaths)
      for (const importer of this.importers.get(path) ?? []) reachablePaths.add(importer);
    return reachablePaths;
  }
}
