"""`robogate clone`: train the behaviour clone and save its weights."""

import os
from pathlib import Path

import click

from robogate_ros.cli.dataset_options import parse_episodes_option
from robogate_ros.cli.output import console, create_progress_bar, json_option, print_json
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.spec import Spec
from robogate_ros.recordings.demonstrations.dataset import ReadOptions
from robogate_ros.recordings.demonstrations.formats import read_dataset
from sim_bridge.datasets import convert_to_steps
from sim_bridge.policies.clone_training import (
    DEFAULT_HIDDEN_UNITS,
    DEFAULT_TRAINING_STEPS,
    train_clone,
)
from sim_bridge.policies.expert_demonstrations import (
    DEFAULT_DEMONSTRATION_COUNT,
    record_demonstrations,
)


@click.command()
@click.argument("spec_path", metavar="SPEC", type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="A new .npz file."
)
@click.option(
    "--data", type=click.Path(path_type=Path), help="Train on this file of `robogate demos`."
)
@click.option(
    "--keep",
    callback=parse_episodes_option,
    help="Only these episodes of --data: 0-9,12 or a keep.json.",
)
@click.option(
    "--episodes",
    type=click.IntRange(1, 10_000),
    default=DEFAULT_DEMONSTRATION_COUNT,
    show_default=True,
    help="Demonstrations to record, without --data.",
)
@click.option(
    "--hidden",
    type=click.IntRange(1, 2048),
    default=DEFAULT_HIDDEN_UNITS,
    help=f"Units in each of two layers ({DEFAULT_HIDDEN_UNITS}).",
)
@click.option(
    "--steps",
    type=click.IntRange(1, 1_000_000),
    default=DEFAULT_TRAINING_STEPS,
    help=f"Training steps ({DEFAULT_TRAINING_STEPS}).",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@json_option
def command(
    spec_path: Path,
    out: Path,
    data: Path | None,
    keep: list[str] | None,
    episodes: int,
    hidden: int,
    steps: int,
    seed: int,
    as_json: bool,
) -> None:
    """Train a behaviour clone on the spec's arm and task, and save its weights."""
    spec = Spec.load(spec_path)
    if os.path.lexists(out):
        raise BadInput(f"{out} exists, and a campaign may depend on it; choose another --out")
    if keep is not None and not data:
        raise BadInput("--keep chooses among the episodes of --data; give both")
    out.parent.mkdir(parents=True, exist_ok=True)
    with create_progress_bar() as bar:
        if data:
            demonstrations = list(
                map(convert_to_steps, read_dataset(data, ReadOptions(episodes=keep)).episodes)
            )
        else:
            recorder = record_demonstrations(spec, episodes, seed)
            demonstrations = list(bar.track(recorder, episodes, description="Recording the expert"))
        bar.add_task("Training", total=None)
        train_clone(demonstrations, hidden=hidden, steps=steps, seed=seed).save_weights(out)
    if as_json:
        print_json({"weights": str(out), "episodes": len(demonstrations)})
    else:
        console.print(f"Trained on {len(demonstrations)} demonstrations. Name it in a spec as:")
        console.print(f"policy: {{kind: clone, weights: {out.resolve()}}}", soft_wrap=True)
