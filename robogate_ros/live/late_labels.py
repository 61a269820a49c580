"""Applies a `result` message to a trial that has ended: its first label, or a correction."""

from robogate_ros.campaign.campaign import Campaign
from robogate_ros.domain.trial import AUTOMATIC_SOURCES, SCORER_SOURCE
from robogate_ros.live.results import ResultMessage

OVERRIDE_REASON = "labelled after the monitor's call"
SETUP_REASON = "the set-up was corrected"


def store_late_label(campaign: Campaign, trial_id: int, result: ResultMessage) -> None:
    """Store `result`, unless it repeats a person's label.

    Args:
        campaign: The campaign of the trial.
        trial_id: The trial's id in `campaign`.
        result: A success, a failure or a void. One that agrees with an automatic outcome
            confirms it.

    Raises:
        Refused: It changes an outcome that a person or the cell gave, and has no reason.
    """
    trial = campaign.trial(trial_id)
    if trial.awaits_label and result.success is None:
        campaign.void(trial_id, result.reason, achieved=result.achieved)
    elif trial.awaits_label:
        campaign.record(
            trial_id,
            result.success,
            result.failure_mode,
            achieved=result.achieved,
            termination=result.termination,
            source=result.source,
            note=result.reason,
        )
    elif trial.source in AUTOMATIC_SOURCES or not result.is_stored_in(trial):
        # A reason would also dismiss an inferred collision, so there it must be the person's own.
        is_provisional = trial.source == SCORER_SOURCE or trial.needs_review
        has_default_reason = is_provisional and not trial.has_inferred_collision
        campaign.correct(
            trial_id,
            result.success,
            result.reason or (OVERRIDE_REASON if has_default_reason else ""),
            result.failure_mode,
            achieved=result.achieved,
            termination=result.termination,
            source=result.source,
        )


def store_late_setup(campaign: Campaign, trial_id: int, result: ResultMessage) -> None:
    """Store the achieved values of `result` in the ended trial `trial_id` of `campaign`.

    Its outcome keeps its source: whoever corrects a set-up has not checked the outcome.
    """
    trial = campaign.trial(trial_id)
    if trial.awaits_label:
        campaign.record(trial_id, achieved=result.achieved)
    elif not result.achieved.items() <= trial.actual_conditions.items():
        success = None if trial.outcome == "void" else trial.outcome == "success"
        reason = result.reason or SETUP_REASON
        campaign.correct(trial_id, success, reason, achieved=result.achieved, source=trial.source)
