"""Robust one-sided outlier scores, which need no labels."""

import numpy as np

OUTLIER_SIGMAS = 5.0  # robust standard deviations above the inliers that give a score of 1
MAD_TO_SIGMA = 1.4826  # for a normal distribution
MIN_INLIER_FRACTION = 0.55  # of a task's episodes, which must be free of a given defect


def score_outliers(values: np.ndarray, min_sigma: float) -> np.ndarray:
    """Score how far each value lies above the inliers.

    Defects only increase a value. The inlier set therefore starts as the lower half, and grows by
    the values within three robust standard deviations of its median. A tight cluster of defects
    cannot mask itself.

    Args:
        values: (N,) one measurement per episode. NaN is unknown, and scores 0.
        min_sigma: The lower bound of the robust standard deviation, in the units of `values`.

    Returns:
        (N,) distances above the inliers' median, in units of `OUTLIER_SIGMAS` standard deviations.
    """
    sorted_values = np.sort(values[np.isfinite(values)])
    if not len(sorted_values):
        return np.zeros(len(values))
    inlier_count, next_count = 0, len(sorted_values) // 2 + 1
    # The overall median is always an inlier, even if a tight cluster lies below it.
    overall_median = sorted_values[next_count - 1]
    while next_count > inlier_count:
        inlier_count = next_count
        centre = np.median(sorted_values[:inlier_count])
        deviations = np.abs(sorted_values[:inlier_count] - centre)
        mad_sigma = MAD_TO_SIGMA * float(np.median(deviations))
        sigma = max(mad_sigma, min_sigma, (overall_median - centre) / 2)
        next_count = int(np.searchsorted(sorted_values, centre + 3 * sigma, side="right"))
    scores = np.maximum(values - centre, 0) / (OUTLIER_SIGMAS * sigma)
    return np.nan_to_num(scores)


def score_magnitude_outliers(magnitudes: np.ndarray, min_sigma: float) -> np.ndarray:
    """Apply `score_outliers` to a right-skewed measurement.

    Args:
        magnitudes: (N,) values. A score of 1 needs at least three times the typical value.
        min_sigma: The lower bound of the robust standard deviation, in the same units.
    """
    return score_outliers(magnitudes, max(min_sigma, 0.4 * estimate_typical_value(magnitudes)))


def estimate_typical_value(values: np.ndarray) -> float:
    """Return the 30th percentile of `values`: an inlier even if nearly half are outliers."""
    return float(np.nanquantile(values, 0.3))
