"""The dataset options that `robogate rank` and `robogate audit` share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from robogate_ros.cli.output import create_progress_bar
from robogate_ros.domain.robot import load_profile
from robogate_ros.offline.input_tables import parse_episode_selection
from robogate_ros.offline.signals.layout_inference import infer_layout
from robogate_ros.recordings.demonstrations.dataset import ReadOptions
from robogate_ros.recordings.demonstrations.formats import read_dataset


def parse_mapping_option(
    context: click.Context, option: click.Parameter, items: tuple[str, ...]
) -> dict[str, str]:
    """Parse the NAME=VALUE `items` of a repeated `option`. A click callback; ignores `context`."""
    for item in items:
        if "=" not in item:
            raise click.BadParameter(f"expected {option.metavar}, got {item!r}")
    return dict(item.split("=", 1) for item in items)


def parse_episodes_option(
    context: click.Context, option: click.Parameter, text: str | None
) -> list[str] | None:
    """Parse the episode selection `text`. A click callback; ignores `context` and `option`."""
    return None if text is None else parse_episode_selection(text)


def build_output_option(default: str, file_names: str) -> Callable[..., Any]:
    """Return the `--out` option, with the directory `default` and `file_names` in its help."""
    return click.option(
        "--out",
        "output_directory",
        default=default,
        show_default=True,
        type=click.Path(path_type=Path),
        help=f"Directory for {file_names}.",
    )


_OPTIONS = [
    click.argument("path", metavar="DATASET", type=click.Path(path_type=Path)),
    click.option(
        "--episodes",
        callback=parse_episodes_option,
        help="Episodes to read: 0-9,12 or a JSON list.",
    ),
    click.option("--mask", help="Read only the episodes under this robomimic filter key."),
    click.option("--action", metavar="FIELD", help="The field that holds the actions."),
    click.option(
        "--delta/--absolute",
        "delta_actions",
        default=None,
        help="Whether actions are increments or absolute targets.  [default: inferred]",
    ),
    click.option(
        "--signal",
        "signal_overrides",
        multiple=True,
        metavar="ROLE=FIELD[0:3]",
        callback=parse_mapping_option,
        help="Columns of tool, joints, gripper, gripper_action, wrench or object; or `none`.",
    ),
    click.option("--robot", help="Robot profile, to read bags or to compute the tool position."),
    click.option(
        "--rate",
        type=click.FloatRange(1, 1000),
        help="Frame rate of an HDF5 file, or sampling rate for bags, in Hz.",
    ),
]


def add_dataset_options(callback: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, whose `callback` receives `dataset` and `layout` instead."""

    @functools.wraps(callback)
    def run_with_dataset(
        path: Path,
        episodes: list[str] | None,
        mask: str | None,
        action: str | None,
        delta_actions: bool | None,
        signal_overrides: dict[str, str],
        robot: str | None,
        rate: float | None,
        **command_options: Any,
    ) -> None:
        profile = load_profile(robot) if robot else None
        with create_progress_bar() as progress:
            task_id = progress.add_task("Reading episodes", total=None)

            def update_progress(completed_count: int, total_count: int) -> None:
                progress.update(task_id, completed=completed_count, total=total_count)

            options = ReadOptions(action, episodes, mask, rate, profile, update_progress)
            dataset = read_dataset(path, options)
        for data_loss in dataset.data_losses:
            click.echo(f"Warning: {data_loss}", err=True)
        layout = infer_layout(dataset, signal_overrides, delta_actions, profile)
        callback(dataset=dataset, layout=layout, **command_options)

    for add_option in reversed(_OPTIONS):
        run_with_dataset = add_option(run_with_dataset)
    return run_with_dataset
