import { posix } from "node:path";
import { memoize } from "../../python/syntax/memoize.js";

/** Maps Python modules to repository files. A module's `base` is its path without `.py` or `/__init__.py`. */
export class ModuleIndex {
  private readonly files = new Map<string, string>();
  private readonly directories = new Set<string>(["."]);
  /** Top-level packages, by name. */
  private readonly packages = new Map<string, string[]>();
  /** Returns the `sys.path` entry from which the files in `directory` are importable. */
  private readonly getImportRoot = memoize((directory: string): string =>
    directory !== "." && this.isPackage(directory) ? this.getImportRoot(posix.dirname(directory)) : directory,
  );
  private readonly getTopLevelResolver = memoize((importRoot: string) =>
    memoize((name: string) => this.searchTopLevel(name, importRoot)),
  );

  /**
   * `isLibraryName` tests for a library's top-level name; `importsItself`, whether a file imports its own module name.
   */
  constructor(
    paths: Iterable<string>,
    private readonly projectDirectory: string,
    private readonly isLibraryName: (name: string) => boolean,
    private readonly importsItself: (path: string, name: string) => boolean,
  ) {
    for (const path of paths) {
      if (!path.endsWith(".py")) continue;
      if (path.endsWith("__init__.py") || !this.files.has(getModuleBase(path)))
        this.files.set(getModuleBase(path), path);
      for (
        let parentDirectory = posix.dirname(path);
        !this.directories.has(parentDirectory);
        parentDirectory = posix.dirname(parentDirectory)
      )
        this.directories.add(parentDirectory);
    }
    for (const base of this.directories) {
      if (!this.isPackage(base) || this.isPackage(posix.dirname(base))) continue;
      this.packages.set(posix.basename(base), [...(this.packages.get(posix.basename(base)) ?? []), base]);
    }
  }

  getFilePath(base: string): string | undefined {
    return this.files.get(base);
  }

  isDirectory(base: string): boolean {
    return this.directories.has(base);
  }

  /** Returns the base of the project module that `import name` resolves to from `importer`. */
  resolveTopLevel(name: string, importer: string): string | undefined {
    return this.getTopLevelResolver(this.getImportRoot(posix.dirname(importer)))(name);
  }

  private searchTopLevel(name: string, importRoot: string): string | undefined {
    const searchRoots = [importRoot, this.projectDirectory, posix.join(this.projectDirectory, "src")];
    const bases = searchRoots.map((root) => posix.join(root, name));
    const regularModule = bases.find((base) => {
      const path = this.files.get(base);
      return path !== undefined && (this.isPackage(base) || !this.importsItself(path, name));
    });
    if (regularModule !== undefined || this.isLibraryName(name)) return regularModule;
    const [firstPackage, secondPackage] = this.packages.get(name) ?? [];
    return bases.find((base) => this.directories.has(base)) ?? (secondPackage ? undefined : firstPackage);
  }

  /** Returns the files executed by importing the dotted or relative `name` from `importer`. */
  resolveImportedFiles(name: string, importer: string): string[] {
    const dotCount = /^\.*/.exec(name)?.[0].length ?? 0;
    const parts = name.slice(dotCount).split(".").filter(Boolean);
    let base =
      dotCount > 0
        ? posix.join(importer, ...Array<string>(dotCount).fill(".."))
        : this.resolveTopLevel(parts.shift() ?? "", importer);
    const files: string[] = [];
    while (base !== undefined) {
      const path = this.files.get(base);
      if (path) files.push(path);
      const part = parts.shift();
      base = part && this.directories.has(base) ? (base === "." ? part : `${base}/${part}`) : undefined;
    }
    return files;
  }

  private isPackage(base: string): boolean {
    return this.files.get(base)?.endsWith("__init__.py") ?? false;
  }
}

export function getModuleBase(path: string): string {
  return path.replace(/(?:^|\/)__init__\.py$|\.\w+$/, "") || ".";
}
