import { assertRewrite, createScannerWithRules } from "./support.js";

describe("a pack's function", () => {
  const FUNCTIONS = `functions = ['''\ndef check_heat(heat):\n    return kiln.Heat(heat).value\n''']`;
  const createScanner = () =>
    createScannerWithRules('rewrite = { "kiln.bake($heat)" = "kiln.fire($heat, check_heat)" }', {}, FUNCTIONS);

  it("is added once, above the first definition and its comment", async () => {
    assertRewrite(
      await createScanner(),
      "import kiln\n\n\n# Low.\ndef low():\n\tkiln.bake(1)\n\n\ndef high():\n\tkiln.bake(9)\n",
      "import kiln\n\n\ndef check_heat(heat):\n\treturn kiln.Heat(heat).value\n\n\n" +
        "# Low.\ndef low():\n\tkiln.fire(1, check_heat)\n\n\ndef high():\n\tkiln.fire(9, check_heat)\n",
    );
  });

  it("skips the rule if the file uses its name for something else", async () => {
    assertRewrite(await createScanner(), "import kiln\ndef check_heat(heat): pass\nkiln.bake(1)\n");
    assertRewrite(await createScanner(), "import kiln\ndef run(check_heat):\n    kiln.bake(1)\n");
  });
});
