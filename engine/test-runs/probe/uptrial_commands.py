"""Runs several test commands in order, each whatever the exit code of the previous one.

Usage: python -m uptrial_commands [NAME=VALUE...] COMMAND... [";" [NAME=VALUE...] COMMAND...]...
A value for PWD is also that command's working directory.
"""

from __future__ import annotations

import itertools
import os
import re
import shutil
import subprocess
import sys

SEPARATOR = ";"
NOT_STARTED = 127


def run_command(argv: list[str], command_number: int) -> int:
    variables = {"UPTRIAL_COMMAND_NUMBER": str(command_number)}
    while re.match(r"\w+=", argv[0]):
        name, _, value = argv.pop(0).partition("=")
        variables[name] = value
    if "PYTHONPATH" in variables:
        variables["PYTHONPATH"] = os.pathsep.join([os.environ["PYTHONPATH"], variables["PYTHONPATH"]])
    try:
        exit_code = subprocess.call(
            [shutil.which(argv[0]) or argv[0], *argv[1:]], env={**os.environ, **variables}, cwd=variables.get("PWD")
        )
    except OSError as error:
        print(f"{argv[0]} could not be started: {error.strerror}", file=sys.stderr, flush=True)
        return NOT_STARTED
    return exit_code if exit_code >= 0 else 128 - exit_code


if __name__ == "__main__":
    groups = itertools.groupby(sys.argv[1:], SEPARATOR.__eq__)
    commands = [list(argv) for is_separator, argv in groups if not is_separator]
    sys.exit(max(run_command(argv, number) for number, argv in enumerate(commands, 1)))
