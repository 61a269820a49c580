"""`robogate rank`: rank checkpoints offline, so that only the best get hardware trials."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from rich.table import Table

from robogate_ros.cli.dataset_options import (
    add_dataset_options,
    build_output_option,
    parse_mapping_option,
)
from robogate_ros.cli.output import (
    console,
    create_progress_bar,
    format_json,
    json_option,
    show_busy_indicator,
)
from robogate_ros.domain.policy_spec import PolicySpec
from robogate_ros.domain.spec import Spec
from robogate_ros.offline.checkpoints import load_checkpoints, parse_checkpoint_arguments
from robogate_ros.offline.chunk_errors import ChunkExecution
from robogate_ros.offline.critical_frames import detect_critical_frames
from robogate_ros.offline.input_tables import read_intervals, read_success_rates
from robogate_ros.offline.output_directory import create_output_directory
from robogate_ros.offline.ranking import CheckpointRanking, rank_checkpoints
from robogate_ros.offline.signals.layout import SignalLayout
from robogate_ros.recordings.demonstrations.dataset import Dataset
from robogate_ros.report import rank_page
from robogate_ros.system.file_types import PAGE, RANK_RESULT
from robogate_ros.system.owned_files import write_own_file

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _parse_step_range(
    context: click.Context, option: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+):(\d+)", text)):
        raise click.BadParameter(f"expected FIRST:STOP, such as 0:8, got {text!r}")
    return int(match[1]), int(match[2])


@click.command()
@add_dataset_options
@click.argument("checkpoints", nargs=-1, required=True)
@build_output_option("rank", "rank.html and rank.json")
@click.option(
    "--intervals",
    "intervals_path",
    type=EXISTING_FILE,
    help="A table of critical intervals: episode, start, end.",
)
@click.option(
    "--rollouts",
    "rollouts_path",
    type=EXISTING_FILE,
    help="A table of rollout results: checkpoint, success_rate.",
)
@click.option(
    "--executed",
    metavar="FIRST:STOP",
    callback=_parse_step_range,
    help="Chunk steps that a rollout executes.  [default: all]",
)
@click.option("--ensemble", default=8, show_default=True, help="Chunks that a rollout averages.")
@click.option("--window", default=1, show_default=True, help="Time warping band, in steps.")
@click.option(
    "--clones",
    "clone_spec_path",
    type=EXISTING_FILE,
    metavar="SPEC",
    help="Treat the .npz files as clone weights for this spec.",
)
@click.option(
    "--camera",
    "cameras",
    multiple=True,
    metavar="front=FIELD",
    callback=parse_mapping_option,
    help="The dataset's image field for a policy's front or wrist camera.",
)
@click.option("--seed", default=0, type=click.IntRange(0), help="Seed of the bootstrap.")
@json_option
def command(
    dataset: Dataset,
    layout: SignalLayout,
    checkpoints: tuple[str, ...],
    output_directory: Path,
    intervals_path: Path | None,
    rollouts_path: Path | None,
    executed: tuple[int, int] | None,
    ensemble: int,
    window: int,
    clone_spec_path: Path | None,
    cameras: dict[str, str],
    seed: int,
    as_json: bool,
) -> None:
    """Rank checkpoints by Critical Interval MSE on held-out demonstrations.

    Each checkpoint is [NAME=]FILE: saved predictions (.npz or .h5, one array of
    (frames, chunk, action) under each episode's name), or a spec (.yaml) whose policy is queried.
    """

    def query_policy(name: str, spec: Spec, policy_spec: PolicySpec) -> Iterator[np.ndarray]:
        from sim_bridge.policy_predictions import predict_dataset  # slow to import

        return predict_dataset(name, spec, policy_spec, dataset, layout, cameras)

    paths = parse_checkpoint_arguments(checkpoints)
    execution = ChunkExecution(ensemble, window, executed)
    success_rates = read_success_rates(rollouts_path, paths) if rollouts_path else None
    file_types = {"rank.html": PAGE, "rank.json": RANK_RESULT}
    create_output_directory(output_directory, dataset, file_types)
    if intervals_path:
        critical_masks = read_intervals(intervals_path, dataset)
    else:
        with show_busy_indicator("Finding critical intervals"):
            critical_masks = detect_critical_frames(dataset, layout)
    with create_progress_bar() as progress:
        task_id = progress.add_task("Scoring checkpoints", total=len(paths) * len(dataset.episodes))
        predictions = load_checkpoints(
            paths,
            dataset,
            query_policy,
            clone_spec_path,
            on_progress=lambda count: progress.advance(task_id, count),
        )
        rng = np.random.default_rng(seed)
        ranking = rank_checkpoints(
            dataset, layout, predictions, critical_masks, rng, execution, success_rates
        )
    ranking_json = format_json(ranking)
    write_own_file(output_directory / "rank.json", ranking_json, RANK_RESULT)
    page_path = rank_page.build_rank_page(ranking).write(output_directory / "rank.html")
    if as_json:
        click.echo(ranking_json)
    else:
        _print_ranking(ranking, page_path)


def _print_ranking(ranking: CheckpointRanking, page_path: Path) -> None:
    console.print(rank_page.format_summary(ranking))
    has_rollouts = bool(ranking.correlations)
    table = Table("Rank", "Checkpoint", "CI-MSE (95% interval)", "Plain MSE", "Could be", box=None)
    if has_rollouts:
        table.add_column("Success")
    for column in table.columns:
        column.overflow = "fold"
    for checkpoint in ranking.checkpoints:
        table.add_row(
            str(checkpoint.rank),
            checkpoint.name,
            rank_page.format_estimate(checkpoint.ci_mse),
            f"{checkpoint.mse.value:.2e}",
            rank_page.format_possible_ranks(checkpoint),
            *([rank_page.format_success_rate(checkpoint)] if has_rollouts else []),
        )
    console.print(table)
    for line in (*rank_page.describe_ties(ranking), *rank_page.describe_correlations(ranking)):
        console.print(line)
    console.print(rank_page.describe_inputs(ranking))
    console.print(f"Wrote {page_path} and {page_path.with_suffix('.json')}.")
    if len(ranking.checkpoints) > 1:
        console.print(
            "A ranking certifies nothing. To certify a checkpoint, run `robogate select` with "
            f"--ranking {shlex.quote(str(page_path.parent))}"
        )
