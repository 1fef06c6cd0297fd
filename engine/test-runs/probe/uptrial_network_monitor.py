"""Runs a command in a new network namespace, and stops it at its first failed attempt to reach an address.

Usage: uptrial_network_monitor.py EXIT_CODE COMMAND...
Exits with EXIT_CODE after such an attempt, and leaves the command to the supervisor. The kernel's counters also cover
native code, and errors that the command handles.
"""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys

POLL_INTERVAL_SECONDS = 0.2
FAILURE_COUNTERS = ("Ip:OutNoRoutes", "Tcp:AttemptFails", "Udp:NoPorts", "Ip6OutNoRoutes", "Udp6NoPorts")


def has_failed_attempt() -> bool:
    counters: dict[str, str] = {}
    with open("/proc/net/snmp") as file:
        rows = [line.split() for line in file]
    for (protocol, *names), (_, *values) in zip(rows[::2], rows[1::2]):
        counters.update((protocol + name, value) for name, value in zip(names, values))
    if os.path.exists("/proc/net/snmp6"):
        with open("/proc/net/snmp6") as file:
            counters.update((name, value) for name, value in map(str.split, file))
    return any(counters.get(name, "0") != "0" for name in FAILURE_COUNTERS)


def monitor_command(failure_code: int, command: list[str]) -> int:
    try:
        process = subprocess.Popen(command)
        while process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(POLL_INTERVAL_SECONDS)
            if has_failed_attempt():
                return failure_code
    except OSError:
        return failure_code
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


if __name__ == "__main__":
    sys.exit(monitor_command(int(sys.argv[1]), sys.argv[2:]))
