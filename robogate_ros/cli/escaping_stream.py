"""Escapes control characters in the standard streams. It imports nothing slow."""

import sys
from collections.abc import Iterable
from typing import Any, TextIO

from robogate_ros.system.control_characters import escape_control_characters


class EscapingStream:
    """Wraps the text stream `unescaped_stream`, and escapes what is written to it."""

    def __init__(self, unescaped_stream: TextIO) -> None:
        self.unescaped_stream = unescaped_stream

    def write(self, text: str) -> int:
        """Write `text` with its control characters escaped, and return its length."""
        self.unescaped_stream.write(escape_control_characters(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        """Write each of `lines`."""
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unescaped_stream, name)


def escape_standard_streams() -> None:
    """Escape all that this process writes to `sys.stdout` and `sys.stderr` from now on."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream and not isinstance(stream, EscapingStream):
            setattr(sys, name, EscapingStream(stream))
