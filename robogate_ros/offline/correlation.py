"""Spearman's rank correlation, vectorized over bootstrap resamples."""

import numpy as np


def compute_spearman(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Correlate the ranks of `x` and `y` along the last axis. NaN where either is constant."""
    # Slow to import, and needed only for an audit or with rollout results.
    from scipy.stats import rankdata

    x, y = (rankdata(values, axis=-1) - (values.shape[-1] + 1) / 2 for values in (x, y))
    variance_product = (x * x).sum(axis=-1) * (y * y).sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return (x * y).sum(axis=-1) / np.sqrt(variance_product)
