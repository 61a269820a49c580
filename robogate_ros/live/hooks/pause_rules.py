"""The stored facts that pause an unattended cell: safety violations and consecutive failures.

They are derived from the store, so a kill between a trial and its pause loses nothing.
"""

from collections.abc import Collection

from robogate_ros.domain.trial import HOOK_SOURCE, Trial
from robogate_ros.live.dismissal import list_undismissed_violations
from robogate_ros.live.trial_loop_view import TrialLoopView

# Exploration seeks conditions under which about half of the trials fail, so a failure outside the
# operating range is weaker evidence of a broken cell.
OUTSIDE_FAILURES_PER_FAILURE = 3


def find_new_violations(machine: TrialLoopView, known_keys: Collection[str]) -> dict[str, str]:
    """Describe each safety violation or inferred collision whose key is not in `known_keys`.

    Args:
        machine: The trial loop.
        known_keys: Keys from earlier results of this function.

    Returns:
        A text for display, by a key that does not change when a person confirms the violation.
    """
    known_keys = set(known_keys)
    texts = {
        f"violation {violation.id}": f"a safety violation outside a trial: {violation.text}"
        for violation in list_undismissed_violations(machine.experiment)
    }
    for trial_id in machine.experiment.trial_ids:
        campaign, local_id = machine.experiment.reveal(trial_id)
        trial = campaign.trial(local_id)
        if trial.has_safety_violation:
            cause = trial.final_breaches[0].text if trial.final_breaches else trial.failure_mode
            texts[f"trial {trial_id}"] = f"trial {trial_id} has a safety violation: {cause}"
        elif trial.has_suspected_violation:
            assessment = machine.get_assessment(trial_id)
            cause = (assessment and assessment.cause) or trial.monitor_failure_mode
            cause = trial.breaches[0].text if trial.breaches else cause
            texts[f"trial {trial_id}"] = (
                f"the scorer infers a collision in trial {trial_id}: {cause}"
            )
    return {key: text for key, text in texts.items() if key not in known_keys}


def describe_consecutive_failures(machine: TrialLoopView, after_id: int, max_count: int) -> str:
    """Return why the latest trials pause the cell, or "" if they do not.

    Args:
        machine: The trial loop.
        after_id: Only trials with a higher id count.
        max_count: The number of consecutive failures that pauses the cell.
    """
    weight, failed_ids = 0, []
    for trial_id in reversed(machine.experiment.trial_ids):
        trial = machine.get_trial(trial_id)
        if trial.is_pending or trial.state == "skipped":
            continue
        if trial_id <= after_id or not _has_failed(machine, trial):
            break
        failed_ids.append(trial_id)
        weight += 1 if _is_expected_failure(machine, trial) else OUTSIDE_FAILURES_PER_FAILURE
        if weight >= max_count * OUTSIDE_FAILURES_PER_FAILURE:
            return (
                f"{len(failed_ids)} trials in a row failed or had no result, "
                f"from trial {failed_ids[-1]} to trial {failed_ids[0]}"
            )
    return ""


def _has_failed(machine: TrialLoopView, trial: Trial) -> bool:
    """An unknown outcome counts too, unless only its label is missing."""
    if not trial.awaits_label:
        return not trial.success
    if machine.spec.success_detector:  # It should have answered.
        return True
    # A guess that the scorer doubts must not stop a cell whose trials are labelled later.
    assessment = machine.get_assessment(trial.id)
    if assessment is None:
        return False
    is_confident_failure = assessment.outcome == "failure" and not assessment.needs_label
    return is_confident_failure or assessment.outcome == "void" or assessment.has_moved is False


def _is_expected_failure(machine: TrialLoopView, trial: Trial) -> bool:
    if trial.purpose != "explore" or trial.outcome != "failure" or trial.source == HOOK_SOURCE:
        return False
    space = machine.spec.space
    return not space.is_in_operating_range(space.to_matrix([trial.actual_conditions]))[0]
