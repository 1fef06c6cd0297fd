"""The stream of events that Uptrial reads: one file of JSON lines for each process."""

from __future__ import annotations

import json
import os
from io import FileIO


class EventLog:
    def __init__(self, directory: str) -> None:
        self._directory = directory
        # Bound now, since a test may replace the json module's functions.
        self._encode = json.JSONEncoder(separators=(",", ":")).encode
        self.name = self._path = ""
        self._command_number = os.environ.get("UPTRIAL_COMMAND_NUMBER", "1")

    def begin(self, extension: str) -> None:
        """Names the file of a new process. Only those whose `extension` is `runner` are read while the tests run."""
        self.name = f"{self._command_number}-{os.urandom(8).hex()}"
        self._path = f"{self._directory}{os.sep}{self.name}.{extension}"

    def write(self, event: str, **fields: object) -> None:
        # Opened each time, since a test may close or count the process's descriptors. Fake file systems miss FileIO.
        try:
            with FileIO(self._path, "ab") as file:
                file.write(f"{self._encode({'event': event, **fields})}\n".encode())
        except OSError:
            return  # A result that is lost counts as no pass.
