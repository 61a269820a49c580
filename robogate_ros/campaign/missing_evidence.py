"""Explains the successes that count as unknown, and how to supply their evidence."""

from collections.abc import Sequence

from robogate_ros.campaign.trial_index import TrialIndex
from robogate_ros.domain.verdict import CriterionResult

_CRITERION_INPUTS = {
    "cycle_time": "a cycle time: record each success with measures={'cycle_time': SECONDS}",
    "termination_rate": 'a termination: pass `termination` to record, or publish "done"',
}


def describe_missing_evidence(trial_index: TrialIndex, results: Sequence[CriterionResult]) -> str:
    """Return sentences that each end in a space, or "" if no success lacks evidence.

    Args:
        trial_index: The campaign's trials.
        results: The results of the gate's criteria.
    """
    text = ""
    if trial_index.scorer_unreliability and trial_index.unlabelled_certify_ids:
        text += f"{trial_index.scorer_unreliability} Every trial needs a label. "
    if trial_ids := trial_index.unverified_ids:
        trial = trial_index[next(iter(trial_ids))]
        subject = "success counts" if len(trial_ids) == 1 else "successes count"
        if trial.has_moved is False:
            remedy = "Run the policy between the start of each trial and its label"
        else:
            remedy = (
                "Measure the limits throughout each trial, and add a value that you have with "
                "`robogate label --measure NAME=VALUE` or `correct(measures=...)`"
            )
        text += (
            f"{len(trial_ids)} {subject} as unknown; in trial {trial.id}, "
            f"{trial.missing_evidence}. {remedy}. "
        )
    for result in results:
        name = result.name.removeprefix("baseline_")
        count = trial_index.missing_input_counts[name]
        if count and result.status == "undecided":
            subject = "success lacks" if count == 1 else "successes lack"
            text += f"For {result.name}, {count} {subject} {_CRITERION_INPUTS[name]}. "
    return text
