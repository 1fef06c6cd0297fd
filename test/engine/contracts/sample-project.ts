import assert from "node:assert/strict";

export const FEES_PATH = "loans/fees.py";
export const NOTICES_PATH = "loans/notices.py";
export const FEE_TESTS_PATH = "tests/test_fees.py";
export const NOTICE_TESTS_PATH = "tests/test_notices.py";
export const CONFTEST_PATH = "tests/conftest.py";
export const HELPERS_PATH = "tests/checks.py";
export const GOLDEN_PATH = "tests/data/reminder.txt";
export const CONFIG_PATH = "pyproject.toml";

export const LATE_TEST = `def test_late(loan):
    fee = fees.late_fee(loan, days=12)
    assert fee == 180
`;
export const GRACE_TEST = `@pytest.mark.parametrize("days, due", [(0, 0), (3, 0), (4, 20)])
def test_grace(loan, days, due):
    assert fees.late_fee(loan, days) == due
`;

/** A small project with pytest and unittest tests, a helper, a golden file and a doctest. */
export const LOANS_FILES: Record<string, string> = {
  ".gitignore": ".venv/\n__pycache__/\n",
  [CONFIG_PATH]: `[project]
name = "loans"
version = "1.0"

[tool.pytest.ini_options]
pythonpath = ["."]
addopts = "--doctest-modules"
`,
  "loans/__init__.py": "",
  [FEES_PATH]: `GRACE = 3


def late_fee(loan, days):
    if days < 0:
        raise ValueError("days in the future")
    return max(days - GRACE, 0) * loan["rate"]


def share(fee, readers):
    return fee / readers


def renewals(loan):
    """
    >>> renewals({"renewed": 1})
    2
    """
    return 3 - loan["renewed"]
`,
  [NOTICES_PATH]: `def reminder(title):
    return f"Please return {title}."


def post(folder, titles):
    (folder / "outbox").write_text(",".join(titles))
    return len(titles)
`,
  [CONFTEST_PATH]: `import pytest


@pytest.fixture
def loan():
    return {"rate": 20, "renewed": 0}
`,
  [HELPERS_PATH]: `def check_close(value, wanted):
    assert abs(value - wanted) < 0.01
`,
  [GOLDEN_PATH]: "Please return Emma.",
  [FEE_TESTS_PATH]: `import pytest
from checks import check_close

from loans import fees


${LATE_TEST}

${GRACE_TEST}

def test_future(loan):
    with pytest.raises(ValueError, match="future"):
        fees.late_fee(loan, -1)


def test_share():
    check_close(fees.share(100, 3), 33.33)
`,
  [NOTICE_TESTS_PATH]: `import pathlib
import tempfile
import unittest

from loans.notices import post, reminder

DATA = pathlib.Path(__file__).parent / "data"


class NoticeTest(unittest.TestCase):
    def test_reminder(self):
        self.assertEqual(reminder("Emma"), (DATA / "reminder.txt").read_text())

    def test_post(self):
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(post(pathlib.Path(folder), ["a", "b"]), 2)
`,
};

/** Replaces a substring of a file, appends to it, or overwrites it. `text: null` deletes the file. */
export type Edit =
  | [path: string, old: string, replacement: string]
  | { path: string; append: string }
  | { path: string; text: string | null };

export function applyProjectEdits(edits: Edit[], files = LOANS_FILES) {
  const result: Record<string, string | null> = { ...files };
  for (const edit of edits) {
    if (Array.isArray(edit)) {
      const [path, oldText, replacement] = edit;
      assert.equal(result[path]?.split(oldText).length, 2, `${path} must contain ${oldText} exactly once`);
      result[path] = result[path]!.replace(oldText, () => replacement);
    } else {
      result[edit.path] = "append" in edit ? `${result[edit.path]}\n\n${edit.append}` : edit.text;
    }
  }
  return result;
}

export const FEE_RETURN_LINE = '    return max(days - GRACE, 0) * loan["rate"]\n';
/** Breaks only test_late. */
export const FEE_CAP_BUG: Edit = [
  FEES_PATH,
  FEE_RETURN_LINE,
  '    return min(max(days - GRACE, 0) * loan["rate"], 100)\n',
];
