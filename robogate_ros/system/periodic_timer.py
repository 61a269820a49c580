"""Limits the rate of an action inside a loop that runs faster."""

import math
import time

STORE_RETRY_PERIOD_S = 1.0  # Between attempts to write a record after a storage error.


class PeriodicTimer:
    """Is due at the first check, and then every `period_s` seconds of the monotonic clock."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._last_due_time = -math.inf

    def is_due(self) -> bool:
        """Return whether the period has elapsed, and if so start the next one."""
        now = time.monotonic()
        if now - self._last_due_time < self._period_s:
            return False
        self._last_due_time = now
        return True
