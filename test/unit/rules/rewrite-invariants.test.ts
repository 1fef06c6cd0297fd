import * as fc from "fast-check";
import assert from "node:assert/strict";
import { findImports, getImportLocalName } from "../../../engine/python/semantics/imports.js";
import { findComments } from "../../../engine/python/editing/whitespace.js";
import { applyRulesOnce } from "../../../engine/rules/apply-rules.js";
import { applyEdits } from "../../../engine/system/text-edits.js";
import { migrateFile, createScannerWithRules } from "./support.js";

const RULES = `
  rename = { "kiln.Old" = "kiln.new", "kiln.Moved" = "kiln.other.Moved" }
  keyword = { of = "kiln.fire", rename = { temp = "heat" }, drop = "stale" }
  [change.rewrite]
  "kiln.LOW" = "-kiln.high"
  "kiln.size($a)" = "$a.size"
  "kiln.load($a)" = 'kiln.read($a, mode="safe")'
`;
const UNAFFECTED_LINES = ["x = 'kiln.Old 🔺'  # kiln.LOW", "y = ( 1 ,\t2 )", "z = dict(temp=1, stale=2)"];

/** `K.` is replaced with the prefix by which the file references the library. */
const { expression } = fc.letrec<{ expression: string; call: string }>((tie) => ({
  expression: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom("a", "1", "K.Old", "K.Moved", "K.LOW"),
    tie("call"),
    fc
      .tuple(tie("expression"), fc.constantFrom(" + ", " ** ", " or "), tie("expression"))
      .map((parts) => parts.join("")),
    fc.tuple(fc.constantFrom("K.size", "K.load"), tie("expression")).map(([name, argument]) => `${name}(${argument})`),
  ),
  call: fc
    .tuple(
      fc.shuffledSubarray(["temp", "stale", "other"]),
      tie("expression"),
      fc.constantFrom(", ", ",\n    ", ",  # note\n  "),
      fc.boolean(),
    )
    .map(([keywords, value, separator, hasTrailingSeparator]) => {
      const items = keywords.map((keyword) => `${keyword}=${keyword === "stale" ? 1 : value}`);
      return `K.fire(${items.join(separator)}${hasTrailingSeparator && items.length > 0 ? separator : ""})`;
    }),
}));

const IMPORTS_BY_PREFIX = {
  "kiln.": "import kiln",
  "k.": "import kiln as k",
  "": "from kiln import LOW, Moved, Old, fire, load, size",
};

const fileArbitrary = fc
  .tuple(
    fc.constantFrom(...Object.entries(IMPORTS_BY_PREFIX)),
    fc.array(
      fc.oneof(
        expression.map((code) => `v = ${code}`),
        fc.constantFrom(...UNAFFECTED_LINES),
      ),
      { minLength: 1, maxLength: 4 },
    ),
    fc.boolean(),
    fc.constantFrom("\n", "\r\n"),
  )
  .map(([[prefix, importLine], lines, isNested, lineEnd]) => {
    const body = lines.map((line) => (isNested ? "\t" : "") + line.replaceAll("K.", prefix));
    return [importLine, ...(isNested ? ["def f(a):"] : []), ...body, ""].join("\n").replaceAll("\n", lineEnd);
  });

describe("rewrite invariants", () => {
  it("produces valid Python, changes only findings and imports, and is idempotent", async () => {
    const scanner = await createScannerWithRules(RULES, {}, 'imports = ["import kiln"]');
    const assertRewriteInvariants = (text: string) => {
      scanner.update("app.py", text);
      const firstResult = applyRulesOnce(scanner, "app.py", scanner.scanFile("app.py"));
      if (firstResult) assert.equal(applyEdits(text, firstResult.edits), firstResult.text);
      const migratedText = migrateFile(scanner);
      const root = scanner.parseSyntax(migratedText);
      assert.deepEqual(root.descendantsOfType("ERROR"), []);
      assert.deepEqual(scanner.scanFile("app.py"), []);
      assert.equal(migrateFile(scanner, "app.py", migratedText), migratedText);
      for (const line of UNAFFECTED_LINES) assert.equal(migratedText.split(line).length, text.split(line).length);
      assert.deepEqual(new Set(findComments(migratedText)).size, new Set(findComments(text)).size);
      assert.equal(/(?<!\r)\n/.test(migratedText), !text.includes("\r"));
      const importedNames = findImports(root).map(getImportLocalName);
      const references = root
        .descendantsOfType("identifier")
        .filter(({ field, parent }) => !["attribute", "name"].includes(field!) && parent!.type !== "dotted_name");
      assert.deepEqual(
        references
          .map(({ text }) => text)
          .filter((name) => !/^(?:[avxyz]|dict)$/.test(name) && !importedNames.includes(name)),
        [],
      );
    };
    fc.assert(fc.property(fileArbitrary, assertRewriteInvariants), {
      seed: 6,
      numRuns: Number(process.env.RUNS ?? 200),
    });
  });
});
