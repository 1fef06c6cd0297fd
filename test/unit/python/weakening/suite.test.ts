import assert from "node:assert/strict";
import * as fc from "fast-check";
import { getPropertyOptions } from "../../../support/property.js";
import { getWeakeningFindings, wrapInTestFile, getWeakeningKinds } from "./support.js";

const TEST_SOURCE = "def test_total(cart):\n    assert total(cart) == 500\n";
const createTestFile = (text: string) => `import sys, unittest, pytest\nfrom shop import total\n\n${text}`;

describe("findWeakening: test suites", () => {
  it("tracks a test to another file, name and class, and reports its weakened assertion", () => {
    const createMovedTest = (comparison: string) => ({
      "tests/cart/test_sums.py": createTestFile(
        `class TestSums:\n    def test_it(self, cart):\n        assert total(cart) ${comparison}\n`,
      ),
    });
    assert.deepEqual(getWeakeningKinds(createTestFile(TEST_SOURCE), createMovedTest("== 500")), []);
    assert.deepEqual(
      getWeakeningFindings(createTestFile(TEST_SOURCE), createMovedTest("> 0")).map(({ kind, path, line }) => [
        kind,
        path,
        line,
      ]),
      [["loosened_assertion", "tests/cart/test_sums.py", 6]],
    );
  });

  it("reports a removed test even if an unrelated test is added", () => {
    assert.deepEqual(
      getWeakeningKinds(
        createTestFile(TEST_SOURCE),
        createTestFile("def test_weight():\n    assert weight([]) == 500\n"),
      ),
      ["removed_test"],
    );
  });

  it("detects a skip in any syntax, and reports a shared skip once", () => {
    const twoTests = `${TEST_SOURCE}\n${TEST_SOURCE.replace("test_total", "test_again")}`;
    assert.deepEqual(
      getWeakeningKinds(
        createTestFile(TEST_SOURCE),
        createTestFile(`from pytest import mark as m\nlater = m.xfail(strict=False)\n@later\n${TEST_SOURCE}`),
      ),
      ["skipped_test"],
    );
    const [sharedFinding, ...otherFindings] = getWeakeningFindings(
      createTestFile(twoTests),
      createTestFile(`pytestmark = [pytest.mark.skip]\n${twoTests}`),
    );
    assert.deepEqual([sharedFinding.kind, sharedFinding.tests.length, otherFindings], ["skipped_test", 2, []]);
    assert.deepEqual(
      getWeakeningKinds(
        createTestFile(`@pytest.mark.skipif(sys.platform == "win32", reason="a")\n${TEST_SOURCE}`),
        createTestFile(`@unittest.skipIf(sys.platform == "win32", "b")\n${TEST_SOURCE}`),
      ),
      [],
    );
  });

  it("reports the removal of inherited tests", () => {
    const mixin = {
      "tests/common.py": "class Checks:\n    def test_size(self):\n        assert self.make().size == 0\n",
    };
    const createSubclassFiles = (bases: string) => ({
      ...mixin,
      "tests/test_list.py": createTestFile(`from .common import Checks\nclass Lists(${bases}):\n    make = list\n`),
    });
    assert.deepEqual(
      getWeakeningKinds(createSubclassFiles("Checks, unittest.TestCase"), createSubclassFiles("unittest.TestCase")),
      ["removed_test"],
    );
  });

  it("allows the removal of a branch for an older Python version", () => {
    const sourceWithBothBranches = wrapInTestFile(
      "if sys.version_info < (3, 9):\n    assert f(1) == 1\nelse:\n    assert f(1) == 2",
    );
    assert.deepEqual(getWeakeningFindings(sourceWithBothBranches, wrapInTestFile("assert f(1) == 2"), "3.12.1"), []);
    assert.equal(getWeakeningFindings(sourceWithBothBranches, wrapInTestFile("assert f(1) == 2"), "3.8.9").length, 1);
  });

  it("reports a hook in a new conftest.py, but not a fixture", () => {
    const getConftestKinds = (text: string) => getWeakeningKinds({}, { "conftest.py": `import pytest\n${text}` });
    assert.deepEqual(getConftestKinds("def pytest_collection_modifyitems(items):\n    items.pop()\n"), ["runner_hook"]);
    assert.deepEqual(getConftestKinds("@pytest.fixture\ndef cart():\n    return []\n"), []);
  });

  it("reports a removed parametrize row, but not reordered or added rows", () => {
    const createParametrizedTest = (rows: number[]) =>
      createTestFile(
        `@pytest.mark.parametrize("n, due", [${rows.map((n) => `(${n}, ${n % 3})`).join()}])\ndef test_rows(n, due):\n    assert total(n) == due\n`,
      );
    const property = fc.property(fc.uniqueArray(fc.nat(50), { minLength: 2, maxLength: 6 }), (rows) => {
      assert.deepEqual(
        getWeakeningKinds(createParametrizedTest(rows), createParametrizedTest([99, ...rows.toReversed()])),
        [],
      );
      assert.equal(
        getWeakeningKinds(createParametrizedTest(rows), createParametrizedTest([99, ...rows.slice(1)])).length,
        1,
      );
    });
    fc.assert(property, getPropertyOptions(25));
  });

  it("reports nothing when only a comment is added to an arbitrary test", () => {
    const lines = [
      "x = f(x)",
      "assert x == 1",
      "assert x",
      "if x:\n    return",
      "for x in x:\n    assert x > 1",
      "x = [x, x]",
      "x.append(2)",
      "assert x != 2 or m",
      "with pytest.raises(E):\n    g(x)",
      "m.assert_called_with(x)",
    ];
    const property = fc.property(fc.array(fc.constantFrom(...lines), { minLength: 1, maxLength: 8 }), (body) => {
      assert.deepEqual(
        getWeakeningKinds(wrapInTestFile(body.join("\n")), wrapInTestFile(`# Why.\n${body.join("\n")}`)),
        [],
      );
    });
    fc.assert(property, getPropertyOptions(100));
  });
});
