"""Distances along one condition, measured in the direction away from its operating range.

A distance is a fraction of the explored range, on the condition's own scale.
"""

import numpy as np

from robogate_ros.domain.axis import ChoiceAxis, RangeAxis
from robogate_ros.domain.space import ConditionSpace

# The maximum distance by which one safe trial extends the safe region.
STEP_SIZE = 0.15
DISTANCE_TOLERANCE = 1e-9
# The distance to a choice that is outside the operating range and has no order.
_NOMINAL_DISTANCE = 4 * STEP_SIZE


class OutwardAxis:
    """One condition, with the bounds of the values that the operating distribution can take.

    A direction is one side of a numeric condition, or one choice that has no order.

    Args:
        space: The conditions, with their catalogue and jobs.
        index: The condition's column in the matrices of `space`.

    Attributes:
        operating_values: Encoded values that span the support of the operating distribution.
        low, high: The positions of the lowest and the highest of them.
    """

    def __init__(self, space: ConditionSpace, index: int) -> None:
        self._axis = space.axes[index]
        self.operating_values = _find_operating_values(space, index)
        operating_positions = self.to_positions(self.operating_values)
        self.low, self.high = float(operating_positions.min()), float(operating_positions.max())

    def to_positions(self, column: np.ndarray) -> np.ndarray:
        """Rescale the encoded `column` to [0, 1]. Choices that are not numbers are all at 0."""
        if isinstance(self._axis, RangeAxis):
            return self._axis.to_unit_interval(column)
        choices = self._axis.condition.choices
        if any(isinstance(choice, str | bool) for choice in choices):
            return np.zeros(column.shape)
        values = np.array(choices, dtype=float)
        return ((values - values.min()) / (np.ptp(values) or 1))[column.astype(int)]

    def is_outside(self, column: np.ndarray) -> np.ndarray:
        """Return the mask of the values in `column` that are outside the operating range."""
        if isinstance(self._axis, ChoiceAxis):
            return ~np.isin(column, self.operating_values)
        return (column < self.operating_values.min()) | (column > self.operating_values.max())

    def compute_distances(self, targets: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Return the (targets, origins) distances by which each target is farther out.

        A distance is 0 for a target inside the operating range, and for an origin that is at least
        as far out in the target's direction.

        Args:
            targets: Encoded values.
            origins: Encoded values.
        """
        signs = self._compute_signs(targets)[:, None]
        offsets = self.to_positions(targets)[:, None] - self.to_positions(origins)
        is_nominal = self.is_outside(targets)[:, None] & (signs == 0)
        nominal_distances = _NOMINAL_DISTANCE * (targets[:, None] != origins)
        distances = np.where(is_nominal, nominal_distances, signs * offsets)
        return np.where(distances > DISTANCE_TOLERANCE, distances, 0.0)

    def compute_caps(self, suspected_values: np.ndarray) -> tuple[float, float]:
        """Return the lowest and the highest position that safety violations leave permitted.

        A direction is capped one step before a violation, or else at the operating range.

        Args:
            suspected_values: The encoded values that may have caused a violation.
        """
        positions = self.to_positions(suspected_values)
        low_cap = positions[positions < self.low].max(initial=-np.inf) + STEP_SIZE
        high_cap = positions[positions > self.high].min(initial=np.inf) - STEP_SIZE
        return min(low_cap, self.low), max(high_cap, self.high)

    def _compute_signs(self, column: np.ndarray) -> np.ndarray:
        """Return 1 above the operating range, -1 below it, and otherwise 0."""
        positions = self.to_positions(column)
        return (positions > self.high).astype(int) - (positions < self.low)


def count_required_trials(distances: np.ndarray) -> np.ndarray:
    """Return the number of safe trials needed to cross gaps of `distances`: one for each step."""
    return np.ceil(distances / STEP_SIZE - DISTANCE_TOLERANCE)


def _find_operating_values(space: ConditionSpace, index: int) -> np.ndarray:
    axis = space.axes[index]
    # Jobs take precedence over the catalogue, as they do in certify draws.
    for table in (space.jobs, space.catalogue):
        if table and index in table.columns:
            is_operating = table.is_in_region(space.operating) & (table.weights > 0)
            return np.unique(table.values[is_operating, table.columns.index(index)])
    if isinstance(axis, ChoiceAxis):
        return np.array([axis.encode_value(choice) for choice in axis.support])
    if axis.levels is None:
        return np.unique([band.range for band in axis.operating_bands if band.weight])
    return axis.levels[axis.is_in_support(axis.levels)][[0, -1]]
