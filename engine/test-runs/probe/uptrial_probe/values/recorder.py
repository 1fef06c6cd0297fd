"""Collects the results of each test, and writes them as one event when the test finishes.

A full run writes only digests, within a time budget. A run that investigates a difference has no time budget, and also
writes the values of the selected functions.
"""

from __future__ import annotations

import json
import os
import re
import sys
from _blake2 import blake2b
from _thread import get_ident
from time import gmtime, localtime, strftime

from ..event_log import EventLog
from .adapters import ADAPTERS, encode_exception
from .budget import ALL_FUNCTIONS, ENTRY_POINTS, NO_FUNCTIONS, TimeBudget
from .encoder import OPAQUE, AdapterTable, Encoder
from .scope import is_test_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

    from ..project import Project

MAX_CALLS_PER_FUNCTION = 5
# The additional calls show whether a result is absent from one side or only occurs later.
MAX_DETAILED_CALLS_PER_FUNCTION = 15
MAX_ADDITIONAL_CALL_CHARACTERS = 2000
# Pausing and resuming a function costs about as much as ignoring this many calls.
MAX_IGNORED_CALLS = 20
MAX_DETAIL_CHARACTERS = 16_000_000
CALL_OVERHEAD_CHARACTERS = 400
# Regardless of the time budget, each function is recorded in this many tests.
MIN_TESTS_PER_FUNCTION = 3


class RecordedFunction:
    """The recording state of one function, or of one route of a test client."""

    def __init__(self, name: str, set_enabled: Callable[[bool], object]) -> None:
        self.name = name
        self.set_enabled = set_enabled
        self.is_paused = False
        self.is_selected = False
        # Whether a test or a library has called it directly.
        self.is_entry_point = False
        # The lowest level at which a test records it.
        self.required_level = NO_FUNCTIONS
        self.input_names: list[str] | None = None
        self.test_count = 0
        # `remaining_calls` and `results` belong to the test with this number.
        self.test_number = 0
        self.remaining_calls = 0
        self.results: list[str] = []


class Recorder:
    def __init__(self, directory: str, project: Project, settings: dict[str, Any]) -> None:
        self.project = project
        self.is_recording = False
        self._log = EventLog(directory)
        self._table = AdapterTable(project, ADAPTERS)
        self._selected = None if settings["functions"] is None else set(settings["functions"])
        if self._selected is not None:
            from . import call_details

            self._call_details = call_details
        self._serialize = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
        self._recorded_paths: dict[str, str] = {}
        self._paths = [(self._serialize(path)[1:-1], name) for path, name in settings["placeholders"]]
        today = "|".join({strftime("%Y-%m-%d", now) for now in (gmtime(), localtime())})
        self._volatile_patterns = [
            ("0x", re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}"), "<address>"),
            ("-4", re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"), "<uuid>"),
            (today[:4], re.compile(rf"(?:{today})([T ])\d\d:\d\d:\d\d\.\d+"), r"<date>\1<time>"),
            ("_uptrial", re.compile(r"_uptrial_?[0-9a-f]{6,}"), ""),  # The suffix of a test database.
        ]
        self._budget = TimeBudget()
        self._level = ALL_FUNCTIONS
        self._process_id = self._test_number = 0
        self._test_scope = ""
        self._is_truncated = False
        self._routes: dict[str, RecordedFunction] = {}
        self._calls: list[dict[str, object]] = []
        self._results: dict[str, list[str]] = {}
        # Indexed by `required_level`.
        self._paused_functions: list[list[RecordedFunction]] = [[], [], []]
        self._encoding_threads: set[int] = set()
        self._skipped_count = self._detail_characters = 0

    def get_recorded_path(self, filename: str) -> str:
        """The relative path of `filename`. Empty for a test file and for a file outside the project."""
        path = self._recorded_paths.get(filename)
        if path is None:
            path = self.project.get_relative_path(filename)
            path = self._recorded_paths[filename] = "" if is_test_path(path) else path
        return path

    def create_function(self, filename: str, symbol: str, set_enabled: Callable[[bool], object]) -> RecordedFunction:
        """`set_enabled` starts or stops the calls of `record_call` for the function."""
        function = RecordedFunction(f"{self.project.get_relative_path(filename)}::{symbol}", set_enabled)
        function.is_selected = function.name in (self._selected or ())
        return function

    def start_test(self, test: str) -> None:
        started_at = self._budget.read_clock()
        if self._process_id != os.getpid():
            self._process_id = os.getpid()
            self._log.begin("values")
        self._calls, self._results, self._skipped_count = [], {}, 0
        self._is_truncated = False
        self._test_number += 1
        if self._selected is None:
            self._level = self._budget.select_level(test)
        # Another test class or module may call other functions directly.
        scope = test.partition("::")[0]
        resumed_level = ALL_FUNCTIONS if self._level and scope != self._test_scope else self._level
        self._test_scope = scope
        for functions in self._paused_functions[: resumed_level + 1]:
            while functions:
                function = functions.pop()
                function.is_paused = False
                function.set_enabled(True)
        self.is_recording = True
        self._budget.spent_seconds += self._budget.read_clock() - started_at

    def finish_test(self, test: str) -> None:
        started_at = self._budget.read_clock()
        self.is_recording = False
        is_sampled = self._is_truncated or any(self._paused_functions[self._level + 1 :])
        if self._results or self._skipped_count or is_sampled:
            digests = {name: self._summarize_results(texts) for name, texts in list(self._results.items()) if texts}
            self._log.write(
                "values", id=test, digests=digests, calls=self._calls, skipped=self._skipped_count, isSampled=is_sampled
            )
        self._budget.spent_seconds += self._budget.read_clock() - started_at

    def record_call(self, function: RecordedFunction, frame: FrameType, line: int, value: object, kind: str) -> None:
        """`kind` is `return`, `raise` or `response`. A `line` of 0 is the current line of `frame`."""
        # Checked first, because the module's globals are gone while the interpreter exits.
        if not self.is_recording or function.is_paused:
            self._pause_function(function)
            return
        if function.remaining_calls <= 0 and function.test_number == self._test_number:
            function.remaining_calls -= 1
            if function.remaining_calls < -MAX_IGNORED_CALLS:
                self._pause_function(function)
            return
        thread = get_ident()
        if thread in self._encoding_threads:
            return
        budget = self._budget
        started_at = budget.read_clock()
        self._encoding_threads.add(thread)
        try:
            if function.test_number == self._test_number or self._start_function(function, frame):
                function.remaining_calls -= 1
                self._add_result(function, frame, line, value, kind)
            else:
                self._pause_function(function)
        except Exception:
            self._skipped_count += 1
        finally:
            self._encoding_threads.discard(thread)
            budget.spent_seconds += budget.read_clock() - started_at

    def record_response(self, symbol: str, response: object) -> None:
        """Records `response` at the innermost project line on the stack."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and not self.project.get_relative_path(frame.f_code.co_filename):
            frame = frame.f_back
        if frame is not None:
            route = self.create_function(frame.f_code.co_filename, symbol, bool)
            route.is_entry_point, route.input_names = True, []
            self.record_call(self._routes.setdefault(route.name, route), frame, 0, response, "response")

    def _pause_function(self, function: RecordedFunction) -> None:
        function.set_enabled(False)
        if not function.is_paused:
            function.is_paused = True
            self._paused_functions[function.required_level].append(function)

    def _start_function(self, function: RecordedFunction, frame: FrameType) -> bool:
        """Handles the first call of `function` in a test. Returns whether the test records it."""
        if not function.is_entry_point:
            caller = frame.f_back
            function.is_entry_point = caller is None or not self.get_recorded_path(caller.f_code.co_filename)
        if function.test_count >= MIN_TESTS_PER_FUNCTION:
            function.required_level = ENTRY_POINTS if function.is_entry_point else ALL_FUNCTIONS
        if self._level < function.required_level:
            return False
        if function.is_selected and function.input_names is None:
            function.is_selected = not self._call_details.is_property_mutator(frame.f_code)
            function.input_names = self._call_details.list_input_names(frame.f_code)
        function.test_count += 1
        function.remaining_calls = MAX_DETAILED_CALLS_PER_FUNCTION if function.is_selected else MAX_CALLS_PER_FUNCTION
        function.results = self._results.setdefault(function.name, [])
        function.test_number = self._test_number
        return True

    def _add_result(self, function: RecordedFunction, frame: FrameType, line: int, value: object, kind: str) -> None:
        if kind == "raise":
            text = self._serialize({"raises": encode_exception(Encoder(self._table), value)})
        elif value is None or value is True or value is False:
            text = "null" if value is None else "true" if value else "false"
        else:
            data = Encoder(self._table).encode_value(value)
            self._skipped_count += data is OPAQUE
            text = repr(data) if type(data) is int or type(data) is float else self._serialize(data)
        if len(function.results) < MAX_CALLS_PER_FUNCTION:
            function.results.append(text)
        if function.is_selected:
            self._add_call(function, frame, line, text, kind)

    def _add_call(self, function: RecordedFunction, frame: FrameType, line: int, text: str, kind: str) -> None:
        if function.test_count > 1 and self._detail_characters > MAX_DETAIL_CHARACTERS:
            self._is_truncated = True
            return
        if len(function.results) == MAX_CALLS_PER_FUNCTION and len(text) > MAX_ADDITIONAL_CALL_CHARACTERS:
            function.remaining_calls = 0
        self._detail_characters += len(text) + CALL_OVERHEAD_CHARACTERS
        call = {"function": function.name, "line": line or frame.f_lineno, "kind": kind}
        callers = self._call_details.list_callers(frame, self.get_recorded_path)
        inputs = self._digest_inputs(frame, function.input_names or [])
        self._calls.append({**call, "json": self._normalize_text(text), "callers": callers, "inputs": inputs})

    def _digest_inputs(self, frame: FrameType, names: list[str]) -> str:
        variables = frame.f_locals if names else {}
        arguments = [Encoder(self._table).encode_value(variables.get(name)) for name in names]
        return _compute_digest(self._normalize_text(self._serialize(arguments)))

    def _summarize_results(self, texts: list[str]) -> str:
        text = "\n" + "\n".join(texts)
        return _compute_digest(self._normalize_text(text)) + ("!" if '\n{"raises":' in text else "")

    def _normalize_text(self, text: str) -> str:
        if len(text) > 12:
            for path, name in self._paths:
                text = text.replace(path, name)
            for substring, pattern, replacement in self._volatile_patterns:
                if substring in text:
                    text = pattern.sub(replacement, text)
        return text


def _compute_digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=5).hexdigest()
