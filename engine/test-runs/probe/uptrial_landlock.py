"""Restricts this process with Landlock, and then executes a command.

Usage: uptrial_landlock.py [write|read|hide PATH]... -- COMMAND...
Paths without a rule are read-only, and a later rule overrides an earlier one.
"""

from __future__ import annotations

import ctypes
import os
import signal
import stat
import struct
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
QUERY_ABI_VERSION, RULE_PATH_BENEATH, SET_NO_NEW_PRIVILEGES = 1, 1, 38
# Earlier versions do not restrict truncation.
MIN_ABI_VERSION = 3

WRITE_FILE, READ_FILE, MAKE_CHARACTER_DEVICE, MAKE_BLOCK_DEVICE, TRUNCATE = (1 << bit for bit in (1, 2, 6, 11, 14))
# Bits 4 to 13 are the rights to create, remove and move directory entries.
HANDLED_RIGHTS = WRITE_FILE | READ_FILE | TRUNCATE | sum(1 << bit for bit in range(4, 14))
FILE_RIGHTS = WRITE_FILE | READ_FILE | TRUNCATE
RIGHTS_BY_ACCESS = {
    "write": HANDLED_RIGHTS & ~(MAKE_CHARACTER_DEVICE | MAKE_BLOCK_DEVICE),
    "read": READ_FILE,
    "hide": 0,
}
WRITABLE_DEVICES = (
    "null",
    "zero",
    "full",
    "random",
    "urandom",
    "tty",
    "ptmx",
    "pts",
    "shm",
    "nvidia",
    "dri",
    "kfd",
    "dxg",
)

CAPABILITY_VERSION = 0x20080522
# CHOWN, DAC_OVERRIDE, FOWNER, KILL, SETGID, SETUID and NET_BIND_SERVICE.
ROOT_CAPABILITIES = sum(1 << bit for bit in (0, 1, 3, 5, 6, 7, 10))

libc = ctypes.CDLL(None, use_errno=True)


def check_result(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def call_kernel(number: int, *arguments: int | bytes) -> int:
    values = [ctypes.c_long(value) if isinstance(value, int) else value for value in (number, *arguments)]
    return check_result(libc.syscall(*values))


def is_within(directory: str, path: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def grant_rights(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    mode = os.fstat(descriptor).st_mode
    rights &= HANDLED_RIGHTS if stat.S_ISDIR(mode) else FILE_RIGHTS
    if rights and not stat.S_ISLNK(mode):
        call_kernel(ADD_RULE, ruleset, RULE_PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)


def grant_tree(ruleset: int, path: str, rules: list[tuple[int, str]], rights: int, inherited_rights: int) -> None:
    """Landlock can only add rights, so a directory with a restricted descendant grants them entry by entry."""
    for rule_rights, rule_path in rules:
        if rule_path == path:
            rights = rule_rights
    nested_rules = [rule for rule in rules if rule[1] != path and is_within(path, rule[1])]
    common_rights = rights
    for rule_rights, _ in nested_rules:
        common_rights &= rule_rights
    if common_rights & ~inherited_rights:
        grant_rights(ruleset, path, common_rights)
    names = {rule_path[len(path) :].lstrip("/").split("/")[0] for _, rule_path in nested_rules}
    if common_rights != rights and os.access(path, os.R_OK):
        names.update(os.listdir(path))
    for name in names:
        grant_tree(ruleset, os.path.join(path, name), nested_rules, rights, common_rights)


def restrict_process(rules: list[tuple[int, str]]) -> None:
    if call_kernel(CREATE_RULESET, 0, 0, QUERY_ABI_VERSION) < MIN_ABI_VERSION:
        sys.exit("Landlock requires Linux 6.2 or later.")
    ruleset = call_kernel(CREATE_RULESET, struct.pack("=Q", HANDLED_RIGHTS), 8, 0)
    grant_tree(ruleset, "/", rules, READ_FILE, 0)
    for name in os.listdir("/dev"):
        if name in WRITABLE_DEVICES or name.startswith("nvidia"):
            grant_rights(ruleset, f"/dev/{name}", RIGHTS_BY_ACCESS["write"])
    check_result(libc.prctl(SET_NO_NEW_PRIVILEGES, *(ctypes.c_ulong(value) for value in (1, 0, 0, 0))))
    call_kernel(RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    if os.getuid() == 0:
        drop_capabilities()


def drop_capabilities() -> None:
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0)
    current_sets = (ctypes.c_uint32 * 6)()
    check_result(libc.capget(header, current_sets))
    retained_set = current_sets[1] & ROOT_CAPABILITIES
    check_result(libc.capset(header, (ctypes.c_uint32 * 6)(retained_set, retained_set)))


if __name__ == "__main__":
    separator = sys.argv.index("--")
    accesses, paths = sys.argv[1:separator:2], sys.argv[2:separator:2]
    restrict_process([(RIGHTS_BY_ACCESS[access], path) for access, path in zip(accesses, paths)])
    # Python ignores these signals, and the command would inherit that.
    for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(signal_number, signal.SIG_DFL)
    os.execvp(sys.argv[separator + 1], sys.argv[separator + 1 :])
