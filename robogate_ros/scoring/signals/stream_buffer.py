"""The recent samples of one stream, with interpolation."""

import math

import numpy as np

from robogate_ros.domain.bursts import BurstRespacer
from robogate_ros.domain.signals import EMPTY_STREAM, Stream
from robogate_ros.domain.units import NS_PER_S

MAX_INTERPOLATION_GAP_S = 0.15  # across a longer gap, a stream holds its value
SPARSE_GAP_S = 0.07  # between samples
MIN_CLOCK_STEP_S = 0.05  # backwards; less is one late message
MAX_STAMP_S = 4e9  # of a stamp that is converted to 64-bit nanoseconds
MAX_BUFFERED_SAMPLES = 20_000  # of a stream whose stamps run ahead of the joints'


class StreamBuffer:
    """Keeps the samples that are finite and have increasing stamps. Times are stamps, in s.

    Args:
        name: The stream's name in `Signals`.
        respacer: If set, it corrects stamps that come in bursts.
    """

    def __init__(self, name: str, respacer: BurstRespacer | None = None) -> None:
        self.name, self._respacer = name, respacer
        self.pending: list[Stream] = []
        self.samples = EMPTY_STREAM
        self.newest_stamp = self._last_raw_stamp = -math.inf
        self.has_clock_step = self.has_nonfinite_sample = False

    def merge_pending(self) -> None:
        """Move the valid samples of `pending` to `samples`."""
        batch, self.pending = Stream.concatenate(self.pending), []
        if not len(batch):
            return
        t, values = batch.t, batch.values
        if not (np.isfinite(values).all() and np.isfinite(t).all()):
            is_finite = np.isfinite(values).all(axis=1) & np.isfinite(t)
            t, values, self.has_nonfinite_sample = t[is_finite], values[is_finite], True
        if len(t) and (t[0] <= self._last_raw_stamp or (t[1:] <= t[:-1]).any()):
            previous_stamps = np.concatenate([[self._last_raw_stamp], t[:-1]])
            running_max = np.maximum.accumulate(previous_stamps)
            self.has_clock_step |= bool((t < running_max - MIN_CLOCK_STEP_S).any())
            t, values = t[t > running_max], values[t > running_max]
        if len(t):
            self._last_raw_stamp = float(t[-1])
            if self._respacer and -MAX_STAMP_S < t[0] <= t[-1] < MAX_STAMP_S:
                stamps_ns = (t * NS_PER_S).astype(np.int64)
                times_ns = self._respacer.respace_times(stamps_ns, values)
                t = t if times_ns is stamps_ns else t - (stamps_ns - times_ns) / NS_PER_S
            self.samples = Stream.concatenate([self.samples, Stream(t, values)])
            self.newest_stamp = float(t[-1])

    def discard_before(self, stamp: float) -> None:
        """Discard the samples before `stamp`, except the last, which interpolation needs."""
        t = self.samples.t
        start = max(int(t.searchsorted(stamp)) - 1, len(t) - MAX_BUFFERED_SAMPLES)
        if start > 0:
            self.samples = Stream(t[start:], self.samples.values[start:])

    def interpolate_values(self, stamps: np.ndarray, max_age_s: float | None = None) -> np.ndarray:
        """Return the linearly interpolated values (N, D).

        Args:
            stamps: The times (N,) at which to interpolate.
            max_age_s: If set, the value is NaN before the first sample, and where the last sample
                is older than this.
        """
        t, values = self.samples.t, self.samples.values
        upper = t.searchsorted(stamps, "right")
        lower, upper = np.maximum(upper - 1, 0), np.minimum(upper, len(t) - 1)
        lower_stamps = t[lower]
        gap, age = t[upper] - lower_stamps, stamps - lower_stamps
        is_interpolated = (gap > 0) & (gap <= MAX_INTERPOLATION_GAP_S)
        fraction = age / np.where(is_interpolated, gap, np.inf)
        if max_age_s is not None:
            fraction[(age < 0) | (age > max_age_s)] = np.nan
        lower_values = values[lower]
        return lower_values + fraction[:, None] * (values[upper] - lower_values)

    def is_in_gap(self, stamps: np.ndarray) -> np.ndarray:
        """Return which `stamps` (N,) lie between samples that are over SPARSE_GAP_S apart."""
        t = self.samples.t
        upper = t.searchsorted(stamps, "right")
        return t.take(upper, mode="clip") - t.take(upper - 1, mode="clip") > SPARSE_GAP_S
