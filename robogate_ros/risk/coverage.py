"""Out-of-distribution detection: points beyond the trials' values, or in a gap among them."""

import numpy as np

from robogate_ros.domain.condition_spec import ChoiceCondition
from robogate_ros.domain.space import ConditionSpace

_BIN_COUNT = 8  # for each range, in the occupancy grid of each pair of ranges


class ExtrapolationDetector:
    """Tests each condition and each pair: nearest-neighbour distance fails in many dimensions.

    Args:
        space: The conditions of `matrix`.
        matrix: (trials, conditions) training points.
    """

    def __init__(self, space: ConditionSpace, matrix: np.ndarray) -> None:
        self._space, self._matrix = space, matrix
        self._unit_points = space.to_unit_cube(matrix)
        self._is_range = [not isinstance(axis.condition, ChoiceCondition) for axis in space.axes]

    def detect_extrapolation(self, matrix: np.ndarray) -> np.ndarray:
        """Return whether each point of `matrix` is out-of-distribution."""
        if not len(self._matrix):
            return np.ones(len(matrix), bool)
        unit_points = self._space.to_unit_cube(matrix)
        tolerance = np.clip(2 / len(self._matrix), 0.02, 0.1)
        low = self._unit_points.min(axis=0) - tolerance
        high = self._unit_points.max(axis=0) + tolerance
        is_outside = (unit_points < low) | (unit_points > high)
        is_extrapolated = is_outside[:, self._is_range].any(axis=1)
        for column in np.flatnonzero(np.logical_not(self._is_range)):
            is_extrapolated |= ~np.isin(matrix[:, column], self._matrix[:, column])
        trial_bins = self._compute_bins(self._unit_points)
        query_bins = self._compute_bins(unit_points)
        for first in range(len(trial_bins)):
            for second in range(first):
                # A trial covers its own cell and the eight around it. The grid is padded by one.
                is_covered = np.zeros((_BIN_COUNT + 2, _BIN_COUNT + 2), bool)
                for dx, dy in np.ndindex(3, 3):
                    is_covered[trial_bins[first] + dx, trial_bins[second] + dy] = True
                is_extrapolated |= ~is_covered[query_bins[first] + 1, query_bins[second] + 1]
        return is_extrapolated

    def _compute_bins(self, unit_points: np.ndarray) -> np.ndarray:
        return np.clip(unit_points[:, self._is_range].T * _BIN_COUNT, 0, _BIN_COUNT - 1).astype(int)
