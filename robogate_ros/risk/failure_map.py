"""The partial dependence of the success probability on one or two conditions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robogate_ros.domain.axis import ConditionAxis
from robogate_ros.risk.inference.sampling import sample_evaluation_points
from robogate_ros.risk.model import CREDIBLE_QUANTILES, RiskModel

_BACKGROUND_POINT_COUNT = 16


@dataclass(frozen=True)
class FailureMap:
    """Predictions on a grid. Each array has the shape (len(y), len(x)).

    Attributes:
        x: Grid values of the first condition, in its own unit.
        y: Grid values of the second, or [None] for a map of one condition.
        p: Posterior mean of the success probability.
        low: Lower end of its 90% credible interval.
        high: Upper end of that interval.
        is_extrapolated: Whether the cell is out-of-distribution at most background points.
    """

    x: list[Any]
    y: list[Any]
    p: np.ndarray
    low: np.ndarray
    high: np.ndarray
    is_extrapolated: np.ndarray


def compute_failure_map(
    model: RiskModel, x: str, y: str | None = None, size: int = 32
) -> FailureMap:
    """Return predictions on a grid, averaged over the explored range of the other conditions.

    Args:
        model: The fitted model.
        x: Name of the condition along the columns.
        y: Name of the condition along the rows, if any.
        size: Maximum number of grid values for each condition.
    """
    space = model.space
    axes = [space.get_axis(name) for name in (x, y) if name is not None]
    grid_values = [_compute_grid_values(axis, size) for axis in axes]
    coordinates = np.meshgrid(*grid_values)
    grid = np.stack(coordinates, axis=-1).reshape(-1, len(axes))
    background_count = _BACKGROUND_POINT_COUNT if len(space.axes) > len(axes) else 1
    samples = np.zeros((len(model.surface.particles), len(grid)))
    extrapolated_fraction = np.zeros(len(grid))
    for background in sample_evaluation_points(space, background_count):
        matrix = np.tile(background, (len(grid), 1))
        matrix[:, [space.names.index(axis.name) for axis in axes]] = grid
        samples += model.surface.predict_samples(matrix) / background_count
        extrapolated_fraction += model.detect_extrapolation(matrix) / background_count
    p, (low, high) = samples.mean(axis=0), np.quantile(samples, CREDIBLE_QUANTILES, axis=0)
    arrays = (p, np.minimum(low, p), np.maximum(high, p), extrapolated_fraction > 0.5)
    return FailureMap(
        axes[0].decode_column(grid_values[0]),
        [None] if y is None else axes[1].decode_column(grid_values[1]),
        *(array.reshape(-1, len(grid_values[0])) for array in arrays),
    )


def _compute_grid_values(axis: ConditionAxis, size: int) -> np.ndarray:
    if axis.levels is not None and len(axis.levels) <= size:
        return axis.levels
    return np.unique(axis.from_unit_interval(np.linspace(0, 1, size)))
