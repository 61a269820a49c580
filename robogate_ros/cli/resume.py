"""`robogate resume`."""

from pathlib import Path

import click

from robogate_ros.cli.output import console
from robogate_ros.live.hooks.pause_store import resume_directory


@click.command("resume")
@click.argument("directory", type=Path)
def command(directory: Path) -> None:
    """Let the paused cell whose agent has --out DIRECTORY continue. The arm will move.

    The agent releases a latched stop, resets the cell and offers the next trial. If it is not
    running, it continues when it is started, unless a stop is latched. No violation is dismissed.
    """
    console.print(f"The cell resumes. Its pause: {resume_directory(directory)}", soft_wrap=True)
