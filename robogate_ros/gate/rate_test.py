"""The sequential test of one criterion."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

from robogate_ros.domain.requirement import MAX_TRIALS
from robogate_ros.domain.verdict import CriterionResult, CriterionStatus
from robogate_ros.gate.confidence_sequence import LowerConfidenceSequence
from robogate_ros.gate.criteria import Criterion, Grade

# The prior of a prediction: a quarter of the allowed failure rate, with the weight of ten trials.
_PRIOR_FAILURE_FRACTION = 0.25
_PRIOR_TRIAL_COUNT = 10


@dataclass(frozen=True)
class PassProgress:
    """How far a test has come towards a pass."""

    required_rate: float  # of good trials, among those that are drawn
    odds_ratios: tuple[float, ...]
    log_wealths: list[float]  # for each odds ratio, relative to the threshold
    counts: tuple[int, int]  # of good trials, and of all others


class RateTest:
    """Two lower confidence sequences: one on the rate of good trials, and one on that of bad ones.

    Args:
        criterion: The claim to test.
        alpha_pass: The maximum probability of ever passing a false claim.
        alpha_fail: The maximum probability of ever failing a true one.
    """

    def __init__(self, criterion: Criterion, alpha_pass: float, alpha_fail: float) -> None:
        self.criterion = criterion
        self._counts = dict.fromkeys(Grade, 0)
        fraction = criterion.alpha_fraction
        self._good_sequence = LowerConfidenceSequence(alpha_pass * fraction, criterion.mixture)
        self._bad_sequence = LowerConfidenceSequence(alpha_fail * fraction)
        # An excluded region counts as all bad towards a pass, and as all good towards a fail.
        self._sampled_probability = 1 - criterion.excluded_probability
        failure_threshold = criterion.failure_threshold
        if failure_threshold is None:
            failure_threshold = criterion.required_rate
        self._good_rate_to_pass = criterion.required_rate / self._sampled_probability
        self._bad_rate_to_fail = (1 - failure_threshold) / self._sampled_probability

    def add_grade(self, grade: Grade) -> None:
        """Count one trial with this `grade`. A pass ends if the good rate falls below the claim."""
        self._counts[grade] += 1
        self._good_sequence.add_score(grade is Grade.GOOD)
        self._good_sequence.retract_if_contradicted(self._good_rate_to_pass)
        self._bad_sequence.add_score(grade is Grade.BAD)

    @property
    def status(self) -> CriterionStatus:
        if self._bad_sequence.rejects_mean(self._bad_rate_to_fail):
            return "fail"
        return "pass" if self._good_sequence.rejects_mean(self._good_rate_to_pass) else "undecided"

    @property
    def estimate(self) -> float | None:
        """The rate of good trials among those with a known grade, or None if there are none."""
        good_count = self._counts[Grade.GOOD]
        known_count = good_count + self._counts[Grade.BAD]
        return self._sampled_probability * good_count / known_count if known_count else None

    @property
    def bounds(self) -> tuple[float, float]:
        """The lower and upper bound on the rate of good trials in the whole operating range."""
        return (
            self._sampled_probability * self._good_sequence.lower_bound,
            1 - self._sampled_probability * self._bad_sequence.lower_bound,
        )

    def get_result(self) -> CriterionResult:
        """Return the status, bounds and counts, as rates in the criterion's own sense."""
        criterion, estimate = self.criterion, self.estimate
        lower, upper = map(criterion.to_reported_rate, self.bounds)
        if criterion.sense == "at most":
            lower, upper = upper, lower
        return CriterionResult(
            name=criterion.name,
            requirement=criterion.requirement,
            status=self.status,
            sense=criterion.sense,
            threshold=round(criterion.to_reported_rate(criterion.required_rate), 12),
            estimate=None if estimate is None else criterion.to_reported_rate(estimate),
            lower=lower,
            upper=upper,
            unit="%",
            trials=sum(self._counts.values()),
            good=self._counts[Grade.GOOD],
            bad=self._counts[Grade.BAD],
            unknown=self._counts[Grade.UNKNOWN],
        )

    def get_progress(self) -> PassProgress:
        """Return the state of the test martingale towards a pass."""
        rate, good_count = self._good_rate_to_pass, self._counts[Grade.GOOD]
        log_wealths = self._good_sequence.compute_log_wealths(rate)
        counts = good_count, sum(self._counts.values()) - good_count
        return PassProgress(rate, tuple(self.criterion.mixture), log_wealths, counts)

    def would_pass(self, good_count: float, bad_count: float) -> bool:
        """Return whether `good_count` more good and `bad_count` more bad trials would pass."""
        return self._good_sequence.would_reject_mean(self._good_rate_to_pass, good_count, bad_count)

    def would_fail(self, good_count: float, bad_count: float) -> bool:
        """Return whether `good_count` more good and `bad_count` more bad trials would fail."""
        return self._bad_sequence.would_reject_mean(self._bad_rate_to_fail, bad_count, good_count)

    def compute_min_trials_to_pass(self) -> int | None:
        """Return the number of further good trials that would pass, or None if no budget would."""
        return self._good_sequence.count_ones_to_reject(self._good_rate_to_pass, MAX_TRIALS)

    def predict_final_status(self) -> tuple[CriterionStatus, int]:
        """Return the final status if the observed rates continue, and the trials until then."""
        if self.status != "undecided":
            return self.status, 0
        prior_rate = 1 - _PRIOR_FAILURE_FRACTION * (1 - self._good_rate_to_pass)
        total_count = sum(self._counts.values()) + _PRIOR_TRIAL_COUNT
        good_rate = (self._counts[Grade.GOOD] + _PRIOR_TRIAL_COUNT * prior_rate) / total_count
        bad_rate = 1 - good_rate - self._counts[Grade.UNKNOWN] / total_count
        if good_rate > self._good_rate_to_pass:
            count = _find_min_count(lambda n: self.would_pass(n * good_rate, n * (1 - good_rate)))
            return ("pass", count) if count else ("undecided", 0)
        count = _find_min_count(lambda n: self.would_fail(n * (1 - bad_rate), n * bad_rate))
        return ("fail", count) if count else ("undecided", 0)


def _find_min_count(is_sufficient: Callable[[int], bool]) -> int | None:
    """Return the smallest positive count that `is_sufficient`, or None if no budget is."""
    max_count = 64
    while not is_sufficient(max_count):
        if max_count > MAX_TRIALS:
            return None
        max_count *= 8
    return bisect_left(range(max_count), True, lo=1, key=is_sufficient)
