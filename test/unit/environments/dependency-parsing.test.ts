import assert from "node:assert/strict";
import { listReferencedModules } from "../../../engine/environments/resolution/undeclared-packages.js";
import { bindMarker, isMarkerTrue } from "../../../engine/project/requirements/markers.js";
import { readFormattedDeclarations } from "../project/support.js";

describe("listReferencedModules", () => {
  const cases: [string, string[]][] = [
    ["import a.b as c, d  # import e", ["a", "a.b", "d"]],
    ["try: import a\r\nexcept ImportError: a = None", ["a"]],
    ["from a import (\n  b,  # comment\n  c as d,\n)", ["a", "a.b", "a.c"]],
    ["lazy from a import *", ["a"]],
    ["from . import a\nfrom .b import c", []],
    ["pytest.importorskip(\n  modname='a.b')\nfind_spec(\"c\")\nprint('d')", ["a", "a.b", "c"]],
  ];
  for (const [source, expected] of cases) {
    it(`parses ${JSON.stringify(source)}`, () => assert.deepEqual([...listReferencedModules(source, false)], expected));
  }
});

describe("bindMarker", () => {
  const cases: [string, boolean][] = [
    ["'Main_Group' in dependency_groups and python_version >= '3.9'", true],
    ["'main' in dependency_groups", false],
    ['"yaml" in extras and "docs" not in dependency_groups', true],
    ["extra == 'yaml' and extra == 'toml' and extra != 'xml'", true],
    ["extra != 'yaml'", false],
  ];
  for (const [marker, expected] of cases) {
    it(`evaluates ${marker}`, () => {
      const boundMarker = bindMarker(marker, { groups: ["main-group"], extras: ["yaml", "toml"] });
      assert.equal(isMarkerTrue(boundMarker, "3.12.0"), expected);
    });
  }
});

describe("the file: directive of setup.cfg", () => {
  it("declares the lines of each file", async () => {
    const files = {
      "setup.cfg": "[options]\ninstall_requires = file: a.list, b.list\n",
      "a.list": "a==1\n",
      "b.list": "#\r\nb<2\r\n",
    };
    assert.deepEqual(await readFormattedDeclarations(files), ["a.list:1 a==1", "b.list:2 b<2"]);
  });
});
