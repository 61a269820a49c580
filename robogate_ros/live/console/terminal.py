"""Non-blocking input from standard input, which may be a terminal or a pipe."""

import io
import os
import re
import select
import sys
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from robogate_ros.live.console.keys import BACKSPACE, ENTER

KEY_REPEAT_INTERVAL_S = 0.7  # Longer than a double press, and the usual delay of auto-repeat.
# An arrow key arrives as Esc [ A, whose last letter must not be read as a command.
_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-9;]*[~A-Za-z]|O[A-Z])")
_KEY_ALIASES = str.maketrans({"\r": ENTER, "\b": BACKSPACE})


@contextmanager
def open_keyboard() -> Iterator[Callable[[], str]]:
    """Deliver each key press at once and without echo, until the block ends.

    Yields:
        A function that returns the keys pressed since its last call, or raises `EOFError`.
    """
    descriptor = sys.stdin.fileno()

    def read_keys() -> str:
        text = _read_available(descriptor, 0.0).decode(errors="ignore")
        return _ESCAPE_SEQUENCE.sub("", text).translate(_KEY_ALIASES)

    if not os.isatty(descriptor):
        yield read_keys
        return
    settings = termios.tcgetattr(descriptor)
    tty.setcbreak(descriptor)
    try:
        yield read_keys
    finally:
        termios.tcsetattr(descriptor, termios.TCSAFLUSH, settings)


class LineReader:
    """Reads whole lines from standard input."""

    def __init__(self) -> None:
        self._buffer = b""

    def read_line(self, timeout_s: float) -> str | None:
        """Return the next line, or None if it is not complete after `timeout_s` seconds.

        Raises:
            EOFError: The input has ended, and every line has been returned.
        """
        if b"\n" not in self._buffer:
            try:
                self._buffer += _read_standard_input(timeout_s)
            except EOFError:
                if not self._buffer:
                    raise
                self._buffer += b"\n"
        line, newline, remainder = self._buffer.partition(b"\n")
        if not newline:
            return None
        self._buffer = remainder
        return line.decode(errors="replace")


def _read_standard_input(timeout_s: float) -> bytes:
    try:
        return _read_available(sys.stdin.fileno(), timeout_s)
    except io.UnsupportedOperation:  # An in-memory stream, which never blocks.
        if line := sys.stdin.readline():
            return line.encode()
        raise EOFError from None


def _read_available(descriptor: int, timeout_s: float) -> bytes:
    if not select.select([descriptor], [], [], timeout_s)[0]:
        return b""
    if data := os.read(descriptor, 4096):
        return data
    raise EOFError
