"""Applies a person's label to a trial that has run, whatever its state."""

from collections.abc import Mapping

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.campaign.transitions import build_outcome_or_void_fields
from robogate_ros.domain.errors import Refused


def apply_label(
    campaign: Campaign,
    trial_id: int,
    success: bool | None,
    failure_mode: str | None,
    reason: str,
    measures: Mapping[str, float] | None = None,
) -> None:
    """Label a trial that awaits its outcome, or correct one that has an outcome.

    Args:
        campaign: A campaign that is open for writing.
        trial_id: The trial's id.
        success: The outcome, or None for void.
        failure_mode: How it failed, if known.
        reason: A note for a first label. A correction requires it.
        measures: Measures to add to the trial, as in `Campaign.record`.

    Raises:
        Refused: The trial is still pending, or a correction has no reason.
    """
    build_outcome_or_void_fields(success, failure_mode)  # refuses a mode without a failure
    trial = campaign.trial(trial_id)
    if trial.is_pending:
        raise Refused(f"trial {trial_id} has not been run; resume the campaign to run it")
    if not trial.awaits_label:
        campaign.correct(trial_id, success, reason, failure_mode, measures=measures)
    elif success is None:
        if measures:  # A measure over its limit is a violation in a void trial too.
            campaign.record(trial_id, measures=measures)
        campaign.void(trial_id, reason)
    else:
        campaign.record(trial_id, success, failure_mode, measures=measures, note=reason)
