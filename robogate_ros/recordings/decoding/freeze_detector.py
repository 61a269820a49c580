"""Detecting a failed sensor whose driver republishes the last reading with new timestamps."""

import numpy as np

from robogate_ros.domain.units import NS_PER_S
from robogate_ros.recordings.decoding.samples import DecodedSamples

# After this many changes, a signal is treated as a real sensor's, whose noise never stops.
MIN_CHANGE_COUNT = 250
FREEZE_TIMEOUT_NS = NS_PER_S


class FreezeDetector:
    """Tracks when one signal last changed."""

    def __init__(self) -> None:
        self._last_sum = np.nan
        self._change_count = 0
        self._last_change_ns = 0

    def detect_frozen_samples(self, samples: DecodedSamples) -> np.ndarray:
        """Return the receipt times, in ns, of the `samples` that are frozen.

        A sample is frozen if a noisy signal has not changed for over `FREEZE_TIMEOUT_NS`.
        """
        sums, received_ns = samples.values.sum(axis=1), samples.received_ns
        has_changed = sums != np.concatenate([[self._last_sum], sums[:-1]])
        self._last_sum = sums[-1]
        if b"\0" not in has_changed.tobytes():  # faster than `all` for a small batch
            self._change_count += len(has_changed)
            self._last_change_ns = received_ns[-1]
            return received_ns[:0]
        change_counts = self._change_count + has_changed.cumsum()
        changes_ns = np.maximum.accumulate(np.where(has_changed, received_ns, self._last_change_ns))
        self._change_count, self._last_change_ns = change_counts[-1], changes_ns[-1]
        has_timed_out = received_ns - changes_ns > FREEZE_TIMEOUT_NS
        return received_ns[has_timed_out & (change_counts >= MIN_CHANGE_COUNT)]
