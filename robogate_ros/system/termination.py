"""Starting and stopping child processes, and handling this process's termination signals."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Event

TERMINATION_TIMEOUT_S = 5.0  # between SIGTERM and SIGKILL
_TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def catch_termination_signals(raise_interrupt: bool = False) -> Iterator[Event]:
    """Yield an event that SIGINT, SIGTERM or SIGHUP sets, so that a loop ends between two steps.

    Args:
        raise_interrupt: Whether the signals raise KeyboardInterrupt instead, for a blocking wait
            that polls no event.
    """
    stop_requested = Event()
    handler = signal.default_int_handler if raise_interrupt else lambda *_: stop_requested.set()
    previous_handlers = {number: signal.signal(number, handler) for number in _TERMINATION_SIGNALS}
    try:
        yield stop_requested
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)


@contextmanager
def run_child_module(
    module: str, arguments: Sequence[object]
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run `python -m module` until the block ends.

    A parent that is killed cannot stop its child: the child must detect that itself.

    Args:
        module: Name of the module.
        arguments: Its command-line arguments, converted with `str`.
    """
    process = start_python_process(["-m", module, *arguments])
    try:
        yield process
    finally:
        stop_process(process, TERMINATION_TIMEOUT_S)


def start_python_process(
    arguments: Sequence[object], descriptors: Sequence[int] = ()
) -> "subprocess.Popen[bytes]":
    """Start this interpreter in a new session, so that Ctrl-C reaches only the parent.

    Args:
        arguments: The interpreter's command-line arguments, converted with `str`.
        descriptors: File descriptors that the child inherits.
    """
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=2,  # the parent's standard output holds only its result, which may be JSON
        pass_fds=descriptors,
        start_new_session=True,
    )


def stop_process(process: "subprocess.Popen[bytes]", timeout_s: float) -> None:
    """Stop a child of `start_python_process`, and wait until it has ended.

    Args:
        process: The child, which may have ended already.
        timeout_s: Seconds that it has to exit after SIGTERM, before its whole process group gets
            SIGKILL. With 0, no SIGTERM is sent.
    """
    if timeout_s:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout_s)
    if process.returncode is None:  # until it is reaped, its id cannot be reused
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
