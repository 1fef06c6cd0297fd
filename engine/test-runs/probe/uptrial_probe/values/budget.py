"""Limits the time spent on recording to a fraction of the run."""

from __future__ import annotations

import sys
from _blake2 import blake2b
from time import perf_counter

# Which functions a test records, in addition to those that few tests have recorded.
NO_FUNCTIONS, ENTRY_POINTS, ALL_FUNCTIONS = range(3)

BASE_BUDGET_SECONDS = 0.01
BUDGET_FRACTION = 0.03 if sys.version_info >= (3, 12) else 0.08
# Entry points are recorded until the time spent exceeds the budget by this factor.
ENTRY_POINT_BUDGET_FACTOR = 2


class TimeBudget:
    def __init__(self) -> None:
        # Bound now: freezegun replaces module attributes with a clock that each reading may advance.
        self.read_clock = perf_counter
        self.spent_seconds = 0.0
        self._started_at = perf_counter()

    def select_level(self, test: str) -> int:
        """Each `test` has a fixed priority, so both sides sample nearly the same tests despite their timing."""
        budget_seconds = BASE_BUDGET_SECONDS + BUDGET_FRACTION * (self.read_clock() - self._started_at)
        priority = blake2b(test.encode(errors="replace"), digest_size=1).digest()[0] / 255
        usage = self.spent_seconds / budget_seconds / (0.8 + 0.4 * priority)
        return ALL_FUNCTIONS if usage < 1 else ENTRY_POINTS if usage < ENTRY_POINT_BUDGET_FACTOR else NO_FUNCTIONS
