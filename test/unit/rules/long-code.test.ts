import assert from "node:assert/strict";
import path from "node:path";
import { execaNode } from "execa";
import { openScanner } from "../../../engine/scan/scanner.js";
import { createScannerOptions } from "../scan/support.js";
import { migrateFile, writePackFile } from "./support.js";
import { repeatCode } from "../../support/repeat-code.js";

const OLD_RELEASE = "def old(x): pass\ndef load(x, mode=0): pass\n";
const NEW_RELEASE = "def new(x): pass\ndef load(x, flags=0): pass\n";
const PACK = `
library = "kiln"
modules = ["kiln"]
source = "The changelog"
[[change]]
removed = "2.0"
message = "Gone."
rename = { "kiln.old" = "kiln.new" }
[[change.pattern]]
match = "$self.cool_old($x)"
replace = "$self.cool_new($x)"
`;

/** Each returns a module with `count` flagged calls. */
const SHAPES: Record<string, (count: number) => string> = {
  list: (count) => `import kiln\nx = [${repeatCode(count, "kiln.old(1)", ", ")}]\n`,
  sum: (count) => `import kiln\nx = ${repeatCode(count, "kiln.old(1)", " + ")}\n`,
  chain: (count) => `x = oven${repeatCode(count, ".cool_old(1)")}\n`,
  disjunction: (count) => `import kiln\nx = ${repeatCode(count, "kiln.old(1)", " or ")}\n`,
  early_returns: (count) => `import kiln\ndef run(x):\n${repeatCode(count, "    if x: return kiln.old(x)\n")}`,
  branches: (count) => `import kiln\nif x: pass\n${repeatCode(count, "elif x: kiln.old(x)\n")}`,
  arguments: (count) => `import kiln\nprint(${repeatCode(count, "kiln.old('a')", ", ")})\n`,
  methods: (count) =>
    `import kiln\nclass A:\n${repeatCode(count, "    def getN(self):\n        self.aN = kiln.old(1)\n")}`,
  pattern_statements: (count) => `def run(x):\n${repeatCode(count, "    x = x.cool_old(1)\n")}`,
  pattern_sum: (count) => `x = ${repeatCode(count, "oven.cool_old(1)", " + ")}\n`,
  imported_name: (count) => `from kiln import old\nx = [${repeatCode(count, "old(1)", ", ")}]\n`,
  keywords: (count) => `import kiln\nx = [${repeatCode(count, "kiln.load(1, mode=2)", ", ")}]\n`,
  statements: (count) => `import kiln\ndef run(x):\n${repeatCode(count, "    x = kiln.old(x)\n")}`,
};

function createOptions(files: Record<string, string>) {
  return { ...createScannerOptions(OLD_RELEASE, NEW_RELEASE, files), packFiles: [writePackFile(PACK)] };
}

describe("a file with many flagged calls", () => {
  for (const shape of ["sum", "chain", "disjunction"]) {
    it(`is rewritten without a stack overflow: a ${shape} of 10,000`, async () => {
      const source = SHAPES[shape](10_000);
      const scanner = await openScanner(createOptions({ "app.py": source }));
      assert.ok(migrateFile(scanner) === source.replaceAll("old", "new"));
    });
  }

  // V8's counts vary by a few percent between runs. Quadratic growth gives a ratio above 3.
  it("takes at most 2.5 times the operations to scan and rewrite twice the calls", async () => {
    const files = Object.fromEntries(
      Object.entries(SHAPES).flatMap(([shape, createSource]) =>
        [1, 200, 400].map((count) => [`${shape}_${count}.py`, createSource(count)]),
      ),
    );
    const args = [JSON.stringify(createOptions(files)), ...Object.keys(files)];
    const script = path.join(import.meta.dirname, "count-operations.ts");
    const { stdout } = await execaNode(script, args, { nodeOptions: ["--import", "tsx/esm"] });
    const operationCounts: Record<string, number> = JSON.parse(stdout);
    const growthRatios = Object.keys(SHAPES).map(
      (shape) => [shape, operationCounts[`${shape}_400.py`] / operationCounts[`${shape}_200.py`]] as const,
    );
    assert.deepEqual(
      growthRatios.filter(([, ratio]) => !(ratio > 1.5 && ratio <= 2.5)),
      [],
    );
  });
});
