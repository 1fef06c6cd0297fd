import { getLiteralType } from "../syntax/node-queries.js";
import type { Module } from "./module.js";
import type { SyntaxNode } from "../syntax/syntax-node.js";

export interface ModuleNode {
  module: Module;
  node: SyntaxNode;
}

/**
 * A value outside the analyzed modules, identified by its access path: a dotted name in which `()` is a call and `[]` a
 * subscript. `pandas.DataFrame()` is an instance of that class, and `pandas.DataFrame().append` its member.
 */
export interface ExternalReference {
  kind: "external";
  path: string;
  /** The `dotted_name` of the import that it came from (the module's, for a star import), and the imported path. */
  imported?: ModuleNode & { path: string };
  /**
   * The path of the same member in the other bases of the subclass it was accessed through. Null for an unknown base.
   */
  otherBasePaths?: (string | null)[];
  /** The values produced by iterating or entering it, if an annotation declares them. */
  items?: InferredValue[];
}

export type InferredValue = (
  | ExternalReference
  | { kind: "module"; module: Module }
  /** For `instance`, `node` is the class definition. `literal` includes `None`. */
  | ({ kind: "class" | "instance" | "literal" } & ModuleNode)
  | ({ kind: "function"; receiver?: InferredValue } & ModuleNode)
  | { kind: "unknown" }
) & {
  /**
   * The expression assigned to the variable that it was read from; `isPartial` if the variable has only a part of it.
   */
  origin?: ModuleNode & { isPartial?: boolean };
};

export const UNKNOWN: InferredValue = { kind: "unknown" };

/** Provides the analyzed modules, and what is known about external names. */
export interface ModuleProvider {
  findByBasePath(base: string): Module | undefined;
  /** The module that an absolute import of the undotted `name` finds. */
  findTopLevel(name: string, importer?: Module): Module | undefined;
  /** Whether `from module import *` binds the name. */
  exports?(module: string, name: string): boolean | undefined;
  has?(path: string): boolean | undefined;
  isUnreachable?(code: ModuleNode): boolean;
  /** A simpler path to a value of the same class: `pandas.DataFrame()` for `pandas.read_csv()`. */
  narrow?(path: string): string;
}

const MAX_ALTERNATIVE_COUNT = 8;
const MAX_PATH_LENGTH = 300;

export function createExternalReference(path: string): InferredValue {
  return path.length > MAX_PATH_LENGTH ? UNKNOWN : { kind: "external", path };
}

/** Removes duplicates from the possible values of an expression, and limits them to `MAX_ALTERNATIVE_COUNT`. */
export function deduplicateValues(values: InferredValue[]): InferredValue[] {
  if (values.length < 2) return values;
  const uniqueValues: InferredValue[] = [];
  for (const value of values) {
    if (uniqueValues.some((otherValue) => isSameValue(value, otherValue))) continue;
    if (uniqueValues.length === MAX_ALTERNATIVE_COUNT) return uniqueValues.with(-1, UNKNOWN);
    uniqueValues.push(value);
  }
  return uniqueValues;
}

/** Equivalent to `items.flatMap(infer)`, which is many times slower in V8. The result must not be modified. */
export function collectValues<T>(items: readonly T[], infer: (item: T) => InferredValue[]): InferredValue[] {
  if (items.length === 1) return infer(items[0] as T);
  const values: InferredValue[] = [];
  for (const item of items) for (const value of infer(item)) values.push(value);
  return values;
}

function isSameValue(value: InferredValue, otherValue: InferredValue): boolean {
  if (value.kind !== otherValue.kind || value.origin?.node !== otherValue.origin?.node) return false;
  const getIdentity = (candidate: InferredValue): unknown =>
    "path" in candidate
      ? candidate.path
      : "node" in candidate
        ? candidate.node
        : "module" in candidate && candidate.module;
  return getIdentity(value) === getIdentity(otherValue);
}

/** Removes `None`, which has no relevant members. */
export function excludeNone(values: InferredValue[]): InferredValue[] {
  if (!values.some(isNone)) return values;
  const nonNoneValues = values.filter((value) => !isNone(value));
  return nonNoneValues.length > 0 ? nonNoneValues : [UNKNOWN];
}

function isNone(value: InferredValue): boolean {
  return value.kind === "literal" && value.node.type === "none";
}

/** The access path of an external value. A literal is an instance of a builtin class. */
export function getExternalPath(value: InferredValue): string | undefined {
  if (value.kind === "external") return value.path;
  const type = value.kind === "literal" ? getLiteralType(value.node) : undefined;
  return type && `builtins.${type}()`;
}

/** Splits `path` into its last step (`()`, `[]` or a name) and the prefix before it. */
export function splitAccessPath(path: string): { before: string; step: string } {
  if (path.endsWith(")") || path.endsWith("]")) return { before: path.slice(0, -2), step: path.slice(-2) };
  const dot = path.lastIndexOf(".");
  return { before: path.slice(0, Math.max(dot, 0)), step: path.slice(dot + 1) };
}

/** Whether `path` is a dotted name with no call or subscript. */
export function isDottedName(path: string): boolean {
  return !path.includes("(") && !path.includes("[");
}

/** Whether `path` is `prefix` or is reached through it. */
export function hasPathPrefix(path: string, prefix: string): boolean {
  return path.startsWith(prefix) && ".([".includes(path.charAt(prefix.length));
}

/** The top-level module of a dotted name. */
export function getTopLevelModule(name: string): string {
  return name.split(".", 1)[0] ?? "";
}
