"""Subgroup discovery: the axis-aligned box, with round limits, that maximizes a summed score."""

import numpy as np

from robogate_ros.domain.axis import ChoiceAxis, ConditionAxis
from robogate_ros.domain.conditions import Region
from robogate_ros.domain.space import ConditionSpace

Box = list[np.ndarray]  # For each condition, a mask of the bins that are inside.

_BIN_COUNT = 32
_CONSTRAINT_PENALTY = 0.04  # Constraining one more condition must gain this fraction of the score.
_RESTART_COUNT = 4


class BoxSearch:
    """Coordinate ascent over boxes, evaluated on fixed points.

    The `scores` of its methods have one entry for each point.

    Args:
        space: The conditions of `points`.
        points: (points, conditions) matrix.
    """

    def __init__(self, space: ConditionSpace, points: np.ndarray) -> None:
        self._space = space
        self._bin_bounds = [_compute_bin_bounds(axis) for axis in space.axes]
        self._bin_indices = [
            np.clip(np.searchsorted(lows, column, side="right") - 1, 0, None)
            for (lows, _), column in zip(self._bin_bounds, points.T, strict=True)
        ]
        self._point_count = len(points)

    def create_full_box(self) -> Box:
        """Return the box that covers the whole explored range."""
        return [np.ones(len(lows), bool) for lows, _ in self._bin_bounds]

    def is_in_box(self, box: Box) -> np.ndarray:
        """Return whether each point is inside `box`."""
        return np.asarray(~self._find_exclusions(box).any(axis=0))

    def to_region(self, box: Box) -> Region:
        """Return the bounds or choices of each condition that `box` constrains."""
        region: Region = {}
        for axis, (lows, highs), mask in zip(self._space.axes, self._bin_bounds, box, strict=True):
            if not mask.all():
                values = lows[mask]
                if not isinstance(axis, ChoiceAxis):
                    values = np.array([values[0], highs[mask][-1]])
                region[axis.name] = axis.decode_column(values)
        return region

    def find_best_box(self, scores: np.ndarray) -> Box:
        """Return the best local optimum, from the full box and from around the top `scores`."""
        initial_boxes = [self.create_full_box()]
        for point in np.argsort(-scores, kind="stable")[: 8 * _RESTART_COUNT : 8]:
            initial_boxes.append(
                [
                    np.abs(np.arange(len(lows)) - bins[point]) <= len(lows) // 3
                    for (lows, _), bins in zip(self._bin_bounds, self._bin_indices, strict=True)
                ]
            )
        boxes = [self.optimize_box(box, scores) for box in initial_boxes]
        return max(boxes, key=lambda box: self._compute_objective(box, scores))

    def optimize_box(self, box: Box, scores: np.ndarray) -> Box:
        """Return a local optimum for `scores`, by changing one condition of `box` at a time."""
        box, exclusions = list(box), self._find_exclusions(box)
        objective = self._compute_objective(box, scores)
        while box:
            exclusion_counts = exclusions.sum(axis=0)
            candidates = []
            for column, (bins, mask) in enumerate(zip(self._bin_indices, box, strict=True)):
                meets_others = exclusion_counts == exclusions[column]
                bin_scores = np.bincount(bins[meets_others], scores[meets_others], len(mask))
                other_count = _count_constraints(box) - (not mask.all())
                for new_mask in (np.ones_like(mask), self._select_bins(column, bin_scores)):
                    constraint_count = other_count + (not new_mask.all())
                    value = _apply_penalty(bin_scores[new_mask].sum(), constraint_count)
                    candidates.append((value, column, new_mask))
            value, column, new_mask = max(candidates, key=lambda candidate: candidate[0])
            if value <= objective + 1e-9:
                break
            objective, box[column] = value, new_mask
            exclusions[column] = ~new_mask[self._bin_indices[column]]
        return box

    def _compute_objective(self, box: Box, scores: np.ndarray) -> np.ndarray:
        return _apply_penalty(scores[self.is_in_box(box)].sum(), _count_constraints(box))

    def _select_bins(self, column: int, bin_scores: np.ndarray) -> np.ndarray:
        """Return a mask of the best subset of choices, or of the best interval of a range."""
        if isinstance(self._space.axes[column], ChoiceAxis):
            return (bin_scores > 0) | (bin_scores == bin_scores.max())
        bin_count = len(bin_scores)
        prefix_sums = np.append(0, np.cumsum(bin_scores))
        first, last = np.triu_indices(bin_count)
        totals = prefix_sums[last + 1] - prefix_sums[first]
        # A one-sided interval is easier to read, so it wins a near tie with a two-sided one.
        totals = _apply_penalty(totals, 0.5 * ((first > 0) & (last < bin_count - 1)))
        best = np.argmax(totals + 1e-9 * (last - first))
        return (np.arange(bin_count) >= first[best]) & (np.arange(bin_count) <= last[best])

    def _find_exclusions(self, box: Box) -> np.ndarray:
        """Return a (conditions, points) mask of the constraints that each point violates."""
        exclusions = [~mask[bins] for mask, bins in zip(box, self._bin_indices, strict=True)]
        return np.array(exclusions, bool).reshape(len(box), self._point_count)


def _count_constraints(box: Box) -> int:
    return sum(not mask.all() for mask in box)


def _apply_penalty(total: np.ndarray, constraint_count: np.ndarray | int) -> np.ndarray:
    exponent = constraint_count * np.sign(total)
    return total * (1 - _CONSTRAINT_PENALTY) ** exponent


def _compute_bin_bounds(axis: ConditionAxis) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and the highest value of each bin, in the condition's unit."""
    if isinstance(axis, ChoiceAxis):
        return axis.levels, axis.levels
    edges = axis.from_unit_interval(np.linspace(0, 1, _BIN_COUNT + 1))
    if axis.levels is not None:
        lows = axis.levels if len(axis.levels) <= _BIN_COUNT else np.unique(edges)
        highs = axis.levels[np.searchsorted(axis.levels, lows[1:]) - 1]
        return lows, np.append(highs, axis.levels[-1])
    resolutions = np.diff(edges)[1:] * 1.5
    exponents = -np.log10(resolutions)
    decimals = np.ceil(exponents).astype(int)
    low, high = axis.condition.range
    rounded_edges = np.unique(
        [round(float(edge), int(count)) for edge, count in zip(edges[1:], decimals, strict=False)]
    )
    inner_edges = rounded_edges[(rounded_edges > low) & (rounded_edges < high)]
    return np.append(low, inner_edges), np.append(inner_edges, high)
