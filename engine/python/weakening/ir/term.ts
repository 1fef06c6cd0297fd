import { computeSha256 } from "../../../system/files.js";

const MAX_KEY_LENGTH = 160;

/** Python syntax without formatting. Expressions remain terms after values are substituted for their names. */
export class Term {
  #children: Term[] | (() => Term[]);
  #key: string | undefined;
  /** The source text of a definition, used to recognize an unchanged one without lowering its body. */
  source = "";

  constructor(
    readonly type: string,
    readonly text = "",
    children: Term[] | (() => Term[]) = [],
    readonly line = 0,
  ) {
    this.#children = children;
  }

  get children(): Term[] {
    return typeof this.#children === "function" ? (this.#children = this.#children()) : this.#children;
  }

  /** A structural key of bounded length: equal terms have equal keys. */
  get key(): string {
    return (this.#key ??= shortenKey(
      `${this.type}${JSON.stringify(this.text)}(${this.children.map((child) => child.key).join()})`,
    ));
  }

  at(position: number): Term {
    return this.children.at(position) ?? NOTHING;
  }

  with(children: Term[]): Term {
    return new Term(this.type, this.text, children, this.line);
  }
}

export const NOTHING = new Term("nothing");
export const NONE = new Term("constant", "None");

export function shortenKey(text: string): string {
  return text.length > MAX_KEY_LENGTH ? computeSha256(text).slice(0, 24) : text;
}

export function createBooleanTerm(value: boolean): Term {
  return new Term("constant", value ? "True" : "False");
}

export function createNumberTerm(value: number): Term {
  return new Term("number", String(value));
}

export function negateTerm(term: Term): Term {
  return term.type === "not" ? term.at(0) : new Term("not", "", [term]);
}

export function createCallTerm(name: string, ...args: Term[]): Term {
  return new Term("call", "", [new Term("global", name), ...args]);
}

export function isLiteral({ type }: Term): boolean {
  return type === "string" || type === "bytes" || type === "number" || type === "constant";
}

export function isSequence({ type }: Term): boolean {
  return type === "list" || type === "tuple" || type === "set";
}

export function isDisplay(term: Term): boolean {
  return isSequence(term) || term.type === "dictionary";
}

/** Whether `term` consists only of literals and displays. */
export function isConstant(term: Term): boolean {
  return [...walkTerms(term)].every((part) => isLiteral(part) || isDisplay(part) || part.type === "pair");
}

/** The items of a list, tuple or set display that has no unpacking. */
export function getSequenceItems(term: Term): Term[] | undefined {
  return isSequence(term) && !term.children.some(isSplat) ? term.children : undefined;
}

/** The members that `in` tests in a display: its items, or the keys of a dictionary. */
export function getDisplayMembers(term: Term): Term[] | undefined {
  const isMapping = term.type === "dictionary" && !term.children.some(isSplat);
  return isMapping ? term.children.map((pair) => pair.at(0)) : getSequenceItems(term);
}

export function isSplat({ type }: Term): boolean {
  return type.endsWith("_splat");
}

/** The last part of a dotted name, or the name of an attribute. */
export function getTermName({ type, text }: Term): string {
  return ["global", "attribute", "name"].includes(type) ? text.slice(text.lastIndexOf(".") + 1) : "";
}

/** The name of the called function; empty if `term` is not a call. */
export function getCalleeName(term: Term): string {
  return term.type === "call" ? getTermName(term.at(0)) : "";
}

/** What an attribute, or the last part of a dotted name, is read from. */
export function getReceiverTerm(term: Term): Term {
  const dot = term.text.lastIndexOf(".");
  return term.type === "global" && dot > 0 ? new Term("global", term.text.slice(0, dot)) : term.at(0);
}

export function createAttributeTerm(receiver: Term, name: string): Term {
  return receiver.type === "global"
    ? new Term("global", `${receiver.text}.${name}`)
    : new Term("attribute", name, [receiver]);
}

export function getPositionalTerms(call: Term): Term[] {
  return call.children.slice(1).filter((argument) => argument.type !== "keyword");
}

/** An argument by one of its keywords, else by its position. */
export function findArgumentTerm(call: Term, position: number | undefined, ...keywords: string[]): Term | undefined {
  const keywordArgument = call.children.find(({ type, text }) => type === "keyword" && keywords.includes(text));
  return keywordArgument?.at(0) ?? (position === undefined ? undefined : getPositionalTerms(call)[position]);
}

/** Yields `term` and its descendants, each once. Skips the children of a term for which `shouldDescend` is false. */
export function* walkTerms(term: Term, shouldDescend: (part: Term) => boolean = () => true): Generator<Term> {
  const visited = new Set<Term>();
  const stack = [term];
  for (let part = stack.pop(); part; part = stack.pop()) {
    if (visited.has(part)) continue;
    visited.add(part);
    yield part;
    if (shouldDescend(part)) for (const child of part.children.toReversed()) stack.push(child);
  }
}

export function containsTerm(container: Term, part: Term): boolean {
  return [...walkTerms(container)].some(({ key }) => key === part.key);
}
