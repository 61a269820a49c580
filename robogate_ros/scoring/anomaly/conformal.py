"""Split conformal thresholds: a guaranteed false-alarm rate from finitely many good episodes."""

import math
from collections.abc import Sequence


def compute_min_calibration_count(rate: float) -> int:
    """Return the smallest number of calibration episodes that supports a false-alarm `rate`."""
    return math.ceil(1 / rate - 1 - 1e-9)


def compute_conformal_threshold(scores: Sequence[float], rate: float) -> float | None:
    """Return the ceil((n + 1)(1 - rate))-th smallest of n `scores`, or None if n is too small.

    A new episode that is exchangeable with the calibration episodes exceeds it with probability
    at most `rate`.
    """
    rank = math.ceil((len(scores) + 1) * (1 - rate) - 1e-9)
    return float(sorted(scores)[rank - 1]) if rank <= len(scores) else None
