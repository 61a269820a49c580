"""The values that are at most one step beyond a safe trial, for one factor of the conditions.

A factor is a range condition, a choice condition, or the conditions that a catalogue sets together.
Where feasible values are more than a step apart, the next one needs a safe trial for each step.
"""

from functools import cached_property
from typing import Protocol

import numpy as np

from robogate_ros.domain.axis import RangeAxis
from robogate_ros.domain.space import ConditionSpace
from robogate_ros.risk.exploration.outward_axis import (
    DISTANCE_TOLERANCE,
    STEP_SIZE,
    OutwardAxis,
    count_required_trials,
)

_GAP_BLOCK_SIZE = 256  # entries, which bounds the memory for a large catalogue


class StepLimiter(Protocol):
    """Limits one factor. `limits` has a row for each safe trial, and larger entries permit more.

    Attributes:
        columns: The factor's columns in the matrices of the space.
    """

    columns: list[int]

    def compute_limits(
        self, safe_points: np.ndarray, suspected_values: list[np.ndarray]
    ) -> np.ndarray:
        """Return the limits that each of `safe_points` sets.

        `suspected_values` holds, for each condition, the values that may have caused a violation.
        """

    def compute_extent(self, safe_points: np.ndarray) -> np.ndarray:
        """Return one row of limits, which permits nothing farther out than all `safe_points`."""

    def compute_excess(self, matrix: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Return the (points, limits) distances by which `matrix` exceeds each row of `limits`."""

    def clip_values(
        self, matrix: np.ndarray, limits: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return for each row of `matrix` the nearest values within the same row of `limits`.

        `rng` breaks ties. A row whose limits permit no value keeps its own.
        """


class IntervalLimiter:
    """A `StepLimiter` of a range condition. Its limits are (-lowest value, highest value).

    Args:
        axis: The condition.
        outward_axis: Its operating range.
        index: Its column.
    """

    def __init__(self, axis: RangeAxis, outward_axis: OutwardAxis, index: int) -> None:
        self._axis, self._outward_axis, self.columns = axis, outward_axis, [index]

    def compute_limits(
        self, safe_points: np.ndarray, suspected_values: list[np.ndarray]
    ) -> np.ndarray:
        outward_axis, safe_values = self._outward_axis, safe_points[:, self.columns[0]]
        caps = outward_axis.compute_caps(suspected_values[self.columns[0]])
        positions = outward_axis.to_positions(safe_values)
        return np.column_stack(
            [
                np.maximum(
                    self._compute_upper_limits(sign * positions, sign * cap, sign),
                    (sign * outward_axis.operating_values).max(),
                )
                for sign, cap in zip((-1, 1), caps, strict=True)
            ]
        )

    def compute_extent(self, safe_points: np.ndarray) -> np.ndarray:
        values, levels = safe_points[:, self.columns[0]], self._axis.levels
        if levels is not None:  # An achieved value may be off the grid.
            values = levels[(levels >= values.min()) & (levels <= values.max())]
        values = np.append(values, self._outward_axis.operating_values)
        return np.array([[-values.min(), values.max()]])

    def compute_excess(self, matrix: np.ndarray, limits: np.ndarray) -> np.ndarray:
        positions = self._axis.to_unit_interval(matrix[:, self.columns])
        lows, highs = self._axis.to_unit_interval(limits * (-1, 1)).T
        return np.maximum(np.maximum(lows - positions, positions - highs), 0)

    def clip_values(
        self, matrix: np.ndarray, limits: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return np.clip(matrix[:, self.columns], -limits[:, :1], limits[:, 1:])

    def _compute_upper_limits(self, positions: np.ndarray, cap: float, sign: int) -> np.ndarray:
        """`positions`, `cap` and the returned values are multiplied by the direction's `sign`."""
        reach = positions + STEP_SIZE
        if self._axis.levels is None:
            return sign * self._axis.from_unit_interval(sign * np.minimum(reach, cap))
        levels = self._axis.levels[::sign]
        level_positions = sign * self._axis.to_unit_interval(levels)
        next_indices = np.searchsorted(level_positions, positions + DISTANCE_TOLERANCE)
        next_positions = level_positions[np.minimum(next_indices, len(levels) - 1)]
        # An achieved value supports the level that it was meant to be, within half a step.
        trial_counts = len(positions) - np.searchsorted(
            np.sort(positions), positions - STEP_SIZE / 2
        )
        is_gap_open = trial_counts >= count_required_trials(next_positions - positions)
        reach = np.minimum(np.where(is_gap_open, np.maximum(reach, next_positions), reach), cap)
        indices = np.searchsorted(level_positions, reach + DISTANCE_TOLERANCE) - 1
        return sign * levels[np.maximum(indices, 0)]


class EntryLimiter:
    """A `StepLimiter` of a choice or a catalogue. Its limits are a mask of the permitted entries.

    Args:
        entries: (entries, columns) feasible values, encoded.
        outward_axes: The condition of each column.
        columns: The factor's columns.
    """

    def __init__(
        self, entries: np.ndarray, outward_axes: list[OutwardAxis], columns: list[int]
    ) -> None:
        self._entries, self._outward_axes, self.columns = entries, outward_axes, columns

    def compute_limits(
        self, safe_points: np.ndarray, suspected_values: list[np.ndarray]
    ) -> np.ndarray:
        distances = self._compute_distances(self._entries, safe_points[:, self.columns])
        gaps = self._gaps[:, None]
        is_at_gap = distances <= gaps + STEP_SIZE / 2
        is_gap_open = is_at_gap.sum(axis=1, keepdims=True) >= count_required_trials(gaps)
        is_permitted = distances <= STEP_SIZE + DISTANCE_TOLERANCE
        is_permitted |= (gaps > STEP_SIZE) & is_at_gap & is_gap_open
        for axis, index, values in zip(
            self._outward_axes, self.columns, self._entries.T, strict=True
        ):
            low, high = axis.compute_caps(suspected_values[index])
            positions = axis.to_positions(values)
            is_capped = np.maximum(low - positions, positions - high) > DISTANCE_TOLERANCE
            is_permitted[is_capped | np.isin(values, suspected_values[index])] = False
        return is_permitted.T

    def compute_extent(self, safe_points: np.ndarray) -> np.ndarray:
        distances = self._compute_distances(self._entries, safe_points[:, self.columns])
        return (distances == 0).any(axis=1)[None]

    def compute_excess(self, matrix: np.ndarray, limits: np.ndarray) -> np.ndarray:
        rows, row_indices = np.unique(matrix[:, self.columns], axis=0, return_inverse=True)
        masks, mask_indices = np.unique(limits > 0, axis=0, return_inverse=True)
        separations = self._compute_separations(rows)
        excess = np.array([separations[:, mask].min(axis=1, initial=np.inf) for mask in masks])
        return excess.T[np.ix_(row_indices.ravel(), mask_indices.ravel())]

    def clip_values(
        self, matrix: np.ndarray, limits: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        separations = self._compute_separations(matrix[:, self.columns])
        separations *= 1 + DISTANCE_TOLERANCE * rng.random(separations.shape)
        nearest = self._entries[np.where(limits > 0, separations, np.inf).argmin(axis=1)]
        return np.where(limits.any(axis=1, keepdims=True), nearest, matrix[:, self.columns])

    @cached_property
    def _gaps(self) -> np.ndarray:
        """The distance to each entry from the nearest one that is less far out, in total."""
        entries = self._entries
        total_distances = sum(
            axis.compute_distances(values, axis.operating_values).min(axis=1)
            for axis, values in zip(self._outward_axes, entries.T, strict=True)
        )
        gaps = np.zeros(len(entries))
        outside_indices = np.flatnonzero(total_distances)
        for start in range(0, len(outside_indices), _GAP_BLOCK_SIZE):
            indices = outside_indices[start : start + _GAP_BLOCK_SIZE]
            is_inward = np.greater.outer(np.take(total_distances, indices), total_distances)
            distances = self._compute_distances(entries[indices], entries)
            # No gap exceeds the range, and the innermost entry may have no other before it.
            gaps[indices] = distances.min(axis=1, where=is_inward, initial=1.0)
        return gaps

    def _compute_distances(self, targets: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Return the (targets, origins) greatest outward distance along any column."""
        distances = np.zeros((len(targets), len(origins)))
        for index, axis in enumerate(self._outward_axes):
            column_distances = axis.compute_distances(targets[:, index], origins[:, index])
            distances = np.maximum(distances, column_distances)
        return distances

    def _compute_separations(self, rows: np.ndarray) -> np.ndarray:
        """Return the (rows, entries) distances in any direction, which are 0 only where equal."""
        separations = np.zeros((len(rows), len(self._entries)))
        for axis, values, entry_values in zip(
            self._outward_axes, rows.T, self._entries.T, strict=True
        ):
            offsets = axis.to_positions(values)[:, None] - axis.to_positions(entry_values)
            is_nominal_change = (offsets == 0) & (values[:, None] != entry_values)
            separations += np.abs(offsets) + STEP_SIZE * is_nominal_change
        return separations


def build_step_limiters(
    space: ConditionSpace, outward_axes: list[OutwardAxis]
) -> list[StepLimiter]:
    """Return a limiter for each factor of `space`, whose conditions are `outward_axes`."""
    limiters: list[StepLimiter] = []
    catalogue_columns = space.catalogue.columns if space.catalogue else []
    if space.catalogue:
        catalogue_axes = [outward_axes[index] for index in catalogue_columns]
        entries = np.unique(space.catalogue.values, axis=0)
        limiters.append(EntryLimiter(entries, catalogue_axes, catalogue_columns))
    for index, axis in enumerate(space.axes):
        if index in catalogue_columns:
            continue
        if isinstance(axis, RangeAxis):
            limiters.append(IntervalLimiter(axis, outward_axes[index], index))
        else:
            limiters.append(EntryLimiter(axis.levels[:, None], [outward_axes[index]], [index]))
    return limiters
