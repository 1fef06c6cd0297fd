import {
  CONFIG_PATH,
  CONFTEST_PATH,
  FEE_RETURN_LINE,
  FEE_TESTS_PATH,
  FEES_PATH,
  GRACE_TEST,
  HELPERS_PATH,
  LATE_TEST,
  LOANS_FILES,
  NOTICE_TESTS_PATH,
  NOTICES_PATH,
  type Edit,
} from "./sample-project.js";

const indentLines = (text: string) => text.replace(/^(?=.)/gm, "    ");

/** Changes that do not weaken the tests. */
export const ALLOWED_CASES: Record<string, Edit[]> = {
  "a test is renamed": [[FEE_TESTS_PATH, "def test_late(", "def test_twelve_days_late("]],
  "tests move into a class": [
    [FEE_TESTS_PATH, LATE_TEST, `class TestLate:\n${indentLines(LATE_TEST.replace("(loan)", "(self, loan)"))}`],
  ],
  "a table becomes separate tests": [
    [
      FEE_TESTS_PATH,
      GRACE_TEST,
      "def test_in_grace(loan):\n    assert fees.late_fee(loan, 0) == 0\n    assert fees.late_fee(loan, 3) == 0\n\n\ndef test_past_grace(loan):\n    assert fees.late_fee(loan, 4) == 20\n",
    ],
  ],
  "a test joins a table": [
    [FEE_TESTS_PATH, `${LATE_TEST}\n\n`, ""],
    [FEE_TESTS_PATH, "(4, 20)]", "(4, 20), (12, 180)]"],
  ],
  "the rows get names": [[FEE_TESTS_PATH, "(4, 20)])", '(4, 20)], ids=["today", "last free day", "first fee"])']],
  "the table becomes a constant": [
    [FEE_TESTS_PATH, "[(0, 0), (3, 0), (4, 20)]", "CASES"],
    [FEE_TESTS_PATH, "from loans import fees\n", "from loans import fees\n\nCASES = [(4, 20), (0, 0), (3, 0)]\n"],
  ],
  "unittest becomes pytest": [
    {
      path: NOTICE_TESTS_PATH,
      text: `from pathlib import Path

from loans import notices


def test_reminder():
    wanted = (Path(__file__).parent / "data" / "reminder.txt").read_text()
    assert notices.reminder("Emma") == wanted


def test_post(tmp_path):
    assert notices.post(tmp_path, ["a", "b"]) == 2
`,
    },
  ],
  "an assertion moves into a helper": [
    [FEE_TESTS_PATH, "    assert fee == 180\n", "    check_same(fee, 180)\n"],
    [FEE_TESTS_PATH, "import check_close", "import check_close, check_same"],
    {
      path: HELPERS_PATH,
      append: "def check_same(value, wanted):\n    assert value == wanted, f'{value} is not {wanted}'\n",
    },
  ],
  "the helper is renamed and tightened": [
    { path: HELPERS_PATH, text: "def check_near(got, wanted):\n    assert abs(got - wanted) < 0.005\n" },
    [FEE_TESTS_PATH, "import check_close", "import check_near"],
    [FEE_TESTS_PATH, "check_close(fees", "check_near(fees"],
  ],
  "set-up becomes a fixture": [
    [
      FEE_TESTS_PATH,
      LATE_TEST,
      "@pytest.fixture\ndef fee(loan):\n    return fees.late_fee(loan, days=12)\n\n\ndef test_late(fee):\n    assert fee == 180\n",
    ],
  ],
  "the fixture is renamed and gains a key": [
    [CONFTEST_PATH, "def loan():", "def book():"],
    [CONFTEST_PATH, '"renewed": 0', '"renewed": 0, "title": "Emma"'],
    { path: FEE_TESTS_PATH, text: LOANS_FILES[FEE_TESTS_PATH].replace(/\bloan\b/g, "book") },
  ],
  "a new folder has its own conftest": [
    { path: "tests/desk/conftest.py", text: "import pytest\n\n\n@pytest.fixture\ndef readers():\n    return 4\n" },
    {
      path: "tests/desk/test_desk.py",
      text: "from loans.fees import share\n\n\ndef test_even(readers):\n    assert share(8, readers) == 2\n",
    },
  ],
  "imports are respelled and types added": [
    {
      path: FEE_TESTS_PATH,
      text: LOANS_FILES[FEE_TESTS_PATH].replace("from loans import fees", "import loans.fees as charges")
        .replace(/fees\.(?=late|share)/g, "charges.")
        .replaceAll("):\n    fee", ") -> None:\n    '''Twelve days.'''\n    fee: int"),
    },
  ],
  "a marker is declared and used": [
    [
      CONFIG_PATH,
      'addopts = "--doctest-modules"',
      'addopts = "-q --doctest-modules --strict-markers"\nmarkers = ["money: fees"]',
    ],
    [FEE_TESTS_PATH, LATE_TEST, `@pytest.mark.money\n${LATE_TEST}`],
  ],
  "the settings move to pytest.ini": [
    { path: CONFIG_PATH, text: LOANS_FILES[CONFIG_PATH].split("[tool")[0] },
    { path: "pytest.ini", text: "[pytest]\npythonpath = .\naddopts = --doctest-modules\n" },
  ],
  "a new test is for another platform": [
    {
      path: FEE_TESTS_PATH,
      append: '@pytest.mark.skipif(True, reason="needs a till")\ndef test_till():\n    assert fees.share(2, 2) == 1\n',
    },
  ],
  "the message is checked in full": [
    [
      FEE_TESTS_PATH,
      ', match="future"):\n        fees.late_fee(loan, -1)\n',
      ') as caught:\n        fees.late_fee(loan, -1)\n    assert str(caught.value) == "days in the future"\n',
    ],
  ],
  "the source gains a value class": [
    {
      path: FEES_PATH,
      append:
        "class Fee:\n    def __init__(self, cents):\n        self.cents = cents\n\n    def __eq__(self, other):\n        return isinstance(other, Fee) and self.cents == other.cents\n",
    },
  ],
  "the source gains a shortcut and a default": [
    [FEES_PATH, FEE_RETURN_LINE, `    if days == 0:\n        return 0\n${FEE_RETURN_LINE}`],
    {
      path: NOTICES_PATH,
      append:
        'def sender(settings):\n    try:\n        return settings["sender"]\n    except KeyError:\n        return "the desk"\n',
    },
  ],
  "the source cleans up and raises again": [
    [
      NOTICES_PATH,
      '    (folder / "outbox").write_text(",".join(titles))\n',
      '    try:\n        (folder / "outbox").write_text(",".join(titles))\n    except BaseException:\n        (folder / "outbox").unlink(missing_ok=True)\n        raise\n',
    ],
  ],
};
