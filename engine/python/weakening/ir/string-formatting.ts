import { parseFormatString } from "../../syntax/literals.js";
import { joinStringParts } from "./string-lowering.js";
import { findArgumentTerm, isSplat, getSequenceItems, Term } from "./term.js";

/** Converts `"…".format(…)` to the equivalent f-string; undefined if that cannot be determined statically. */
export function foldFormatCall(call: Term): Term | undefined {
  const template = call.at(0).at(0);
  if (template.type !== "string" || call.children.some(isSplat)) return undefined;
  const parts = parseFormatString(template.text).map((part) => {
    if (typeof part === "string") return new Term("string", part);
    const { text, key, suffix } = part;
    if (/^[^!:]/.test(suffix)) return new Term("string", text);
    const value = typeof key === "number" ? findArgumentTerm(call, key) : findArgumentTerm(call, undefined, key);
    return value && new Term("field", suffix, [value]);
  });
  return joinKnownParts(parts);
}

/** Converts `"…" % …` to the equivalent f-string; undefined if that cannot be determined statically. */
export function foldPercentFormat(template: string, operand: Term): Term | undefined {
  const values = [...((operand.type === "tuple" && getSequenceItems(operand)) || [operand])];
  // `split` puts each captured conversion character at an odd index.
  const parts = template.split(/%(.?)/s).map((text, index) => {
    if (index % 2 === 0 || text === "%") return new Term("string", text);
    const value = /^[sdr]$/.test(text) ? values.shift() : undefined;
    return value && new Term("field", text === "r" ? "!r" : "", [value]);
  });
  return joinKnownParts(parts);
}

function joinKnownParts(parts: (Term | undefined)[]): Term | undefined {
  return parts.every((part) => part !== undefined) ? joinStringParts(parts) : undefined;
}
