"""Measures how far an arm has moved, and for how long it has been at rest."""

from operator import sub

import numpy as np

from robogate_ros.domain.signals import Signals, Stream

RAD_PER_M = 2.0  # A rail moves the tool as far as a joint does at a reach of half a metre.
# The arm is at rest if it is still for a moment, or only sways for longer.
STILL_TOLERANCE_RAD, STILL_DURATION_S = 0.003, 0.3
SWAY_TOLERANCE_RAD, SWAY_DURATION_S = 0.02, 1.0

JointPositions = list[float]


class PositionReader:
    """Extends the joint positions by the translation of the arm's base, as three more joints."""

    def __init__(self) -> None:
        self._first_base: np.ndarray | None = None
        self._last_offset = np.zeros(3)

    def read_positions(self, signals: Signals) -> Stream:
        """Return the joints of the next `signals`, with the latest translation at each, in rad."""
        joints, base = signals.joints, signals.base
        offsets = self._last_offset[None]
        if len(base):
            self._first_base = base.values[0] if self._first_base is None else self._first_base
            offsets = np.concatenate([offsets, RAD_PER_M * (base.values - self._first_base)])
            self._last_offset = offsets[-1]
        if not len(joints):
            return joints
        rows = base.t.searchsorted(joints.t, side="right")
        return Stream(joints.t, np.concatenate([joints.values, offsets[rows]], axis=1))


class RestTimer:
    """Times the arm's stay within `tolerance_rad` of one position, on every joint.

    Attributes:
        position: The centre of the tolerance band, rad. Empty before the first sample.
        start_time: When the arm entered the band, s.
        duration_s: The time since then, at the latest sample.
    """

    def __init__(self, tolerance_rad: float) -> None:
        self.position: JointPositions = []
        self.start_time = self.duration_s = 0.0
        self._tolerance_rad = tolerance_rad

    def add_sample(self, t: float, joints: JointPositions) -> None:
        """Add the positions `joints` (rad) at `t` (s)."""
        if t < self.start_time or compute_distance(joints, self.position) > self._tolerance_rad:
            self.position, self.start_time = joints, t
        self.duration_s = t - self.start_time


def compute_distance(first: JointPositions, second: JointPositions) -> float:
    """Return the largest difference in rad between `first` and `second`, or infinity if empty."""
    return max(map(abs, map(sub, first, second)), default=float("inf"))
