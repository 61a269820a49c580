"""Drift detectors for a deployed policy, with an exact mean run length between false alarms.

Each is Page's CUSUM on a stream of good and bad cycles. The log-likelihood ratios are rounded to
integers, which makes the statistic a finite Markov chain (Brook and Evans, 1972), and the threshold
is the lowest whose mean time to absorption is long enough. That is well below the textbook bound,
ln(mean run length), so the detector alarms sooner.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import solve_banded
from scipy.special import betaincinv

from robogate_ros.domain.errors import BadInput

DEFAULT_MEAN_RUN_LENGTH = 5000  # cycles
MAX_MEAN_RUN_LENGTH = 10**8
MIN_REFERENCE_SIZE = 12

# The increases in the odds of a bad cycle to which the detectors are tuned.
WARNING_ODDS_RATIO = 8.0
WITHDRAWAL_ODDS_RATIO = 3.0
# Periodic failures, as from one bad nest of a tray, alarm only from about halfway to that ratio.
# A slow detector closes most of that gap, and one with no reference drift closes the rest.
SLOW_ODDS_RATIO = 1.3
_FALSE_ALARM_FRACTIONS = {WITHDRAWAL_ODDS_RATIO: 0.9, SLOW_ODDS_RATIO: 0.05, 1.0: 0.05}

# Below this rate the chain would have too many states, and the first bad cycles alarm anyway.
_MIN_TUNING_RATE = 1e-3
_UNITS_PER_LARGER_STEP = 24
_UNITS_PER_CYCLE = 10**4  # of the detector of any excess, which resolves rates to 0.01%


@dataclass(frozen=True)
class CusumDesign:
    """The integer parameters of a CUSUM.

    Attributes:
        increment: Added to the level after a bad cycle.
        decrement: Subtracted from it after a good cycle, down to 0.
        threshold: The level at which the alarm starts.
    """

    increment: int
    decrement: int
    threshold: int

    def compute_mean_run_length(self, bad_rate: float) -> float:
        """Return the mean cycles from level 0 to the alarm, for i.i.d. cycles at `bad_rate`."""
        increment, decrement, state_count = self.increment, self.decrement, self.threshold
        # The bands of I - P, where P is the transition matrix of the levels below the threshold.
        bands = np.zeros((increment + decrement + 1, state_count))
        bands[increment] = 1.0
        bands[0, increment:] -= bad_rate
        levels = np.arange(state_count)
        lowered_levels = np.maximum(levels - decrement, 0)
        bands[increment + levels - lowered_levels, lowered_levels] -= 1.0 - bad_rate
        return float(solve_banded((decrement, increment), bands, np.ones(state_count))[0])


@lru_cache(maxsize=64)
def design_cusum(bad_rate: float, odds_ratio: float, mean_run: float) -> CusumDesign:
    """Return the design with the lowest threshold that keeps the mean run length.

    Args:
        bad_rate: The highest rate of bad cycles that is acceptable, from 0 to below 1.
        odds_ratio: The increase in their odds to detect fastest. 1 detects any increase.
        mean_run: The minimum mean number of cycles to a false alarm.
    """
    if not 1 <= mean_run <= MAX_MEAN_RUN_LENGTH:
        raise BadInput(
            f"The mean run between false alarms must be from 1 to {MAX_MEAN_RUN_LENGTH:,} cycles, "
            f"not {mean_run:g}."
        )
    if not 0 <= bad_rate < 1:
        raise BadInput(f"A rate of bad cycles must be from 0 to below 1, not {bad_rate:g}.")
    if bad_rate * mean_run <= 1:
        return CusumDesign(1, 1, 1)
    if odds_ratio == 1:
        return _design_excess_cusum(bad_rate, mean_run)
    good_step = math.log1p(max(bad_rate, _MIN_TUNING_RATE) * (odds_ratio - 1))
    bad_step = math.log(odds_ratio) - good_step
    smaller_step, larger_step = sorted((bad_step, good_step))
    unit = smaller_step / math.ceil(_UNITS_PER_LARGER_STEP * smaller_step / larger_step)
    increment, decrement = round(bad_step / unit), round(good_step / unit)

    def is_sufficient(threshold: int) -> bool:
        design = CusumDesign(increment, decrement, threshold)
        return design.compute_mean_run_length(bad_rate) >= mean_run

    max_threshold = increment
    while not is_sufficient(max_threshold):
        max_threshold += max(increment, decrement)
    threshold = 1 + bisect_left(range(1, max_threshold), True, key=is_sufficient)
    return CusumDesign(increment, decrement, threshold)


def _design_excess_cusum(bad_rate: float, mean_run: float) -> CusumDesign:
    """Design the CUSUM of X = bad - p, which reaches its threshold at any long-run rate over p.

    That needs no independence, so it holds for periodic failures too. For independent cycles at a
    rate of at most p, E[X] <= 0 and E[X^2] <= v = p max(p, 1 - p), so W^2 - n v is a
    supermartingale for the level W. A threshold h therefore has a mean run length of at least
    h^2 / v. p is `bad_rate`, rounded up to a whole unit.
    """
    decrement = math.ceil(bad_rate * _UNITS_PER_CYCLE - 1e-6)
    increment = _UNITS_PER_CYCLE - decrement
    threshold = math.ceil(math.sqrt(mean_run * decrement * max(increment, decrement)))
    unit = math.gcd(increment, decrement)
    return CusumDesign(increment // unit, decrement // unit, -(-threshold // unit))


class RateDetector:
    """Alarms when the rate of bad cycles exceeds `bad_rate`.

    The alarm stays active until good cycles bring the level back to 0, so one lasting change is one
    alarm. `level` and `is_alarmed` are the whole state. The arguments are those of `design_cusum`.
    """

    def __init__(
        self, bad_rate: float, odds_ratio: float, mean_run: float = DEFAULT_MEAN_RUN_LENGTH
    ) -> None:
        self.bad_rate = bad_rate
        self.design = design_cusum(bad_rate, odds_ratio, mean_run)
        self.level = 0
        self.is_alarmed = False

    def update_level(self, is_bad: bool) -> bool:
        """Add one cycle, which `is_bad` or good, and return whether the alarm is active."""
        step = self.design.increment if is_bad else -self.design.decrement
        self.level = min(max(self.level + step, 0), self.design.threshold)
        if self.level in (0, self.design.threshold):
            self.is_alarmed = self.level > 0
        return self.is_alarmed

    @property
    def progress(self) -> float:
        """The level as a fraction of the threshold, from 0 to 1."""
        return self.level / self.design.threshold


def estimate_baseline_rate(success_count: int, trial_count: int) -> float:
    """Estimate a rate from `success_count` of `trial_count` by Laplace's rule, so never as 1."""
    return (success_count + 1) / (trial_count + 2)


def create_degradation_detector(
    baseline_rate: float, mean_run: float = DEFAULT_MEAN_RUN_LENGTH
) -> RateDetector:
    """Return a detector of a fall in the success rate. Its bad cycles are the failures.

    Args:
        baseline_rate: The success rate at certification.
        mean_run: The minimum mean number of cycles to a false alarm.
    """
    return RateDetector(1.0 - baseline_rate, WARNING_ODDS_RATIO, mean_run)


def create_requirement_detectors(
    allowed_rate: float, mean_run: float = DEFAULT_MEAN_RUN_LENGTH
) -> tuple[RateDetector, ...]:
    """Return the detectors of a large, of a small and of any excess of bad cycles.

    Args:
        allowed_rate: The highest rate of bad cycles that the requirement allows.
        mean_run: The minimum mean number of cycles to a false alarm from any of them.
    """
    return tuple(
        RateDetector(allowed_rate, odds_ratio, min(mean_run / fraction, MAX_MEAN_RUN_LENGTH))
        for odds_ratio, fraction in _FALSE_ALARM_FRACTIONS.items()
    )


class MarginDetector(RateDetector):
    """A distribution-free detector of a measure that drifts from its values at certification.

    A cycle is bad if it lies beyond the reference's worst quartile. The true probability beyond the
    k-th worst of n values follows Beta(k, n - k + 1), and the design uses its 95th percentile, so
    the mean run length holds for 95% of reference samples.

    Args:
        reference: The measure's values at certification, at least `MIN_REFERENCE_SIZE`.
        higher_is_better: Whether low values are the bad ones.
        mean_run: The minimum mean number of cycles to a false alarm.
    """

    def __init__(
        self,
        reference: Sequence[float],
        *,
        higher_is_better: bool,
        mean_run: float = DEFAULT_MEAN_RUN_LENGTH,
    ) -> None:
        if len(reference) < MIN_REFERENCE_SIZE:
            raise BadInput(
                f"Watching a margin needs {MIN_REFERENCE_SIZE} reference values, "
                f"not {len(reference)}."
            )
        self._sign = 1.0 if higher_is_better else -1.0
        sorted_values = sorted(self._sign * value for value in reference)
        rank = len(sorted_values) // 4
        self.quartile = self._sign * sorted_values[rank - 1]
        bad_rate = float(betaincinv(rank, len(sorted_values) - rank + 1, 0.95))
        super().__init__(bad_rate, WARNING_ODDS_RATIO, mean_run)

    def is_beyond_quartile(self, value: float) -> bool:
        """Return whether `value` is a bad cycle, for `update_level`. NaN is bad."""
        return not self._sign * value >= self._sign * self.quartile
