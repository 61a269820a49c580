"""`robogate label`."""

from pathlib import Path

import click

from robogate_ros.campaign.blind_errors import translate_trial_id
from robogate_ros.campaign.experiment import Experiment
from robogate_ros.campaign.labels import apply_label
from robogate_ros.cli.campaign_review import apply_review
from robogate_ros.cli.output import json_option
from robogate_ros.domain.trial import BUILTIN_FAILURE_MODES


@click.command("label")
@click.argument("directory", type=Path)
@click.argument("trial_id", type=int)
@click.argument("outcome", type=click.Choice(["success", "failure", "void"]))
@click.option(
    "--mode",
    "failure_mode",
    help=f"How it failed: {', '.join(BUILTIN_FAILURE_MODES)}, or a mode that the task defines.",
)
@click.option(
    "--reason",
    default="",
    help="Needed to change an outcome that is already known, or to deny an inferred collision.",
)
@click.option(
    "--measure",
    "assignments",
    multiple=True,
    metavar="NAME=NUMBER",
    help="A measure of the trial, as in peak_force=12 (N).",
)
@json_option
def command(
    directory: Path,
    trial_id: int,
    outcome: str,
    failure_mode: str | None,
    reason: str,
    assignments: tuple[str, ...],
    as_json: bool,
) -> None:
    """Label a trial that awaits its outcome, or correct one that has ended. An agent may run.

    In a selection, TRIAL_ID is the id that its operator sees.
    """
    success = None if outcome == "void" else outcome == "success"
    measures = _parse_measures(assignments) if assignments else None

    def store_label(experiment: Experiment) -> None:
        campaign, campaign_trial_id = experiment.reveal(trial_id)
        with translate_trial_id(campaign_trial_id, trial_id):
            apply_label(campaign, campaign_trial_id, success, failure_mode, reason, measures)

    apply_review(directory, store_label, as_json)


def _parse_measures(assignments: tuple[str, ...]) -> dict[str, float]:
    from robogate_ros.cli.cell_options import parse_assignments  # slow to import

    return {name: click.FLOAT(text) for name, text in parse_assignments(assignments).items()}
