"""The position at which a successful trial releases the object, declared or learned."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from robogate_ros.domain.goal_section import GoalRegion, list_coordinates
from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.object_properties import resolve_setting
from robogate_ros.scoring.signals.tool_state import Point, ToolState

CONFIDENT_FRACTION = 2 / 3  # of a declared tolerance: the object is never exactly at the tool point
MIN_RADIUS = 0.005  # m
NEAR_TOLERANCES = 1.5  # within this many tolerances of the goal, contact is a set-down
_IDENTITY = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


@dataclass(frozen=True)
class Goal:
    """A point or a region, in m in the level base frame. reference.json stores it by field."""

    position: Point  # of the tool point
    radius: float  # horizontal distance within which a success needs no label
    tolerance: float  # horizontal distance beyond which the trial fails
    rise: float | None = None  # from grasp to release, if that varies less than the release height
    slack: float = 0.0  # by which successful releases differ in height, or in rise
    half_size: Point | None = None  # of a region, whose centre is `position`
    rotation: tuple[Point, ...] = _IDENTITY  # of the region: its columns are the base's axes
    is_declared: bool = False

    @property
    def max_error(self) -> float:
        """The horizontal error in m beyond which the trial fails."""
        return 0.0 if self.half_size else self.tolerance

    @property
    def min_height(self) -> float:
        """The height of the goal's lowest point, m."""
        return self.position[2] - float(np.abs(self.rotation[2]) @ (self.half_size or (0, 0, 0)))

    def is_near(self, position: Point) -> bool:
        """Return whether a tool point at `position` may be setting its object down at the goal."""
        return math.hypot(*self._compute_offsets(position)) < NEAR_TOLERANCES * self.tolerance

    def compute_horizontal_error(self, state: ToolState) -> float:
        """Return the horizontal distance in m from the tool point at `state` to the goal."""
        return math.hypot(*self._compute_offsets(state.position)[:2])

    def compute_height_error(self, state: ToolState, grasp_state: ToolState) -> float:
        """Return the signed height in m above a successful release, beyond the slack.

        Args:
            state: The tool state to evaluate.
            grasp_state: The tool state when the object was grasped.
        """
        if self.half_size:
            return self._compute_offsets(state.position)[2]
        error = state.z - (self.position[2] if self.rise is None else grasp_state.z + self.rise)
        return math.copysign(max(0.0, abs(error) - self.slack), error)

    def _compute_offsets(self, position: Point) -> list[float]:
        """Return the vector to `position` from the nearest point of the goal."""
        offset = np.subtract(position, self.position)
        if self.half_size:
            local_offset = offset @ self.rotation
            excess = np.maximum(np.abs(local_offset) - self.half_size, 0.0)
            offset = self.rotation @ np.copysign(excess, local_offset)
        return list(offset.tolist())


@dataclass(frozen=True)
class NominalRelease:
    """How good trials release their object. reference.json stores the fields by name."""

    speed: float = 0.0  # m/s, which nine in ten do not exceed
    tilt: float = 0.0  # rad since the grasp: the median


def fit_nominal_release(speeds: np.ndarray, tilts: np.ndarray) -> NominalRelease:
    """Summarize the release `speeds` (N,; m/s) and `tilts` (N,; rad) of successful episodes."""
    return NominalRelease(_compute_error_bound(speeds), float(np.median(tilts)))


def fit_goal(releases: np.ndarray, grasp_heights: np.ndarray, tolerance: float) -> Goal | None:
    """Estimate the goal from N successful episodes.

    Args:
        releases: The tool point (N, 3) at each release, in m in the base frame.
        grasp_heights: Its height (N,) at each grasp, m.
        tolerance: The spec's `monitor.goal_tolerance`, m.

    Returns:
        The goal, or None if the releases scatter by more than `tolerance`.
    """
    x, y, z = np.median(releases, axis=0).tolist()
    radius = _compute_error_bound(np.hypot(releases[:, 0] - x, releases[:, 1] - y))
    if radius > tolerance:
        return None
    # Be confident only where successes were observed: the true tolerance may be tighter.
    radius = min(math.hypot(radius, MIN_RADIUS), tolerance)
    goal = Goal((x, y, z), radius, tolerance, slack=_compute_error_bound(releases[:, 2] - z))
    rises = releases[:, 2] - grasp_heights
    rise = float(np.median(rises))
    slack = _compute_error_bound(rises - rise)
    return replace(goal, rise=rise, slack=slack) if slack < goal.slack + 0.001 else goal


def select_goal(
    spec: Spec,
    conditions: Mapping[str, object],
    learned_goal: Goal | None = None,
    mounting: ArrayLike = _IDENTITY,
) -> Goal | None:
    """Return the goal of one trial, or None if it is unknown.

    Args:
        spec: Its `monitor.goal` comes first. A point takes its rise and slack from a learned goal
            within its tolerance.
        conditions: The trial's conditions, in the units of `spec`. If they lack one that the
            goal follows, the goal is unknown.
        learned_goal: The goal of the nominal model, if any.
        mounting: The rotation (3, 3) from the base frame, in which the goal is declared, to the
            level frame of the result.
    """
    declared, tolerance = spec.monitor.goal, spec.monitor.goal_tolerance
    if declared is None:
        return learned_goal
    conditions = {**spec.space.fixed, **conditions}
    values = [resolve_setting(value, spec, conditions) for value in list_coordinates(declared)]
    if None in values:
        return None
    bounds, rotation = np.array(values).reshape(3, -1), np.asarray(mounting)
    centre = tuple((rotation @ bounds.mean(axis=1)).tolist())
    goal = Goal(centre, CONFIDENT_FRACTION * tolerance, tolerance, is_declared=True)
    if isinstance(declared, GoalRegion):
        half_size = tuple(((bounds[:, 1] - bounds[:, 0]) / 2).tolist())
        rows = tuple(map(tuple, rotation.tolist()))
        region = replace(goal, radius=0.0, half_size=half_size, rotation=rows)
        return region if min(half_size) > 0 else None
    if learned_goal is None or math.dist(learned_goal.position, goal.position) > tolerance:
        return goal
    return replace(goal, rise=learned_goal.rise, slack=learned_goal.slack)


def _compute_error_bound(errors: np.ndarray) -> float:
    """Return the 90th percentile of the absolute errors."""
    return float(np.quantile(np.abs(errors), 0.9))
