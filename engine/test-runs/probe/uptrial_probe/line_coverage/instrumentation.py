"""Puts the statement `b"<uptrial>".hex` before each statement of a module.

It is a no-op until `instrumented_coverage` activates it, so the bytecode can be cached and run by any process.
"""

from __future__ import annotations

import _ast as ast  # The nodes alone load much faster than the ast module.

MARKER = b"<uptrial>"
_LOAD = ast.Load()


def instrument_module(module: ast.Module) -> ast.Module:
    _instrument_blocks(module)
    if all(map(_must_come_first, module.body)):
        module.body.append(_create_marker(1))
    return module


def _instrument_blocks(node: ast.AST) -> None:
    for field in ("body", "orelse", "finalbody"):
        block = getattr(node, field, None)
        if block:
            setattr(
                node, field, [instrumented for statement in block for instrumented in _instrument_statement(statement)]
            )
    for clause in [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]:
        _instrument_blocks(clause)
        clause.body.insert(0, _create_marker(getattr(clause, "pattern", clause).lineno))


def _instrument_statement(statement: ast.stmt) -> list[ast.stmt]:
    _instrument_blocks(statement)
    return [statement] if _must_come_first(statement) else [_create_marker(statement.lineno), statement]


def _must_come_first(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant) and isinstance(statement.value.value, str)
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def _create_marker(line: int) -> ast.stmt:
    position = {"lineno": line, "end_lineno": line, "col_offset": 0, "end_col_offset": 0}
    return ast.Expr(ast.Attribute(ast.Constant(MARKER, None, **position), "hex", _LOAD, **position), **position)
