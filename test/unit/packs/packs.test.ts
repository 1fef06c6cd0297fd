import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import path from "node:path";
import {
  loadPacks,
  getNewestCoveredVersion,
  NEWLY_ADDED_VERSION,
  findMissingDependencies,
  findPredecessor,
  findReplacedExtras,
} from "../../../engine/packs/load.js";
import { createPackJsonSchema } from "../../../engine/packs/schema.js";
import { openScanner } from "../../../engine/scan/scanner.js";
import { checkPack } from "../../../engine/rules/authoring/check-pack.js";
import { assertRewrite, writePackFile } from "../rules/support.js";

const PACKS_DIRECTORY = path.join(import.meta.dirname, "../../../engine/packs");
const PACK_HEADER = 'library = "kiln"\nmodules = ["kiln"]\nsource = "The changelog"\n[[change]]\n';

describe("built-in packs", () => {
  for (const name of readdirSync(path.join(PACKS_DIRECTORY, "data"))) {
    it(`${name} passes its examples`, async () => {
      const { library } = await checkPack(path.join(PACKS_DIRECTORY, "data", name));
      assert.equal(`${library.toLowerCase()}.toml`, name);
    });
  }

  it("have a JSON schema that rejects unknown keys and describes known keys", () => {
    const schema = JSON.stringify(createPackJsonSchema());
    assert.match(schema, /"additionalProperties":false/);
    assert.match(schema, /Python with placeholders/);
  });

  it("migrate a project to a replacement distribution", async () => {
    assert.deepEqual([await findPredecessor("pypdf"), await findPredecessor("flask")], ["pypdf2", undefined]);
    const upgrades = [{ name: "pypdf", from: NEWLY_ADDED_VERSION, to: "5.1.0" }];
    const scanner = await openScanner({
      root: ".",
      projectDirectory: "",
      files: [],
      upgrades,
      pythonVersion: "3.12.1",
      packFiles: [],
    });
    assertRewrite(
      scanner,
      "import PyPDF2\nfrom PyPDF2 import PdfFileMerger\nPdfFileMerger(), PyPDF2.PdfFileReader(f).getPage(0).extractText()\n",
      "import pypdf\nfrom pypdf import PdfWriter\nPdfWriter(), pypdf.PdfReader(f).pages[0].extract_text()\n",
    );
  });

  it("name the dependency that an error shows to be missing, only for an upgrade that crosses its change", async () => {
    const errors = ["RuntimeError: The starlette.testclient module requires the httpx package to be installed."];
    const findForUpgrade = (from: string, testErrors: string[]) =>
      findMissingDependencies({ name: "starlette", from, to: "0.46.0" }, testErrors);
    assert.deepEqual(await findForUpgrade("0.19.1", errors), ["httpx"]);
    assert.deepEqual(await findForUpgrade("0.19.1", ["KeyError: 'id'"]), []);
    assert.deepEqual(await findForUpgrade("0.27.0", errors), []);
  });

  it("report their newest covered version and removed extras", async () => {
    assert.deepEqual(
      [await getNewestCoveredVersion("PyYAML"), await getNewestCoveredVersion("kiln")],
      ["6.0", undefined],
    );
    assert.deepEqual(
      [...(await findReplacedExtras({ name: "urllib3", from: "1.26.18", to: "2.2.1" }))],
      [["secure", []]],
    );
  });
});

describe("change severity", () => {
  const file = writePackFile(
    `${PACK_HEADER}deprecated = "1.5"\nremoved = "2.0"\nrestored = "3.0"\nflag = { "kiln.old" = "" }`,
  );
  const severityByRange = {
    "1.0 1.4": undefined,
    "1.0 1.5": "deprecated",
    "1.5 1.9": undefined,
    "1.5 2.0rc1": "breaking",
    "2.0 2.1": undefined,
    "1.0 3.0": undefined,
  };
  for (const [range, severity] of Object.entries(severityByRange)) {
    it(`is ${severity ?? "nothing"} for the version range ${range}`, async () => {
      const [from, to] = range.split(" ");
      const [pack] = await loadPacks([{ name: "Kiln", from, to }], [file]);
      assert.equal(pack.names.get("kiln.old")?.severity, severity);
    });
  }
});

describe("checkPack", () => {
  const PATTERN_HEADER = 'removed = "2"\n[[change.pattern]]\nmessage = "Gone."\n';
  const errorCases: [string, number, RegExp][] = [
    ['removed = "2\n', 5, /TOML/],
    ['removed = "two"', 5, /`removed`: Write a version/],
    ['removed = "2"\nrenames = {}', 6, /`renames` is not a known key/],
    ['removed = "2"\n[change.rename]\n"kiln.a" = "kiln.b"\n"kiln.c" = "not a name"', 8, /Write a dotted name/],
    ['removed = "2"\n[[change.member]]\nof = "kiln.A"\n[[change.member]]\nrename = { a = "b" }', 8, /`of`: Missing/],
    ['flag = { "kiln.a" = "" }', 4, /needs `deprecated`, `removed` or `changed`/],
    [`${PATTERN_HEADER}match = "kiln.f($a"`, 6, /is not Python/],
    [`${PATTERN_HEADER}match = "kiln.f($a)"\nreplace = "kiln.g($b)"`, 6, /No pattern here binds \$b/],
    [`${PATTERN_HEADER}match = "kiln.f($a)"\nwhere.a.text = "("`, 9, /regular expression/],
    [`${PATTERN_HEADER}match = "kiln.f($a)"\nwhere.a.use = "frame"`, 6, /No condition above is named `frame`/],
    [`${PATTERN_HEADER}match = "kiln.f($a)"`, 6, /matches no example/],
    [`${PATTERN_HEADER}match = "f($a)"\nreplace = "g($a)"\nbefore = "f(1)"\nafter = "h(1)"`, 6, /becomes:\ng\(1\)/],
    [`${PATTERN_HEADER}match = "f($a)"\nbefore = "f(1)"\nkeeps = "f(2)"`, 6, /should not be flagged/],
  ];
  for (const [text, line, expectedMessage] of errorCases) {
    it(`rejects a malformed pack with its file, line and the message ${expectedMessage.source}`, async () => {
      const file = writePackFile(PACK_HEADER + text);
      await assert.rejects(checkPack(file), ({ errorInfo }) => {
        assert.ok(errorInfo.message.startsWith(`${file}:${line}: `), errorInfo.message);
        assert.match(errorInfo.message, expectedMessage);
        return true;
      });
    });
  }

  it("accepts a byte order mark and CRLF line endings", async () => {
    const text = `\ufeff${PACK_HEADER}${PATTERN_HEADER}match = """\nclass A:\n    $$body\n"""\nreplace = """\nclass B:\n    $$body\n"""\nbefore = "class A: pass"\nafter = "class B: pass"`;
    assert.equal((await checkPack(writePackFile(text.replaceAll("\n", "\r\n")))).examples, 1);
  });
});
