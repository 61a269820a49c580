"""`robogate audit`: detect defective demonstrations before training on them."""

import json
from pathlib import Path

import click
import numpy as np
from rich.table import Table

from robogate_ros.cli.dataset_options import add_dataset_options, build_output_option
from robogate_ros.cli.output import console, create_progress_bar, format_json, json_option
from robogate_ros.offline.audit import DEFAULT_SCORER, AuditResult, audit_dataset
from robogate_ros.offline.output_directory import create_output_directory
from robogate_ros.offline.signals.layout import SignalLayout
from robogate_ros.recordings.demonstrations.dataset import Dataset
from robogate_ros.report import audit_page
from robogate_ros.system.file_types import AUDIT_RESULT, KEEP_LIST, PAGE
from robogate_ros.system.owned_files import delete_own_file, write_own_file

MAX_PRINTED_ROWS = 20
_OUTPUT_TYPES = {"keep.json": KEEP_LIST, "audit.json": AUDIT_RESULT, "audit.html": PAGE}


@click.command()
@add_dataset_options
@build_output_option("audit", "keep.json, audit.html and audit.json")
@click.option(
    "--keep-share",
    "keep_fraction",
    type=click.FloatRange(0, 1, min_open=True),
    help="Fraction of each task to keep, best first.  [default: all without a finding]",
)
@click.option(
    "--one-task",
    "single_task",
    is_flag=True,
    help="Compare all episodes, ignoring their task descriptions.",
)
@click.option("--seed", default=0, type=click.IntRange(0), help="Seed of the isolation forest.")
@json_option
def command(
    dataset: Dataset,
    layout: SignalLayout,
    output_directory: Path,
    keep_fraction: float | None,
    single_task: bool,
    seed: int,
    as_json: bool,
) -> None:
    """Report each demonstration's defects and their times, and list the episodes to keep.

    DATASET is a LeRobot directory, a robomimic-style HDF5 file, or a directory of bags. It is
    never modified.
    """
    create_output_directory(output_directory, dataset, _OUTPUT_TYPES)
    with create_progress_bar() as progress:
        task_id = progress.add_task(
            "Scoring episodes, full and truncated", total=2 * len(dataset.episodes)
        )
        audit = audit_dataset(
            dataset,
            layout,
            np.random.default_rng(seed),
            keep_fraction,
            single_task,
            on_progress=lambda count: progress.advance(task_id, count),
        )
    audit_json = format_json(audit)
    # keep.json is recognized by the audit.json beside it, so the two must never disagree.
    keep_path = output_directory / "keep.json"
    delete_own_file(keep_path, KEEP_LIST)
    write_own_file(output_directory / "audit.json", audit_json, AUDIT_RESULT)
    write_own_file(keep_path, json.dumps(audit.keep_list) + "\n", KEEP_LIST)
    audit_page.build_audit_page(audit).write(output_directory / "audit.html")
    if as_json:
        click.echo(audit_json)
    else:
        _print_audit(audit, output_directory)


def _print_audit(audit: AuditResult, output_directory: Path) -> None:
    console.print(audit_page.format_summary(audit))
    if flagged_episodes := audit_page.list_flagged_episodes(audit):
        table = Table("Episode", "Score", "Finding", box=None)
        table.columns[0].overflow = "fold"
        for episode in flagged_episodes[:MAX_PRINTED_ROWS]:
            score = f"{episode.scores[DEFAULT_SCORER]:.1f}"
            table.add_row(episode.name, score, audit_page.format_findings(episode))
        console.print(table)
        if len(flagged_episodes) > MAX_PRINTED_ROWS:
            console.print(f" ... and {len(flagged_episodes) - MAX_PRINTED_ROWS:,} more.")
    scorer_table = Table(*audit_page.SCORER_HEADERS, box=None)
    for row in audit_page.format_scorer_rows(audit):
        scorer_table.add_row(*row)
    console.print("\nRank correlations:", scorer_table)
    signals = "; ".join(f"{role} {source}" for role, source in audit.signals.items())
    console.print(f"\nRead as: {signals}")
    console.print("Cannot reveal:", *audit.cannot_reveal, sep="\n  ")
    console.print(
        f"\nWrote {output_directory / 'keep.json'} with {len(audit.keep_list):,} of "
        f"{len(audit.episodes):,} episodes, and audit.html and audit.json beside it."
    )
