"""Reports returns and exceptions below Python 3.12, by compiling a guarded call into each function.

`return X` becomes `return MARKER.record_return(X, ...) if MARKER.isspace() else X`. The guard is false for the bytes
constant, so the bytecode can be cached and run by any process. `create_marker` gives the constant's replacement.
"""

from __future__ import annotations

import _ast as ast
import sys

from .scope import IGNORED_FUNCTIONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterator

    from .recorder import RecordedFunction, Recorder

RESULT_MARKER = b"<uptrial result>"
FUNCTION_NODES = ast.FunctionDef, ast.AsyncFunctionDef
BLOCK_FIELDS = "body", "orelse", "finalbody", "handlers", "cases"
_get_frame, _get_exception_info = sys._getframe, sys.exc_info


class ActiveMarker(bytes):
    """One per function. Its `isspace` is a built-in, so a function that is paused runs no Python code for it."""

    recorder: Recorder
    isspace: Any
    function: RecordedFunction | None = None

    def set_enabled(self, is_enabled: bool) -> None:
        self.isspace = is_enabled.__bool__

    def record_return(self, value: object, symbol: str, line: int) -> object:
        frame = _get_frame(1)
        self.recorder.record_call(self.function or self._create_function(frame, symbol), frame, line, value, "return")
        return value

    def record_exception(self, symbol: str) -> None:
        cls, error, traceback = _get_exception_info()
        if cls is not None and traceback is not None and issubclass(cls, Exception):
            frame = _get_frame(1)
            function = self.function or self._create_function(frame, symbol)
            self.recorder.record_call(function, frame, traceback.tb_lineno, error, "raise")

    def _create_function(self, frame: FrameType, symbol: str) -> RecordedFunction:
        self.function = self.recorder.create_function(frame.f_code.co_filename, symbol, self.set_enabled)
        return self.function

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return bytes, (RESULT_MARKER,)


def create_marker(recorder: Recorder) -> bytes:
    marker = ActiveMarker(RESULT_MARKER)
    marker.recorder = recorder
    marker.set_enabled(True)
    return marker


def instrument_results(module: Any, source: bytes) -> None:
    """Instruments the functions of `module`, except generators."""
    lines = source.splitlines()

    def instrument_scope(scope: Any, prefix: str) -> None:
        for node in list(_walk_scope(scope)):
            if isinstance(node, ast.ClassDef):
                instrument_scope(node, f"{prefix}{node.name}.")
            elif isinstance(node, FUNCTION_NODES):
                instrument_scope(node, f"{prefix}{node.name}.<locals>.")
                # Walking the expressions is slow, so the text is searched first.
                may_yield = b"yield" in b"".join(lines[node.lineno - 1 : node.end_lineno])
                if node.name not in IGNORED_FUNCTIONS and not (may_yield and _is_generator(node)):
                    _instrument_function(node, prefix + node.name)

    instrument_scope(module, "")


def _walk_scope(scope: Any, *, include_expressions: bool = False) -> Iterator[Any]:
    """The nodes of `scope.body`, without the contents of nested functions and classes."""
    pending = list(scope.body)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, (*FUNCTION_NODES, ast.ClassDef, ast.Constant)):
            for name in node._fields if include_expressions else BLOCK_FIELDS:
                field = getattr(node, name, None)
                if field:
                    pending += [
                        item for item in (field if type(field) is list else [field]) if isinstance(item, ast.AST)
                    ]


def _is_generator(function: Any) -> bool:
    return any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in _walk_scope(function, include_expressions=True))


def _instrument_function(function: Any, symbol: str) -> None:
    position = _get_position(function.lineno)
    implicit_return = ast.Return(None, **position)
    for node in [*_walk_scope(function), implicit_return]:
        if isinstance(node, ast.Return):
            value = node.value or ast.Constant(None, None, **_get_position(node.lineno))
            node.value = _create_guarded_call("record_return", [value, symbol, node.lineno], value, node.lineno)
    first = function.body[0]
    has_docstring = isinstance(first, ast.Expr) and isinstance(getattr(first.value, "value", None), str)
    report = _create_guarded_call("record_exception", [symbol], ast.Constant(None, None, **position), function.lineno)
    handler = ast.ExceptHandler(
        None, None, [ast.Expr(report, **position), ast.Raise(None, None, **position)], **position
    )
    body = [*function.body[has_docstring:], implicit_return]
    function.body[has_docstring:] = [ast.Try(body, [handler], [], [], **position)]


def _create_guarded_call(method: str, arguments: list[Any], fallback: ast.expr, line: int) -> ast.expr:
    position = _get_position(line)

    def create_call(name: str, values: list[Any]) -> ast.expr:
        nodes = [value if isinstance(value, ast.expr) else ast.Constant(value, None, **position) for value in values]
        marker = ast.Constant(RESULT_MARKER, None, **position)
        return ast.Call(ast.Attribute(marker, name, ast.Load(), **position), nodes, [], **position)

    return ast.IfExp(create_call("isspace", []), create_call(method, arguments), fallback, **position)


def _get_position(line: int) -> dict[str, Any]:
    return {"lineno": line, "end_lineno": line, "col_offset": 0, "end_col_offset": 0}
