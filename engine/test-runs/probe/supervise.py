"""Runs a command so that nothing it starts outlives it, this process, or the process that started this one.

Usage: supervise.py PARENT_PID PRIVATE_PATH... -- COMMAND...
The private paths are deleted if the parent dies first.
"""

from __future__ import annotations

import _thread
import os
import signal
import sys
import time

NOT_STARTED = 127


def delete_paths(paths: list[str]) -> None:
    import shutil

    for path in paths:
        if os.path.isfile(path):
            os.remove(path)
        shutil.rmtree(path, ignore_errors=True)


def report_start_failure(command: list[str], reason: object) -> int:
    print(f"{command[0]} could not be started: {reason}", file=sys.stderr, flush=True)
    return NOT_STARTED


if sys.platform == "win32":

    def supervise_command(_parent: int, _private_paths: list[str], command: list[str]) -> int:
        """Node ends this process when it dies, and the job's processes end with its last handle."""
        import ctypes
        import shutil
        import subprocess

        extended_limits, kill_on_close = 9, 0x2000
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        limits = (ctypes.c_uint32 * (36 if sys.maxsize > 2**32 else 28))()
        limits[4] = kill_on_close
        kernel.SetInformationJobObject(job, extended_limits, limits, ctypes.sizeof(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))
        try:
            return subprocess.call([shutil.which(command[0]) or command[0], *command[1:]])
        except OSError as error:
            return report_start_failure(command, error.strerror)

else:

    def supervise_command(parent: int, private_paths: list[str], command: list[str]) -> int:
        """Runs `command` under a reaper process in a new session, which survives a kill of this process group."""
        pipe_reader, pipe_writer = os.pipe()
        reaper = os.fork()
        if reaper == 0:
            os.close(pipe_writer)
            os.setsid()
            os._exit(run_reaper(pipe_reader, command))

        def watch_parent() -> None:
            while os.getppid() == parent:
                time.sleep(0.1)
            os.close(pipe_writer)

        _thread.start_new_thread(watch_parent, ())
        code = os.WEXITSTATUS(os.waitpid(reaper, 0)[1])
        if os.getppid() != parent:
            delete_paths(private_paths)
        return code

    def run_reaper(pipe_reader: int, command: list[str]) -> int:
        adopt_orphans()
        try:
            leader = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=[signal.SIGPIPE])
        except OSError as error:
            return report_start_failure(command, error.strerror)

        def watch_pipe() -> None:
            os.read(pipe_reader, 1)
            kill(-leader)

        _thread.start_new_thread(watch_pipe, ())
        ended, status = os.wait()
        while ended != leader:
            ended, status = os.wait()
        kill(-leader)
        kill_orphans()
        # A sandbox or a shell reports a signal as 128 plus its number.
        number = os.WEXITSTATUS(status) - 128 if os.WIFEXITED(status) else os.WTERMSIG(status)
        if 0 < number < signal.NSIG and number != signal.SIGKILL:
            print(f"\n{signal.strsignal(number)}", file=sys.stderr, flush=True)
        return 128 + number

    def adopt_orphans() -> None:
        """On Linux, a daemon that leaves its parent becomes a child of this process."""
        if sys.platform == "linux":
            try:
                import ctypes
            except ImportError:
                return
            set_child_subreaper = 36
            ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)

    def kill_orphans() -> None:
        try:
            while True:
                if os.waitpid(-1, os.WNOHANG)[0] == 0:
                    if not [child for child in list_children() if kill(child)]:
                        return
                    os.wait()
        except ChildProcessError:
            return

    def list_children() -> list[int]:
        child_ids = []
        for name in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{name}/stat", "rb") as stat:
                    if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                        child_ids.append(int(name))
            except (OSError, IndexError):
                continue
        return child_ids

    def kill(target: int) -> bool:
        try:
            os.kill(target, signal.SIGKILL)
        except OSError:
            return False
        return True


if __name__ == "__main__":
    split = sys.argv.index("--")
    sys.exit(supervise_command(int(sys.argv[1]), sys.argv[2:split], sys.argv[split + 1 :]))
