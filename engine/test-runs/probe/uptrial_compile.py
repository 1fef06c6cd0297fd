"""Compiles the source on standard input, and prints why that fails. Nothing is run."""

import sys

try:
    compile(sys.stdin.buffer.read().decode(), sys.argv[1], "exec", dont_inherit=True)
except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
    line = getattr(error, "lineno", None)
    location = f"line {line}: " if line else ""
    sys.stdout.buffer.write(f"{location}{getattr(error, 'msg', error)}".encode())
    sys.exit(1)
