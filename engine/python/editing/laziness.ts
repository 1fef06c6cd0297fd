import type { TextEdit } from "../../system/text-edits.js";
import { IMPORT_TYPES, isStarImport, isLazyImport, type ImportItem } from "../semantics/imports.js";
import { getStringValue } from "../syntax/node-queries.js";
import type { SyntaxNode } from "../syntax/syntax-node.js";
import type { ImportToAdd } from "./import-edits.js";

const EAGER_SCOPES = ["function_definition", "class_definition", "try_statement"];

/** An added import is lazy if the import that it replaces is, or else if every import of its package is. */
export function inheritLaziness(importToAdd: ImportToAdd, items: readonly ImportItem[]): ImportToAdd {
  const origins = findOrigins(importToAdd, items);
  const isRequested = importToAdd.isLazy === true && !importToAdd.anchorStatement?.closest(...EAGER_SCOPES);
  const isInherited = origins.length > 0 && origins.every(({ isLazy }) => isLazy);
  return { ...importToAdd, isLazy: (importToAdd.name !== "*" && (isRequested || isInherited)) || undefined };
}

/** `__lazy_modules__` makes imports lazy by module name, so a replacement module is listed beside the original. */
export function updateLazyModules(
  root: SyntaxNode,
  addedImports: readonly ImportToAdd[],
  items: readonly ImportItem[],
): TextEdit[] {
  const entries = root.namedChildren
    .filter(({ namedChildren: [assignment] }) => assignment?.childForFieldName("left")?.text === "__lazy_modules__")
    .flatMap(({ namedChildren: [assignment] }) => assignment?.childForFieldName("right")?.namedChildren ?? [])
    .filter(({ type }) => type === "string");
  const findEntry = (module: string): SyntaxNode | undefined =>
    entries.find((entry) => getStringValue(entry) === module);
  const edits = new Map<string, TextEdit>();
  for (const importToAdd of addedImports) {
    const [entry, ...otherEntries] = findOrigins(importToAdd, items).map(({ module }) => findEntry(module));
    const isImported = items.some(({ module }) => module === importToAdd.module);
    if (!entry || otherEntries.includes(undefined) || isImported || findEntry(importToAdd.module)) continue;
    const quote = entry.text.slice(-1);
    edits.set(importToAdd.module, {
      start: entry.endIndex,
      end: entry.endIndex,
      text: `, ${quote}${importToAdd.module}${quote}`,
    });
  }
  return [...edits.values()];
}

/** Python rejects `lazy` on a star import, and inside a function, a class or a `try` statement. */
export function isInvalidLazyImport(node: SyntaxNode): boolean {
  if (!IMPORT_TYPES.includes(node.type) || !isLazyImport(node)) return false;
  return isStarImport(node) || node.closest(...EAGER_SCOPES) !== null;
}

function findOrigins({ anchorStatement, module }: ImportToAdd, items: readonly ImportItem[]): ImportItem[] {
  const getPackage = (name: string): string | undefined => name.split(".", 1)[0];
  return items.filter((item) =>
    anchorStatement
      ? item.statement === anchorStatement
      : item.statement.parent?.type === "module" && getPackage(item.module) === getPackage(module),
  );
}
