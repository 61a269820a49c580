"""The region in which hardware may be explored: the operating range, extended by safe trials.

Each safe trial contributes the smallest box that holds the operating range and one step around
that trial. The region is the union of these boxes. Their bounding box would be larger: it would
permit a heavy object at high speed after one heavy slow trial and one light fast trial.
Safety violations remove their surroundings, and all that lies beyond them, from the region.
"""

from functools import cached_property

import numpy as np

from robogate_ros.domain.space import ConditionSpace
from robogate_ros.risk.exploration.outward_axis import DISTANCE_TOLERANCE, STEP_SIZE, OutwardAxis
from robogate_ros.risk.exploration.step_limits import build_step_limiters
from robogate_ros.risk.exploration.trial_arrays import TrialArrays

# The number of safe trials before the first step outside the operating range.
MIN_SAFE_TRIAL_COUNT = 5
# This many safe trials at least as far out in some directions exclude those as a violation's cause.
_MIN_COUNTEREXAMPLE_COUNT = 3
# For a forbidden or dangerous point: each factor's probability of an operating value, by attempt.
_RESAMPLING_RATES = (0.25, 0.25, 0.5, 0.5)


class RegionGeometry:
    """The parts of a safe region that depend only on the conditions `space`.

    Attributes:
        axes: The operating range of each condition.
        limiters: The step limiter of each factor.
    """

    def __init__(self, space: ConditionSpace) -> None:
        self.space = space
        self.axes = [OutwardAxis(space, index) for index in range(len(space.axes))]
        self.limiters = build_step_limiters(space, self.axes)

    def is_in_operating_range(self, matrix: np.ndarray) -> np.ndarray:
        """Return the mask of `matrix` rows within the bounds of the operating distribution.

        Those bounds are narrower than the spec's `operating` if jobs or a catalogue set them.
        """
        is_inside = self.space.is_in_operating_range(matrix)
        for axis, column in zip(self.axes, matrix.T, strict=True):
            is_inside &= ~axis.is_outside(column)
        return is_inside


class SafeRegion:
    """The points at which the next explore trial may run.

    Args:
        geometry: The conditions and their operating range.
        trials: The campaign's trials so far.
    """

    def __init__(self, geometry: RegionGeometry, trials: TrialArrays) -> None:
        self._space, self._axes, self._limiters = geometry.space, geometry.axes, geometry.limiters
        self._is_in_operating_range = geometry.is_in_operating_range
        self._safe_points = trials.matrix[trials.is_shown_safe]
        self._violation_points = trials.matrix[trials.may_have_violation]

    def is_permitted(self, matrix: np.ndarray) -> np.ndarray:
        """Return the mask of `matrix` rows inside the region."""
        is_permitted = self._is_in_operating_range(matrix)
        if self._can_extend and not is_permitted.all():
            is_in_box = self._compute_excess(matrix).min(axis=1) <= DISTANCE_TOLERANCE**2
            is_permitted |= is_in_box & self._is_unobstructed(matrix)
        return is_permitted

    def project_points(self, matrix: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return `matrix` with each point outside the region replaced by a point inside it.

        The replacement is the nearest point, unless that is forbidden or beyond a violation.

        Args:
            matrix: (points, conditions) feasible points.
            rng: Random generator. It is used only if a point is outside the operating range.
        """
        indices = np.flatnonzero(~self._is_in_operating_range(matrix))
        if not len(indices):
            return matrix
        projected = matrix.copy()
        for rate in (0.0, *_RESAMPLING_RATES) if self._can_extend else ():
            points = self._resample_factors(projected[indices], rate, rng)
            projected[indices], is_permitted = self._clip_points(points, rng)
            if not len(indices := indices[~is_permitted]):
                return projected
        projected[indices] = self._space.sample_operating(rng, len(indices))
        return projected

    def describe_step(self, point: np.ndarray) -> str:
        """Describe the conditions in which `point` exceeds the nearest safe trial, or return ""."""
        if not self._can_extend or self._is_in_operating_range(point[None])[0]:
            return ""
        distances = self._compute_distances(point[None], self._safe_points)[:, 0]
        # The shortest step is the one with the least maximum, and of those the least sum.
        nearest_index = np.lexsort((distances.sum(axis=0), distances.max(axis=0)))[0]
        (row,) = self._space.to_rows(point[None])
        changes = [
            axis.describe_bounds(axis.validate_bounds([row[axis.name]]))
            for axis, distance in zip(self._space.axes, distances[:, nearest_index], strict=True)
            if distance
        ]
        if changes:
            return f"steps outward to {' and '.join(changes)}"
        # A weight of 0 between operating values has no direction, and so no distance.
        is_between = not any(map(OutwardAxis.is_outside, self._axes, point[:, None]))
        return "steps outward to values of weight 0" if is_between else ""

    @property
    def _can_extend(self) -> bool:
        return len(self._safe_points) >= MIN_SAFE_TRIAL_COUNT

    @cached_property
    def _limits(self) -> list[np.ndarray]:
        """The limits of each factor, with a row for each box that no other box contains."""
        is_suspected = np.diagonal(self._suspected_pairs, axis1=1, axis2=2)
        suspected_values = list(map(np.extract, is_suspected.T, self._violation_points.T))
        limits = [
            limiter.compute_limits(self._safe_points, suspected_values)
            for limiter in self._limiters
        ]
        indices = _find_pareto_front(np.hstack(limits))
        return [factor_limits[indices] for factor_limits in limits]

    @cached_property
    def _suspected_pairs(self) -> np.ndarray:
        """The (violations, conditions, conditions) mask of pairs that may have caused each.

        The diagonal holds the conditions that may have done so alone. Where a violation went
        farther than any safe trial, the conditions in which it did are the only ones suspected.
        """
        violations = self._violation_points
        is_outside = np.column_stack(list(map(OutwardAxis.is_outside, self._axes, violations.T)))
        is_as_far = self._compute_distances(violations, self._safe_points).swapaxes(0, 1) == 0
        counterexample_counts = is_as_far.astype(float) @ is_as_far.swapaxes(1, 2)
        is_pair = is_outside[:, :, None] & is_outside[:, None, :]
        is_untried = is_pair & np.eye(len(self._axes), dtype=bool) & (counterexample_counts == 0)
        is_rare = is_pair & (counterexample_counts < _MIN_COUNTEREXAMPLE_COUNT)
        return np.where(is_untried.any(axis=(1, 2), keepdims=True), is_untried, is_rare)

    def _compute_excess(self, matrix: np.ndarray) -> np.ndarray:
        """Return the (points, boxes) squared distances from each point to each box."""
        excess = np.zeros((len(matrix), len(self._limits[0])))
        for limiter, limits in zip(self._limiters, self._limits, strict=True):
            excess += limiter.compute_excess(matrix, limits) ** 2
        return excess

    def _clip_points(
        self, matrix: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each point clipped to its nearest box, and whether that is permitted."""
        excess = self._compute_excess(matrix)
        box_indices, clipped = excess.argmin(axis=1), matrix.copy()
        for limiter, limits in zip(self._limiters, self._limits, strict=True):
            clipped[:, limiter.columns] = limiter.clip_values(matrix, limits[box_indices], rng)
        self._keep_one_extension(clipped, box_indices, rng)
        is_permitted = self._is_unobstructed(clipped) | self._is_in_operating_range(clipped)
        # The excess is infinite if no object of the catalogue is within reach.
        return clipped, is_permitted & np.isfinite(excess.min(axis=1))

    def _keep_one_extension(
        self, matrix: np.ndarray, box_indices: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Clip `matrix` in place, until each row exceeds all safe trials in one factor at most.

        A violation then has one suspected cause, and the other factors can still be extended.
        """
        extents = [limiter.compute_extent(self._safe_points) for limiter in self._limiters]
        is_extended = np.hstack(
            [
                limiter.compute_excess(matrix, extent) > 0
                for limiter, extent in zip(self._limiters, extents, strict=True)
            ]
        )
        selected_indices = (is_extended * (1 + rng.random(is_extended.shape))).argmax(axis=1)
        for index, limiter in enumerate(self._limiters):
            rows = np.flatnonzero(is_extended[:, index] & (selected_indices != index))
            limits = np.minimum(self._limits[index][box_indices[rows]], extents[index])
            matrix[np.ix_(rows, limiter.columns)] = limiter.clip_values(matrix[rows], limits, rng)

    def _resample_factors(
        self, matrix: np.ndarray, rate: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Give each factor of each point a value of the operating distribution, at `rate`."""
        if not rate:
            return matrix
        is_resampled = np.zeros(matrix.shape, bool)
        for limiter in self._limiters:
            is_resampled[:, limiter.columns] = rng.random((len(matrix), 1)) < rate
        return np.where(is_resampled, self._space.sample_operating(rng, len(matrix)), matrix)

    def _is_unobstructed(self, matrix: np.ndarray) -> np.ndarray:
        """Return the mask of allowed points that keep a step away from each violation.

        They do so in one of its directions at least, and in one of each suspected pair.
        """
        is_unobstructed = self._space.is_allowed(matrix)
        if len(self._violation_points):
            distances = self._compute_distances(self._violation_points, matrix).swapaxes(0, 1)
            is_near = distances < STEP_SIZE - DISTANCE_TOLERANCE
            is_near_pair = (self._suspected_pairs @ is_near) & is_near
            is_unobstructed &= ~(is_near.all(axis=1) | is_near_pair.any(axis=1)).any(axis=0)
        return is_unobstructed

    def _compute_distances(self, targets: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Return the (conditions, targets, origins) distances by which targets are farther out."""
        return np.array(
            [
                axis.compute_distances(targets[:, index], origins[:, index])
                for index, axis in enumerate(self._axes)
            ]
        )


def _find_pareto_front(matrix: np.ndarray) -> list[int]:
    """Return the indices of the distinct rows that no other row equals or exceeds everywhere."""
    # In descending lexicographic order, no row is dominated by a later one.
    remaining, front = np.lexsort(matrix.T)[::-1], []
    while len(remaining):
        front.append(int(remaining[0]))
        remaining = remaining[(matrix[remaining] > matrix[remaining[0]]).any(axis=1)]
    return front
