import type { SourceLocation, WeakeningKind } from "../types.js";
import { getCalleeName, Term } from "../ir/term.js";

/** A code pattern that is reported as a finding if the change introduced it. */
export interface Detection {
  kind: WeakeningKind;
  message: string;
  /** An old detection in the same file with the same `family` matches this one. */
  family: string;
  /** An old detection in any file with the same `detail` matches this one: the code has moved. */
  detail: string;
  /** Reported only in a function that existed before the change. */
  onlyInOldCode?: boolean;
}

export type LocatedDetection = Detection & SourceLocation;

/** The context of the term that a detector inspects. */
export interface DetectorContext {
  path: string;
  owner: string;
  /** The enclosing function, or else the enclosing statement. */
  unit: Term;
  isTest: boolean;
  /** The texts of the tests as they were before the change. */
  tests: readonly string[];
  /** The values of the file's imports and simple constants, by name. */
  names: ReadonlyMap<string, Term>;
}

/** The dotted name that an imported name, or an attribute of one, refers to; otherwise empty. */
export function resolveImportedName(term: Term, names: DetectorContext["names"]): string {
  const isDynamicImport =
    /^(import_module|__import__)$/.test(getCalleeName(term)) ||
    (term.type === "subscript" && resolveImportedName(term.at(0), names) === "sys.modules");
  if (isDynamicImport) return term.at(1).type === "string" ? term.at(1).text : "";
  const base = term.type === "attribute" ? resolveImportedName(term.at(0), names) : "";
  const binding = term.type === "name" ? names.get(term.text) : undefined;
  return base ? `${base}.${term.text}` : binding?.type === "global" ? binding.text : "";
}

/** The imported dotted name of `term`, or else the name as written. */
export function resolveDottedName(term: Term, names: DetectorContext["names"]): string {
  const attributePath = term.type === "attribute" ? `${resolveDottedName(term.at(0), names)}.${term.text}` : "";
  return resolveImportedName(term, names) || attributePath || (term.type === "name" ? term.text : "");
}

/** Adds to `names` the name that the statement `term` imports or assigns. */
export function recordNameBindings(term: Term, names: Map<string, Term>): void {
  if (term.type === "import") names.set(term.text, term.at(0));
  if (term.type !== "assign" || term.at(0).type !== "name") return;
  const alias = resolveImportedName(term.at(1), names);
  if (!names.has(term.at(0).text)) names.set(term.at(0).text, alias ? new Term("global", alias) : term.at(1));
}
