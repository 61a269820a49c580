"""A cluster bootstrap. An episode's frames are correlated, so whole episodes are resampled."""

import math

import numpy as np
from scipy import special

RESAMPLE_COUNT = 2000
MIN_SAMPLE_SIZE = 5  # below this, the bootstrap distribution is uninformative


def draw_resample_weights(sample_size: int, rng: np.random.Generator) -> np.ndarray:
    """Draw bootstrap resamples.

    Args:
        sample_size: The number of items to resample with replacement.
        rng: The random generator.

    Returns:
        (RESAMPLE_COUNT, sample_size) counts of each item in each resample.
    """
    row_offsets = sample_size * np.arange(RESAMPLE_COUNT)[:, None]
    draws = rng.integers(sample_size, size=(RESAMPLE_COUNT, sample_size)) + row_offsets
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)


def compute_resampled_medians(
    values: np.ndarray, episode_indices: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Compute the exact median of the pooled values in each resample.

    The sorted values are split into buckets. One matrix product finds the bucket that holds each
    median, and only that bucket is scanned.

    Args:
        values: (N,) per-frame values.
        episode_indices: (N,) the episode of each value.
        weights: (resamples, episodes) counts from `draw_resample_weights`.

    Returns:
        (resamples,) medians.
    """
    order = np.argsort(values)
    values, episode_indices = values[order], episode_indices[order]
    bucket_size = 2 * math.isqrt(len(values))
    bucket_counts = np.zeros((weights.shape[1], math.ceil(len(values) / bucket_size)))
    bucket_indices = np.arange(len(values)) // bucket_size
    np.add.at(bucket_counts, (episode_indices, bucket_indices), 1)
    resampled_counts = weights @ bucket_counts
    cumulative_counts = np.pad(resampled_counts.cumsum(axis=1), ((0, 0), (1, 0)))
    rows = np.arange(len(weights))

    def find_order_statistic(ranks: np.ndarray) -> np.ndarray:
        buckets = (cumulative_counts[:, 1:] < ranks[:, None]).sum(axis=1)
        indices = buckets[:, None] * bucket_size + np.arange(bucket_size)
        indices = np.minimum(indices, len(values) - 1)
        counts_in_bucket = weights[rows[:, None], episode_indices[indices]].cumsum(axis=1)
        counts = cumulative_counts[rows, buckets, None] + counts_in_bucket
        return values[indices[rows, (counts >= ranks[:, None]).argmax(axis=1)]]

    totals = cumulative_counts[:, -1]
    return (find_order_statistic((totals + 1) // 2) + find_order_statistic(totals // 2 + 1)) / 2


def compute_percentile_interval(
    resampled: np.ndarray, sample_size: int, confidence: float
) -> tuple[float, float] | None:
    """Compute a percentile confidence interval, widened for small samples.

    Args:
        resampled: The statistic in each resample.
        sample_size: The number of items that were resampled.
        confidence: The two-sided coverage, from 0 to 1.

    Returns:
        (lower, upper), or None with no resample or fewer than `MIN_SAMPLE_SIZE` items.
    """
    if sample_size < MIN_SAMPLE_SIZE or not len(resampled):
        return None
    tail = special.ndtr(-_widen_quantile(special.ndtri((1 + confidence) / 2), sample_size))
    lower, upper = np.quantile(resampled, [tail, 1 - tail])
    return float(lower), float(upper)


def compare_all_pairs(
    estimates: np.ndarray, resampled: np.ndarray, sample_size: int, confidence: float
) -> np.ndarray:
    """Test all pairwise differences, with control of the family-wise error rate.

    The critical value is a quantile of the maximum standardized error over all pairs.

    Args:
        estimates: (K,) the statistic of each checkpoint.
        resampled: (K, resamples) the same statistics, all on the same resamples.
        sample_size: The number of items that were resampled.
        confidence: The simultaneous confidence level, from 0 to 1.

    Returns:
        A (K, K) Boolean matrix, true at [i, j] if estimate i is significantly lower than j.
    """
    standard_errors = np.empty((len(estimates), len(estimates)))
    if sample_size < MIN_SAMPLE_SIZE:
        return np.zeros(standard_errors.shape, bool)
    max_statistics = np.zeros(resampled.shape[1])
    errors = resampled - estimates[:, None]
    for index, checkpoint_errors in enumerate(errors):
        differences = errors - checkpoint_errors
        variances = np.mean(differences**2, axis=1)
        standard_errors[index] = np.sqrt(variances) + np.finfo(float).tiny
        statistics = np.abs(differences) / standard_errors[index, :, None]
        max_statistics = np.maximum(max_statistics, statistics.max(axis=0))
    z = max(np.quantile(max_statistics, confidence), special.ndtri((1 + confidence) / 2))
    return estimates - estimates[:, None] > _widen_quantile(z, sample_size) * standard_errors


def _widen_quantile(z: float, sample_size: int) -> float:
    """Convert a normal quantile to Student's t, and correct the bootstrap's (n - 1) / n bias."""
    t_quantile = -special.stdtrit(sample_size - 1, special.ndtr(-z))
    return t_quantile * math.sqrt(sample_size / (sample_size - 1))
