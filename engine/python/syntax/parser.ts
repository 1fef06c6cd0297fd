import { readFile } from "node:fs/promises";
import { Language, Parser, type Tree } from "web-tree-sitter";
import { getAssetPath } from "../../system/paths.js";
import { normalizeSyntax } from "./normalization.js";

export type { Node, Tree } from "web-tree-sitter";

/** Offsets in the tree are UTF-16 offsets of the text. A tree lives in wasm memory until its `delete()`. */
export type Parse = (text: string, oldTree?: Tree) => Tree;

let parserPromise: Promise<Parse> | undefined;

export function loadParser(): Promise<Parse> {
  return (parserPromise ??= createParser());
}

async function createParser(): Promise<Parse> {
  await Parser.init({ locateFile: () => getAssetPath("web-tree-sitter.wasm") });
  const parser = new Parser().setLanguage(await Language.load(await readFile(getAssetPath("tree-sitter-python.wasm"))));
  const normalizedTrees = new WeakSet<Tree>();
  const parseInput = (input: Parameters<Parser["parse"]>[0], oldTree?: Tree): Tree => {
    const tree = parser.parse(input, oldTree);
    if (!tree) throw new Error("The Python parser returned no syntax tree.");
    return tree;
  };
  return (text, oldTree) => {
    // An edit can change the normalization outside its own range, so a normalized tree is not reused.
    const tree = parseInput(text, oldTree && normalizedTrees.has(oldTree) ? undefined : oldTree);
    let source = tree.rootNode.hasError ? normalizeSyntax(text) : text;
    if (source === text) return tree;
    tree.delete();
    const normalizedTree = parseInput((offset) => source.slice(offset));
    // `Node.text` reads through the same callback, and must return the original text.
    source = text;
    normalizedTrees.add(normalizedTree);
    return normalizedTree;
  };
}
