import { posix } from "node:path";
import { isBuiltin } from "./builtins.js";
import { findReachingDefinitions } from "./reaching-definitions.js";
import { getFromImportModule, type ImportItem } from "./imports.js";
import { getLastName, getStringValue } from "../syntax/node-queries.js";
import { createExternalReference, UNKNOWN, type InferredValue } from "./inferred-value.js";
import { memoizeWeakly } from "../syntax/memoize.js";
import type { Module } from "./module.js";
import type { Resolver } from "./resolver.js";
import { walkScope } from "./scopes.js";
import { getArgumentNodes } from "./signature.js";
import type { SyntaxNode } from "../syntax/syntax-node.js";

/** Resolves the dotted or relative module `name` from `importer`. */
export function resolveModule(resolver: Resolver, importer: Module, name: string): InferredValue {
  const { modules } = resolver;
  const dotCount = /^\.*/.exec(name)?.[0].length ?? 0;
  const parts = name.slice(dotCount).split(".").filter(Boolean);
  const { base, isPackage } = importer.file;
  const basePath =
    dotCount > 0
      ? posix.join(base, "../".repeat(isPackage ? dotCount - 1 : dotCount))
      : modules.findTopLevel(parts.shift() ?? "", importer)?.file.base;
  if (basePath === undefined) return createExternalReference(name);
  const module = modules.findByBasePath(posix.join(basePath, ...parts).replace(/\/$/, ""));
  return module ? { kind: "module", module } : UNKNOWN;
}

export function findSubmodule(resolver: Resolver, { file }: Module, name: string): InferredValue[] | undefined {
  const module = file.isPackage ? resolver.modules.findByBasePath(posix.join(file.base, name)) : undefined;
  return module && [{ kind: "module", module }];
}

/** Infers the value of the name that an import binds. */
export function inferImportedValue(resolver: Resolver, importer: Module, imported: ImportItem): InferredValue[] {
  const { module, name: member, alias, nameNode: node } = imported;
  const moduleValue = resolveModule(resolver, importer, member || alias ? module : (module.split(".")[0] ?? ""));
  if (moduleValue.kind === "external") {
    const path = member ? `${moduleValue.path}.${member}` : moduleValue.path;
    return [{ kind: "external", path, imported: { module: importer, node, path: member ? path : module } }];
  }
  if (!member || moduleValue.kind !== "module") return [moduleValue];
  const values = findModuleMember(resolver, moduleValue.module, member);
  return values?.length ? values : (findSubmodule(resolver, moduleValue.module, member) ?? [UNKNOWN]);
}

/**
 * Finds `name` among the bindings of `module`, else its submodules. Falls back to the stub for compiled or dynamic
 * names.
 */
export function findModuleMember(resolver: Resolver, module: Module, name: string): InferredValue[] | undefined {
  const values = findDeclaredName(resolver, module, name) ?? findSubmodule(resolver, module, name);
  if (values?.some(({ kind }) => kind !== "unknown")) return values;
  const stub = module.file.stub?.();
  return (stub && findDeclaredName(resolver, stub, name)) ?? values;
}

/** Finds a name that `module` binds, directly or through a star import. */
export function findDeclaredName(
  resolver: Resolver,
  module: Module,
  name: string,
  visitedModules = new Set<Module>(),
): InferredValue[] | undefined {
  if (visitedModules.has(module) || !mayBind(module, name)) return undefined;
  visitedModules.add(module);
  const { bindings } = findReachingDefinitions(module.getScope().bindings.get(name) ?? []);
  const globalFallback = module.globalNames.has(name) ? [UNKNOWN] : undefined;
  if (bindings.length === 0)
    return findStarImportedName(resolver, module, name, module.root, visitedModules) ?? globalFallback;
  if (bindings.every(({ source }) => source.kind === "deleted")) return globalFallback;
  return [...bindings.flatMap((binding) => resolver.inferBinding(module, binding)), ...(globalFallback ?? [])];
}

/** A text search that avoids parsing most of the modules that a package star-imports. */
function mayBind(module: Module, name: string): boolean {
  return module.isParsed || module.file.text.includes(name) || hasStarImport(module);
}

const hasStarImport = memoizeWeakly(({ file }: Module): boolean => /\bimport[ \t]*\*/.test(file.text));

/** The values that the star imports of `scope` bind to `name`. */
export function findStarImportedName(
  resolver: Resolver,
  module: Module,
  name: string,
  scope?: SyntaxNode,
  visitedModules = new Set<Module>(),
): InferredValue[] | undefined {
  const candidates: InferredValue[] = [];
  for (const node of module.getScope(scope).starImports.toReversed()) {
    const sourceModule = resolveModule(resolver, module, getFromImportModule(node));
    if (sourceModule.kind === "module") {
      const values = findExportedName(resolver, sourceModule.module, name, visitedModules);
      if (values) return values;
    } else if (sourceModule.kind === "external" && resolver.modules.exports) {
      const value: InferredValue = {
        kind: "external",
        path: `${sourceModule.path}.${name}`,
        imported: { module, node: node.namedChildren[0] ?? node, path: sourceModule.path },
      };
      const isExported = resolver.modules.exports(sourceModule.path, name);
      if (isExported) return [value];
      if (isExported === undefined && !isBuiltin(name) && !name.startsWith("_")) candidates.push(value);
    }
  }
  return candidates.length > 0 ? candidates : undefined;
}

/** What `from module import *` binds under `name`. */
export function findExportedName(
  resolver: Resolver,
  module: Module,
  name: string,
  visitedModules = new Set<Module>(),
): InferredValue[] | undefined {
  if (module.file.kind === "compiled") {
    const stub = module.file.stub?.();
    return stub && findExportedName(resolver, stub, name, visitedModules);
  }
  if (!mayBind(module, name)) return undefined;
  const { names, isComplete } = getExportList(module);
  if (names.has(name))
    return (
      findDeclaredName(resolver, module, name, visitedModules) ?? findSubmodule(resolver, module, name) ?? [UNKNOWN]
    );
  return isComplete || name.startsWith("_") ? undefined : findDeclaredName(resolver, module, name, visitedModules);
}

interface ExportList {
  names: Set<string>;
  /** False without an `__all__`, or when a part of it is computed: then any public name may be exported. */
  isComplete: boolean;
}

/** The names in a module's `__all__`. */
export const getExportList = memoizeWeakly(parseExportList);

/** A single literal `__all__` assignment, which can be read without parsing. */
const SIMPLE_ALL_ASSIGNMENT = /^__all__ *= *[[(]((?:\s|["']\w+["'](?:,|(?=\s*[\])]))|#.*\n)*)[\])] *\r?$/m;

function parseExportList(module: Module): ExportList {
  const mentionCount = module.file.text.match(/(?<![\w.])__all__\s*(?:[:+|]|=|\.(?:extend|append))/g)?.length ?? 0;
  const simpleNames =
    mentionCount === 1
      ? SIMPLE_ALL_ASSIGNMENT.exec(module.file.text)?.[1]?.replace(/#.*/g, "").match(/\w+/g)
      : undefined;
  if (simpleNames) return { names: new Set(simpleNames), isComplete: true };
  const values: SyntaxNode[] = [];
  if (mentionCount > 0) {
    walkScope(module.root, (node) => {
      const [target] = node.namedChildren;
      const assignedValue =
        target?.text === "__all__" && /assignment$/.test(node.type) && node.childForFieldName("right");
      const isAppendCall =
        node.type === "call" && /^(?:extend|append)$/.test(getLastName(node)) && node.text.startsWith("__all__.");
      const value = isAppendCall ? getArgumentNodes(node)[0] : assignedValue;
      if (value) values.push(value);
    });
  }
  const items = values.flatMap(flattenListItems).map((item) => getStringValue(item));
  const names = new Set(items.filter((item) => item !== undefined));
  // An empty `__all__` is assumed to be filled by decorators in other modules.
  return { names, isComplete: names.size > 0 && values.length >= mentionCount && !items.includes(undefined) };
}

function flattenListItems(node: SyntaxNode): SyntaxNode[] {
  const isList = /^(?:list|tuple|expression_list|binary_operator|parenthesized_expression)$/.test(node.type);
  return isList ? node.namedChildren.flatMap(flattenListItems) : [node];
}
