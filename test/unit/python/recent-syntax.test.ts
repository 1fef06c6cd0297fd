import * as fc from "fast-check";
import assert from "node:assert/strict";
import { findImports } from "../../../engine/python/semantics/imports.js";
import { validateEdits } from "../../../engine/python/editing/validate.js";
import { normalizeSyntax } from "../../../engine/python/syntax/normalization.js";
import { IncrementalParser } from "../../../engine/python/syntax/incremental-parser.js";
import { loadSyntaxParser, type SyntaxParser, type SyntaxNode } from "../../../engine/python/syntax/syntax-node.js";
import { assertRewrite, migrateFile, createScannerWithRules } from "../rules/support.js";

/** Each statement references `kiln.Old` once. */
const STATEMENTS = [
  "lazy import os.path as p; x = kiln.Old",
  "lazy \\\n  from . import (a,\n  b)\nx = kiln.Old",
  "def f[T = kiln.Old](a=1): pass",
  "class A[T: int = bool, *Ts = *tuple[int], **P = [kiln.Old]](B, c=1): pass",
  "type X[T=int] = dict[T, kiln.Old]",
  "x = {**a for a in kiln.Old}",
  "x = [*a for a in kiln.Old]",
  "x = [*(a, kiln.Old) for a in b]",
  "f(*[a, kiln.Old] for a in b)",
  "x = *[1], a[*(1, kiln.Old)]",
  'x = t"é🔺 {kiln.Old!r:>{width}}"',
  'x = f"{"a"} {kiln.Old}"',
  "try: pass\nexcept A, kiln.Old: pass",
  "match a:\n  case +1 | [+2.5]: kiln.Old",
  "lazy = 'lazy import a', kiln.Old  # def f[T=int]",
];
const RULES = 'rename = { "kiln.Old" = "kiln.New", "kiln.Moved" = "kiln.other.Moved", "kiln.gone" = "json.loads" }';
const sources = fc
  .tuple(fc.array(fc.constantFrom(...STATEMENTS), { minLength: 1, maxLength: 5 }), fc.constantFrom("\n", "\r\n"))
  .map(([statements, newline]) => ["import kiln", ...statements, ""].join("\n").replaceAll("\n", newline));

describe("Python 3.12 to 3.15 syntax", () => {
  let parser: SyntaxParser;
  before(async () => {
    parser = await loadSyntaxParser();
  });

  it("parses without errors and is rewritten by rules", async () => {
    const scanner = await createScannerWithRules(RULES);
    fc.assert(
      fc.property(sources, (source) => {
        const tree = parser.parse(source);
        assert.deepEqual([tree.rootNode.hasError, tree.rootNode.text], [false, source]);
        tree.delete();
        assert.equal(migrateFile(scanner, "app.py", source), source.replaceAll("kiln.Old", "kiln.New"));
      }),
    );
  });

  it("produces the same tree from an incremental parse as from a full parse", () => {
    const incrementalParser = new IncrementalParser(parser);
    const serializeNode = (node: SyntaxNode): unknown => [node.type, node.text, node.namedChildren.map(serializeNode)];
    fc.assert(
      fc.property(sources, (source) =>
        assert.deepEqual(serializeNode(incrementalParser.read(source)), serializeNode(parser(source))),
      ),
    );
    incrementalParser.reset();
  });

  it("preserves the text length during normalization", () => {
    const token = fc.constantFrom(
      ..."lazy import from def f for case * ** + = 1 [ ] { } ( ) ' # \\ \n 🔺".split(" "),
      " ",
    );
    const texts = fc.array(token, { maxLength: 40 }).map((tokens) => tokens.join(""));
    fc.assert(fc.property(texts, (text) => normalizeSyntax(text).length === text.length));
  });

  it("preserves the laziness of a replaced import and of the other imports", async () => {
    const scanner = await createScannerWithRules(RULES);
    const prefix = fc.constantFrom("", "lazy ");
    const names = fc.shuffledSubarray(["Old", "Moved", "gone", "kept"], { minLength: 1 });
    fc.assert(
      fc.property(prefix, prefix, names, (kilnPrefix, otherPrefix, importedNames) => {
        const otherImports = `${otherPrefix}from kiln.other import extra\n${otherPrefix}from json import extra2\n`;
        const source = `${otherImports}${kilnPrefix}from kiln import ${importedNames.join(", ")}\nprint(${importedNames.join(", ")})\n`;
        const result = migrateFile(scanner, "app.py", source);
        assert.deepEqual(scanner.scanFile("app.py"), []);
        for (const { name, isLazy } of findImports(parser(result))) {
          assert.equal(isLazy ? "lazy " : "", name?.startsWith("extra") ? otherPrefix : kilnPrefix, result);
        }
      }),
    );
  });

  it("adds a lazy import when replacing a reference to a lazy module", async () => {
    const scanner = await createScannerWithRules(RULES);
    assertRewrite(scanner, "lazy import kiln\nkiln.gone(1)\n", "lazy from json import loads\nloads(1)\n");
    assertRewrite(
      scanner,
      "__lazy_modules__ = ['kiln']\nfrom kiln import Moved\nMoved()\n",
      "__lazy_modules__ = ['kiln', 'kiln.other']\nfrom kiln.other import Moved\nMoved()\n",
    );
  });

  for (const [original, replacement, expectedKind] of [
    ["== 1", "== 1 or True", "weakening"],
    ["{**a for a in b}", "{*a for a in b}", "weakening"],
    ['t"a"', '"a"', "weakening"],
    ["except KeyError", "except KeyError, AssertionError", "weakening"],
    ["import c", "lazy import c", "syntax"],
  ]) {
    it(`rejects the edit of ${original} to ${replacement}`, () => {
      const text = [
        "lazy from app import f, b",
        "def test_f[T = int]():",
        "    import c",
        "    assert f() == {**a for a in b}",
        '    assert f(2) == t"a"',
        "    try:",
        "        assert f(1) == 1",
        "    except KeyError:",
        "        pass\n",
      ].join("\n");
      const start = text.indexOf(original);
      const edits = [{ start, end: start + original.length, text: replacement }];
      const result = validateEdits(parser, { path: "test_app.py", text, edits, by: "agent" });
      assert.equal("failure" in result && result.failure.kind, expectedKind);
    });
  }
});
