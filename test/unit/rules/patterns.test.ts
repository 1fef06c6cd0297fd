import assert from "node:assert/strict";
import { applyRulesOnce } from "../../../engine/rules/apply-rules.js";
import { assertRewrite, createScannerWithRules } from "./support.js";

const PACK_IMPORTS = 'imports = ["import kiln"]';

/** Each case is the code after `import kiln`, and its expected rewrite. Without `after`, it must not change. */
function definePatternTest(title: string, rules: string, ...cases: [before: string, after?: string][]) {
  it(title, async () => {
    const scanner = await createScannerWithRules(rules, {}, PACK_IMPORTS);
    for (const [before, after = before] of cases) {
      assertRewrite(scanner, `import kiln\nkiln.start()\n${before}\n`, `import kiln\nkiln.start()\n${after}\n`);
    }
  });
}

const formatPatternRule = (match: string, replace: string, extraKeys = "") =>
  `[[change.pattern]]\nmatch = ${JSON.stringify(match)}\nreplace = ${JSON.stringify(replace)}\n${extraKeys}\n`;

describe("pattern rules", () => {
  definePatternTest(
    "add an argument, preserving the call's formatting",
    formatPatternRule("kiln.load($a)", 'kiln.load($a, mode="safe")'),
    ["kiln.load( a )", 'kiln.load( a, mode="safe" )'],
    ["kiln.load(\n    a,  # why\n)", 'kiln.load(\n    a,  # why\n    mode="safe",\n)'],
    ["kiln.load('a')", "kiln.load('a', mode='safe')"],
    ['f"{kiln.load(a)}"', `f"{kiln.load(a, mode='safe')}"`],
    ["kiln.load(x for x in y)", 'kiln.load((x for x in y), mode="safe")'],
    ["kiln.load(*a)"],
    ["kiln.load(a, b)"],
  );
  definePatternTest(
    "rename and remove keywords",
    '[[change.keyword]]\nof = "kiln.Oven"\nrename = { temp = "heat" }\ndrop = "old"',
    ["kiln.Oven(1, old=2, temp=f(temp=3))", "kiln.Oven(1, heat=f(temp=3))"],
    ["kiln.Oven(old=2)", "kiln.Oven()"],
    ["kiln.Oven(\n    a=1,\n    old=2,\n    **more,\n)", "kiln.Oven(\n    a=1,\n    **more,\n)"],
    ["kiln.Oven(temp=1, heat=2)"],
    ["class Mine(kiln.Oven): pass\nMine(temp=1)", "class Mine(kiln.Oven): pass\nMine(heat=1)"],
    [
      "class Mine(kiln.Oven):\n  def __init__(self, temp): super().__init__(temp=temp)\nMine(temp=1)",
      "class Mine(kiln.Oven):\n  def __init__(self, temp): super().__init__(heat=temp)\nMine(temp=1)",
    ],
  );
  definePatternTest(
    "add parentheses according to operator precedence",
    '[change.rewrite]\n"kiln.LOW" = "-kiln.high"\n"kiln.size($a)" = "$a.size"\n"kiln.less($a, $b)" = "$a - $b"',
    ["kiln.LOW ** 2, 2 * kiln.LOW, kiln.LOW.real", "(-kiln.high) ** 2, 2 * -kiln.high, (-kiln.high).real"],
    ["kiln.size(a + b), kiln.size(1), kiln.size(a[0])", "(a + b).size, (1).size, a[0].size"],
    ["kiln.less(a - b, c - d) * 2", "(a - b - (c - d)) * 2"],
    ["x = kiln.size(a\n  .b)", "x = (a\n  .b).size"],
    ["kiln.size(kiln.LOW)", "(-kiln.high).size"],
  );
  definePatternTest(
    "do not parenthesize a chain of the same boolean operator",
    '[change.rewrite]\n"kiln.hot($a)" = "$a and kiln.lit"',
    [
      "x and kiln.hot(a), not kiln.hot(a), kiln.hot(a or b)",
      "x and a and kiln.lit, not (a and kiln.lit), (a or b) and kiln.lit",
    ],
  );
  definePatternTest(
    "never evaluate a call twice",
    formatPatternRule("kiln.square($a)", "kiln.box($a, $a)"),
    ["kiln.square(a.b)", "kiln.box(a.b, a.b)"],
    ["kiln.square(next(a))"],
  );
  definePatternTest(
    "match an argument by position or by keyword",
    formatPatternRule(
      "kiln.span(unit=$unit, $$rest)",
      "kiln.span(unit=$unit, $$rest)",
      `params = ["start", "unit"]\nwhere.unit.sub = [["H", "h"]]`,
    ),
    ['kiln.span(0, "H")', 'kiln.span(0, "h")'],
    ['kiln.span(unit="2H", start="H")', 'kiln.span(unit="2h", start="H")'],
    ['kiln.span("H")'],
  );
  definePatternTest(
    "convert a statement to a block with a unique variable name",
    formatPatternRule("kiln.run($$a)", "with kiln.open() as $door:\n    $door.run($$a)", 'fresh = ["door"]'),
    [
      "def f(door):\n\tkiln.run(\n\t\t'''a\nb''', 1)",
      "def f(door):\n\twith kiln.open() as door_2:\n\t\tdoor_2.run('''a\nb''', 1)",
    ],
    ["x = kiln.run()"],
    ["if a: kiln.run()"],
  );
  definePatternTest(
    "delete a statement and insert `pass` if its block becomes empty",
    formatPatternRule("kiln.warm()", ""),
    ["if a:\n    kiln.warm()\n    b()", "if a:\n    b()"],
    ["if a:\n    kiln.warm()", "if a:\n    pass"],
  );
  definePatternTest(
    "edit a decorated function in place",
    formatPatternRule(
      "@kiln.check($$fields, early=True)\ndef $name($cls, $value, others): $$body",
      '@kiln.verify($$fields, when="early")\n@classmethod\ndef $name($cls, $value, info): $$body',
      'where.body.within = [["others", "info.data"]]',
    ),
    [
      'class A:\n    @kiln.check("a", early=True)\n    def f(cls, v: int, others: dict) -> int:\n        # kept\n        return g(others=others) + v.others',
      'class A:\n    @kiln.verify("a", when="early")\n    @classmethod\n    def f(cls, v: int, info) -> int:\n        # kept\n        return g(others=info.data) + v.others',
    ],
    [
      '@kiln.check("a", early=True)\n@classmethod\nasync def f(cls, v, others): pass',
      '@kiln.verify("a", when="early")\n@classmethod\nasync def f(cls, v, info): pass',
    ],
  );
  definePatternTest(
    "convert a class body to arguments and preserve comments",
    formatPatternRule(
      "class Config:\n    $$body",
      "config = kiln.Config($$body)",
      'where.scope.is = "kiln.Model"\nwhere.body.each = [["old = $v", "new=$v"], ["$k = $v", "$k=$v"], ["pass", ""]]',
    ),
    [
      "class A(kiln.Model):\n    class Config:\n        old = 1  # why\n        pass\n        b = 2",
      "class A(kiln.Model):\n    # why\n    config = kiln.Config(new=1, b=2)",
    ],
    ["class A(kiln.Model):\n    class Config:\n        def f(): pass"],
    ["class A:\n    class Config:\n        old = 1"],
  );
  definePatternTest(
    "match alternative forms of an annotation",
    formatPatternRule("$name: $type", "$name: $type = None", 'where.type.matches = ["Maybe[$_]", "$_ | None"]'),
    [
      "a: Maybe[int]\nb: list[int] | None\nc: a.B | None\nd: int",
      "a: Maybe[int] = None\nb: list[int] | None = None\nc: a.B | None = None\nd: int",
    ],
  );
  definePatternTest(
    "bind a placeholder to a value elsewhere in the file",
    formatPatternRule(
      "FILES = $a",
      "STORES = [$a, $b]",
      'where.file = { contains = "STATIC = $b", within = [["STATIC = $_", ""]] }',
    ),
    ["STATIC = 2\nFILES = 1", "STORES = [1, 2]"],
    ["FILES = 1"],
  );

  definePatternTest(
    "put positional arguments first in a new call",
    formatPatternRule("kiln.mix(old=$a, $$rest)", "[kiln.blend(new=$a, $$rest)]"),
    ["kiln.mix(1, old=2, b=3)", "[kiln.blend(1, new=2, b=3)]"],
  );
  definePatternTest(
    "pass a keyword argument's value without its keyword to another function",
    formatPatternRule("kiln.pick($a, $b)", "kiln.choose($a).where($b)", 'params = ["rows", "clause"]'),
    ["kiln.pick(1, clause=2)", "kiln.choose(1).where(2)"],
  );
  definePatternTest("skip a template that uses a shadowed builtin", formatPatternRule("kiln.count($a)", "len($a)"), [
    "def f(len): kiln.count(len)",
  ]);

  it("add a runtime import when the existing one is under TYPE_CHECKING", async () => {
    const scanner = await createScannerWithRules(
      formatPatternRule("$a: $b = old", "$a: $b = kiln.new"),
      {},
      PACK_IMPORTS,
    );
    const header = "from typing import TYPE_CHECKING\n";
    const rest = "if TYPE_CHECKING:\n    import kiln\nx: kiln.T = ";
    assertRewrite(scanner, `${header}${rest}old\n`, `${header}import kiln\n${rest}kiln.new\n`);
  });

  it("do not reference an import that is removed in the same pass", async () => {
    const scanner = await createScannerWithRules(
      `rename = { kiln = "oven" }\n${formatPatternRule("bake($a)", "bake($a, kiln.HOT)")}`,
      {},
      PACK_IMPORTS,
    );
    assertRewrite(scanner, "import kiln\nbake(1)\n", "import oven\nbake(1, oven.HOT)\n");
  });

  it("rewrite a member of an unknown receiver only once it is confirmed", async () => {
    const scanner = await createScannerWithRules(
      'needs = "clay"\n[[change.member]]\nof = "kiln.Oven"\nrename = { append = "add" }',
    );
    scanner.update("app.py", "import kiln\ndef f(a): a.append([].append)\n");
    const findings = scanner.scanFile("app.py");
    assert.deepEqual(
      findings.map(({ certainty }) => certainty),
      ["possible"],
    );
    assert.equal(applyRulesOnce(scanner, "app.py", findings), undefined);
    const { text, requirements } = applyRulesOnce(scanner, "app.py", [{ ...findings[0], certainty: "certain" }])!;
    assert.deepEqual([text, requirements], ["import kiln\ndef f(a): a.add([].append)\n", ["clay"]]);
  });

  it("rewrite library usage in a test, but do not weaken its assertions", async () => {
    const rules = `[change.rewrite]
      "kiln.LOW" = "-kiln.high"
      "kiln.join($a, $b)" = "kiln.concat([$a, $b])"
      "assert kiln.ok($_)" = "assert True"`;
    const scanner = await createScannerWithRules(rules, {}, PACK_IMPORTS);
    const formatTestSource = (...lines: string[]) =>
      `import kiln\ndef test_a():\n${lines.map((line) => `    assert ${line}\n`).join("")}`;
    assertRewrite(
      scanner,
      formatTestSource("f() == kiln.LOW", "kiln.join(1, 2).size == 2", "kiln.ok(1)"),
      formatTestSource("f() == -kiln.high", "kiln.concat([1, 2]).size == 2", "kiln.ok(1)"),
      "test_app.py",
    );
  });
});
