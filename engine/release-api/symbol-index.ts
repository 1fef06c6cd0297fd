import { readFileSync } from "node:fs";
import path from "node:path";
import { detachSlice } from "../python/syntax/memoize.js";

/** Candidate definitions in a release, found by regular expression. Each must be confirmed by a lookup. */
export interface SymbolIndex {
  /** Maps a name to the modules that define it at top level. */
  modulesByName: Map<string, string[]>;
  /** Maps a method or property name to the dotted names of the classes that define it. */
  classesByMember: Map<string, string[]>;
  /** Maps a class name to the identifiers in its base class list. */
  basesByClass: Map<string, string[]>;
}

const DEFINITION_PATTERN = /^(?:( {4}|\t)?(?:async )?def (\w+)|class (\w+)(\([^):]*)?|(\w+) ?(?::[^=\n]+)?=[^=])/gm;
const NON_API_PATH_PATTERN = /(?:^|\/)(?:tests?|_?vendor(?:ed)?|locale)\//;

export function buildSymbolIndex(directory: string, sources: string[]): SymbolIndex {
  const symbolIndex: SymbolIndex = { modulesByName: new Map(), classesByMember: new Map(), basesByClass: new Map() };
  const addEntry = (index: Map<string, string[]>, name: string, value: string): void => {
    const values = index.get(name);
    if (!values) index.set(name, [value]);
    else if (values.at(-1) !== value) values.push(value);
  };
  for (const [file, text] of readSourceTexts(directory, sources)) {
    const module = file.replace(/(?:\/__init__)?\.pyi?$/, "").replaceAll("/", ".");
    let owner: string | undefined;
    for (const [, indent, method, className, bases, variable] of text.matchAll(DEFINITION_PATTERN)) {
      const name = detachSlice(method ?? className ?? variable ?? "");
      for (const base of bases?.match(/\w+/g) ?? []) addEntry(symbolIndex.basesByClass, name, detachSlice(base));
      if (indent && owner) addEntry(symbolIndex.classesByMember, name, owner);
      if (indent) continue;
      addEntry(symbolIndex.modulesByName, name, module);
      owner = className ? `${module}.${name}` : variable ? owner : undefined;
    }
  }
  return symbolIndex;
}

/** Whether the class `name` inherits from one of `ancestors`, comparing unqualified names only. */
export function mayInheritFrom({ basesByClass }: SymbolIndex, name: string, ancestors: string[]): boolean {
  const reachableBases = new Set(basesByClass.get(name));
  for (const className of reachableBases)
    for (const base of basesByClass.get(className) ?? []) reachableBases.add(base);
  return ancestors.some((ancestor) => reachableBases.has(ancestor));
}

/** Whether any source binds `name`, or contains it (case-insensitive) in a string of identifiers. */
export function sourcesMentionName(directory: string, sources: string[], name: string): boolean {
  const bindingPattern = new RegExp(`(?:\\b(?:def|class|as) |\\bimport .*|^[ \\t]*)\\b${name}(?: *[(:=,]|\\r?$)`, "m");
  const stringPattern = new RegExp(`["'](?:[\\w ,]*[ ,])?${name}\\b[\\w ,]*["']`, "i");
  const namePattern = new RegExp(name, "i");
  for (const [, text] of readSourceTexts(directory, sources)) {
    if (namePattern.test(text) && (bindingPattern.test(text) || stringPattern.test(text))) return true;
  }
  return false;
}

function* readSourceTexts(directory: string, sources: string[]): Generator<[string, string]> {
  for (const file of sources) {
    if (!NON_API_PATH_PATTERN.test(file.replace(/^[^/]*\/test\//, "")))
      yield [file, readFileSync(path.join(directory, file), "latin1")];
  }
}
