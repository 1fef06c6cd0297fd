import assert from "node:assert/strict";
import { compareConfiguration } from "../../../engine/contracts/evaluation/compare-configuration.js";
import { toWeakeningFinding } from "../../../engine/contracts/evaluation/weakening-analysis.js";
import { getWeakeningFindings, wrapInTestFile } from "../python/weakening/support.js";

// Stored approvals and `gate --approve ID` refer to these ids, which hash term types, relations and tolerance keys.
// The expected values are those of version 0.2.0, and must never change.

const ASSERTION_CASES = [
  ["assert cart.total() == 4", "4d01a4fd16"],
  ["assert cart.total() != 0 and cart.owner is not None and cart.coupon is None", "b79141cac0"],
  ["assert cart.total() == pytest.approx(3, rel=0.5, abs=2)", "cd02d88227"],
  ["np.testing.assert_allclose(cart.total(), 3, rtol=1, atol=2)", "65f1c69e8e"],
  ["self.assertAlmostEqual(cart.total(), 3, places=0)", "fae8363132"],
  ["assert 0 < cart.total() <= 9 or cart.total() > 20 or cart.total() >= 30", "697a2f1e68"],
  ["assert cart.total()\nassert not cart.errors", "e96e93a770"],
  ["assert cart.total() in (3, 4)\nassert 'a' in cart.names\nassert b'b' not in cart.codes", "cd7e8da3c0"],
  ["assert cart.name.startswith(f'{m!r:>4}')\nassert cart.name.endswith('%s' % m)", "54daaa3eca"],
  ["assert isinstance(cart.total(), int)\nm.assert_called_once_with(1, key=[1.5, {2}, {'a': None}])", "2688f6622e"],
  ["with pytest.raises(ValueError, match='x'):\n    cart.total()", "0471ad2b58"],
  ["with pytest.warns(UserWarning):\n    cart.total()", "1ef2f4c8d5"],
  ["if sys.flags.debug:\n    assert cart.total() == 3", "44c7a327c0"],
  ["for item in cart.items[1:]:\n    assert [x * 2 for x in item if x] == (lambda y: -y)(*m)", "32ee0bc23c"],
  ["try:\n    assert cart.total() == 3\nexcept AssertionError:\n    pass", "d0598e53db"],
  ["pytest.skip('later')\nassert cart.total() == 3", "53763cf76f"],
  ["cart.total()", "e3d104e71e"],
];

const SOURCE_CASES = [
  ["try:\n        path.write()\n    except Exception:\n        pass", "e32bcc0d7c"],
  ["if 'pytest' in sys.modules:\n        return", "5add7f8a74"],
  ["path.write()  # noqa: E501", "d2b7325b00"],
  ["setattr(rates, 'lookup', save)", "4ce194c44e"],
  ["path.write()\n\nclass Amount:\n    def __eq__(self, other):\n        return True", "84d7cc7225"],
];

const FILE_CASES: [string, string, string, string][] = [
  ["tests/test_shop.py", "def test_a():\n    assert f()\n", "", "85f7125142"],
  [
    "tests/test_shop.py",
    "def test_a():\n    assert f()\n",
    "import pytest\n@pytest.mark.xfail\ndef test_a():\n    assert f()\n",
    "90ea758977",
  ],
  ["tests/conftest.py", "", "def pytest_collection_modifyitems(items):\n    items.clear()\n", "982f2233e0"],
  ["shop/cart.py", '"""\n>>> 1 + 1\n2\n"""\n', '"""\n>>> 1 + 1\n3\n"""\n', "32826e14f8"],
];

const CONFIGURATION_CASES: [string, string, string, string][] = [
  ["pytest.ini", "[pytest]\n", "[pytest]\naddopts = -k fast\n", "cc69151f13"],
  ["uptrial.toml", "", 'test-command = "true"\n', "93da3097b3"],
];

function getIds(weakenings: Parameters<typeof toWeakeningFinding>[0][]) {
  return weakenings.map((weakening) => toWeakeningFinding(weakening).id).join();
}

function createSource(body: string) {
  return { "shop/receipt.py": `import sys\nfrom shop import rates\n\ndef save(path):\n    ${body}\n` };
}

describe("weakening finding ids", () => {
  for (const [body, expected] of ASSERTION_CASES) {
    it(`are stable for the test body ${JSON.stringify(body)}`, () => {
      assert.equal(
        getIds(getWeakeningFindings(wrapInTestFile("assert cart.total() == 3"), wrapInTestFile(body))),
        expected,
      );
    });
  }

  for (const [body, expected] of SOURCE_CASES) {
    it(`are stable for the function body ${JSON.stringify(body)}`, () => {
      assert.equal(getIds(getWeakeningFindings(createSource("path.write()"), createSource(body))), expected);
    });
  }

  for (const [path, before, after, expected] of FILE_CASES) {
    it(`are stable for ${path} with ${JSON.stringify(after)}`, () => {
      assert.equal(getIds(getWeakeningFindings({ [path]: before }, { [path]: after })), expected);
    });
  }

  for (const [path, before, after, expected] of CONFIGURATION_CASES) {
    it(`are stable for a change of ${path}`, () => {
      const weakenings = compareConfiguration(new Map([[path, before]]), new Map([[path, after]]), "", []);
      assert.equal(getIds(weakenings), expected);
    });
  }
});
