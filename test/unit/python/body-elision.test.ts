import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Module } from "../../../engine/python/semantics/module.js";
import { extractNotebookCode } from "../../../engine/python/syntax/notebooks.js";
import { loadSyntaxParser, walk, type SyntaxNode } from "../../../engine/python/syntax/syntax-node.js";
import { getPropertyOptions } from "../../support/property.js";

const PROPERTY_OPTIONS = getPropertyOptions(150);

const simpleStatement = fc.constantFrom(
  "x = 1",
  "pass",
  'y = """\ndef no():\n"""',
  "z = (1,\n2)",
  "s = '#(' # )",
  "t = 'a' \\\n'b'",
  "def one(): return 1",
  'u = "\\"("',
);
const { block } = fc.letrec<{ block: string[]; statement: string[] }>((tie) => ({
  block: fc.array(tie("statement"), { minLength: 1, maxLength: 3 }).map((statements) => statements.flat()),
  statement: fc.oneof(
    { maxDepth: 3 },
    simpleStatement.map((line) => [line]),
    fc
      .tuple(fc.constantFrom("def f(a,\nb=':'):", "async def g():  # c", "class C:", "if x:"), tie("block"))
      .map(([header, body]) => [header, ...body.map((line) => `    ${line}`)]),
  ),
}));

describe("Module with elided bodies", () => {
  it("expands to the same tree as a full parse", async () => {
    const parser = await loadSyntaxParser();
    const property = fc.property(block, fc.constantFrom("\n", "\r\n"), (lines, lineEnd) => {
      const text = `${lines.join("\n")}\n`.replaceAll("\n", lineEnd);
      const module = new Module({ base: "m", isPackage: false, kind: "source", text }, parser);
      const listIdentifiers = (root: SyntaxNode) =>
        root
          .descendantsOfType("identifier")
          .map((node) => [node.text, node.startIndex, node.closest("function_definition")?.startIndex]);
      walk(
        module.root,
        (node) =>
          void (
            node.type.endsWith("_definition") &&
            node.type !== "decorated_definition" &&
            module.expandDefinition(node)
          ),
      );
      assert.deepEqual(listIdentifiers(module.root), listIdentifiers(parser(text)));
    });
    fc.assert(property, PROPERTY_OPTIONS);
  });
});

describe("extractNotebookCode", () => {
  it("returns the code cells and maps each character to its offset in the JSON", () => {
    const source = fc.array(fc.string({ unit: fc.constantFrom("a", "\n", '"', "\\", "é", "\u0001", '"source": ') }));
    const cell = fc.record({ cell_type: fc.constantFrom("code", "markdown"), source });
    const property = fc.property(fc.array(cell), fc.nat(2), (cells, indent) => {
      const json = JSON.stringify({ cells }, null, indent);
      const code = extractNotebookCode(json)!;
      const sources = cells.filter(({ cell_type }) => cell_type === "code").map(({ source }) => source.join(""));
      assert.equal(code.text, sources.map((text) => text && `${text}\n`).join(""));
      for (const { index } of code.text.matchAll(/a/g)) assert.equal(json[code.offsetInFile!(index)], "a");
    });
    fc.assert(property, PROPERTY_OPTIONS);
  });
});
