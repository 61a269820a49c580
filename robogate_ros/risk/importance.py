"""Global sensitivity analysis: the conditions, and pairs of them, that affect success."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from robogate_ros.risk.inference.sampling import sample_evaluation_points
from robogate_ros.risk.model import RiskModel

_SAMPLE_COUNT = 768
_MAX_PAIRED_CONDITIONS = 5  # Only the most important conditions are tested for interactions.
_MIN_INTERACTION_INDEX = 0.02


@dataclass(frozen=True)
class SobolIndex:
    """The importance of one condition or one pair. The field names are JSON keys.

    Attributes:
        conditions: The name of each condition.
        share: Fraction of the success probability's variance over the explored range.
    """

    conditions: tuple[str, ...]
    share: float


def compute_sobol_indices(model: RiskModel) -> tuple[list[SobolIndex], list[SobolIndex]]:
    """Estimate the sensitivity of the predictions of `model` by Monte Carlo.

    Returns:
        The total Sobol indices (Jansen 1999) and the total interaction indices (Liu and Owen 2006),
        each in descending order.
    """
    names = model.space.names
    if model.prior is None and len(np.unique(model.successes)) < 2:
        return [SobolIndex((name,), 0.0) for name in names], []
    base, alternative = np.split(sample_evaluation_points(model.space, 2 * _SAMPLE_COUNT), 2)

    def predict_resampled(*columns: int) -> np.ndarray:
        is_resampled = np.isin(np.arange(len(names)), columns)
        return model.p_success(np.where(is_resampled, alternative, base))

    p = predict_resampled()
    variance = max(float(p.var()), 1e-12)
    resampled = [predict_resampled(column) for column in range(len(names))]
    totals = [min(1.0, float(np.mean((p - other) ** 2)) / 2 / variance) for other in resampled]
    order = np.argsort(totals, kind="stable")[::-1].tolist()
    paired_columns = [
        column
        for column in order[:_MAX_PAIRED_CONDITIONS]
        if totals[column] >= _MIN_INTERACTION_INDEX
    ]
    interactions = []
    for first, second in combinations(paired_columns, 2):
        difference = p - resampled[first] - resampled[second] + predict_resampled(first, second)
        interaction = float(np.mean(difference**2)) / 4 / variance
        if interaction >= _MIN_INTERACTION_INDEX:
            interactions.append(SobolIndex((names[first], names[second]), interaction))
    total_indices = [SobolIndex((names[column],), totals[column]) for column in order]
    return total_indices, sorted(interactions, key=lambda index: -index.share)
