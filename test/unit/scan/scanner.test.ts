import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import * as fc from "fast-check";
import { openScanner } from "../../../engine/scan/scanner.js";
import { getCachePath } from "../../../engine/system/paths.js";
import { getPropertyOptions } from "../../support/property.js";
import { writeFiles } from "../../support/repository.js";
import { createTestScanner, createScannerOptions } from "./support.js";

const NEW_RELEASE = "def fire(heat=1): pass\nclass Oven:\n    def load(self): pass\n";
const OLD_RELEASE = `${NEW_RELEASE}def glaze(pot): pass`;
const BROKEN_SOURCE = "import kiln\nkiln.glaze(1)\n";

const formatLocations = ({ findings }) => findings.map(({ path, line }) => `${path}:${line}`);

describe("Scanner.scan", () => {
  it("handles byte order marks, UTF-16, Latin-1 and CRLF line endings", async () => {
    const text = "import kiln\r\nprint('🔥é', kiln.glaze)\r\n";
    const scanner = await createTestScanner(OLD_RELEASE, NEW_RELEASE, {
      "bom.py": Buffer.from(`\ufeff${text}`),
      "wide.py": Buffer.from(`\ufeff${text}`, "utf16le"),
      "latin.py": Buffer.from("import kiln  # coding: latin-1\nprint('ééé', kiln.glaze)", "latin1"),
    });
    const ranges = scanner.scan().findings.map(({ line, column, endColumn }) => [line, column, endColumn]);
    assert.deepEqual(ranges, Array(3).fill([2, 14, 24]));
  });

  it("continues after unreadable files and lists them as skipped", async () => {
    const scanner = await createTestScanner(OLD_RELEASE, NEW_RELEASE, {
      "app.py": BROKEN_SOURCE,
      "draft.py": `${BROKEN_SOURCE}def (:\n`,
      "huge.py": BROKEN_SOURCE + "#".repeat(3_000_000),
      "deep.py": `import kiln\nx = ${"1 + ".repeat(30_000)}kiln.fire()${".a".repeat(5000)}`,
      "torn.ipynb": '{"cells": ["import kiln"',
      "env/pyvenv.cfg": "",
      "env/lib/other.py": BROKEN_SOURCE,
    });
    const scan = scanner.scan();
    assert.deepEqual(formatLocations(scan), ["app.py:2", "draft.py:2"]);
    assert.deepEqual(
      scan.skipped.map(({ path }) => path).filter((path) => path !== "deep.py"),
      ["env", "draft.py", "huge.py", "torn.ipynb"],
    );
  });

  it("reports notebook findings at their offsets in the JSON file", async () => {
    const cells = [
      { cell_type: "code", outputs: [{ source: "kiln.glaze" }], source: ["%pip install kiln\n", "import kiln"] },
      { cell_type: "markdown", source: ["kiln.glaze(1)"] },
      { cell_type: "code", source: "%%bash\nkiln.glaze(2)" },
      { cell_type: "code", source: 'print("é\\n", kiln.glaze(3))' },
    ];
    const json = JSON.stringify({ cells }, null, 1).replace("é", "\\u00e9");
    const scan = (await createTestScanner(OLD_RELEASE, NEW_RELEASE, { "study.ipynb": json })).scan();
    assert.deepEqual(
      [scan.findings.map(({ start, end }) => json.slice(start, end + 3)), scan.skipped],
      [["kiln.glaze(3)"], []],
    );
  });

  it("marks findings on a line with an ignore comment as ignored", async () => {
    const scanner = await createTestScanner(
      OLD_RELEASE,
      NEW_RELEASE,
      "import kiln\nkiln.glaze(1)  # uptrial: ignore\nkiln.glaze(2)",
    );
    assert.deepEqual(
      scanner.scan().findings.map(({ ignored }) => ignored),
      [true, false],
    );
  });

  it("scans only the project directory but resolves imports outside it", async () => {
    const files = {
      "libs/base/common/__init__.py": BROKEN_SOURCE,
      "shop/app.py": "from common import kiln\nkiln.glaze(1)",
    };
    const scanner = await openScanner({
      ...createScannerOptions(OLD_RELEASE, NEW_RELEASE, files),
      projectDirectory: "shop",
    });
    assert.deepEqual(formatLocations(scanner.scan()), ["shop/app.py:2"]);
  });

  it("reflects changes to imported files, and created and deleted files", async () => {
    const scanner = await createTestScanner(OLD_RELEASE, NEW_RELEASE, {
      "compat.py": "import os as oven",
      "app.py": "from compat import oven\noven.glaze(1)",
    });
    assert.deepEqual(formatLocations(scanner.scan()), []);
    scanner.update("compat.py", "import kiln as oven");
    assert.equal(scanner.scanFile("app.py").length, 1);
    scanner.update("new.py", BROKEN_SOURCE);
    assert.deepEqual(formatLocations(scanner.scan()), ["app.py:2", "new.py:2"]);
    scanner.update("new.py", undefined);
    scanner.update("compat.py", undefined);
    assert.deepEqual(formatLocations(scanner.scan()), []);
  });

  it("reuses the cache for unchanged files and rescans when the cache is corrupted", async () => {
    const options = createScannerOptions(OLD_RELEASE, NEW_RELEASE, {
      "compat.py": "import kiln as oven",
      "app.py": "from compat import oven\noven.glaze(1)",
      "b.py": BROKEN_SOURCE,
    });
    const scanLocations = async () => formatLocations((await openScanner(options)).scan());
    assert.deepEqual([await scanLocations(), await scanLocations()], Array(2).fill(["app.py:2", "b.py:2"]));
    writeFiles(options.root, { "compat.py": "import os as oven" });
    assert.deepEqual(await scanLocations(), ["b.py:2"]);
    for (const name of readdirSync(getCachePath("scans"))) writeFileSync(path.join(getCachePath("scans"), name), "{");
    assert.deepEqual(await scanLocations(), ["b.py:2"]);
  });

  it("returns the same findings as a new scanner after arbitrary edits", async () => {
    const lineArbitrary = fc.constantFrom(
      "import kiln",
      "def f(x):",
      "    kiln.glaze(x)",
      "kiln.glaze(",
      ")",
      '"""',
      "class A(kiln.Oven):",
      "    x = kiln.fire(cold=1)",
      "",
      "if x:",
      "else:",
      "try:",
      "except ImportError:",
      "    from kiln import glaze",
      "@glaze",
      ">>> kiln.glaze",
      "x = [",
      "lambda kiln: kiln.glaze",
      "'é🔥' \\",
    );
    const options = createScannerOptions(OLD_RELEASE, NEW_RELEASE, "");
    const editedScanner = await openScanner(options);
    const property = fc.asyncProperty(fc.array(lineArbitrary, { maxLength: 12 }), async (sourceLines) => {
      const text = ["import kiln", ...sourceLines].join("\n");
      const freshScanner = await openScanner(options);
      for (const scanner of [editedScanner, freshScanner]) scanner.update("app.py", text);
      const findings = editedScanner.scanFile("app.py");
      const scan = freshScanner.scan();
      // Error recovery may differ between incremental and full parsing.
      if (scan.skipped.length === 0) assert.deepEqual(findings, scan.findings);
      for (const { start, end } of findings) assert.match(text.slice(start, end), /glaze$/);
    });
    await fc.assert(property, getPropertyOptions(60));
  });
});

describe("Scanner.scanIncrementally", () => {
  const INITIAL_TEXT = [
    "import kiln",
    "kiln.glaze(1)",
    "class Pot:",
    "    shine = kiln.glaze(2)",
    "    @staticmethod",
    "    def dip():",
    "        return kiln.glaze(3), kiln.fire()",
    "",
    "def last(): kiln.glaze(4)",
    "",
  ].join("\n");

  it("returns the same findings as a full scan after each edit", async () => {
    const options = createScannerOptions(OLD_RELEASE, NEW_RELEASE, INITIAL_TEXT);
    const [incrementalScanner, fullScanner] = [await openScanner(options), await openScanner(options)];
    const replacementArbitrary = fc.constantFrom(
      ["glaze", "fire"],
      ["fire", "glaze"],
      [")\n", ")  # uptrial: ignore\n"],
      ["  # uptrial: ignore", ""],
      ["\n", "\n\n"],
      [")\n", "); kiln.glaze(0)\n"],
      ["(", "( "],
      ["Pot", "Potter"],
      ["import kiln\n", "import kiln as kilns\n"],
      ["import kiln as kilns", "import kiln"],
    );
    const property = fc.property(fc.array(fc.tuple(replacementArbitrary, fc.nat(INITIAL_TEXT.length))), (edits) => {
      let text = INITIAL_TEXT;
      for (const [[from, to], offset] of [[["", ""], 0], ...edits]) {
        text = text.slice(0, offset) + text.slice(offset).replace(from, to);
        for (const scanner of [incrementalScanner, fullScanner]) scanner.update("app.py", text);
        if (from === "") incrementalScanner.scan();
        assert.deepEqual(incrementalScanner.scanIncrementally("app.py"), fullScanner.scanFile("app.py"));
      }
    });
    fc.assert(property, getPropertyOptions(60));
  });

  it("reflects an edit's effect on other statements after the next full scan", async () => {
    const createSource = (library) => `import kiln, os\ntool = ${library}\ndef use(): tool.glaze(1)\n`;
    const scanner = await createTestScanner(OLD_RELEASE, NEW_RELEASE, createSource("os"));
    assert.deepEqual(scanner.scanIncrementally("app.py"), []);
    scanner.update("app.py", createSource("kiln"));
    scanner.scanIncrementally("app.py");
    assert.deepEqual(formatLocations(scanner.scan()), ["app.py:3"]);
    scanner.update("app.py", `${createSource("kiln")}\nx = 1`);
    assert.deepEqual(formatLocations({ findings: scanner.scanIncrementally("app.py") }), ["app.py:3"]);
  });
});

describe("ProjectFile.isImportedElsewhere", () => {
  it("returns true only when another file references the name through that module", async () => {
    const scanner = await createTestScanner(OLD_RELEASE, NEW_RELEASE, {
      "shop/__init__.py": "from .tools import *",
      "shop/tools.py": "",
      "shop/views.py": "from . import tools as t, starred\nfrom .tools import (\n    named,\n)\nt.read\n# spoken",
      "test_a.py":
        "from kiln import spoken\nfrom shop import tools\npatch('shop.tools.patched')\npatch.object(tools, 'set')",
    });
    const names = ["named", "read", "starred", "patched", "set", "spoken", "absent"];
    const file = scanner.getFile("shop/tools.py")!;
    assert.deepEqual(
      names.filter((name) => !file.isImportedElsewhere(name)),
      ["spoken", "absent"],
    );
  });
});

describe("Scanner.getLibraryUsage", () => {
  it("lists every line that uses the library, excluding import statements", async () => {
    const scanner = await createTestScanner(OLD_RELEASE, NEW_RELEASE, {
      "only.py": "import kiln\nfrom kiln import fire, Oven",
      "app.py": `
        from only import fire, Oven
        @fire
        def work(oven: "Oven"):
            oven.load()
            print(oven)
        class Gas(Oven): pass
        again = fire
        again()
        Gas().load()
      `,
    });
    assert.deepEqual(scanner.getLibraryUsage("kiln"), {
      modules: ["kiln"],
      isImported: true,
      lines: { "app.py": [2, 4, 6, 7, 8, 9] },
    });
  });

  it("ignores mentions in comments and strings", async () => {
    const scanner = await createTestScanner(OLD_RELEASE, NEW_RELEASE, "# import kiln\nprint('kiln.fire')");
    assert.deepEqual(scanner.getLibraryUsage("kiln"), { modules: ["kiln"], isImported: false, lines: {} });
  });
});
