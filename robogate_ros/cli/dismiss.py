"""`robogate dismiss`."""

from pathlib import Path

import click

from robogate_ros.campaign.blind_errors import translate_trial_id
from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.experiment import Experiment
from robogate_ros.campaign.selection.selection import Selection
from robogate_ros.campaign.shared_violations import dismiss_shared_violation
from robogate_ros.cli.campaign_review import apply_review
from robogate_ros.cli.output import json_option


@click.command("dismiss")
@click.argument("directory", type=Path)
@click.argument("violation_id", type=int)
@click.option("--reason", required=True, help="What caused it, if not the policy.")
@click.option(
    "--trial",
    "is_trial",
    is_flag=True,
    help="The id is that of a trial in which the scorer inferred a collision.",
)
@json_option
def command(directory: Path, violation_id: int, reason: str, is_trial: bool, as_json: bool) -> None:
    """Dismiss a safety violation outside a trial, or a collision that the scorer inferred.

    `robogate status` lists each violation with its VIOLATION_ID. The violation and the reason stay
    in the store. A withdrawal of GO and a latched stop are cleared separately, at their cell.
    In a selection, it is dismissed for every checkpoint.
    """

    def store_dismissal(experiment: Experiment) -> None:
        if is_trial:
            campaign, campaign_trial_id = experiment.reveal(violation_id)
            with translate_trial_id(campaign_trial_id, violation_id):
                campaign.dismiss_collision(campaign_trial_id, reason)
        else:
            campaign = _get_listed_campaign(experiment)
            dismiss_shared_violation(experiment.campaigns, campaign, violation_id, reason)

    apply_review(directory, store_dismissal, as_json)


def _get_listed_campaign(experiment: Experiment) -> Campaign:
    """Return the campaign whose violations `robogate status` lists."""
    if isinstance(experiment, Selection):
        return experiment.get_campaign(experiment.result().checkpoints[0].policy)
    return experiment.campaigns[0]
