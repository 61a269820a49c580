"""The time span of a recording, and the mapping of other topics' messages to its time axis."""

import struct
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.signals import Signals
from robogate_ros.domain.units import NS_PER_S
from robogate_ros.recordings.decoding.raw import RawBatch

# Stamps that differ from the receipts by more than a camera's latency are on another clock.
MAX_LATENCY_S = 0.5
MAX_TRACKED_TICKS = 1 << 14  # An earlier time is extrapolated from the oldest.


@dataclass(frozen=True)
class RecordingWindow:
    """The span of a trial.

    Attributes:
        start_ns: When its first joint state was received, on the wall clock.
        end_ns: When its last joint state was received, on the wall clock.
        duration_s: Its duration on the cell's clock, which a simulator may run at any rate.
        start_stamp_ns: The header stamp of its first joint state, or None if unknown.
    """

    start_ns: int
    end_ns: int
    duration_s: float
    start_stamp_ns: int | None = None

    def compute_times(self, stamps_ns: Sequence[int], received_ns: Sequence[int]) -> np.ndarray:
        """Return the (N,) non-decreasing times of one topic's messages, in s from the start.

        Stamps on the joints' clock are used, since they exclude the camera's latency. Otherwise the
        receipts are scaled linearly to the trial's duration.

        Args:
            stamps_ns: (N,) header stamps.
            received_ns: (N,) receipts on the wall clock.
        """
        wall_duration_s = (self.end_ns - self.start_ns) / NS_PER_S
        rate = self.duration_s / wall_duration_s if wall_duration_s > 0 else 1.0
        times = (np.array(received_ns, np.int64) - self.start_ns) * (rate / NS_PER_S)
        if self.start_stamp_ns is not None and len(times):
            stamp_times = (np.array(stamps_ns, np.int64) - self.start_stamp_ns) / NS_PER_S
            tolerance_s = MAX_LATENCY_S + abs(self.duration_s - wall_duration_s)
            is_advancing = (np.diff(stamp_times) > 0).all()
            if is_advancing and np.median(abs(stamp_times - times)) < tolerance_s:
                return stamp_times
        return np.maximum.accumulate(times)


def measure_window(batches: Sequence[RawBatch]) -> RecordingWindow | None:
    """Return the span of the receipts in `batches`, or None if they hold no message."""
    receipts_ns = [batch.received_ns[-1] for batch in batches if batch.received_ns]
    if not receipts_ns:
        return None
    start_ns = min(batch.received_ns[0] for batch in batches if batch.received_ns)
    return RecordingWindow(start_ns, max(receipts_ns), (max(receipts_ns) - start_ns) / NS_PER_S)


def read_header_stamp(payload: bytes, ros1: bool = False) -> int:
    """Return the stamp in ns of a message that starts with a header, or 0 if it is truncated.

    Args:
        payload: The serialized message.
        ros1: Whether it has ROS 1 serialization instead of CDR.
    """
    # The stamp follows CDR's encapsulation header, or ROS 1's sequence number.
    stamp_format = "<4xII" if ros1 or payload[1:2] == b"\1" else ">4xII"
    try:
        seconds, nanoseconds = struct.unpack_from(stamp_format, payload)
    except struct.error:
        return 0
    return seconds * NS_PER_S + nanoseconds


class WindowTracker:
    """Relates the time axis of the signals to the receipts and stamps of the joint states."""

    def __init__(self) -> None:
        # The time in s, and the receipt and stamp in ns, of each tick's last joint state.
        self._ticks: deque[tuple[float, int, int]] = deque(maxlen=MAX_TRACKED_TICKS)

    def add_signals(self, signals: Signals, batches: Sequence[RawBatch], joints_topic: str) -> None:
        """Add one tick: `signals`, decoded from `batches`, whose joints are on `joints_topic`."""
        if not len(signals.joints):
            return
        t = float(signals.joints.t[-1])
        if self._ticks and t <= self._ticks[-1][0]:  # the time origin has been reset
            self._ticks.clear()
        for batch in reversed(batches):
            if batch.topic == joints_topic and batch.payloads:
                stamp_ns = read_header_stamp(batch.payloads[-1], batch.ros1)
                self._ticks.append((t, batch.received_ns[-1], stamp_ns))
                return

    def get_window(self, start_time: float, end_time: float) -> RecordingWindow | None:
        """Return the window from `start_time` to `end_time`, in s on the signals' time axis.

        Returns:
            None if no joint state has been added.
        """
        if not self._ticks:
            return None
        start_ns, start_stamp_ns = self._convert_time(start_time)
        end_ns, _ = self._convert_time(end_time)
        return RecordingWindow(start_ns, end_ns, end_time - start_time, start_stamp_ns)

    def _convert_time(self, t: float) -> tuple[int, int | None]:
        """Return the receipt and the stamp at `t`, from the first tick that is not earlier."""
        nearest = self._ticks[-1]
        for tick in reversed(self._ticks):
            if tick[0] < t:
                break
            nearest = tick
        tick_time, received_ns, stamp_ns = nearest
        offset_ns = round((t - tick_time) * NS_PER_S)
        return received_ns + offset_ns, stamp_ns + offset_ns if stamp_ns else None
