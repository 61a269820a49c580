"""Detects an arm that moves while no cycle is found, so that its work would go unscored."""

import numpy as np

from robogate_ros.domain.assessment import Assessment
from robogate_ros.domain.signals import Stream

STEP_DISTANCE_RAD = 0.02  # on any joint
MAX_STEP_DURATION_S = 0.5  # a step that took longer started from rest
_SEARCH_BLOCK_SIZE = 256  # samples, which keeps the search linear in the size of a chunk


class UnsegmentedMotionDetector:
    """Reports one void cycle for each `timeout_s` seconds of motion since the last cycle.

    Args:
        timeout_s: The maximum duration of a cycle.
    """

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._motion_duration_s = self._last_step_time = 0.0
        self._last_step_position: np.ndarray | None = None

    def reset_motion(self) -> None:
        """Discard the accumulated motion, because a cycle has started."""
        self._motion_duration_s, self._last_step_position = 0.0, None

    def detect_void_cycles(self, joints: Stream) -> list[Assessment]:
        """Accumulate the motion in `joints`, and return the void cycles that it completes.

        Args:
            joints: The next joint positions outside any cycle, in rad.
        """
        void_cycles = []
        index = 0
        while index < len(joints):
            block = joints.values[index : index + _SEARCH_BLOCK_SIZE]
            if self._last_step_position is None:
                is_step = np.isfinite(block).all(axis=1)
            else:
                is_step = np.abs(block - self._last_step_position).max(axis=1) > STEP_DISTANCE_RAD
            if not is_step.any():
                index += len(block)
                continue
            index += int(is_step.argmax())
            self._add_step(float(joints.t[index]), joints.values[index])
            index += 1
            if self._motion_duration_s >= self._timeout_s:
                self._motion_duration_s = 0.0
                reason = f"the arm moved for {self._timeout_s:g} s and no cycle was found"
                void_cycles.append(Assessment("void", void_reason=reason))
        return void_cycles

    def _add_step(self, t: float, position: np.ndarray) -> None:
        if self._last_step_position is not None:
            self._motion_duration_s += min(abs(t - self._last_step_time), MAX_STEP_DURATION_S)
        self._last_step_time, self._last_step_position = t, position
