import assert from "node:assert/strict";
import { openScanner } from "../../../engine/scan/scanner.js";
import { writePackFile } from "../rules/support.js";
import { assertAnnotatedFindings, createReleaseDirectory, createScannerOptions, createTestScanner } from "./support.js";

describe("a parameter that pytest passes by name", () => {
  const formatFixture = (name: string) => `@pytest.fixture(\n    scope="session",\n)\ndef ${name}(): pass\n`;
  const createPlugin = (...names: string[]) => ({ "pytest_kiln.py": names.map(formatFixture).join("") });

  it("is flagged if a plugin removed the fixture and the project does not define it", () =>
    assertAnnotatedFindings(createPlugin("oven", "glaze", "clay"), createPlugin("clay"), {
      "conftest.py": "import pytest\n@pytest.fixture\ndef glaze(oven): pass  # breaks\n",
      "test_pots.py": "def test_fire(oven): pass  # breaks\ndef test_paint(glaze, clay): pass\ndef fire(oven): pass\n",
      "test_sizes.py": "@mark.parametrize('oven', [1])\ndef test_size(oven): pass\n",
    }));

  it("is flagged if the hook no longer has it", async () => {
    const createRelease = (version: string, hooks: string) =>
      createReleaseDirectory({ "_pytest/__init__.py": "", "_pytest/hookspec.py": hooks }, version, "pytest");
    const directories = {
      from: createRelease(
        "1.0",
        "def pytest_start(root, config): pass\ndef pytest_stop(root, config): pass\ndef pytest_wait(): pass\n",
      ),
      to: createRelease("2.0", "def pytest_start(config): pass\ndef pytest_stop(config): pass\n"),
    };
    const source = "def pytest_start(root): pass\ndef pytest_stop(config): pass\ndef pytest_wait(): pass\n";
    const upgrades = [{ name: "pytest", from: "1.0", to: "2.0", directories }];
    const scanner = await openScanner({ ...createScannerOptions("", "", { "conftest.py": source }), upgrades });
    assert.deepEqual(
      scanner.scan().findings.map(({ message }) => message),
      [
        "In pytest 2.0, the hook `pytest_start` is no longer passed `root`.",
        "In pytest 2.0, the hook `pytest_wait` is removed.",
      ],
    );
  });

  const RELEASES = [
    "class Oven:\n    def heat(self, time=1): pass\n",
    "class Oven:\n    def heat(self): pass\n",
  ] as const;
  const CONFTEST = "import kiln, pytest\n@pytest.fixture\ndef oven():\n    yield kiln.Oven()\n";

  it("has the type of the project's nearest fixture", () =>
    assertAnnotatedFindings(...RELEASES, {
      "conftest.py": `${CONFTEST}@pytest.fixture\ndef spare(oven):\n    return oven\n`,
      "tests/test_a.py":
        "def test_heat(oven, spare):\n    oven.heat(time=1)  # breaks\n    spare.heat(time=1)  # breaks\ndef run(oven):\n    oven.heat(time=1)\n",
      "tests/test_b.py":
        "import pytest\n@pytest.fixture\ndef oven():\n    return Mock()\ndef test_heat(oven):\n    oven.heat(time=1)\n",
    }));

  it("is analyzed again when its conftest.py changes", async () => {
    const files = { "conftest.py": CONFTEST, "test_a.py": "def test_heat(oven):\n    oven.heat(time=1)\n" };
    const scanner = await createTestScanner(...RELEASES, files);
    assert.equal(scanner.scan().findings.length, 1);
    scanner.update("conftest.py", CONFTEST.replace("kiln.Oven()", "[]"));
    assert.deepEqual(scanner.scan().findings, []);
  });
});

describe("a keyword that a pack and the release both report", () => {
  it("has one finding, although the pack underlines only its name", async () => {
    const pack = `library = "kiln"\nmodules = ["kiln"]\nsource = "The changelog"\n[[change]]\nremoved = "2.0"\nmessage = "Removed."
[[change.pattern]]\nmatch = "kiln.fire($key=$_)"\nat = "key"\n`;
    const options = createScannerOptions(
      "def fire(**extra): pass\n",
      "def fire(): pass\n",
      "import kiln\nkiln.fire(note=1)\n",
    );
    const scanner = await openScanner({ ...options, packFiles: [writePackFile(pack)] });
    assert.deepEqual(
      scanner.scan().findings.map(({ source }) => source),
      ["pack"],
    );
  });
});
