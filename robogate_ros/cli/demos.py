"""`robogate demos`: record demonstrations in the simulator."""

from pathlib import Path

import click

from robogate_ros.cli.output import console, create_progress_bar, json_option, print_json
from robogate_ros.domain.spec import Spec
from sim_bridge.demonstration_recorder import record_dataset


@click.command()
@click.argument("spec_path", metavar="SPEC", type=click.Path(path_type=Path))
@click.option(
    "--out",
    "output_path",
    required=True,
    type=click.Path(path_type=Path),
    help="A new .hdf5 file.",
)
@click.option(
    "--count",
    "episode_count",
    default=50,
    show_default=True,
    type=click.IntRange(1),
    help="Number of episodes.",
)
@click.option("--keep-failures", is_flag=True, help="Record failed episodes too.")
@click.option(
    "--images",
    "image_size",
    type=click.IntRange(16, 2048),
    metavar="PIXELS",
    help="Record both cameras, at this height and width.",
)
@click.option("--seed", type=click.IntRange(0), help="Seed of the recording.  [default: random]")
@json_option
def command(
    spec_path: Path,
    output_path: Path,
    episode_count: int,
    keep_failures: bool,
    image_size: int | None,
    seed: int | None,
    as_json: bool,
) -> None:
    """Record the spec's policy over its operating range, as robomimic-style HDF5."""
    spec = Spec.load(spec_path)
    with create_progress_bar() as progress:
        task_id = progress.add_task("Recording", total=episode_count)
        seed = record_dataset(
            spec,
            output_path,
            episode_count,
            seed=seed,
            keep_failures=keep_failures,
            image_size=image_size,
            on_episode=lambda: progress.advance(task_id),
        )
    if as_json:
        print_json({"path": output_path, "episodes": episode_count, "seed": seed})
    else:
        console.print(f"Wrote {episode_count:,} episodes to {output_path}, from seed {seed}.")
