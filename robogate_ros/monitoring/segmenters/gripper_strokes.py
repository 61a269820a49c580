"""Reduces a gripper's signal to the strokes that delimit work: closing and opening."""

import math
from typing import Literal

MIN_STROKE_M = 0.004  # above the jitter of a learned policy's gripper command
MAX_EMPTY_WIDTH_M = 0.003
MAX_HOLDING_FRACTION = 0.9  # of the maximum width

Stroke = Literal["close", "release", "open"]  # "open" lets go of nothing


class GripperStrokeDetector:
    """Detects each reversal of the width by more than MIN_STROKE_M.

    Args:
        max_width: The width of the open gripper, m.
        is_vacuum: Whether the signal is 1 while an object is held and else 0, instead of a width.

    Attributes:
        is_closed: Whether the last stroke closed the gripper.
    """

    def __init__(self, max_width: float, is_vacuum: bool) -> None:
        self.is_closed = False
        self._max_width, self._is_vacuum = max_width, is_vacuum
        self._extreme_width = max_width if is_vacuum else math.nan  # since the last stroke
        self._has_stroked = False

    @property
    def is_holding(self) -> bool:
        """Whether the gripper has closed, and stopped on something."""
        return self.is_closed and self._extreme_width > MAX_EMPTY_WIDTH_M

    @property
    def may_be_holding(self) -> bool:
        """As `is_holding`, or partly closed since the first sample."""
        max_width = MAX_HOLDING_FRACTION * self._max_width
        return self.is_holding or (
            not self._has_stroked and MAX_EMPTY_WIDTH_M < self._extreme_width < max_width
        )

    def detect_stroke(self, value: float) -> Stroke | None:
        """Return the stroke, if any, that the next sample `value` of the signal reveals."""
        width = self._max_width * (1 - value / 2) if self._is_vacuum else value
        progress = self._extreme_width - width if self.is_closed else width - self._extreme_width
        stroke: Stroke | None = None
        if progress < -MIN_STROKE_M:
            stroke = "release" if self.is_holding else "open" if self.is_closed else "close"
            self.is_closed = not self.is_closed
        elif not self._has_stroked and progress > MIN_STROKE_M:
            stroke = "release" if self.may_be_holding else "open"
        elif progress <= 0 or (not self._has_stroked and not math.isnan(progress)):
            return None
        self._extreme_width = width
        self._has_stroked |= stroke is not None
        return stroke
