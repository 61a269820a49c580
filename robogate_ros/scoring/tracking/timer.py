"""The trial's time limit, and when the arm moved."""

import math

from robogate_ros.scoring.signals.resampler import STEP_PERIOD_S
from robogate_ros.scoring.signals.tool_state import ToolState

MIN_MOVING_SPEED = 0.01  # m/s
# Motion is a displacement, which encoder noise cannot accumulate and a slow arm still reaches.
MIN_TRANSLATION, MIN_ROTATION = 0.002, 0.01  # m, rad


class MotionTimer:
    """Counts time from the arm's first motion. An arm under speed scaling gets that much longer.

    Args:
        timeout_s: The time limit at full speed, or None if there is none.

    Attributes:
        start_time: When the arm first moved in s, or None.
        last_motion_time: When it last moved in s, or None.
        expiry_time: When the time limit expired in s, or None.
    """

    def __init__(self, timeout_s: float | None) -> None:
        self.timeout_s = timeout_s or math.inf
        self.start_time: float | None = None
        self.last_motion_time: float | None = None
        self.expiry_time: float | None = None
        self._anchor: ToolState | None = None  # at the last motion
        self._onset_time = self._elapsed_s = 0.0

    def add_step(self, state: ToolState) -> None:
        """Count the step `state`."""
        if self.start_time is not None:
            self._elapsed_s += STEP_PERIOD_S * state.speed_scaling
        elif state.speed < MIN_MOVING_SPEED:
            self._onset_time, self._elapsed_s = state.t, 0.0
        else:
            self._onset_time = self._onset_time if self._elapsed_s else state.t
            self._elapsed_s += STEP_PERIOD_S * state.speed_scaling
        anchor = self._anchor = self._anchor or state
        if (
            math.hypot(state.x - anchor.x, state.y - anchor.y, state.z - anchor.z) > MIN_TRANSLATION
            or math.dist(state[-6:], anchor[-6:]) > MIN_ROTATION  # the tool's y and z axes
        ):
            self._anchor, self.last_motion_time = state, state.t
            if self.start_time is None:
                self.start_time = self._onset_time
        is_expired = self._elapsed_s > self.timeout_s and self.start_time is not None
        if is_expired and self.expiry_time is None:
            self.expiry_time = state.t
