"""The joint test of all criteria, on certify trials in proposal order."""

import math
from collections.abc import Sequence

from robogate_ros.domain.space import ConditionSpace
from robogate_ros.domain.trial import Trial
from robogate_ros.domain.verdict import CriterionStatus
from robogate_ros.gate.criteria import Criterion, Grade
from robogate_ros.gate.rate_test import RateTest


class Gate:
    """One `RateTest` for each criterion.

    Args:
        space: The condition space.
        criteria: The criteria, with the success rate first.
        confidence: 1 - alpha, where alpha bounds the probability of a false pass, and that of a
            false fail.
        error_fraction: This gate's fraction of a selection's probability of a false pass. The
            gates are independent, so each passes at confidence ** error_fraction (Sidak).

    Attributes:
        status: The joint status of the criteria.
        trial_count: The number of trials that were counted.
        spare_trial_count: The number of the latest ones that found it decided, and left it so.
    """

    def __init__(
        self,
        space: ConditionSpace,
        criteria: Sequence[Criterion],
        confidence: float,
        error_fraction: float = 1.0,
    ) -> None:
        self.space = space
        alpha_pass, alpha_fail = 1 - confidence**error_fraction, (1 - confidence) / len(criteria)
        # A pass needs every criterion, so each may use all of alpha (intersection-union test).
        # A fail needs only one, so alpha is divided among them (Bonferroni).
        self.tests = [RateTest(criterion, alpha_pass, alpha_fail) for criterion in criteria]
        self.trial_count = self.spare_trial_count = 0
        self.status: CriterionStatus = "undecided"

    def add_trial(self, trial: Trial) -> None:
        """Count the ended certify `trial` for each criterion that applies to it."""
        self.trial_count += 1
        # A trial that was set up otherwise than drawn is no evidence about the draw.
        is_as_drawn = self.space.is_within_setup_tolerance(trial)
        for test in self.tests:
            if self._is_applicable(test.criterion, trial):
                grade = test.criterion.grade_trial(trial) if is_as_drawn else Grade.UNKNOWN
                if grade:
                    test.add_grade(grade)
        previous_status, statuses = self.status, {test.status for test in self.tests}
        self.status = (
            "fail" if "fail" in statuses else "pass" if statuses == {"pass"} else "undecided"
        )
        is_spare = self.status == previous_status != "undecided"
        self.spare_trial_count = self.spare_trial_count + 1 if is_spare else 0

    @property
    def next_part(self) -> str | None:
        """The part to draw from. None, the whole range, is first: its draws count for parts too."""
        parts = [test.criterion.part for test in self.tests if test.status == "undecided"]
        return None if None in parts or not parts else parts[0]

    def estimate_remaining_trials(self) -> int | None:
        """Return the likely number of trials to a decision, or None if none is expected."""
        predictions = [(test.criterion.part, *test.predict_final_status()) for test in self.tests]
        if counts_to_fail := [count for _, status, count in predictions if status == "fail"]:
            return min(counts_to_fail)
        if any(status == "undecided" for _, status, _ in predictions):
            return None
        whole_range_count = max(count for part, _, count in predictions if part is None)
        return whole_range_count + sum(count for part, _, count in predictions if part is not None)

    def compute_min_budget(self) -> float:
        """Return the fewest further trials that could pass, or infinity if none could."""
        shared_count, dedicated_count = 0.0, 0.0
        for test in self.tests:
            if test.status == "pass":
                continue
            min_count = test.compute_min_trials_to_pass() or math.inf
            if self.space.has_zero_measure(test.criterion.region):
                dedicated_count += min_count  # No whole-range draw falls in this part.
            else:
                shared_count = max(shared_count, min_count)
        return shared_count + dedicated_count

    def _is_applicable(self, criterion: Criterion, trial: Trial) -> bool:
        if trial.part is not None or criterion.part is None:
            return trial.part == criterion.part
        matrix = self.space.to_matrix([trial.conditions])
        return bool(self.space.is_in_region(matrix, criterion.region)[0])
