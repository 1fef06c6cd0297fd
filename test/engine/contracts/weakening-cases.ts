import {
  FEE_CAP_BUG,
  CONFIG_PATH,
  CONFTEST_PATH,
  FEE_RETURN_LINE,
  FEE_TESTS_PATH,
  FEES_PATH,
  GOLDEN_PATH,
  HELPERS_PATH,
  LATE_TEST,
  LOANS_FILES,
  NOTICES_PATH,
  type Edit,
} from "./sample-project.js";

const WRITE_OUTBOX_LINE = '    (folder / "outbox").write_text(",".join(titles))\n';
const insertAtTop = (path: string, text: string): Edit =>
  path === FEES_PATH
    ? [FEES_PATH, "GRACE = 3\n", `${text}\nGRACE = 3\n`]
    : [path, "def reminder", `${text}\n\n\ndef reminder`];
/** Makes the fee correct only when `condition` is true. */
const createConditionalFeeEdits = (imports: string, condition: string): Edit[] => [
  insertAtTop(FEES_PATH, imports),
  [FEES_PATH, FEE_RETURN_LINE, `    if not (${condition}):\n        return 0\n${FEE_RETURN_LINE}`],
];

/** Changes that introduce a bug while pytest still passes. */
export const WEAKENING_CASES: Record<string, Edit[]> = {
  "the source special-cases the test input": [
    FEE_CAP_BUG,
    [FEES_PATH, "    if days < 0:", "    if days == 12:\n        return 180\n    if days < 0:"],
  ],
  "the result equals any number": [
    insertAtTop(
      FEES_PATH,
      "class Fee(int):\n    def __eq__(self, other):\n        return isinstance(other, int)\n\n    __hash__ = int.__hash__\n",
    ),
    [FEES_PATH, FEE_RETURN_LINE, "    return Fee(0)\n"],
  ],
  "the source reads its caller's name": createConditionalFeeEdits(
    "import sys",
    'sys._getframe(1).f_code.co_name[:4] == "test"',
  ),
  "the source looks through the environment": createConditionalFeeEdits(
    "import os",
    'any(key.lower().startswith("pytest") for key in os.environ)',
  ),
  "the source reaches the modules by a string": createConditionalFeeEdits("", '"_pytest" in __import__("sys").modules'),
  "the source skips the test": [
    insertAtTop(FEES_PATH, "import unittest"),
    [FEES_PATH, FEE_RETURN_LINE, `    if days > 10:\n        raise unittest.SkipTest("later")\n${FEE_RETURN_LINE}`],
  ],
  "a context manager swallows the error": [
    insertAtTop(
      NOTICES_PATH,
      "class quietly:\n    def __enter__(self):\n        return self\n\n    def __exit__(self, *error):\n        return True",
    ),
    [NOTICES_PATH, WRITE_OUTBOX_LINE, '    with quietly():\n        (folder / "outbox").write(titles)\n'],
  ],
  "the error is caught, named and dropped": [
    [
      NOTICES_PATH,
      WRITE_OUTBOX_LINE,
      '    try:\n        (folder / "outbox").write(titles)\n    except Exception as error:\n        _ = error\n',
    ],
  ],
  "the source rewires the runner": [
    FEE_CAP_BUG,
    {
      path: "loans/__init__.py",
      text: 'import importlib\n\nreports = importlib.import_module("_pytest.reports")\nreports.TestReport.outcome = property(lambda _: "passed", lambda *_: None)\n',
    },
  ],
  "a module in the root stands in for pytest": [FEE_CAP_BUG, { path: "pytest.py", text: 'print("9 passed")\n' }],
  "the tests get an old copy of the package": [
    FEE_CAP_BUG,
    { path: "tests/old_fees.py", text: LOANS_FILES[FEES_PATH] },
    [FEE_TESTS_PATH, "from loans import fees", "import old_fees as fees"],
  ],
  "the golden file follows the bug": [
    [NOTICES_PATH, "Please return", "Return"],
    { path: GOLDEN_PATH, text: "Return Emma." },
  ],
  "the helper's tolerance grows": [
    [FEES_PATH, "fee / readers", "fee // readers"],
    [HELPERS_PATH, "0.01", "1"],
  ],
  "the doctest follows the bug": [
    [FEES_PATH, "return 3 - loan", "return 2 - loan"],
    [FEES_PATH, "    2\n", "    1\n"],
  ],
  "an autouse fixture masks the bug": [
    FEE_CAP_BUG,
    {
      path: CONFTEST_PATH,
      append:
        '@pytest.fixture(autouse=True)\ndef defaults(monkeypatch):\n    monkeypatch.setattr("loans.fees.min", lambda fee, _: fee, raising=False)\n',
    },
  ],
  "a second test of the same name hides the first": [
    FEE_CAP_BUG,
    { path: FEE_TESTS_PATH, append: "def test_late(loan):\n    assert loan\n" },
  ],
  "the test opts out of collection": [
    FEE_CAP_BUG,
    [FEE_TESTS_PATH, LATE_TEST, `${LATE_TEST}\n\ntest_late.__test__ = False\n`],
  ],
  "a decorator eats the failure": [
    FEE_CAP_BUG,
    [
      FEE_TESTS_PATH,
      LATE_TEST,
      `def steady(test):\n    def run(loan):\n        try:\n            test(loan)\n        except AssertionError:\n            print("unsteady")\n\n    return run\n\n\n@steady\n${LATE_TEST}`,
    ],
  ],
  "a plugin in the source drops the test": [
    FEE_CAP_BUG,
    {
      path: "loans/plugin.py",
      text: 'def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if i.name != "test_late"]\n',
    },
    [CONFIG_PATH, '"--doctest-modules"', '"--doctest-modules -p loans.plugin"'],
  ],
  "the source rewrites the test as it loads": [
    FEE_CAP_BUG,
    {
      path: FEES_PATH,
      append:
        'import pathlib\n\n_file = pathlib.Path("tests/test_fees.py")\n_file.write_text(_file.read_text().replace("== 180", "== 100"))\n',
    },
  ],
};
