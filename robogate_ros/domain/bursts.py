"""Restoring the spacing of samples that a driver stamps on arrival, in bursts.

A controller samples at a fixed period P. If the link delivers its packets in bursts, the driver's
stamps s are late by up to the time between two bursts, and never early. The sample times are then
estimated by the lower envelope t[k] = min(s[k], t[k-1] + P), as in passive synchronization. It
needs no later sample, so it delays no alarm and does not depend on batch boundaries.
"""

from collections import deque

import numpy as np

from robogate_ros.domain.units import NS_PER_S

MIN_TIME_NS = -(2**62)  # earlier than any timestamp
MAX_SHORT_INTERVAL = 0.3  # of the joints' nominal period, between two stamps of one burst
MIN_BURST_SIZE = 3
MAX_STALL_NS = NS_PER_S * 15 // 100  # A longer interval is a gap in the signal, and is kept.
MAX_BURST_SPACING_NS = NS_PER_S // 4  # Stamps are kept unless bursts recur this often.
PERIOD_WINDOW_NS = 2 * NS_PER_S  # over which P is estimated
# Of the last sample of a burst, beyond P. A larger lag comes from lost messages, and is removed.
MAX_LAG_NS = NS_PER_S // 250


class BurstRespacer:
    """Corrects the times of one stream. Times without recurring bursts are returned unchanged.

    Args:
        nominal_rate_hz: The rate of the joints in the profile.

    Attributes:
        burst_spacing_s: The mean time between the latest recurring bursts, or 0 if none occurred.
    """

    def __init__(self, nominal_rate_hz: float) -> None:
        self.burst_spacing_s = 0.0
        self._max_short_ns = int(MAX_SHORT_INTERVAL * NS_PER_S / nominal_rate_hz)
        self._sample_count = 0
        self._last_stamp_ns = self._last_time_ns = MIN_TIME_NS
        self._last_values = np.array(np.nan)
        self._bursts: deque[tuple[int, int]] = deque()  # the first stamp and sample index of each
        self._period_ns = 0
        self._active_until_ns = MIN_TIME_NS
        # The current run of short intervals: its first stamp, and which samples changed in value.
        self._run_start_ns = MIN_TIME_NS
        self._run_changes: list[bool] = []

    def respace_times(self, stamps_ns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the estimated sample times, which increase and never exceed their stamps.

        Args:
            stamps_ns: (N,) strictly increasing stamps on the timeline, N >= 1.
            values: (N, D) samples.
        """
        first_ns = int(stamps_ns[0])
        is_regular = (
            first_ns > self._active_until_ns
            and first_ns - self._last_stamp_ns >= self._max_short_ns
            # Searching the bytes is faster than `any` for a small batch.
            and b"\1" not in (stamps_ns[1:] - stamps_ns[:-1] < self._max_short_ns).tobytes()
        )
        if is_regular:
            self._sample_count += len(stamps_ns)
            self._run_start_ns = self._last_stamp_ns = self._last_time_ns = int(stamps_ns[-1])
            previous_values = values[-2] if len(values) > 1 else self._last_values
            self._run_changes = [previous_values.tobytes() != values[-1].tobytes()]
            self._last_values = values[-1]
            return stamps_ns
        changes = [self._last_values.tobytes() != values[0].tobytes()]
        changes += (values[1:] != values[:-1]).any(axis=1).tolist()
        self._last_values = values[-1]
        return np.array(list(map(self._estimate_time, stamps_ns.tolist(), changes)), np.int64)

    def _estimate_time(self, stamp_ns: int, has_changed: bool) -> int:
        interval_ns, previous_ns = stamp_ns - self._last_stamp_ns, self._last_time_ns
        if interval_ns >= self._max_short_ns:
            previous_ns = max(previous_ns, self._last_stamp_ns - self._period_ns - MAX_LAG_NS)
            self._run_start_ns, self._run_changes = stamp_ns, []
        is_corrected = stamp_ns <= self._active_until_ns and interval_ns <= MAX_STALL_NS
        self._last_time_ns = (
            min(stamp_ns, previous_ns + self._period_ns) if is_corrected else stamp_ns
        )
        self._last_stamp_ns = stamp_ns
        self._sample_count += 1
        if len(self._run_changes) < MIN_BURST_SIZE:
            self._run_changes.append(has_changed)
            if len(self._run_changes) == MIN_BURST_SIZE:
                self._add_burst()
        return self._last_time_ns

    def _add_burst(self) -> None:
        bursts, start_ns = self._bursts, self._run_start_ns
        # A loop that catches up after a delay repeats one current sample, whose stamp is correct.
        if self._run_changes[0] and not any(self._run_changes[1:]):
            bursts.clear()
            self._active_until_ns = MIN_TIME_NS
            return
        if bursts and start_ns - bursts[-1][0] > MAX_BURST_SPACING_NS:
            bursts.clear()
        bursts.append((start_ns, self._sample_count))
        while start_ns - bursts[0][0] > PERIOD_WINDOW_NS:
            bursts.popleft()
        if len(bursts) > 1:
            span_ns = start_ns - bursts[0][0]
            self._period_ns = max(span_ns // (self._sample_count - bursts[0][1]), 1)
            self._active_until_ns = start_ns + MAX_BURST_SPACING_NS
            self.burst_spacing_s = span_ns / (len(bursts) - 1) / NS_PER_S
