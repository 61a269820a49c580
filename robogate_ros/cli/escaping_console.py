"""A rich console whose own styles reach the terminal, and whose text cannot control it."""

from collections.abc import Iterable
from typing import IO, Any

from rich.console import Console, ConsoleOptions, RenderableType
from rich.progress import Progress
from rich.segment import Segment
from rich.text import Text

from robogate_ros.cli.escaping_stream import escape_standard_streams
from robogate_ros.system.control_characters import escape_control_characters


class EscapingConsole(Console):
    """Escapes the text that it renders, and so writes past an `EscapingStream`.

    Args:
        stderr: Whether to write to standard error instead of standard output.
    """

    def __init__(self, stderr: bool = False) -> None:
        # Markup is off, so that brackets in users' names stay text.
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False)

    @property
    def file(self) -> IO[str]:
        stream = super().file
        return getattr(stream, "unescaped_stream", stream)

    @file.setter
    def file(self, new_file: IO[str]) -> None:
        self._file = new_file

    def render_str(self, text: str, **options: Any) -> Text:
        """Escape `text` before it is measured and wrapped. `options` are those of rich."""
        return super().render_str(escape_control_characters(text), **options)

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        """Render `renderable` under `options`, and escape each segment that is not a control."""
        for text, style, control in super().render(renderable, options):
            yield Segment(text if control else escape_control_characters(text), style, control)


class EscapingProgress(Progress):
    """A progress display that keeps standard error escaped while it is shown."""

    def start(self) -> None:
        """Start the display, whose proxy for `sys.stderr` would interpret escape sequences."""
        super().start()
        if not self.disable:
            escape_standard_streams()
