"""Defines which of the project's functions are recorded."""

from __future__ import annotations

import re

IGNORED_FUNCTIONS = frozenset(("__init__", "__del__", "__hash__", "__repr__", "__getattr__", "__getattribute__"))
_TEST_PATH = r"(?:^|/)(?:tests?/|(?:test_[^/]*|[^/]*_test|tests?|conftest)\.py$)"


def is_test_path(path: str) -> bool:
    """`path` is relative to the repository's root."""
    return "test" in path and bool(re.search(_TEST_PATH, path))
