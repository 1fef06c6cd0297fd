import * as fc from "fast-check";
import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import path from "node:path";
import { createRedactedLines } from "../../../engine/agent/fix-request.js";
import { validateResponseEdits } from "../../../engine/agent/guard/validate-response.js";
import { readEntries } from "../../../engine/agent/source-reader.js";
import { createRedactor } from "../../../engine/system/redaction/redactor.js";
import { applyEdits } from "../../../engine/system/text-edits.js";
import { readSourceTree } from "../../../engine/workspace/source-tree.js";
import { listTrackedSourceFiles } from "../../../engine/workspace/tracked-sources.js";
import { openWorkingCopy } from "../../../engine/workspace/working-copy.js";
import { getPropertyOptions } from "../../support/property.js";
import { Repository } from "../../support/repository.js";
import { createValidationContext } from "./validation-context.js";

const redact = createRedactor(["very-secret"], {});

/** Returns the edited text by path, or the rejection reason. */
async function applyResponse(
  sentTexts,
  sentExcerpts,
  proposals,
  { currentTexts = sentTexts, testScope = undefined } = {},
) {
  const openFile = async (filePath: string) => {
    const context = createValidationContext(currentTexts[filePath], { path: filePath });
    return {
      ...{ sentText: sentTexts[filePath], currentText: context.root.text, testScope },
      createContext: (lines) => ({ ...context, request: { ...context.request, lines } }),
    };
  };
  const result = await validateResponseEdits(
    proposals.map((proposal) => ({ imports: [], ...proposal })),
    sentExcerpts,
    openFile,
  );
  if ("refusal" in result) return result;
  return Object.fromEntries(result.map(({ context, edits }) => [context.path, applyEdits(context.root.text, edits)]));
}

const createExcerpt = (filePath: string, text: string) => ({
  path: filePath,
  lines: createRedactedLines(text, redact),
});

describe("an `edits` response", () => {
  it("never changes a byte outside the lines sent and the imports", async () => {
    const lines = [
      "import lib\n",
      ...Array.from({ length: 11 }, (_, index) => `value_${index} = lib.call(${index})\n`),
    ];
    const texts = { "a.py": lines.join(""), "b.py": lines.join(""), "unsent.py": lines.join("") };
    const proposal = fc
      .record({
        path: fc.oneof(
          { weight: 9, arbitrary: fc.constantFrom("a.py", "b.py") },
          fc.constantFrom("unsent.py", "A.py", "./a.py"),
        ),
        startLine: fc.integer({ min: -1, max: 13 }),
        extraLineCount: fc.constantFrom(0, 0, 0, 0, 1, 2, -1, 1e9),
        replacement: fc.constantFrom("", "added = 1", "added = 1\nadded = math.pi\n", "added = (", 'added = """'),
        imports: fc.constantFrom([], ["import math"]),
      })
      .map((fields) => ({ ...fields, endLine: fields.startLine + fields.extraLineCount }));
    const unsentLineNumbers = fc.uniqueArray(fc.integer({ min: 2, max: 12 }), { maxLength: 5 });
    let acceptedCount = 0;
    const checkBoundaries = async (proposals, unsentLines: number[]) => {
      const excerpts = ["a.py", "b.py"].map((filePath) => ({
        path: filePath,
        lines: createExcerpt(filePath, texts[filePath]).lines.filter(({ line }) => !unsentLines.includes(line)),
      }));
      const result = await applyResponse(texts, excerpts, proposals);
      if ("refusal" in result) return;
      acceptedCount++;
      for (const [filePath, text] of Object.entries(result)) {
        assert.ok(["a.py", "b.py"].includes(filePath));
        const isReplaced = (line: number) =>
          proposals.some((edit) => edit.path === filePath && edit.startLine <= line && line <= edit.endLine);
        assert.deepEqual(unsentLines.filter(isReplaced), []);
        const expectedText = lines.filter((_, index) => index > 0 && !isReplaced(index + 1)).join("");
        assert.equal(text.replace(/^(?:import \w+|added = .*|)\n/gm, ""), expectedText);
      }
    };
    await fc.assert(
      fc.asyncProperty(fc.array(proposal, { minLength: 1, maxLength: 3 }), unsentLineNumbers, checkBoundaries),
      getPropertyOptions(600),
    );
    assert.ok(acceptedCount > 20, `Only ${acceptedCount} responses were accepted.`);
  });

  it("follows lines that another response shifted, and rejects lines that it replaced", async () => {
    const sentTexts = { "a.py": "first = 1\nsecond = 2\n" };
    const currentTexts = { "a.py": "zero = 0\nfirst = 3\nsecond = 2\n" };
    const replaceLine = (line: number) =>
      applyResponse(
        sentTexts,
        [createExcerpt("a.py", sentTexts["a.py"])],
        [{ path: "a.py", startLine: line, endLine: line, replacement: "second = 4" }],
        { currentTexts },
      );
    assert.deepEqual(await replaceLine(2), { "a.py": "zero = 0\nfirst = 3\nsecond = 4\n" });
    assert.match((await replaceLine(1)).refusal, /already edited/);
  });

  for (const [statement, isAllowed] of [
    ["from .helpers import added", true],
    ["from app.helpers import added", true],
    ["from app.helpers import LIMIT as added", true],
    ["from ..app.helpers import added", false],
    ["from helpers import added", false],
    ["from .helpers import run as added", false],
    ["from .unsent import added", false],
  ] as const) {
    it(`${isAllowed ? "accepts" : "rejects"} \`${statement}\` for a definition of the project`, async () => {
      const texts = {
        "src/app/main.py": "value = 1\n",
        "src/app/helpers.py": "from subprocess import run\nLIMIT = 2\n",
      };
      const { refusal } = await applyResponse(
        texts,
        Object.entries(texts).map(([filePath, text]) => createExcerpt(filePath, text)),
        [
          { path: "src/app/main.py", startLine: 1, endLine: 1, replacement: "value = added", imports: [statement] },
          { path: "src/app/helpers.py", startLine: 2, endLine: 2, replacement: "LIMIT = 2\ndef added(): ..." },
        ],
      );
      assert.match(refusal ?? "accepted", isAllowed ? /^accepted$/ : /is not allowed/);
    });
  }

  for (const [helperText, replacement, isAllowed] of [
    ['"""\nNotes.\n"""\nfrom subprocess import run\n', "run = 1", false],
    ['"""\nNotes.\n"""\nfrom subprocess import *\n', "run = 1", false],
    ["from subprocess import run\nLIMIT = 2\n", "LIMIT = 2\nrun: int", false],
    ["from subprocess import *\nLIMIT = 2\n", "LIMIT = 2\nif not LIMIT:\n    def run(): ...", false],
    ["from subprocess import *\nLIMIT = 2\n", "LIMIT = 2\ndef run(): ...", true],
  ] as const) {
    it(`${isAllowed ? "accepts" : "rejects"} a name of ${JSON.stringify(helperText)} with ${JSON.stringify(replacement)}`, async () => {
      const texts = { "main.py": "value = 1\n", "helpers.py": helperText };
      const { refusal } = await applyResponse(
        texts,
        Object.entries(texts).map(([filePath, text]) => createExcerpt(filePath, text)),
        [
          {
            path: "main.py",
            startLine: 1,
            endLine: 1,
            replacement: "value = added",
            imports: ["from .helpers import run as added"],
          },
          { path: "helpers.py", startLine: 2, endLine: 2, replacement },
        ],
      );
      assert.match(refusal ?? "accepted", isAllowed ? /^accepted$/ : /^main\.py: .*is not allowed/);
    });
  }

  const TEST_SOURCE = `from unittest import mock
import app
LIMIT = 3
@mock.patch("app.load")
def test_count(load):
    with mock.patch("lib.old", return_value=2):
        total = app.count("a b")
    assert total == 2
    from lib import unused
    from app import unused
`;
  for (const [line, replacement, expectedRefusal] of [
    [4, '@mock.patch("app.Loader")', undefined],
    [6, '    with mock.patch("lib.Ruler.span", return_value=2):', undefined],
    [9, "    from lib import Ruler", undefined],
    [10, "    from lib import Ruler", /only a use of the library/],
    [3, "LIMIT = 4", /only a use of the library/],
    [7, "        total = 2", /weakens|only a use of the library/],
    [8, "    assert total == 0", /weakens/],
    [8, "    assert 2 == total", /changes the assertion/],
  ] as const) {
    it(`${expectedRefusal ? "rejects" : "accepts"} ${replacement.trim()} on line ${line} of a test`, async () => {
      const filePath = "tests/test_app.py";
      const { refusal } = await applyResponse(
        { [filePath]: TEST_SOURCE },
        [createExcerpt(filePath, TEST_SOURCE)],
        [{ path: filePath, startLine: line, endLine: line, replacement }],
        { testScope: { libraryLines: new Set(), flaggedLines: new Set() } },
      );
      assert.match(refusal ?? "accepted", expectedRefusal ?? /^accepted$/);
    });
  }
});

describe("a `read` response", () => {
  it("never returns a file outside the allowed set, or a secret", async () => {
    const excludedNames = [".env", ".env.py", "ignored.py", "forced.py", "rejected.py", "notes.txt"];
    const repository = new Repository({
      ...Object.fromEntries(excludedNames.map((name) => [name, "VALUE = 'excluded'\n"])),
      ".gitignore": ".env\nignored.py\nforced.py\n",
      "app/main.py": "VALUE = 'allowed very-secret'\n",
    });
    symlinkSync("ignored.py", path.join(repository.root, "link.py"));
    repository.git("add", "--force", "forced.py", "link.py");
    repository.write({ "untracked.py": "VALUE = 'excluded'\n" });
    await using copy = await openWorkingCopy(
      await readSourceTree({ root: repository.root, folder: "" }, { copy: ["ignored.py"] }),
      "new",
    );
    const sources = {
      paths: new Set(await listTrackedSourceFiles(copy)),
      readText: async (name: string) =>
        name === "rejected.py" ? undefined : (await copy.readOriginal(name))?.toString(),
      readSymbol: () => [],
      redact,
    };
    const requestedPath = fc
      .tuple(
        fc.constantFrom("", "", "./", "app/../", `../${path.basename(copy.root)}/`, `${repository.root}/`),
        fc.constantFrom(...excludedNames, "link.py", "untracked.py", "app/main.py"),
        fc.boolean(),
      )
      .map(([prefix, name, isUpperCase]) => prefix + (isUpperCase ? name.toUpperCase() : name));
    const entry = fc.oneof(
      fc.record({ path: requestedPath }),
      fc.record({ search: fc.constantFrom("VALUE", "excluded", "very-s", "=") }),
    );
    const checkReads = async (entries) => {
      for (const result of await readEntries(sources, entries)) {
        const isAllowed = ["app/main.py", "VALUE", "="].includes(result.entry.path ?? result.entry.search);
        const expectedExcerpts = [{ path: "app/main.py", lines: [{ line: 1, text: "VALUE = 'allowed [redacted]'" }] }];
        assert.deepEqual(result.excerpts ?? [], isAllowed ? expectedExcerpts : []);
        assert.equal(result.refused !== undefined, !isAllowed && "path" in result.entry);
      }
    };
    await fc.assert(fc.asyncProperty(fc.array(entry, { maxLength: 8 }), checkReads), getPropertyOptions(200));
  });
});
