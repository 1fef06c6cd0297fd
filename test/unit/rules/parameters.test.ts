import assert from "node:assert/strict";
import { openScanner } from "../../../engine/scan/scanner.js";
import { writeFiles } from "../../support/repository.js";
import { createScannerOptions, createTestScanner } from "../scan/support.js";
import { migrateFile, writePackFile } from "./support.js";

const createClassSource = (parameter: string) => `class Oven:
    def __init__(self, size, ${parameter}=1):
        self.total = size * ${parameter}
    def heat(self, level, ${parameter}=1): return level * ${parameter}
`;
const createFunctionSource = (parameter: string) => `def fire(heat, ${parameter}=1): return heat * ${parameter}\n`;
const createRelease = (parameter: string) => createClassSource(parameter) + createFunctionSource(parameter);
const [OLD_RELEASE, NEW_RELEASE] = [createRelease("time"), createRelease("duration")];

describe("a renamed parameter", () => {
  const migrateSource = async (source: string) =>
    migrateFile(await createTestScanner(OLD_RELEASE, NEW_RELEASE, source));

  for (const [description, code] of Object.entries({
    "a variable": "run = kiln.fire\nrun(1, time=2)",
    "a dictionary's constant key": "STEPS = {'a': kiln.fire, 'b': print}\nSTEPS['a'](1, time=2)",
    "any key of a dictionary": "STEPS = {'a': kiln.fire, 'b': kiln.Oven}\nstep = STEPS.get(key)\nstep(1, time=2)",
    "functools.partial": "import functools\nfunctools.partial(kiln.fire, 1, time=2)",
    "a subclass": "class Small(kiln.Oven): pass\nSmall(1, time=2).heat(1, time=2)",
    "an explicit call of the base class":
      "class Small(kiln.Oven):\n    def __init__(self):\n        kiln.Oven.__init__(self, 1, time=2)",
    "a function's **kwargs": "def run(heat, **options):\n    return kiln.fire(heat, **options)\nrun(1, time=2)",
    "a module's dictionary":
      "OPTIONS = {'time': 2}\ndef run():\n    kiln.fire(1, **OPTIONS)\n    kiln.fire(2, **OPTIONS)",
    "assigned keys":
      "def run(slow):\n    options = {'time': 1}\n    if slow:\n        options['time'] = 9\n    kiln.fire(1, **options)",
  })) {
    it(`is followed through ${description}`, async () => {
      const source = `import kiln\n${code}\n`;
      assert.equal(await migrateSource(source), source.replaceAll("time", "duration"));
    });
  }

  for (const [description, code] of Object.entries({
    "the dictionary has another function": "STEPS = {'a': kiln.fire, 'b': other}\nSTEPS[key](1, time=2)",
    "the dictionary is modified": "STEPS = {'a': kiln.fire}\nSTEPS['a'] = other\nSTEPS['a'](1, time=2)",
    "the wrapper reads **kwargs":
      "def run(**options):\n    options.pop('time')\n    kiln.fire(1, **options)\nrun(time=2)",
    "the wrapper has the new name": "def run(duration=0, **options):\n    kiln.fire(1, **options)\nrun(time=2)",
    "another function gets the keys": "options = {'time': 2}\nkiln.fire(1, **options)\nother(**options)",
  })) {
    it(`is not rewritten if ${description}`, async () => {
      const source = `import kiln\n${code}\n`;
      assert.equal(await migrateSource(source), source);
    });
  }

  it("is followed through a moved class", async () => {
    const scanner = await createTestScanner(
      { "kiln/__init__.py": "", "kiln/old.py": createClassSource("time") },
      { "kiln/__init__.py": "", "kiln/new.py": createClassSource("duration") },
      "from kiln.old import Oven\nOven(1, time=2).heat(1, time=3)\n",
    );
    assert.equal(migrateFile(scanner), "from kiln.new import Oven\nOven(1, duration=2).heat(1, duration=3)\n");
  });

  it("is followed through a re-export by another package", async () => {
    const source = "from studio import Oven\nOven(1, time=2).heat(1, time=3)\n";
    const options = createScannerOptions(OLD_RELEASE, NEW_RELEASE, source);
    for (const directory of Object.values(options.upgrades[0].directories)) {
      writeFiles(directory, {
        "studio/__init__.py": "from kiln import Oven\n",
        "studio-1.0.dist-info/RECORD": "studio/__init__.py,,\n",
        "studio-1.0.dist-info/METADATA": "Name: studio\nRequires-Dist: kiln>=1\n",
      });
    }
    const scanner = await openScanner(options);
    assert.equal(scanner.scan().findings.length, 2);
    assert.equal(migrateFile(scanner), source.replaceAll("time", "duration"));
  });
});

describe("a positional argument", () => {
  const OLD_SIGNATURE = "def glaze(pot, color=None, coats=1): pass\n";
  const migrateCall = async (parameters: string, call: string) =>
    migrateFile(
      await createTestScanner(OLD_SIGNATURE, `def glaze(${parameters}): pass\n`, `from kiln import glaze\n${call}`),
    ).split("\n")[1];

  it("is passed by keyword if its parameter moved or became keyword-only", async () => {
    assert.equal(await migrateCall("pot, coats=1, color=None", "glaze(a, b, 2)"), "glaze(a, color=b, coats=2)");
    assert.equal(
      await migrateCall("pot, *, color=None, coats=1", "glaze(a, b, coats=2)"),
      "glaze(a, color=b, coats=2)",
    );
  });

  it("is not rewritten next to *args, or if the call would still not bind", async () => {
    assert.equal(await migrateCall("pot, coats=1, color=None", "glaze(a, b, *rest)"), "glaze(a, b, *rest)");
    assert.equal(await migrateCall("oven, pot, color=None", "glaze(a, b)"), "glaze(a, b)");
  });
});

describe("a patch target", () => {
  it("is rewritten under an alias of patch, and as a keyword", async () => {
    const source = "from unittest.mock import patch as replace\nreplace('kiln.bake')\nreplace(target='kiln.bake')\n";
    const scanner = await createTestScanner("def fire(): pass\nbake = fire\n", "def fire(): pass\n", source);
    assert.equal(migrateFile(scanner), source.replaceAll("bake", "fire"));
  });
});

describe("a name of typing_extensions", () => {
  const PACK = `library = "kiln"\nmodules = ["kiln"]\nsource = "The changelog"\nimports = ["from typing_extensions import Annotated"]
[[change]]\nremoved = "2.0"\nmessage = "Removed."\nrename = { "kiln.Annotated" = "typing_extensions.Annotated" }
rewrite = { "kiln.Heat" = "typing_extensions.Annotated[int, 0]" }\n`;

  for (const [oldestPythonVersion, module] of [
    ["3.8", "typing_extensions"],
    ["3.9", "typing"],
  ]) {
    it(`is imported from ${module} in a project that supports Python ${oldestPythonVersion}`, async () => {
      const options = { ...createScannerOptions("", "", ""), packFiles: [writePackFile(PACK)], oldestPythonVersion };
      const scanner = await openScanner(options);
      assert.equal(
        migrateFile(scanner, "app.py", "from kiln import Annotated\nAnnotated\n"),
        `from ${module} import Annotated\nAnnotated\n`,
      );
      assert.equal(
        migrateFile(scanner, "app.py", "from kiln import Heat\nx = Heat\n"),
        `from ${module} import Annotated\nx = Annotated[int, 0]\n`,
      );
    });
  }
});
