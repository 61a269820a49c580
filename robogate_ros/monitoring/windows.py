"""Splits a stream at fixed timestamps, independently of the chunks in which it arrives.

Sums over different chunks round differently in their last digits. With fixed windows, the scores of
a simulated trial are bit-identical however the processes were scheduled.
"""

import math

from robogate_ros.domain.signals import Signals

WINDOW_DURATION_S = 0.1
MAX_LAG_S = 0.005  # by which a message without a timestamp may trail the joint states


class FixedWindowSplitter:
    """Requires timestamps that start near 0, and streams that do not trail the joint states.

    Attributes:
        remainder: The signals after the last complete window.
    """

    def __init__(self) -> None:
        self.remainder = Signals()
        self._window_count = 0

    def split_windows(self, signals: Signals) -> list[Signals]:
        """Append `signals`, and return the windows that are now complete."""
        self.remainder = Signals.concatenate([self.remainder, signals])
        windows = []
        latest_time = signals.joints.t[-1] if len(signals.joints) else -math.inf
        while latest_time > (end_time := (self._window_count + 1) * WINDOW_DURATION_S) + MAX_LAG_S:
            windows.append(self.remainder.between(-math.inf, end_time))
            self.remainder = self.remainder.between(end_time, math.inf)
            self._window_count += 1
        return windows
