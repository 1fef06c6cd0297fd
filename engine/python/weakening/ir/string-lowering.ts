import { decodeStringContent } from "../../syntax/literals.js";
import type { Node } from "../../syntax/parser.js";
import { Term } from "./term.js";

/**
 * Lowers a string to its value, regardless of quotes, prefix and implicit concatenation. One with fields becomes a
 * `format` term.
 */
export function lowerString(node: Node, lowerNode: (node: Node | null) => Term): Term {
  const stringNodes = node.type === "string" ? [node] : node.namedChildren.filter(({ type }) => type === "string");
  const getPrefix = (stringNode: Node | undefined): string => stringNode?.firstChild?.text.toLowerCase() ?? "";
  const parts = stringNodes.flatMap((stringNode) =>
    stringNode.namedChildren.flatMap((part) => {
      if (part.type === "string_content")
        return [new Term("string", decodeStringContent(part.text, getPrefix(stringNode)))];
      if (part.type !== "interpolation") return [];
      const formatSpec = ["type_conversion", "format_specifier"].map(
        (name) => part.childForFieldName(name)?.text ?? "",
      );
      return [new Term("field", formatSpec.join(""), [lowerNode(part.childForFieldName("expression"))])];
    }),
  );
  // A t-string is a Template object that keeps its fields separate, and never equals a `str`.
  if (getPrefix(stringNodes[0]).includes("t")) return new Term("template", "", parts, node.startPosition.row + 1);
  const joined = joinStringParts(parts);
  const type = getPrefix(stringNodes[0]).includes("b") ? "bytes" : joined.type;
  return new Term(type, joined.text, joined.children, node.startPosition.row + 1);
}

/** Merges adjacent strings and constant fields. */
export function joinStringParts(parts: readonly Term[]): Term {
  const joined: Term[] = [];
  for (const part of parts) {
    const isConstantField = part.type === "field" && !part.text && ["string", "number"].includes(part.at(0).type);
    const next = isConstantField ? new Term("string", part.at(0).text) : part;
    if (next.type === "string" && next.text === "") continue;
    const last = joined.at(-1);
    if (last?.type === "string" && next.type === "string")
      joined.splice(-1, 1, new Term("string", last.text + next.text));
    else joined.push(next);
  }
  const [firstPart = new Term("string")] = joined;
  return joined.length <= 1 && firstPart.type === "string" ? firstPart : new Term("format", "", joined);
}
