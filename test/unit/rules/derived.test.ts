import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { openScanner } from "../../../engine/scan/scanner.js";
import { parseReplacementName } from "../../../engine/rules/derived/deprecation-message.js";
import { checkPack } from "../../../engine/rules/authoring/check-pack.js";
import { applyRulesOnce } from "../../../engine/rules/apply-rules.js";
import { synthesizePack } from "../../../engine/rules/authoring/synthesize-pack.js";
import { createTestScanner, createScannerOptions, type ReleaseFiles } from "../scan/support.js";
import { migrateFile, writePackFile } from "./support.js";

const formatDeprecatedFunction = (signature: string, message: string, indent = "") =>
  `${indent}def ${signature}:\n${indent}    warnings.warn("${message}", DeprecationWarning)\n`;

async function assertDerivedRewrite(
  oldRelease: ReleaseFiles,
  newRelease: ReleaseFiles,
  before: string,
  after = before,
) {
  const scanner = await createTestScanner(
    typeof oldRelease === "string" ? `import warnings\n${oldRelease}` : oldRelease,
    newRelease,
    before,
  );
  assert.notDeepEqual(scanner.scanFile("app.py"), []);
  assert.equal(migrateFile(scanner), after);
}

describe("derived fixes", () => {
  const FIRE_DEFINITION = "def fire(heat, time=1): pass\n";

  it("use the replacement named in the deprecation warning", () =>
    assertDerivedRewrite(
      FIRE_DEFINITION + formatDeprecatedFunction("bake(heat)", "Use fire() instead."),
      FIRE_DEFINITION,
      "from kiln import bake\nbake(1)\n",
      "from kiln import fire\nfire(1)\n",
    ));

  it("skip a replacement that does not exist", () =>
    assertDerivedRewrite(
      formatDeprecatedFunction("bake(heat)", "Use roast() instead."),
      FIRE_DEFINITION,
      "import kiln\nkiln.bake(1)\n",
    ));

  it("skip a call whose arguments would not bind", () =>
    assertDerivedRewrite(
      FIRE_DEFINITION + formatDeprecatedFunction("bake(degrees)", "Use fire() instead."),
      FIRE_DEFINITION,
      "import kiln\nkiln.bake(degrees=1)\n",
    ));

  it("pass by keyword the positional arguments that would bind to different parameters", () =>
    assertDerivedRewrite(
      FIRE_DEFINITION + formatDeprecatedFunction("bake(time, heat)", "Use fire() instead."),
      FIRE_DEFINITION,
      "import kiln\nkiln.bake(1, 2)\n",
      "import kiln\nkiln.fire(time=1, heat=2)\n",
    ));

  it("resolve the library's conventional alias in a deprecation warning", () =>
    assertDerivedRewrite(
      FIRE_DEFINITION + formatDeprecatedFunction("bake(heat)", "Use `kn.fire` instead."),
      `import kiln as kn\n${FIRE_DEFINITION}`,
      "import kiln\nkiln.bake(1)\n",
      "import kiln\nkiln.fire(1)\n",
    ));

  it("do not infer a replacement from a similar name", () =>
    assertDerivedRewrite("def fire_(heat): pass\n", FIRE_DEFINITION, "import kiln\nkiln.fire_(1)\n"));

  it("rename a method, but not to a property", async () => {
    const newRelease = "class Oven:\n    def add(self, a): pass\n    @property\n    def size(self): return 1\n";
    const oldRelease =
      newRelease +
      formatDeprecatedFunction("put(self, a)", "Use Oven.add instead", "    ") +
      formatDeprecatedFunction("count(self)", "Use size instead", "    ");
    await assertDerivedRewrite(
      oldRelease,
      newRelease,
      "import kiln\nkiln.Oven().put(kiln.Oven().count())\n",
      "import kiln\nkiln.Oven().add(kiln.Oven().count())\n",
    );
  });

  it("import a moved name from its new module", () =>
    assertDerivedRewrite(
      { "kiln/__init__.py": "", "kiln/util.py": `${FIRE_DEFINITION}def dry(): pass\n` },
      { "kiln/__init__.py": "", "kiln/util.py": "def dry(): pass\n", "kiln/heat.py": FIRE_DEFINITION },
      "from kiln import util\nutil.fire(util.dry())\n",
      "from kiln import util\nfrom kiln.heat import fire\nfire(util.dry())\n",
    ));

  it("remove the import of a removed module only if the module is unused", async () => {
    const oldRelease = { "kiln/__init__.py": "def dry(): pass\n", "kiln/faults.py": "class Crack(Exception): pass\n" };
    const newRelease = { "kiln/__init__.py": "def dry(): pass\n" };
    await assertDerivedRewrite(
      oldRelease,
      newRelease,
      "import kiln\nimport kiln.faults\nkiln.dry()\n",
      "import kiln\nkiln.dry()\n",
    );
    await assertDerivedRewrite(oldRelease, newRelease, "import kiln.faults\nkiln.dry()\n", "import kiln\nkiln.dry()\n");
    for (const unchangedSource of ["import kiln.faults\nkiln.faults.Crack()\n", "import kiln.faults\n"])
      await assertDerivedRewrite(oldRelease, newRelease, unchangedSource, unchangedSource);
  });

  it("replace a removed alias with its target", () =>
    assertDerivedRewrite(
      `${FIRE_DEFINITION}bake = fire\n`,
      FIRE_DEFINITION,
      "import kiln\nkiln.bake(1)\n",
      "import kiln\nkiln.fire(1)\n",
    ));

  it("replace a removed name with the builtin that it aliased on Python 3", () =>
    assertDerivedRewrite(
      "import sys\nif sys.version_info < (3, 0):\n    class text(unicode): pass\nelse:\n    text = str\n",
      FIRE_DEFINITION,
      "import kiln\nkiln.fire(kiln.text(1))\n",
      "import kiln\nkiln.fire(str(1))\n",
    ));

  it("rename a keyword and remove one that had no effect", async () => {
    await assertDerivedRewrite(
      FIRE_DEFINITION,
      FIRE_DEFINITION.replace("time", "hours"),
      "import kiln\nkiln.fire(1, time=2)\n",
      "import kiln\nkiln.fire(1, hours=2)\n",
    );
    const oldRelease =
      'def fire(heat, fast=None):\n    if fast is not None:\n        warnings.warn("fast has no effect", DeprecationWarning)\n';
    await assertDerivedRewrite(
      oldRelease,
      "def fire(heat): pass\n",
      "import kiln\nkiln.fire(1, fast=True)\n",
      "import kiln\nkiln.fire(1)\n",
    );
  });

  it("migrate a module that was split into its own distribution", async () => {
    const shim =
      'try:\n    from kiln_glaze import *\nexcept ImportError:\n    raise ImportError("Install kiln[glaze].")\n';
    const options = createScannerOptions(
      { "kiln/__init__.py": "", "kiln/glaze.py": "def dip(): pass\n" },
      { "kiln/__init__.py": "", "kiln/glaze.py": shim },
      "from kiln.glaze import dip\ndip()\n",
    );
    const metadataPath = path.join(options.upgrades[0].directories.to, "kiln-2.0.dist-info", "METADATA");
    writeFileSync(metadataPath, "Name: kiln\nRequires-Dist: kiln-glaze ; extra == 'glaze'\n");
    const scanner = await openScanner(options);
    const confirmedFindings = scanner
      .scanFile("app.py")
      .map((finding) => ({ ...finding, certainty: "certain" as const }));
    const { text, requirements } = applyRulesOnce(scanner, "app.py", confirmedFindings)!;
    assert.deepEqual([text, requirements], ["from kiln_glaze import dip\ndip()\n", ["kiln-glaze"]]);
  });

  it("parse exactly one replacement name from a deprecation message", () => {
    const replacementByMessage = {
      "'soft_unicode' has been renamed to 'soft_str'. The old name will be removed in 2.1.": "soft_str",
      "`np.float_` was removed. Use `np.float64` instead.": "np.float64",
      "bake is deprecated in favor of :func:`~kiln.fire`.": "kiln.fire",
      "Use the fire function instead": "fire",
      "Use `fire(heat, fast=True)` instead.": undefined,
      "Use fire or roast instead.": undefined,
      "Use fire instead if the clay is dry.": undefined,
      "Do not use fire.": undefined,
      "Use `-np.inf` instead.": undefined,
    };
    assert.deepEqual(Object.keys(replacementByMessage).map(parseReplacementName), Object.values(replacementByMessage));
  });

  it("are synthesized into a valid pack", async () => {
    const ovenClass = "class Oven:\n    def add(self, a): pass\n";
    const oldRelease = `import warnings\n${FIRE_DEFINITION}${formatDeprecatedFunction("bake(heat)", "Use fire() instead.")}def cool(): pass\n${ovenClass}    def wipe(self): pass\n`;
    const { upgrades } = createScannerOptions(oldRelease, FIRE_DEFINITION.replace("time", "hours") + ovenClass, "");
    const text = await synthesizePack(upgrades[0], "3.11.9");
    for (const line of ['"kiln.bake" = "kiln.fire"', '"kiln.cool" = "Describe', 'wipe = "Describe', 'time = "hours"']) {
      assert.ok(text.includes(line), `${line} is not in:\n${text}`);
    }
    assert.ok((await checkPack(writePackFile(text))).examples >= 4);
  });
});
