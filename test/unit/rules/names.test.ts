import assert from "node:assert/strict";
import type { Scanner } from "../../../engine/scan/types.js";
import { getFixTitle, applyRulesOnce } from "../../../engine/rules/apply-rules.js";
import { applyEdits } from "../../../engine/system/text-edits.js";
import { assertRewrite, migrateFile, createScannerWithRules } from "./support.js";

const RULES = `
  [change.rename]
  "kiln.Heat" = "kiln.heat"
  "kiln.every" = "kiln.all"
  "kiln.int" = "builtins.int"
  "kiln.real" = "builtins.float"
  "kiln.util.glaze" = "kiln.finish.glaze"
  "kiln.Mapping" = "collections.abc.Mapping"
  "kiln.HOT" = "kiln.Cone.TEN"
  "kiln.old" = "kiln.new"
  [change.flag]
  "kiln.gone" = "Nothing."
`;

describe("name rules", () => {
  let scanner: Scanner;
  before(async () => (scanner = await createScannerWithRules(RULES)));
  const defineRewriteTest = (title: string, before: string, after?: string) =>
    it(title, () => assertRewrite(scanner, before, after));

  defineRewriteTest(
    "changes only the last part of an attribute",
    "import kiln as k\nk . Heat\n",
    "import kiln as k\nk . heat\n",
  );
  defineRewriteTest(
    "renames an import and its uses, but not a local variable with the same name",
    "from kiln import Heat, fire\nHeat()\ndef f(Heat): return Heat\n",
    "from kiln import fire, heat\nheat()\ndef f(Heat): return Heat\n",
  );
  defineRewriteTest("keeps an alias", "from kiln import Heat as H\nH()\n", "from kiln import heat as H\nH()\n");
  defineRewriteTest(
    "aliases to the old name if the new name is already bound",
    "from kiln import Heat\nheat = Heat()\n",
    "from kiln import heat as Heat\nheat = Heat()\n",
  );
  defineRewriteTest(
    "does not shadow a builtin",
    "from kiln import every\nevery([])\n",
    "from kiln import all as every\nevery([])\n",
  );
  defineRewriteTest(
    "keeps a name that `__all__` or a quoted annotation references",
    'from kiln import Heat\n__all__ = ["Heat"]\n',
    'from kiln import heat as Heat\n__all__ = ["Heat"]\n',
  );
  defineRewriteTest(
    "removes the import when the replacement is a builtin",
    "import os\nfrom kiln import real\nreal(os)\n",
    "import os\nfloat(os)\n",
  );
  defineRewriteTest(
    "removes the import when the builtin has the same name",
    "from kiln import int\nint()\n",
    "int()\n",
  );
  defineRewriteTest(
    "skips a replacement builtin that is shadowed",
    "import kiln\ndef f(float): return kiln.real(float)\n",
  );
  defineRewriteTest(
    "moves one name out of an import list and preserves comments",
    "from kiln.util import (\n    dry,  # slowly\n    glaze,\n)\nglaze(dry)\n",
    "from kiln.finish import glaze\nfrom kiln.util import (\n    dry,  # slowly\n)\nglaze(dry)\n",
  );
  defineRewriteTest(
    "imports a submodule that the file has not loaded",
    "import kiln.util\nkiln.util.glaze(kiln.util.dry)\n",
    "import kiln.finish\nimport kiln.util\nkiln.finish.glaze(kiln.util.dry)\n",
  );
  defineRewriteTest(
    "groups a standard library import with the others and removes the unused import",
    '"""Doc."""\nimport os\n\nimport kiln\n\nx: kiln.Mapping = os.environ\n',
    '"""Doc."""\nimport os\nfrom collections.abc import Mapping\n\n\nx: Mapping = os.environ\n',
  );
  defineRewriteTest(
    "keeps an import within its function",
    "def f():\n    from kiln import Mapping, fire\n    return fire(Mapping)\n",
    "def f():\n    from collections.abc import Mapping\n    from kiln import fire\n    return fire(Mapping)\n",
  );
  defineRewriteTest(
    "imports the class when the replacement is a class member",
    "from kiln import HOT\nprint(HOT)\n",
    "from kiln import Cone\nprint(Cone.TEN)\n",
  );
  defineRewriteTest(
    "renames a module in every form of import",
    "import kiln.old\nimport kiln.old.inner as i\nfrom kiln.old import a, b\nfrom kiln.old import *\nkiln.old.c(a, b, i)\n",
    "import kiln.new\nimport kiln.new.inner as i\nfrom kiln.new import a, b\nfrom kiln.new import *\nkiln.new.c(a, b, i)\n",
  );
  defineRewriteTest(
    "resolves a name through a star import",
    "from kiln import *\nHeat()\n",
    "from kiln import *\nfrom kiln import heat\nheat()\n",
  );
  defineRewriteTest(
    "removes an unused import of a removed name",
    "from kiln import fire, gone\nfire()\n",
    "from kiln import fire\nfire()\n",
  );
  defineRewriteTest("keeps a used import of a removed name", "from kiln import gone\ngone()\n");
  defineRewriteTest("skips a line with an ignore comment", "import kiln\nkiln.Heat  # uptrial: ignore\n");
  defineRewriteTest(
    "applies only single-line edits in a doctest",
    'def f():\n    """\n    >>> import kiln\n    >>> kiln.Heat\n    >>> kiln.Mapping\n    """\n',
    'def f():\n    """\n    >>> import kiln\n    >>> kiln.heat\n    >>> kiln.Mapping\n    """\n',
  );
  defineRewriteTest(
    "preserves line endings and tabs",
    "if x:\r\n\tfrom kiln import Mapping, fire\r\n",
    "if x:\r\n\tfrom collections.abc import Mapping\r\n\tfrom kiln import fire\r\n",
  );

  it("keeps the name that another file imports", async () => {
    const projectScanner = await createScannerWithRules(RULES, {
      "base.py": "from kiln import Heat\n",
      "app.py": "from base import Heat\nHeat()\n",
    });
    assert.equal(migrateFile(projectScanner, "app.py"), "from base import Heat\nHeat()\n");
    assert.equal(migrateFile(projectScanner, "base.py"), "from kiln import heat as Heat\n");
    assert.deepEqual(projectScanner.scan().findings, []);
  });

  it("fixes only the requested findings and reports the fixed ones", () => {
    const text = "import kiln\nkiln.Heat\nkiln.gone\nkiln.real\n";
    scanner.update("app.py", text);
    const [heatFinding, goneFinding] = scanner.scanFile("app.py");
    const result = applyRulesOnce(scanner, "app.py", [heatFinding, goneFinding])!;
    assert.equal(result.text, text.replace("Heat", "heat"));
    assert.equal(applyEdits(text, result.edits), result.text);
    assert.deepEqual(result.fixedFindings, [heatFinding]);
    assert.deepEqual(
      [getFixTitle(scanner, heatFinding), getFixTitle(scanner, goneFinding)],
      ["Use kiln.heat", undefined],
    );
  });

  it("does not rewrite notebooks", () => {
    const cell = { cell_type: "code", metadata: {}, source: ["import kiln\n", "kiln.Heat"] };
    scanner.update("a.ipynb", JSON.stringify({ cells: [cell], metadata: {}, nbformat: 4 }));
    const findings = scanner.scanFile("a.ipynb");
    assert.equal(findings.length, 1);
    assert.equal(applyRulesOnce(scanner, "a.ipynb", findings), undefined);
  });
});
