import assert from "node:assert/strict";
import type { Scanner } from "../../../engine/scan/types.js";
import { dedent } from "../../support/repository.js";
import { assertRewrite, createScannerWithRules } from "./support.js";

const RULES = `
  [change.rewrite]
  "$shelf.query($kind).get($key)" = "$shelf.load($kind, $key)"
  "$shelf.stack($size).pad()" = "$shelf.stack($size).fill()"
  "$shelf.batch($size)[$first, $second]" = "$shelf.batch($size)[[$first, $second]]"
  'kiln.fire($pot, {"heat": $heat})' = 'kiln.fire($pot, {"degrees": $heat})'
  "$shelf[$key].glaze(inplace=True)" = "$shelf[$key] = $shelf[$key].glaze()"
`;

describe("a pattern that matches through a local variable", () => {
  let scanner: Scanner;
  before(async () => {
    scanner = await createScannerWithRules(RULES);
  });
  const scanCode = (code: string) => {
    scanner.update("app.py", dedent(code));
    return scanner.scanFile("app.py").map(({ line, certainty }) => [line, certainty]);
  };

  it("keeps the variable if the template keeps its value", () => {
    assertRewrite(
      scanner,
      "import kiln\ndef run(shelf):\n    pots = shelf.stack(2)\n    log()\n    return pots.pad()\n",
      "import kiln\ndef run(shelf):\n    pots = shelf.stack(2)\n    log()\n    return pots.fill()\n",
    );
    assertRewrite(
      scanner,
      "import kiln\npots = shelf.batch(2)\nprint(pots[1, 2])\n",
      "import kiln\npots = shelf.batch(2)\nprint(pots[[1, 2]])\n",
    );
  });

  it("edits the value where it is assigned", () => {
    assertRewrite(
      scanner,
      'import kiln\noptions = {"heat": 900}\nlog()\nkiln.fire(pot, options)\n',
      'import kiln\noptions = {"degrees": 900}\nlog()\nkiln.fire(pot, options)\n',
    );
  });

  it("inlines a variable that only the next statement reads", () => {
    assertRewrite(
      scanner,
      "import kiln\ndef run(shelf):\n    query = shelf.query(Pot)\n    return query.get(1)\n",
      "import kiln\ndef run(shelf):\n    return shelf.load(Pot, 1)\n",
    );
    assertRewrite(
      scanner,
      'import kiln\npot = shelf["a"]\npot.glaze(inplace=True)\n',
      'import kiln\nshelf["a"] = shelf["a"].glaze()\n',
    );
  });

  const unsafeCases = {
    "a statement in between": "query = shelf.query(Pot)\nshelf = other\nquery.get(1)",
    "a call that is evaluated first": "query = shelf.query(Pot)\nprint(reset(), query.get(1))",
    "a read in a comprehension": "query = shelf.query(Pot)\n[query.get(key) for key in keys]",
    "a comment on the assignment": "query = shelf.query(Pot)  # cached\nquery.get(1)",
  };
  for (const [description, code] of Object.entries(unsafeCases)) {
    it(`flags and does not inline with ${description}`, () => {
      assert.equal(scanCode(`import kiln\n${code}\n`).length, 1);
      assertRewrite(scanner, `import kiln\n${code}\n`);
    });
  }

  it("is not listed before a run confirms it if the variable has another read", () => {
    assert.deepEqual(scanCode("import kiln\nquery = shelf.query(Pot)\nquery.get(1)\nprint(query)\n"), []);
  });

  it("does not follow a reassigned variable, a container that may be mutated, or another scope's variable", () => {
    assert.deepEqual(scanCode("import kiln\nquery = shelf.query(Pot)\nquery = {}\nquery.get(1)\n"), []);
    assert.deepEqual(scanCode('import kiln\noptions = {"heat": 1}\noptions.clear()\nkiln.fire(pot, options)\n'), []);
    assert.deepEqual(scanCode("import kiln\nquery = shelf.query(Pot)\ndef run():\n    query.get(1)\n"), []);
  });
});
