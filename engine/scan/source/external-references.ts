import { posix } from "node:path";
import { findMentionedNames } from "../../python/semantics/imports.js";
import type { ImportGraph } from "./import-graph.js";
import { getModuleBase } from "./module-index.js";
import type { SourceFiles } from "./source-files.js";

/** Whether another file appears to import, read or patch `name` of the module at `path`, by text search only. */
export function isReferencedExternally(
  graph: ImportGraph,
  sources: SourceFiles,
  path: string,
  name: string,
  visitedPaths = new Set([path]),
): boolean {
  const stem = posix.basename(getModuleBase(path)).replace(/\W/g, "");
  // Modules inside a package can import it with dots only.
  const modulePattern = path.endsWith("__init__.py") ? `(?:\\b${stem}|(?<!\\w)\\.*(?=\\.))` : `\\b${stem}`;
  return graph.getImporters(path).some((importer) => {
    const text = importer === path ? "" : (sources.readText(importer).content ?? "");
    const mentionsName = new RegExp(`\\b${name}\\b`).test(text);
    if (new RegExp(`\\bfrom [\\w.]*${modulePattern}\\.? import \\*`).test(text) && !visitedPaths.has(importer)) {
      if (mentionsName || isReferencedExternally(graph, sources, importer, name, visitedPaths.add(importer)))
        return true;
    }
    if (!mentionsName) return false;
    const aliases = [...text.matchAll(new RegExp(`\\b${stem} as (\\w+)`, "g"))].map(([, alias]) => alias);
    const accessPattern = new RegExp(`\\b(?:${[stem, ...aliases].join("|")})(?:\\.${name}\\b|,\\s*["']${name}["'])`);
    const importPattern = new RegExp(`${modulePattern}\\.${name}$`);
    return (
      accessPattern.test(text) || findMentionedNames(text).some((mentionedName) => importPattern.test(mentionedName))
    );
  });
}
