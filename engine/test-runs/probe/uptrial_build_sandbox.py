"""Restarts a build backend that uv started inside the sandbox, without the variables that are withheld from it.

PYTHONWARNINGS names `EntryWarning`, so that Python imports this module before `site` runs any code of the build.
"""

from __future__ import annotations

import json
import os
import re
import sys

# uv's script contains the paths of its result file and output directory, which are in temporary directories.
TEMPORARY_PATH = re.compile(r'(b?)"(/(?:[^"\\]|\\.)*?/\.tmp\w{6})((?:/[^"]*)?)"')


class EntryWarning(Warning):
    pass


def read_original_arguments() -> list[str]:
    """The interpreter's arguments, without the executable."""
    if sys.version_info >= (3, 10):
        return sys.orig_argv[1:]
    if sys.platform == "linux":
        with open("/proc/self/cmdline", "rb") as file:
            return [os.fsdecode(argument) for argument in file.read().split(b"\0")[1:-1]]
    import ctypes

    count, values = ctypes.c_int(), ctypes.POINTER(ctypes.c_wchar_p)()
    ctypes.pythonapi.Py_GetArgcArgv(ctypes.byref(count), ctypes.byref(values))
    return values[1 : count.value]


def is_within(directory: str, path: str) -> bool:
    return os.path.commonpath([directory, path]) == directory


def find_build_directories(script: str, fixed_paths: list[str], home_directory: str) -> dict[str, str]:
    """The value of each placeholder in the sandbox's arguments."""
    matches = []
    for bytes_prefix, literal, suffix in TEMPORARY_PATH.findall(script):
        directory = (
            os.fsdecode(literal.encode().decode("unicode_escape").encode("latin-1")) if bytes_prefix else literal
        )
        matches.append((os.path.realpath(directory.replace('\\"', '"')), suffix))
    # The result file comes last. A package's own text precedes it, and must not select another directory.
    results_directory, result_file = matches[-1]
    open(results_directory + result_file, "a").close()
    sibling_directories = [path for path, _ in matches if os.path.dirname(path) == os.path.dirname(results_directory)]
    output_directory = next((path for path in reversed(sibling_directories) if path != results_directory), None)
    source_directory = os.getcwd()
    is_fixed = is_within(source_directory, home_directory) or any(
        is_within(path, source_directory) or is_within(source_directory, path) for path in fixed_paths
    )
    return {
        "{source}": results_directory if is_fixed else source_directory,
        "{results}": results_directory,
        "{output}": output_directory or results_directory,
        "{prefix}": os.path.realpath(os.path.dirname(os.path.dirname(sys.executable))),
    }


def enter_sandbox() -> None:
    settings = json.loads(os.environ.pop("UPTRIAL_BUILD_SANDBOX"))
    for name, value in settings["variables"]:
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if not settings["prefixArgv"]:
        return
    arguments = read_original_arguments()
    directories = find_build_directories(arguments[-1], settings["fixedPaths"], settings["homeDirectory"])
    placeholder = re.compile("|".join(re.escape(name) for name in directories))
    prefix = [placeholder.sub(lambda match: directories[match[0]], argument) for argument in settings["prefixArgv"]]
    os.execv(prefix[0], [*prefix, sys.executable, *arguments])


try:
    # uv also starts credential helpers, which are the user's own programs.
    if sys.argv[0] == "-c":
        enter_sandbox()
except Exception as error:
    # Python would ignore the exception, and run the build without the sandbox.
    print(f"Uptrial could not start the build in its sandbox: {error!r}", file=sys.stderr, flush=True)
    os._exit(1)
