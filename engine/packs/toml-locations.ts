import { getStaticTOMLValue, parseTOML, type AST } from "toml-eslint-parser";
import type { KeyPath } from "./types.js";

/** Returns a function that finds the line of a value in the TOML `text`, else of its nearest existing ancestor. */
export function createLineLookup(text: string): (keys: KeyPath) => number {
  const linesByKeyPath = new Map<string, number>();
  // A single table is equivalent to an array of one table, so index 0 is omitted from paths.
  const serializeKeyPath = (keys: KeyPath): string => JSON.stringify(keys.filter((key) => key !== 0));

  const recordLines = (node: AST.TOMLNode, parentKeys: KeyPath): void => {
    const nodeKeys =
      node.type === "TOMLTable" ? node.resolvedKey : node.type === "TOMLKeyValue" ? getPairKeys(node) : [];
    const keys = [...parentKeys, ...nodeKeys];
    for (let length = parentKeys.length; length <= keys.length; length++) {
      const serializedPath = serializeKeyPath(keys.slice(0, length));
      if (!linesByKeyPath.has(serializedPath)) linesByKeyPath.set(serializedPath, node.loc.start.line);
    }
    if (node.type === "TOMLKeyValue") recordLines(node.value, keys);
    else if (node.type === "TOMLArray")
      node.elements.forEach((element, index) => recordLines(element, [...keys, index]));
    else if ("body" in node) for (const child of node.body) recordLines(child, keys);
  };
  recordLines(parseTOML(text), []);

  return function getLineNumber(keys): number {
    return linesByKeyPath.get(serializeKeyPath(keys)) ?? (keys.length > 0 ? getLineNumber(keys.slice(0, -1)) : 1);
  };
}

function getPairKeys(pair: AST.TOMLKeyValue): string[] {
  return getStaticTOMLValue(pair.key);
}
