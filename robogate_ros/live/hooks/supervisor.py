"""Runs one hook as the leader of a new session. `HookProcess` starts this script by path.

It enforces the timeout, and terminates the session when the agent's end of their socket closes.
Neither depends on the agent, which may be busy, suspended or killed. It imports only the standard
library, because it starts once for each hook.

Arguments: the socket's descriptor, the timeout in seconds, and the hook's command. It sends one
line: "" for exit code 0, and otherwise how the hook failed.
"""

import os
import select
import signal
import sys
import time

TERMINATION_TIMEOUT_S = 2.0  # between SIGTERM and SIGKILL
START_ERROR, TERMINATED_ERROR = "could not be started", "was terminated"
_EXIT_POLL_PERIOD_S = 0.01
_SESSION_POLL_PERIOD_S = 1.0


def signal_session(session_id: int, signal_number: int) -> int:
    """Send `signal_number` to the session `session_id`, and return how many processes got it.

    The leader and zombies are left out. Signal 0 only counts. A process group would not do,
    because `timeout` and job control start groups of their own.
    """
    count = 0
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        try:
            if pid != session_id and os.getsid(pid) == session_id and not _is_zombie(pid):
                os.kill(pid, signal_number)
                count += 1
        except OSError:  # It has exited, or belongs to another user.
            continue
    return count


def _is_zombie(pid: int) -> bool:
    with open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()[:1] == [b"Z"]


def _terminate_session() -> None:
    deadline = time.monotonic() + TERMINATION_TIMEOUT_S
    signal_number: int = signal.SIGTERM
    while signal_session(os.getpid(), signal_number):
        time.sleep(_EXIT_POLL_PERIOD_S)
        signal_number = signal.SIGKILL if time.monotonic() > deadline else 0


def _run_hook(descriptor: int, timeout_s: float, command: list[str]) -> str:
    """Run `command`, and return how it failed, or ""."""
    try:
        # In a group of its own, so that a script's `kill 0` does not reach this process.
        pid = os.posix_spawnp(
            command[0], command, os.environ, setpgroup=0, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ)
        )
    except OSError as error:
        return f"{START_ERROR}: {error.strerror}"
    deadline = time.monotonic() + timeout_s
    while True:
        exited_pid, status = os.waitpid(pid, os.WNOHANG)
        if exited_pid:
            break
        if time.monotonic() > deadline:
            return f"did not exit within its timeout of {timeout_s:g} s"
        if select.select([descriptor], [], [], _EXIT_POLL_PERIOD_S)[0]:
            return TERMINATED_ERROR
    if (exit_code := os.waitstatus_to_exitcode(status)) < 0:
        return f"was killed by signal {-exit_code}"
    return f"failed with exit code {exit_code}" if exit_code else ""


def _supervise_hook(descriptor: int, timeout_s: float, command: list[str]) -> None:
    os.set_inheritable(descriptor, False)
    if error := _run_hook(descriptor, timeout_s, command):
        _terminate_session()
    try:
        os.write(descriptor, f"{error}\n".encode())
        # A hook that succeeded may leave a server running, for as long as the agent does.
        while signal_session(os.getpid(), 0):
            if select.select([descriptor], [], [], _SESSION_POLL_PERIOD_S)[0]:
                break
    except OSError:  # The agent has died.
        pass
    _terminate_session()


if __name__ == "__main__":
    _supervise_hook(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
