"""Compiles each library file once for all environments, since most of a new environment's first run is compiling."""

from __future__ import annotations

import _imp
import marshal
import os
import sys
import time
import warnings
from importlib.machinery import SourceFileLoader

from .imports import call_after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Callable

HASH_BYTES = 8


def share_bytecode(directory: str) -> None:
    # Uptrial evicts the bytecode of a month as one cache entry.
    store = _Store(os.path.join(directory, time.strftime("%Y-%m")))
    source_to_code = SourceFileLoader.source_to_code

    def compile_once(loader: Any, source: Any, path: Any, *args: Any, **options: Any) -> CodeType:
        if not (isinstance(source, bytes) and options.get("_optimize", -1) == -1 and _is_library(path)):
            return source_to_code(loader, source, path, *args, **options)
        code = store.read(source, path)
        return code or store.write(
            source, _compile_ignoring_warnings(lambda: source_to_code(loader, source, path, *args, **options))
        )

    def hook_pytest(rewriter: Any) -> None:
        """pytest compiles its plugins itself, to rewrite their assertions."""
        rewrite_test, read_pyc = rewriter._rewrite_test, rewriter._read_pyc

        def content(path: str) -> bytes:
            return f"{rewriter.PYC_TAIL}\n".encode() + store.files.get_data(path)

        def read_shared(file: object, *args: Any, **options: Any) -> Any:
            path = str(file)
            return read_pyc(file, *args, **options) or (store.read(content(path), path) if _is_library(path) else None)

        def rewrite_and_share(*args: Any, **options: Any) -> Any:
            stat, code = rewrite_test(*args, **options)
            if code and _is_library(code.co_filename):
                store.write(content(code.co_filename), code)
            return stat, code

        rewriter._rewrite_test, rewriter._read_pyc = rewrite_and_share, read_shared

    SourceFileLoader.source_to_code = compile_once  # type: ignore[assignment,method-assign]
    call_after_import("_pytest.assertion.rewrite", hook_pytest)


class _Store:
    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._compiler = f"{sys.version} {sys.flags.optimize} {sorted(sys._xoptions)}".encode()
        # A loader writes atomically and ignores a full disk, and a test's fake file system does not reach it.
        self.files = SourceFileLoader("", "")

    def read(self, source: bytes, path: str) -> CodeType | None:
        try:
            entry = self.files.get_data(self._get_entry_path(source))
        except OSError:
            return None
        checksum, content = entry[:HASH_BYTES], entry[HASH_BYTES:]
        if _imp.source_hash(0, content) != checksum:
            return None
        code: CodeType = marshal.loads(content)
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
        return code

    def write(self, source: bytes, code: CodeType) -> CodeType:
        content = marshal.dumps(code)
        self.files.set_data(self._get_entry_path(source), _imp.source_hash(0, content) + content)
        return code

    def _get_entry_path(self, source: bytes) -> str:
        name = b"".join(_imp.source_hash(seed, self._compiler + source) for seed in (1, 2)).hex()
        return f"{self._directory}{os.sep}{name[:2]}{os.sep}{name[2:]}"


def _compile_ignoring_warnings(compile_source: Callable[[], CodeType]) -> CodeType:
    """A project's filters may turn the compiler's warnings into errors, in the first run only."""
    try:
        return compile_source()
    except SyntaxError:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return compile_source()


def _is_library(path: object) -> bool:
    return isinstance(path, str) and "site-packages" in path
