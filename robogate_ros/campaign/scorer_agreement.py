"""Decides from a campaign's labels whether the scorer is reliable at its cell."""

from collections import Counter

from robogate_ros.domain.task_section import TaskSection
from robogate_ros.domain.trial import HOOK_SOURCE, SCORER_SOURCE, Trial

# One wrong confident prediction is expected in a few hundred trials of a reliable scorer.
MIN_ERROR_COUNT = 2
# Of the failure rate that the gate allows. More errors than that could hide a failing policy.
MAX_ERROR_FRACTION = 1 / 4
MIN_DISAGREEMENT_COUNT = 5
MAX_DISAGREEMENT_RATE = 1 / 4


def has_scorer_prediction(task: TaskSection, trial: Trial) -> bool:
    """Return whether the scorer predicted the outcome of `trial`, so that a label can disagree.

    Of a `task` that is declared only by its stages, it reports a success for want of any rule.
    """
    has_rules = task.is_builtin or task.object is not None
    return trial.monitor_outcome == "failure" or (has_rules and trial.monitor_outcome == "success")


class ScorerAgreement:
    """Running counts of the scorer's predictions against the labels of the same trials.

    The scorer is unreliable while either its confident predictions are wrong too often among
    those that were checked, or all of its predictions are wrong too often among all trials. The
    second rate has the larger denominator because labels are mostly given where it has doubts.

    Args:
        required_success_rate: The gate's requirement, from 0 to 1.
    """

    def __init__(self, required_success_rate: float) -> None:
        self._max_error_rate = MAX_ERROR_FRACTION * (1 - required_success_rate)
        self._counts: Counter[str] = Counter()

    def count_trial(self, trial: Trial, increment: int) -> None:
        """Add the predicted `trial` if `increment` is 1, or remove it if that is -1."""
        self._counts["scored"] += increment
        if trial.outcome in (None, "void") or trial.source in (SCORER_SOURCE, HOOK_SOURCE):
            return
        is_wrong = trial.outcome != trial.monitor_outcome
        self._counts["disagreements"] += increment * is_wrong
        # A detector's decision clears `needs_label`, whatever the scorer's confidence was.
        if not trial.needs_label and not trial.detector_outcome:
            self._counts["checked"] += increment
            self._counts["errors"] += increment * is_wrong

    def describe_unreliability(self) -> str:
        """Return a sentence on why the scorer may not decide outcomes, or "" if it may."""
        counts = self._counts
        error_count, checked_count = counts["errors"], counts["checked"]
        if error_count >= MIN_ERROR_COUNT and error_count > self._max_error_rate * checked_count:
            return (
                f"The scorer does not decide at this cell: labels contradict {error_count} of the "
                f"{checked_count} confident predictions that they checked, and at most "
                f"{100 * self._max_error_rate:.2g}% may be wrong."
            )
        count, scored_count = counts["disagreements"], counts["scored"]
        if count >= MIN_DISAGREEMENT_COUNT and count > MAX_DISAGREEMENT_RATE * scored_count:
            return (
                f"The scorer does not decide at this cell: labels contradict {count} of its "
                f"{scored_count} predictions."
            )
        return ""
