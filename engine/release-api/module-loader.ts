import { readdirSync, readFileSync, statSync } from "node:fs";
import path from "node:path";
import type { ModuleProvider } from "../python/semantics/inferred-value.js";
import { Module, type ModuleFile } from "../python/semantics/module.js";
import { decodeSource } from "../python/syntax/source-file.js";
import type { SyntaxParser } from "../python/syntax/syntax-node.js";
import { memoize } from "../python/syntax/memoize.js";

/** These modules are recognized by name and never parsed, even if a copy is installed. */
const UNPARSED_MODULE_PATTERN = /^(?:typing|typing_extensions|enum|abc|dataclasses)$/;
const MAX_MODULE_BYTES = 8 * 1024 * 1024;

/**
 * Provides the modules in `rootDirectory`. Like Python, it matches names case-sensitively against directory listings.
 */
export function createDirectoryModuleProvider(rootDirectory: string, parseSyntax: SyntaxParser): ModuleProvider {
  const listEntries = memoize((directory: string): Set<string> => {
    const absolutePath = path.join(rootDirectory, directory);
    return new Set(statSync(absolutePath, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(absolutePath) : []);
  });

  const findModule = (
    directory: string,
    stem: string,
    location: Pick<ModuleFile, "base" | "isPackage">,
  ): Module | undefined => {
    const names = listEntries(directory);
    const loadFile = (name: string, kind: ModuleFile["kind"], stub?: ModuleFile["stub"]): Module | undefined => {
      if (!names.has(name)) return undefined;
      const bytes = readFileSync(path.join(rootDirectory, directory, name));
      if (bytes.length > MAX_MODULE_BYTES) return new Module({ ...location, kind: "compiled", text: "" }, parseSyntax);
      return new Module({ ...location, kind, text: decodeSource(bytes).text, stub }, parseSyntax);
    };
    const loadCachedStub = memoize((name: string) => loadFile(name, "stub"));
    const loadStub = (): Module | undefined => loadCachedStub(`${stem}.pyi`);
    const isCompiled = (): boolean =>
      [...names].some((name) => name.startsWith(`${stem}.`) && /\.(?:so|pyd|pyc|pyi)$/.test(name));
    return (
      loadFile(`${stem}.py`, "source", loadStub) ??
      (isCompiled() ? new Module({ ...location, kind: "compiled", text: "", stub: loadStub }, parseSyntax) : undefined)
    );
  };

  const getModule = memoize((base: string): Module | undefined => {
    const { dir, base: stem } = path.posix.parse(base);
    const isDirectory = listEntries(dir).has(stem) && stem !== "__pycache__" && listEntries(base).size > 0;
    return (
      (isDirectory ? findModule(base, "__init__", { base, isPackage: true }) : undefined) ??
      findModule(dir, stem, { base, isPackage: false }) ??
      (isDirectory ? new Module({ base, isPackage: true, kind: "namespace", text: "" }, parseSyntax) : undefined)
    );
  });
  return {
    findByBasePath: getModule,
    findTopLevel: (name) => (UNPARSED_MODULE_PATTERN.test(name) ? undefined : getModule(name)),
  };
}
