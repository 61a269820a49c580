"""The stopping rule of exploration: whether more trials would still move the boundary."""

import numpy as np

BOUNDARY_PROBABILITY = (
    0.5  # The boundary is the level set of the success probability at this value.
)
# Fewer trials can easily miss a failure region that covers 5% of the explored range.
_MIN_TRIALS = 60


def estimate_misclassified_fraction(probabilities: np.ndarray, weights: np.ndarray) -> float:
    """Return the posterior expected fraction of points on the wrong side of the boundary.

    Args:
        probabilities: (particles, points) success probabilities.
        weights: (particles,) normalized weights.
    """
    p_success_side = weights @ (probabilities > BOUNDARY_PROBABILITY)
    p_misclassified = np.minimum(p_success_side, 1 - p_success_side)
    return float(p_misclassified.clip(0).mean())


def has_converged(misclassified_fraction: float, trial_count: int, tolerance: float) -> bool:
    """Return whether the boundary estimate has converged.

    Args:
        misclassified_fraction: The result of `estimate_misclassified_fraction`.
        trial_count: Number of trials with a known outcome.
        tolerance: Maximum `misclassified_fraction` of a converged estimate.
    """
    return trial_count >= _MIN_TRIALS and misclassified_fraction <= tolerance
