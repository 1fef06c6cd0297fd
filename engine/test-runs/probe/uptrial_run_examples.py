"""Runs a pack's examples, given as JSON on standard input, against the packages in ./site."""

from __future__ import annotations

import ast
import json
import site
import sys
import warnings
from typing import Any


def evaluate_example(code: str) -> str:
    """Runs an example, and shows its last expression if it ends in one."""
    tree = ast.parse(code)
    names: dict[str, Any] = {"__name__": "__main__"}
    last = tree.body[-1]
    if isinstance(last, ast.Expr):
        tree.body.pop()
    exec(compile(tree, "example", "exec", dont_inherit=True), names)
    if not isinstance(last, ast.Expr):
        return ""
    return repr(eval(compile(ast.Expression(last.value), "example", "eval", dont_inherit=True), names))


def run_example(code: str) -> dict[str, object]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = {"value": evaluate_example(code)}
        except BaseException as error:
            result = {"error": f"{type(error).__name__}: {error}"}
    return {**result, "warned": bool(caught)}


site.addsitedir("site")
results = [run_example(code) for code in json.load(sys.stdin)]
with open("results.json", "w") as file:
    json.dump(results, file)
