"""Measures for how long a signal is missing."""

import math


class DropoutTimer:
    """The longest time since a signal's last finite value, or since the start of the trial."""

    def __init__(self) -> None:
        self.max_duration_s = 0.0
        self._last_valid_time = 0.0

    def add_sample(self, t: float, value: float) -> None:
        """Add the signal's `value` at `t` (s since the trial started). NaN means missing."""
        if math.isfinite(value):
            self._last_valid_time = t
        else:
            self.max_duration_s = max(self.max_duration_s, t - self._last_valid_time)
