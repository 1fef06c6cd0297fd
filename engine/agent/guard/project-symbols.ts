import { posix } from "node:path";
import { getTopLevelModule } from "../../python/semantics/inferred-value.js";
import { buildScope, type Binding } from "../../python/semantics/scopes.js";
import type { SyntaxNode } from "../../python/syntax/syntax-node.js";
import { UNSAFE_MODULES } from "./policy.js";

/** A file of the project, with the names that it defines. */
export interface ProjectModule {
  path: string;
  names: string[];
}

/**
 * Returns the names that the module `root` defines. A name that an import may bind instead is omitted, because it may
 * belong to any module.
 */
export function listDefinedNames(root: SyntaxNode): string[] {
  const { bindings, starImports } = buildScope(root);
  const lastStarImportOffset = starImports.at(-1)?.endIndex;
  const overridesStarImports = ({ source, block, startOffset }: Binding): boolean =>
    lastStarImportOffset === undefined ||
    (!block &&
      startOffset > lastStarImportOffset &&
      (source.kind === "definition" || (source.kind === "assignment" && source.value !== null)));
  return [...bindings]
    .filter(([, items]) => items.every(({ source }) => source.kind !== "import") && items.some(overridesStarImports))
    .map(([name]) => name);
}

/** Returns the dotted names under which the file `importerPath` can import the definitions in `modules`. */
export function listProjectSymbols(importerPath: string, modules: readonly ProjectModule[]): string[] {
  return modules
    .filter(({ path }) => path !== importerPath)
    .flatMap(({ path, names }) =>
      listModulePrefixes(importerPath, path).flatMap((prefix) => names.map((name) => prefix + name)),
    );
}

/** Returns the relative and the absolute names of the module at `path`, each with a trailing dot. */
function listModulePrefixes(importerPath: string, path: string): string[] {
  const modulePath = path.replace(/(?:\/__init__)?\.pyi?$/, "");
  const relativeSegments = posix.relative(posix.dirname(`/${importerPath}`), `/${modulePath}`).split("/");
  const relativePrefix = relativeSegments.map((segment) => (segment === ".." ? "." : segment && `${segment}.`));
  const segments = modulePath.split("/");
  // Any directory may be on the import path. A file's name alone may also be that of a standard module.
  const isImportableByName = modulePath !== path.replace(/\.pyi?$/, "") || segments.length === 1;
  const absolutePrefixes = segments
    .slice(0, isImportableByName ? undefined : -1)
    .map((_, index) => `${segments.slice(index).join(".")}.`)
    .filter((prefix) => !UNSAFE_MODULES.has(getTopLevelModule(prefix)));
  return [`.${relativePrefix.join("")}`, ...absolutePrefixes];
}
