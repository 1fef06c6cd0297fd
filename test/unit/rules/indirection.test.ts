import assert from "node:assert/strict";
import { assertAnnotatedFindings, createTestScanner, type ReleaseFiles } from "../scan/support.js";
import { migrateFile } from "./support.js";

const FIRE_DEFINITION = "def fire(heat, time=1): return heat * time\n";

async function assertMigration(oldRelease: ReleaseFiles, newRelease: ReleaseFiles, before: string, after = before) {
  const scanner = await createTestScanner(oldRelease, newRelease, before);
  assert.notDeepEqual(scanner.scanFile("app.py"), []);
  assert.equal(migrateFile(scanner), after);
}

describe("a removed wrapper", () => {
  const SOURCE = "from kiln import bake\nbake(1)\n";

  it("becomes the function to which it forwards its arguments", () =>
    assertMigration(
      `${FIRE_DEFINITION}def bake(heat, time=1):\n    return fire(heat, time=time)\n`,
      FIRE_DEFINITION,
      SOURCE,
      "from kiln import fire\nfire(1)\n",
    ));

  it("becomes the method to which it forwards its arguments", () => {
    const ovenClass = "class Oven:\n    def fire(self, heat): pass\n";
    return assertMigration(
      `${ovenClass}    def bake(self, *args, **kwargs):\n        return self.fire(*args, **kwargs)\n`,
      ovenClass,
      "import kiln\nkiln.Oven().bake(1)\n",
      "import kiln\nkiln.Oven().fire(1)\n",
    );
  });

  for (const [description, wrapper] of Object.entries({
    "changes an argument": "def bake(heat): return fire(heat + 1)",
    "has another default": "def bake(heat, time=2): return fire(heat, time)",
    "discards the result": "def bake(heat): fire(heat)",
    "calls a builtin": "def bake(*args): return str(*args)",
    "calls a private function": "def bake(heat): return _fire(heat)",
  })) {
    const release = `${FIRE_DEFINITION}def _fire(heat): pass\n`;
    it(`is not rewritten if it ${description}`, () => assertMigration(`${release}${wrapper}\n`, release, SOURCE));
  }
});

describe("a removed re-export", () => {
  const createRelease = (source: string) => ({ "kiln/__init__.py": "", "kiln/compat.py": source });

  it("is imported from its origin", () =>
    assertMigration(
      createRelease("from urllib.parse import quote\n"),
      createRelease(""),
      "from kiln.compat import quote\nquote('a')\n",
      "from urllib.parse import quote\nquote('a')\n",
    ));

  it("is imported from its origin if the library renamed it", () =>
    assertMigration(
      createRelease("from urllib.parse import quote as url_quote\n"),
      createRelease(""),
      "from kiln.compat import url_quote\nurl_quote('a')\n",
      "from urllib.parse import quote\nquote('a')\n",
    ));

  for (const [description, source] of Object.entries({
    "a version check": "if PY2:\n    from urllib import quote\nelse:\n    from urllib.parse import quote\n",
    "an inverted version check":
      "if not PY2:\n    from urllib.parse import quote\nelse:\n    from urllib import quote\n",
    "a fallback": "try:\n    from urllib import quote\nexcept ImportError:\n    from urllib.parse import quote\n",
  })) {
    it(`is imported from its Python 3 origin under ${description}`, async () => {
      const oldRelease = createRelease(`import sys\nPY2 = sys.version_info[0] == 2\n${source}`);
      const scanner = await createTestScanner(
        oldRelease,
        createRelease(""),
        "from kiln.compat import quote\nquote('a')\n",
      );
      assert.equal(migrateFile(scanner), "from urllib.parse import quote\nquote('a')\n");
    });
  }
});

describe("a renamed keyword in a dictionary", () => {
  const NEW_RELEASE = "def fire(heat, duration=1): return heat * duration\n";
  const formatFunction = (body: string) => `import kiln\ndef run():\n    ${body.replaceAll("\n", "\n    ")}\n`;

  for (const body of [
    'kiln.fire(1, **{"time": 2})',
    "options = {'heat': 1, 'time': 2}\nreturn kiln.fire(**options)",
    "options = dict(time=2)\nreturn kiln.fire(1, **options)",
  ]) {
    it(`is renamed in ${JSON.stringify(body)}`, () =>
      assertMigration(
        FIRE_DEFINITION,
        NEW_RELEASE,
        formatFunction(body),
        formatFunction(body.replace("time", "duration")),
      ));
  }

  for (const body of [
    'options = {"time": 2}\noptions.pop("time")\nkiln.fire(1, **options)',
    'options = {"time": 2}\ndel options["time"]\nkiln.fire(1, **options)',
    'alias = options = {"time": 2}\nalias.clear()\nkiln.fire(1, **options)',
    'options = {"time": 2}\nif ready:\n    options = {}\nkiln.fire(1, **options)',
  ]) {
    it(`is not flagged in ${JSON.stringify(body)}`, () =>
      assertAnnotatedFindings(FIRE_DEFINITION, NEW_RELEASE, formatFunction(body)));
  }
});

describe("a replacement that only a runtime warning names", () => {
  const OLD_RELEASE = `${FIRE_DEFINITION}def bake(heat):\n    report(MESSAGES[0])\n    return heat\n`;
  const SOURCE = "import kiln\nkiln.bake(1)\n";

  async function migrateWithWarning(message: string) {
    const scanner = await createTestScanner(OLD_RELEASE, FIRE_DEFINITION, { "app.py": SOURCE, "untested.py": SOURCE });
    const warnings = [{ path: "app.py", line: 2, message, category: "DeprecationWarning", issuer: "kiln/__init__.py" }];
    scanner.recordTestRun("before", { tests: [], failures: [], warnings });
    return [migrateFile(scanner), migrateFile(scanner, "untested.py")];
  }

  it("is used in every file", async () => {
    const expected = "import kiln\nkiln.fire(1)\n";
    assert.deepEqual(await migrateWithWarning("bake is deprecated. Use fire instead."), [expected, expected]);
  });

  it("is ignored if the warning is about another name", async () => {
    assert.deepEqual(await migrateWithWarning("glaze is deprecated. Use fire instead."), [SOURCE, SOURCE]);
  });
});
