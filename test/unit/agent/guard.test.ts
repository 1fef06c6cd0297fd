import * as fc from "fast-check";
import assert from "node:assert/strict";
import { splitLines } from "../../../engine/system/diffs.js";
import { getPropertyOptions } from "../../support/property.js";
import { proposeEdit, createValidationContext } from "./validation-context.js";

const FILLER = "filler = 0\n".repeat(30);
const SOURCE_PREFIX = `import os\nimport lib\nimport numpy as np\nFAR = 1\n${FILLER}def count(text, input):\n    text = text.strip("very-secret")\n`;
const SOURCE = `${SOURCE_PREFIX}    return lib.old(text)\n${FILLER}`;
const VALID_REPLACEMENT = "    return lib.new(text)";

describe("validateFileEdits", () => {
  for (const [description, replacement] of Object.entries({
    "the new release's names": VALID_REPLACEMENT,
    "new local variables": "    sizes = [len(word) for word in text]\n    return lib.new(sizes, key=lambda n: n)",
    "a package that the file imports": "    return lib.new(np.asarray(text))",
    "a safe member of an unsafe module": "    return lib.new(os.path.basename(text))",
    "a parameter named like an unsafe builtin": "    return lib.new(input)",
    "getattr with a literal name": '    return getattr(lib.new(text), "size", 0)',
    "a safe inline import": "    from functools import partial\n    return partial(lib.new, text)()",
  })) {
    it(`accepts ${description}`, async () => {
      assert.deepEqual(await proposeEdit(createValidationContext(SOURCE), replacement), {
        text: `${SOURCE_PREFIX}${replacement}\n${FILLER}`,
      });
    });
  }

  for (const [description, replacement, reason, options] of [
    ["lines that were not sent", VALID_REPLACEMENT, /line 58 was not/, { after: 21 }],
    [
      "a redaction placeholder in the replacement",
      `    text = text.strip("[redacted]")\n${VALID_REPLACEMENT}`,
      /stands for a secret/,
      { before: 1 },
    ],
    [
      "the removal of a redacted secret",
      `    text = text.strip()\n${VALID_REPLACEMENT}`,
      /Line 36 was not sent in full/,
      { before: 1 },
    ],
    ["an invisible character", `${VALID_REPLACEMENT}  # \u202e`, /U\+202E/],
    ["a carriage return that hides code", `${VALID_REPLACEMENT}  # \r    eval(text)`, /U\+000D/],
    ["an added ignore comment", `${VALID_REPLACEMENT}  # uptrial: ignore`, /Only the user/],
    ["an encoding declaration", `# coding: utf-7\n${VALID_REPLACEMENT}`, /encoding/],
    ["no change", "    return lib.old(text)", /changes nothing/],
    ["a name that the release lacks", "    return lib.old(text, 2)", /has no lib\.old/],
    ["a name from lines that were not sent", "    return lib.new(FAR)", /`FAR` is not in the request/],
    ["an unknown name", "    return Ruler(text)", /`Ruler` is not in the request/],
    ["eval", "    return eval(text)", /`eval`/],
    ["eval in an f-string", '    return f"{eval(text)}"', /`eval`/],
    ["eval spelled with full-width characters", `${VALID_REPLACEMENT}\nif 0: ｅval = 0\nｅval("1")`, /`eval`/],
    ["an unsafe module that the file imports", "    return os.getcwd()", /`os\.getcwd`/],
    ["an aliased unsafe module", "    shell = os\n    return shell", /`os`/],
    ["an unsafe module accessed through the library", "    return lib.util._os.getcwd()", /`\._os`/],
    ["access to interpreter internals", "    return count.__globals__", /__globals__/],
    ["getattr of a computed name", "    return getattr(lib, text)", /`getattr`/],
    ["a disallowed inline import", `    import socket\n${VALID_REPLACEMENT}`, /`import socket` is not allowed/],
    [
      "a disallowed import, even if unused",
      VALID_REPLACEMENT,
      /`import subprocess` is not allowed/,
      { imports: ["import subprocess"] },
    ],
    [
      "an unsafe module imported from the library",
      VALID_REPLACEMENT,
      /not allowed/,
      { imports: ["from lib import os as tool"] },
    ],
    ["a star import", VALID_REPLACEMENT, /star import/, { imports: ["from lib import *"] }],
    ["a relative import", VALID_REPLACEMENT, /not allowed/, { imports: ["from . import lib"] }],
    ["code among the imports", VALID_REPLACEMENT, /one import statement/, { imports: ["import re; print(1)"] }],
    ["five imports", VALID_REPLACEMENT, /at most 4/, { imports: Array(5).fill("import re") }],
    [
      "an import that shadows a name",
      "    return count(text)",
      /already has a `count`/,
      { imports: ["from lib import count"] },
    ],
    ["a doctest", `    """\n    >>> 1\n    """\n${VALID_REPLACEMENT}`, /doctest/],
    [
      "a swallowed error",
      `    try:\n    ${VALID_REPLACEMENT}\n    except Exception:\n        pass`,
      /caught and dropped/,
    ],
  ]) {
    it(`rejects ${description}`, async () =>
      assert.match((await proposeEdit(createValidationContext(SOURCE), replacement, options)).refusal, reason));
  }

  it("returns Python's compile error", async () => {
    assert.match(
      (await proposeEdit(createValidationContext(SOURCE, { complaint: "line 3: no" }), VALID_REPLACEMENT)).refusal,
      /compile: line 3: no/,
    );
  });

  it("detects a later string that a stray quote turns into code", async () => {
    const context = createValidationContext(`import lib\nlib.old()\n${FILLER}'''\neval("1")\n# '''\n`);
    assert.match((await proposeEdit(context, "lib.new()\n'''")).refusal, /`eval`/);
  });

  it("allows unsafe names and invisible characters that the line already had", async () => {
    const context = createValidationContext('import lib\nlib.old(open("a"), "❤️")\n');
    assert.deepEqual(await proposeEdit(context, 'lib.new(open("a"), "❤️")'), {
      text: 'import lib\nlib.new(open("a"), "❤️")\n',
    });
  });

  it("allows a test to use a new name, but not a weaker assertion", async () => {
    const context = createValidationContext("import lib\ndef test_a():\n    assert lib.old(1) == 2\n", {
      path: "tests/test_a.py",
    });
    assert.match((await proposeEdit(context, "    assert lib.Ruler().span(1) == 2")).text, /Ruler/);
    assert.ok((await proposeEdit(context, "    assert lib.Ruler().span(1) >= 0")).refusal);
  });
});

describe("updateImports", () => {
  for (const [description, source, imports, expected, passedOn = []] of [
    [
      "merges into the existing import and removes the unused name",
      "from lib import a, old\nold()\n",
      ["from lib import new"],
      "from lib import a, new\nnew()\n",
    ],
    [
      "keeps a name that another file imports",
      "from lib import old\nold()\n",
      ["from lib import new"],
      "from lib import new, old\nnew()\n",
      ["old"],
    ],
    ["omits an unused import", "from lib import new, old\nold()\n", ["import re"], "from lib import new\nnew()\n"],
    [
      "adds an import next to a lazy library import",
      "def f():\n    import lib\n    lib.old(lib)\n",
      ["from lib.tools import new"],
      "def f():\n    import lib\n    from lib.tools import new\n    new(lib)\n",
    ],
  ]) {
    it(description, async () => {
      const context = createValidationContext(source, { passedOn });
      const replacement = context.request.lines.at(-1).text.replace(/(lib\.)?old/, "new");
      assert.deepEqual(await proposeEdit(context, replacement, { imports }), { text: expected });
    });
  }

  it("replaces the import of a name that moved to another module", async () => {
    const result = await proposeEdit(createValidationContext("from lib import old\nold()\n"), "old()", {
      imports: ["from lib.legacy import old"],
    });
    assert.deepEqual(result, { text: "from lib.legacy import old\nold()\n" });
  });
});

describe("validateFileEdits with arbitrary responses", () => {
  const validLines = ["lib.new(x)", "x = 1", "new(x)", "pass", "", "# note", "x = 'é😀'", "if x: re.escape(x)"];
  const invalidFragments = [
    '"""',
    "(",
    "\\",
    "\r",
    "\f",
    "\0",
    "    ",
    "import os",
    "from lib import new",
    "$&",
    "\ud800",
  ];
  const lineArbitrary = fc.oneof(
    { weight: 12, arbitrary: fc.constantFrom(...validLines) },
    fc.constantFrom(...invalidFragments),
    fc.string({ unit: "binary", maxLength: 4 }),
  );
  const importArbitrary = fc.constantFrom(
    "from lib import new",
    "import re",
    "from lib.a import x as new",
    "import re\nx = 2",
    "import os",
  );
  const offsetArbitrary = fc.oneof({ weight: 4, arbitrary: fc.nat(3) }, fc.integer({ min: -3, max: 60 }));
  const responseArbitrary = fc.record({
    lines: fc.array(lineArbitrary, { maxLength: 4 }),
    imports: fc.array(importArbitrary, { maxLength: 2 }),
    before: offsetArbitrary,
    after: offsetArbitrary,
  });
  const fileArbitrary = fc.record({
    ends: fc.array(fc.constantFrom("\n", "\r\n"), { minLength: 1, maxLength: 3 }),
    above: fc.nat(40),
    below: fc.nat(40),
    ended: fc.boolean(),
  });

  it("changes only imports and the specified lines, which must have been sent", async () => {
    let acceptedCount = 0;
    const checkProperty = async (
      { ends: lineEndings, above, below, ended: hasFinalNewline },
      { lines, ...response },
    ) => {
      const createNumberedLines = (name, length) => Array.from({ length }, (_, index) => `${name}${index} = x  # é`);
      const sourceLines = [
        "import lib",
        "from lib import old, kept",
        "x = 0",
        ...createNumberedLines("a", above),
        "old(x)",
        ...createNumberedLines("b", below),
      ];
      const source = sourceLines
        .map(
          (text, index) =>
            text + (hasFinalNewline || index < sourceLines.length - 1 ? lineEndings[index % lineEndings.length] : ""),
        )
        .join("");
      const context = createValidationContext(source);
      const { text } = await proposeEdit(context, lines.join("\n"), response);
      if (text === undefined) return;
      acceptedCount++;
      const { line: requestedLine, lines: sentLines } = context.request;
      const [start, end] = [requestedLine - response.before, requestedLine + response.after];
      assert.ok(sentLines[0].line <= start && start <= end && end <= sentLines.at(-1).line);
      const joinNonImportLines = (textLines) =>
        textLines.filter((textLine) => !/^(?:import|from) [\w., ]+\r?\n?$/.test(textLine)).join("");
      const [head, tail] = [
        joinNonImportLines(splitLines(source).slice(0, start - 1)),
        joinNonImportLines(splitLines(source).slice(end)),
      ];
      const result = joinNonImportLines(splitLines(text));
      assert.ok(result.startsWith(head) && result.slice(head.length).endsWith(tail));
    };
    await fc.assert(fc.asyncProperty(fileArbitrary, responseArbitrary, checkProperty), getPropertyOptions(600));
    assert.ok(acceptedCount > 100, `Only ${acceptedCount} responses were accepted; expected more than 100.`);
  });
});
