"""Starts the probe in every Python process of a test run, then hands over to any sitecustomize that this one hides."""

import os
import sys
from importlib.machinery import PathFinder


def _run_hidden_sitecustomize() -> None:
    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != here])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


def _start() -> None:
    if "UPTRIAL_BYTECODE" in os.environ:
        from uptrial_probe.bytecode import share_bytecode

        share_bytecode(os.environ["UPTRIAL_BYTECODE"])
    if "UPTRIAL_PROBE" in os.environ:
        from uptrial_probe.bootstrap import install_probe

        install_probe(os.environ["UPTRIAL_PROBE"])


if sys.hexversion >= 0x03080000:  # A test may start any Python.
    _start()
_run_hidden_sitecustomize()
