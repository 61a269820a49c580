"""One execution of a hook's command, which never blocks the driver and never outlives it."""

import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

from robogate_ros.live.hooks import supervisor

MAX_OUTPUT_BYTES = 16_384  # The end of each output stream that is read.


@dataclass(frozen=True)
class HookExit:
    """How a hook ended.

    Attributes:
        error: How it failed, as in "failed with exit code 1", or "" for exit code 0.
        stdout: The last `MAX_OUTPUT_BYTES` of its standard output.
        stderr: The same of its standard error.
    """

    error: str
    stdout: str = ""
    stderr: str = ""


class HookProcess:
    """Starts a command under `supervisor.py`. No shell is involved.

    Args:
        command: The program and its arguments.
        directory: The working directory.
        timeout_s: Seconds after which the command and all that it started are terminated.
        input_text: Its standard input.
        variables: Its environment variables.

    Attributes:
        start_time: When it was started, in seconds on the monotonic clock.

    Raises:
        OSError: The supervisor cannot be started.
    """

    def __init__(
        self,
        command: Sequence[str],
        directory: str,
        timeout_s: float,
        input_text: str,
        variables: Mapping[str, str],
    ) -> None:
        self.start_time = time.monotonic()
        self._exit: HookExit | None = None
        with ExitStack() as stack, TemporaryFile() as input_file:
            # Not pipes, which could fill up, or stay open in a server that the hook leaves running.
            self._stdout, self._stderr = (stack.enter_context(TemporaryFile()) for _ in range(2))
            input_file.write(input_text.encode())
            input_file.seek(0)
            self._socket, supervisor_socket = socket.socketpair()
            stack.enter_context(self._socket)
            with supervisor_socket:
                descriptor = supervisor_socket.fileno()
                script = [sys.executable, "-I", "-S", supervisor.__file__]
                self._supervisor = subprocess.Popen(
                    [*script, str(descriptor), str(timeout_s), *command],
                    stdin=input_file,
                    stdout=self._stdout,
                    stderr=self._stderr,
                    cwd=directory,
                    env=variables,
                    pass_fds=[descriptor],
                    start_new_session=True,
                )
            self._resources = stack.pop_all()

    def poll_exit(self, timeout_s: float | None = 0.0) -> HookExit | None:
        """Return how the hook ended, or None if it still runs after `timeout_s` seconds.

        When a failure is returned, every process that the hook started has ended.
        """
        if self._exit is None and select.select([self._socket], [], [], timeout_s)[0]:
            line = self._socket.recv(MAX_OUTPUT_BYTES).decode()
            if not line:  # The supervisor was killed.
                supervisor.signal_session(self._supervisor.pid, signal.SIGKILL)
            error = line.strip() if line else "lost its supervisor process"
            self._exit = HookExit(error, _read_tail(self._stdout), _read_tail(self._stderr))
        return self._exit

    def has_running_processes(self) -> bool:
        """Return whether the hook, or a process that it has left in the background, still runs."""
        return self._supervisor.poll() is None

    def terminate_session(self) -> None:
        """Begin to terminate the hook and its background processes, without waiting."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """Terminate the hook and its background processes, and wait until they have ended."""
        self.terminate_session()
        with suppress(subprocess.TimeoutExpired):  # A process may be in uninterruptible sleep.
            self._supervisor.wait(2 * supervisor.TERMINATION_TIMEOUT_S)
        self._resources.close()


def _read_tail(file: IO[bytes]) -> str:
    """Read without moving the file offset, which a background process shares."""
    offset = max(0, os.fstat(file.fileno()).st_size - MAX_OUTPUT_BYTES)
    return os.pread(file.fileno(), MAX_OUTPUT_BYTES, offset).decode(errors="replace")
