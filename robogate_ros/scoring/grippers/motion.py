"""Detects when a gripper starts and stops moving, from its width alone."""

import math
from typing import Literal, NamedTuple

MIN_MOTION = 0.0015  # m of width
WIDTH_NOISE = 0.0005  # m: slightly over one count of a Robotiq encoder
SETTLING_TIME_S = 0.079  # without motion: over one period of a 15 Hz gripper


class GripperMotionEvent(NamedTuple):
    """The start or the end of a motion."""

    kind: Literal["closing", "closed", "opening", "opened"]
    t: float  # s: when it occurred, slightly before it was detected
    width: float  # m, at that time


class GripperMotionDetector:
    """A state machine with hysteresis.

    Attributes:
        direction: -1 while the gripper closes, 1 while it opens, and 0 at rest.
    """

    def __init__(self) -> None:
        self.direction = 0
        self._anchor_width: float | None = None  # the rest width, or that of the last progress
        self._anchor_time = self._previous_width = 0.0

    def detect_motion(self, t: float, width: float) -> GripperMotionEvent | None:
        """Return the event, if any, that `width` (m; NaN if unknown) at `t` (s) reveals."""
        if math.isnan(width):
            return None
        if self._anchor_width is None:
            self._anchor_width = self._previous_width = width
        travel, increment = width - self._anchor_width, width - self._previous_width
        self._previous_width = width
        if not self.direction:
            if abs(increment) <= WIDTH_NOISE:
                self._anchor_time = t
            if abs(travel) > MIN_MOTION:
                self.direction = 1 if travel > 0 else -1
                event = GripperMotionEvent(
                    "opening" if travel > 0 else "closing", self._anchor_time, self._anchor_width
                )
                self._anchor_width, self._anchor_time = width, t
                return event
        elif travel * self.direction > WIDTH_NOISE:
            self._anchor_width, self._anchor_time = width, t
        elif t - self._anchor_time >= SETTLING_TIME_S or travel * self.direction < -MIN_MOTION:
            was_closing, self.direction = self.direction < 0, 0
            return GripperMotionEvent(
                "closed" if was_closing else "opened", self._anchor_time, self._anchor_width
            )
        return None
