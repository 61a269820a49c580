"""`robogate init`."""

from pathlib import Path

import click
from jinja2 import Environment, PackageLoader

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot.files import BUILTIN_PROFILES
from robogate_ros.domain.task_definition import TASK_DEFINITIONS


@click.command("init")
@click.argument("path", type=Path, default="cell.yaml")
@click.option("--robot", type=click.Choice(BUILTIN_PROFILES), default="ur5e", show_default=True)
@click.option("--task", type=click.Choice(list(TASK_DEFINITIONS)), default="pick_place")
@click.option("--hardware", is_flag=True, help="For a real cell, instead of the simulator.")
def command(path: Path, robot: str, task: str, hardware: bool) -> None:
    """Write a commented spec to PATH (default: cell.yaml)."""
    templates = Environment(
        loader=PackageLoader("robogate_ros.cli"), trim_blocks=True, keep_trailing_newline=True
    )
    text = templates.get_template("spec.yaml.j2").render(robot=robot, task=task, hardware=hardware)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise BadInput(f"{path} already exists; pass another path") from None
    next_command = f"doctor {path}" if hardware else f"run {path} --out runs/first"
    click.echo(f"Wrote {path}. Edit its conditions, then: robogate {next_command}")
