"""Detects motion of the arm from joint displacements, which encoder noise cannot accumulate."""

import numpy as np

from robogate_ros.scoring.signals.resampler import STEP_PERIOD_S

MIN_TRIAL_DISPLACEMENT = 0.01  # rad, of any joint from its position at the start of the trial
MIN_WINDOW_DISPLACEMENT = 0.005  # rad, of any joint within the window
MOTION_WINDOW_S = 0.2
_WINDOW_STEP_COUNT = round(MOTION_WINDOW_S / STEP_PERIOD_S) + 1


class ArmMotionDetector:
    """Tracks whether the arm has moved in a trial, and whether it is moving now.

    Attributes:
        has_moved: Whether a joint has been over MIN_TRIAL_DISPLACEMENT from its initial position.
    """

    def __init__(self) -> None:
        self.has_moved = False
        self._initial_positions: np.ndarray | None = None
        self._window = np.empty((0, 0))

    def add_positions(self, positions: np.ndarray) -> None:
        """Add the joint `positions` of the next N time steps: (N, dof) in rad."""
        if self._initial_positions is None:
            self._initial_positions, self._window = positions[0], positions[:0]
        if not self.has_moved:
            displacements = np.abs(positions - self._initial_positions)
            self.has_moved = bool((displacements > MIN_TRIAL_DISPLACEMENT).any())
        self._window = np.concatenate([self._window, positions])[-_WINDOW_STEP_COUNT:]

    @property
    def is_moving(self) -> bool:
        """Whether a joint moved over MIN_WINDOW_DISPLACEMENT in the last MOTION_WINDOW_S."""
        if not len(self._window):
            return False
        return bool((np.ptp(self._window, axis=0) > MIN_WINDOW_DISPLACEMENT).any())
