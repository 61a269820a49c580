"""`robogate operate`: the operator's console."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import click
from rich.console import RenderableType
from rich.live import Live

from robogate_ros.cli.output import console
from robogate_ros.cli.ros_command import RosCommand
from robogate_ros.domain.errors import require_extra
from robogate_ros.live.console.loop import OperatorConsole
from robogate_ros.live.console.terminal import open_keyboard


@click.command("operate", cls=RosCommand)
def command(ros_args: list[str]) -> None:
    """Open the operator's console for the live campaign or comparison in this ROS domain.

    It shows what to set up next. Space starts the trial; s, f and v label it a success, a failure
    or void; k skips it and u changes the last label; d dismisses an inferred collision or a
    safety violation outside a trial; r resumes a paused cell. Closing the console leaves the agent
    running.
    """
    with require_extra("ros"):
        from robogate_ros.ros.console_client import ConsoleClient
        from robogate_ros.ros.runtime import open_node

    with (
        open_node("robogate_console", ros_args) as node,
        open_keyboard() as read_keys,
        _open_screen() as show_screen,
    ):
        operator_console = OperatorConsole(ConsoleClient(node), show_screen)
        operator_console.run_event_loop(read_keys, is_scripted=not sys.stdin.isatty())


@contextmanager
def _open_screen() -> Iterator[Callable[[RenderableType], None]]:
    """Yield a function that redraws a terminal, or appends to any other output."""
    if not console.is_terminal:
        yield console.print
        return
    with Live(console=console, screen=True, refresh_per_second=1) as display:
        yield partial(display.update, refresh=True)
