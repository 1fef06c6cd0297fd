"""Distinguishes the project's files from all others."""

from __future__ import annotations

import os


class Project:
    def __init__(self, root: str) -> None:
        self._prefix = os.path.normcase(root + os.sep)
        self._paths: dict[str, str] = {}

    def get_relative_path(self, filename: str) -> str:
        """The path from the repository's root, with `/`. Empty for a file that is not the project's Python."""
        path = self._paths.get(filename)
        if path is None:
            path = self._paths[filename] = self._compute_relative_path(filename)
        return path

    def _compute_relative_path(self, filename: str) -> str:
        if not filename.endswith(".py") or "site-packages" in filename:
            return ""
        try:
            absolute_path = os.path.abspath(filename)
            is_inside = os.path.normcase(absolute_path).startswith(self._prefix)
            return absolute_path[len(self._prefix) :].replace(os.sep, "/") if is_inside else ""
        except Exception:
            return ""  # The working directory is gone, or a test has replaced these functions.
