"""Attributes line coverage to passing tests, including the imports and fixtures that they depend on.

A recorder disables a line after its first event, which keeps recording cheap. When the current unit changes before its
lines are marked as covered, they are enabled again, so that the next unit that runs them is recorded.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Callable, Iterable, Tuple

    from ..event_log import EventLog
    from ..project import Project

    # The path, the line, and whether a function ran it: `def f(): ...` is one line that runs in two ways.
    Line = Tuple[str, int, bool]

CO_OPTIMIZED = 1


class ExecutionUnit:
    """A test, a shared fixture or a module's import."""

    def __init__(self) -> None:
        self.lines: set[Line] = set()
        self.codes: dict[int, CodeType] = {}
        self.dependencies: list[ExecutionUnit] = []
        self.modules: set[str] = set()


class CoverageAttributor:
    def __init__(self, log: EventLog, project: Project) -> None:
        self._log = log
        self._project = project
        # What happens outside all tests, such as loading a conftest, is needed by each of them.
        self.session_unit = self.current = ExecutionUnit()
        self._covered: set[Line] = set()
        self._disabled: list[tuple[Line, Callable[[], object]]] = []
        self._last_unit = self.session_unit
        self._importing = False
        self._imports: dict[int, tuple[CodeType, ExecutionUnit]] = {}
        # Each import under its path, and under every name that an import statement could call it by.
        self._imports_by_name: dict[str, list[ExecutionUnit]] = {}
        self._parent_test = ""
        self._unsent: list[Line] = []

    def record_line(self, frame: FrameType, line: int, enable: Callable[[], object]) -> None:
        code = frame.f_code
        key = self._project.get_relative_path(code.co_filename), line, bool(code.co_flags & CO_OPTIMIZED)
        if self._parent_test:
            self._unsent.append(key)
            if key[2]:  # Such a process is often killed, so only the bulk of its imports waits.
                self.flush()
            return
        self._importing = self._importing or code.co_name == "<module>"
        unit = self._find_unit(frame) if self._importing else self.current
        if unit is not self._last_unit:
            self._enable_lines()
            self._last_unit = unit
        if key not in self._covered:
            unit.lines.add(key)
            unit.codes[id(code)] = code
            self._disabled.append((key, enable))

    def switch_unit(self, unit: ExecutionUnit) -> ExecutionUnit:
        """Attributes subsequent lines to `unit`, and returns the previous unit."""
        self._enable_lines()
        previous, self.current = self.current, unit
        return previous

    def start_test(self, module: str) -> None:
        self.switch_unit(ExecutionUnit())
        self.current.modules.add(module)
        self.current.dependencies.append(self.session_unit)

    def finish_test(self, *, passed: bool) -> None:
        if passed:
            self._mark_covered(self.current)
        self.switch_unit(self.session_unit)

    def add_lines(self, filename: str, lines: Iterable[int]) -> None:
        """For what runs without being compiled from its file, as a doctest's examples do."""
        path = self._project.get_relative_path(filename)
        self.current.lines.update((path, line, True) for line in lines if path)

    def attribute_to_test(self, test: str) -> None:
        """Attributes every subsequent line to `test`, which runs in a parent process."""
        self._enable_lines()
        self._parent_test = test
        self._unsent = []

    def flush(self) -> None:
        lines, self._unsent = self._unsent, []
        if lines:
            self._log.write("lines", lines=lines, during=self._parent_test)

    def _enable_lines(self) -> None:
        disabled, self._disabled = self._disabled, []
        for enable in {enable for key, enable in disabled if key not in self._covered}:
            enable()

    def _find_unit(self, frame: FrameType | None) -> ExecutionUnit:
        """The innermost import of a project module on the stack, else the current unit."""
        while frame is not None:
            code = frame.f_code
            if code.co_name == "<module>" and self._project.get_relative_path(code.co_filename):
                if id(code) in self._imports:
                    return self._imports[id(code)][1]
                name = frame.f_globals.get("__name__")
                if isinstance(name, str) and name != "__main__":
                    return self._start_import(frame, name)
            frame = frame.f_back
        self._importing = False
        return self.current

    def _start_import(self, frame: FrameType, name: str) -> ExecutionUnit:
        code = frame.f_code
        unit = ExecutionUnit()
        importer = self._find_unit(frame.f_back)
        self._importing = True
        package, _, module_name = name.rpartition(".")
        # A runner imports every test module, and a test needs only its own.
        if importer is not self.session_unit or not module_name.startswith("test"):
            importer.dependencies.append(unit)
        unit.modules.add(package)
        self._imports[id(code)] = code, unit
        parts = name.split(".")
        for alias in [
            self._project.get_relative_path(code.co_filename),
            *(".".join(parts[n:]) for n in range(len(parts))),
        ]:
            self._imports_by_name.setdefault(alias, []).append(unit)
        return unit

    def _mark_covered(self, test: ExecutionUnit) -> None:
        covered_lines: list[Line] = []
        pending = [test]
        while pending:
            # A unit is emptied when it is visited, which also terminates import cycles.
            unit = pending.pop()
            lines, codes, dependencies, modules = unit.lines, unit.codes, unit.dependencies, unit.modules
            unit.lines, unit.codes, unit.dependencies, unit.modules = set(), {}, [], set()
            new_lines = lines - self._covered
            self._covered |= new_lines
            covered_lines += new_lines
            # Importing a module that is loaded already runs nothing, so the code's names stand in for its imports.
            names = modules.union({path for path, _, _ in new_lines}, *(code.co_names for code in list(codes.values())))
            pending += dependencies
            for name in names:
                pending += self._imports_by_name.pop(name, ())
        if covered_lines:
            self._log.write("lines", lines=covered_lines, during=None)
