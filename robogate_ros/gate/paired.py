"""The sequential test of two policies on pairs of trials.

A pair scores 1 when only the candidate succeeds, 0 when only the baseline does, and 1/2 on a tie.
The mean score is (1 + candidate's rate - baseline's rate) / 2, however the two are correlated.
"""

from typing import Literal

from robogate_ros.gate.confidence_sequence import PAIR_MIXTURE, LowerConfidenceSequence

ComparisonFinding = Literal["better", "worse", "no_worse", "undecided"]


class PairedTest:
    """Anytime-valid bounds on the difference between two success rates.

    Args:
        confidence: The probability with which each bound holds at all times.
        margin: The non-inferiority margin, as a difference in rate.

    Attributes:
        spare_pair_count: The number of the latest pairs that found a finding, and left it so.
    """

    def __init__(self, confidence: float, margin: float) -> None:
        self._margin = margin
        self.spare_pair_count = 0
        self._candidate_score = LowerConfidenceSequence(1 - confidence, PAIR_MIXTURE)
        self._baseline_score = LowerConfidenceSequence(1 - confidence, PAIR_MIXTURE)

    def add_pair(self, baseline: bool | None, candidate: bool | None) -> None:
        """Count whether `baseline` and `candidate` succeeded. None counts against either claim."""
        previous_finding = self.finding
        self._candidate_score.add_score((1 + (candidate is True) - (baseline is not False)) / 2)
        for claimed_difference in (0.0, -self._margin):  # "better" and "no worse"
            self._candidate_score.retract_if_contradicted((1 + claimed_difference) / 2)
        self._baseline_score.add_score((1 + (baseline is True) - (candidate is not False)) / 2)
        is_spare = self.finding == previous_finding != "undecided"
        self.spare_pair_count = self.spare_pair_count + 1 if is_spare else 0

    @property
    def bounds(self) -> tuple[float, float]:
        """The lower and upper bound on the candidate's success rate minus the baseline's."""
        return 2 * self._candidate_score.lower_bound - 1, 1 - 2 * self._baseline_score.lower_bound

    @property
    def finding(self) -> ComparisonFinding:
        lower, upper = self.bounds
        if upper <= 0:
            return "worse"
        if lower >= 0:
            return "better"
        return "no_worse" if lower >= -self._margin else "undecided"
