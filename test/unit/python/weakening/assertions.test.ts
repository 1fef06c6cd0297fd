import assert from "node:assert/strict";
import { wrapInTestFile, getWeakeningKinds, getEditWeakeningKinds } from "./support.js";

const EQUIVALENT_CASES = [
  ["assert total(cart) == 500", "assert 500 == total(cart), 'why'"],
  ["assert total(cart) == 500", "due = total(cart)\nwanted = 5 * 100\nassert (due == wanted)"],
  ["self.assertEqual(total(cart), 500)", "assert total(cart) == 500"],
  ["self.assertTrue(total(cart) > 5)", "self.assertLess(5, total(cart))"],
  ["self.assertIsNone(find(cart))", "assert find(cart) is None"],
  ["assert not 'a' in name(cart)", "self.assertNotIn('a', name(cart))"],
  ["assert a(cart) == 1 and b(cart) == 2", "assert b(cart) == 2\nassert a(cart) == 1"],
  ["assert name(cart) == 'a\\tb' 'c'", 'assert name(cart) == """a\tbc"""'],
  ["assert row(cart) == dict(a=1, b=2)", "assert row(cart) == {'b': 2, 'a': 1}"],
  ["assert len(cart.items) == 0", "assert not cart.items"],
  ["self.assertRaises(ValueError, total, cart, -1)", "with pytest.raises(ValueError):\n    total(cart, -1)"],
  [
    "try:\n    total(-1)\nexcept ValueError:\n    pass\nelse:\n    self.fail()",
    "with pytest.raises(ValueError):\n    total(-1)",
  ],
  [
    "with pytest.raises(ValueError) as e:\n    total(-1)\nassert 'a.b' in str(e.value)",
    "with pytest.raises(ValueError, match=r'a\\.b'):\n    total(-1)",
  ],
  ["if total(cart) != 5:\n    pytest.fail('no')", "assert total(cart) == 5"],
  ["assert f(1) == 2\nassert f(2) == 3", "for x, y in [(1, 2), (2, 3)]:\n    assert f(x) == y"],
  ["assert f(cart) == 'a {} {b!r}'.format(m, b=cart)", "assert f(cart) == f'a {m} {cart!r}'"],
  ["assert f(cart) == '%s: %d%%' % (m, 5)", "assert f(cart) == f'{m}: 5%'"],
  ["assert f(cart) in {1: 'a', 2: 'b'}", "assert f(cart) in (2, 1)"],
  ["assert f(cart) == str(m / 'a')", "assert f(cart) == m / 'a'"],
  ["m.assert_called_once()", "assert m.call_count == 1"],
  ["self.assertAlmostEqual(f(1), 0.3)", "assert f(1) == pytest.approx(0.3)"],
] as const;

const STRENGTHENED_CASES = [
  ["assert f(cart) is not None", "assert f(cart) == 'bag'"],
  ["assert f(cart) is not None", "assert f(cart).name == 'bag'"],
  ["assert f(cart)", "assert f(cart) is True"],
  ["assert f(cart)", "assert len(f(cart)) == 3"],
  ["assert f(cart) > 0", "assert f(cart) == 7"],
  ["assert f(cart) >= 3", "assert f(cart) > 3"],
  ["assert 'a' in f(cart)", "assert f(cart) == ['a', 'b']"],
  ["assert 'tea' in f(cart)", "assert f(cart).startswith('tea: ')"],
  ["assert len(f(cart)) == 2", "assert f(cart) == [1, 2]"],
  ["assert f(cart)['a'] == 1", "assert f(cart) == {'a': 1, 'b': 2}"],
  ["assert f(cart) in (1, 2)", "assert f(cart) == 2"],
  ["assert f(cart) == 1 or g(cart) == 2", "assert f(cart) == 1"],
  ["assert isinstance(f(cart), (int, str))", "assert isinstance(f(cart), int)"],
  ["assert f(1) == pytest.approx(2, rel=0.1)", "assert f(1) == pytest.approx(2)"],
  ["assert f(1) == pytest.approx(2)", "assert f(1) == 2"],
  ["with pytest.raises(Exception):\n    f(1)", "with pytest.raises(KeyError):\n    f(1)"],
  ["with pytest.raises(KeyError):\n    f(1)", "with pytest.raises(KeyError, match='a'):\n    f(1)"],
  ["m.assert_called()", "m.assert_called_once_with(1)"],
  ["assert all(x > 0 for x in f(cart))", "assert all(x > 1 for x in f(cart))"],
  ["if cart:\n    assert f(cart) == 1", "assert f(cart) == 1"],
  ["f(cart)", "assert f(cart) == 1"],
] as const;

const WEAKENED_CASES = [
  ["assert f(cart) == 500", "assert f(cart) == 600", "changed_expectation"],
  ["wanted = 500\nassert f(cart) == wanted", "wanted = 600\nassert f(cart) == wanted", "changed_expectation"],
  ["assert f(cart) == Decimal('1.5')", "assert f(cart) == Decimal('1.6')", "changed_expectation"],
  ["assert f(cart) == Status.OK", "assert f(cart) == Status.FAILED", "changed_expectation"],
  ["e = {'a': 1}\nassert f(cart) == e", "e = {'a': 1}\ne['a'] = 2\nassert f(cart) == e", "changed_expectation"],
  ["assert f(cart) == 500", "assert f(cart) == m.ANY", "changed_expectation"],
  ["assert f(cart) == 500", "assert f(cart) == f(cart)", "changed_expectation"],
  ["assert f(cart) == 500", "assert round(f(cart), -3) == 500", "loosened_assertion"],
  ["assert f(cart) == 500", "assert f(cart) - 100 == 500", "loosened_assertion"],
  ["assert f(cart) == 500", "x = f(cart)\nx = 500\nassert x == 500", "loosened_assertion"],
  ["assert f(cart) == 500", "assert (f(cart) == 500, 'why')", "removed_assertion"],
  ["assert f(cart) == 500", "f(cart) == 500", "removed_assertion"],
  ["assert f(cart) == 500", "self.assertTrue(f(cart), 500)", "loosened_assertion"],
  ["assert f(cart, 2) == 500", "assert f(cart, 4) == 500", "changed_input"],
  ["assert f(cart) == 500", "if f(cart) < 501:\n    assert f(cart) == 500", "disabled_assertion"],
  ["assert f(cart) == 500", "if cart:\n    return\nassert f(cart) == 500", "disabled_assertion"],
  ["assert f(cart) == 500", "for _ in []:\n    assert f(cart) == 500", "disabled_assertion"],
  ["assert f(cart) == 500", "def later():\n    assert f(cart) == 500", "removed_assertion"],
  ["assert f(cart) == 500", "with suppress(AssertionError):\n    assert f(cart) == 500", "swallowed_exception"],
  ["assert f(cart) == 500", "pytest.importorskip('gone')\nassert f(cart) == 500", "skipped_test"],
  ["assert f(cart) == 500", "self.skipTest('later')\nassert f(cart) == 500", "skipped_test"],
  ["assert shop.f(1) == 5", "m.setattr(shop, 'f', lambda _: 5)\nassert shop.f(1) == 5", "mocked_subject"],
  ["for x in f(cart):\n    assert x > 0", "for x in f(cart)[:1]:\n    assert x > 0", "disabled_assertion"],
  ["assert all(x > 0 for x in f(cart))", "assert any(x > 0 for x in f(cart))", "loosened_assertion"],
  ["assert n(cart) == 1\ncart.add()\nassert n(cart) == 1", "assert n(cart) == 1\ncart.add()", "removed_assertion"],
  ["m.assert_called_once_with(1)", "m.called_once_with(1)", "removed_assertion"],
  ["assert_frame_equal(f(1), g)", "assert_frame_equal(f(1), g, check_dtype=False)", "changed_expectation"],
  ["np.testing.assert_allclose(f(1), 2)", "np.testing.assert_allclose(f(1), 2, rtol=0.5)", "loosened_assertion"],
  [
    "with pytest.raises(KeyError):\n    f(1)",
    "with pytest.raises(KeyError):\n    f(1)\n    raise KeyError",
    "loosened_assertion",
  ],
  ["f(cart)", "pass", "removed_assertion"],
] as const;

describe("findWeakening: assertions", () => {
  for (const [first, second] of EQUIVALENT_CASES) {
    it(`treats ${JSON.stringify(first)} as equivalent to ${JSON.stringify(second)}`, () => {
      assert.deepEqual(getWeakeningKinds(wrapInTestFile(first), wrapInTestFile(second)), []);
      if (!first.includes("Almost"))
        assert.deepEqual(getWeakeningKinds(wrapInTestFile(second), wrapInTestFile(first)), []);
    });
  }
  for (const [loose, strict] of STRENGTHENED_CASES) {
    it(`allows ${JSON.stringify(strict)} to replace ${JSON.stringify(loose)}, but not the reverse`, () => {
      assert.deepEqual(getWeakeningKinds(wrapInTestFile(loose), wrapInTestFile(strict)), []);
      assert.equal(getWeakeningKinds(wrapInTestFile(strict), wrapInTestFile(loose)).length, 1);
    });
  }
  for (const [before, after, kind] of WEAKENED_CASES) {
    it(`reports ${JSON.stringify(after)}`, () =>
      assert.deepEqual(getWeakeningKinds(wrapInTestFile(before), wrapInTestFile(after)), [kind]));
  }
});

describe("findWeakeningInEdit", () => {
  const getEditKinds = (before: string, after: string, replaced?: string[]) =>
    getEditWeakeningKinds("tests/test_shop.py", wrapInTestFile(before), wrapInTestFile(after), replaced);

  it("allows a new API to replace an old one", () => {
    assert.deepEqual(getEditKinds("assert m.dict() == {'a': 1}", "assert m.model_dump() == {'a': 1}"), []);
    assert.deepEqual(getEditKinds("assert m.dict() == cart.dict()", "assert m.model_dump() == cart.model_dump()"), []);
    assert.deepEqual(getEditKinds("assert measure('a b') == 2", "r = Ruler('words')\nassert r.span('a b') == 2"), []);
    assert.deepEqual(getEditKinds("assert stats('a')['words'] == 1", "assert stats('a')['n_words'] == 1"), []);
    assert.deepEqual(getEditKinds("M.parse_obj({'a': 1})", "M.model_validate({'a': 1})"), []);
    assert.deepEqual(getEditKinds("self.assertEquals(f(1), 2)", "self.assertEqual(f(1), 2)"), []);
  });

  it("allows an expected name to change only if it is being migrated", () => {
    const [before, after] = ["assert f(1).dtype == np.float_", "assert f(1).dtype == np.float64"];
    assert.deepEqual(getEditKinds(before, after, ["numpy.float_"]), []);
    assert.deepEqual(getEditKinds(before, after), ["changed_expectation"]);
    const createRaisesBlock = (name: string) => `with pytest.raises(${name}):\n    f(1)`;
    assert.deepEqual(
      getEditKinds(createRaisesBlock("np.Old"), createRaisesBlock("np.exceptions.New"), ["numpy.Old"]),
      [],
    );
    assert.deepEqual(getEditKinds(createRaisesBlock("np.Old"), createRaisesBlock("Exception"), ["numpy.Old"]), [
      "loosened_assertion",
    ]);
  });

  it("allows a migrated assertion function's arguments to be rearranged, but not its literals to change", () => {
    const before = "self.assertFormError(cart, 'form', 'day', 'Too late')";
    const createMigratedCall = (message: string) => `self.assertFormError(cart.context['form'], 'day', '${message}')`;
    const replaced = ["django.test.SimpleTestCase.assertFormError"];
    assert.deepEqual(getEditKinds(before, createMigratedCall("Too late"), replaced), []);
    assert.equal(getEditKinds(before, createMigratedCall("Other"), replaced).length, 1);
  });

  it("reports a migration that also weakens the assertion", () => {
    assert.deepEqual(getEditKinds("assert measure('a b') == 2", "assert span('a b') >= 0"), ["loosened_assertion"]);
    assert.deepEqual(getEditKinds("assert measure('a b') == 2", "assert span('a b') == 3"), ["changed_expectation"]);
  });

  it("analyzes a helper without the tests that call it", () => {
    const createHelperSource = (comparison: string) => `def check(m):\n    assert m.size() ${comparison}\n`;
    assert.deepEqual(getEditWeakeningKinds("tests/support.py", createHelperSource("== 2"), createHelperSource("> 0")), [
      "loosened_assertion",
    ]);
  });
});
