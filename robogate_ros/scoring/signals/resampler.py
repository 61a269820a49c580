"""Resamples streams with uneven stamps on one uniform grid, independently of their batching."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from robogate_ros.domain.bursts import BurstRespacer
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.scoring.signals.stream_buffer import StreamBuffer
from robogate_ros.scoring.signals.wrench import SYNC_TIMEOUT_S

STEP_PERIOD_S = 0.02
MIN_BLOCK_DURATION_S = 0.06  # buffered before any arithmetic: small arrays cost as much as large
MAX_GRIPPER_AGE_S = 0.5  # an older gripper sample is unknown
DEFAULT_RATE_HZ = 500.0  # of the joints, if the profile does not give it
MAX_PENDING_BATCHES = 64
MAX_BLOCK_STEPS = 400
# Bin edges are offset from round stamps, so that rounding moves no sample between steps.
_HALF_PERIOD_S = STEP_PERIOD_S / 2 + 1e-5


@dataclass(frozen=True)
class ResampledBlock:
    """N consecutive time steps. Missing values are NaN."""

    t: np.ndarray  # (N,) s since the first joint stamp
    joints: np.ndarray  # (N + 2, dof) rad, including the step before and the step after
    base: np.ndarray | None  # (N + 2, 3) m: the translation by a rail or gantry, if there is one
    is_sparse: np.ndarray  # (N,): too few joint samples nearby to estimate the acceleration
    command: np.ndarray | None  # (N, dof) rad
    wrench: np.ndarray  # (N, 6) in the tool frame: the mean of each step's samples
    wrench_peaks: np.ndarray | None  # (N, 6): their largest absolute values, if requested
    gripper_signal: np.ndarray  # (N,)
    speed_scaling: np.ndarray  # (N,)


class Resampler:
    """Emits steps STEP_PERIOD_S apart, from the first joint stamp (`origin`) on.

    A step is emitted once every stream has passed it, or after SYNC_TIMEOUT_S. Streams may
    therefore arrive up to SYNC_TIMEOUT_S - MAX_INTERPOLATION_GAP_S out of sync.

    Args:
        profile: Its topics determine which streams to wait for.
        max_gap_s: The longest valid gap between joint samples.
        compute_peaks: Whether to fill `ResampledBlock.wrench_peaks`.
    """

    def __init__(self, profile: Profile, max_gap_s: float, compute_peaks: bool) -> None:
        self._max_gap_s, self._compute_peaks = max_gap_s, compute_peaks
        rate_hz = profile.rates.get("joints", DEFAULT_RATE_HZ)
        buffers = [StreamBuffer(name, BurstRespacer(rate_hz)) for name in ("joints", "wrench")]
        buffers += map(StreamBuffer, ("command", "gripper", "speed_scaling"))
        self._joints, self._wrench, self._command, self._gripper, self._scaling = buffers
        self._required = [buffer for buffer in buffers if getattr(profile.topics, buffer.name)]
        self._base = StreamBuffer("base")
        self._buffers = [*buffers, self._base]
        self._required += [self._base] if profile.mounting.axes else []
        # A base frame that travels with the arm is taken where it is at the start.
        self._base_origin = None if profile.is_base_frame_moving else np.zeros(3)
        self.origin: float | None = None
        self._next_step = 0
        self._next_drain_stamp = -math.inf
        self._pending_batch_count = 0
        self._gap_fault = ""

    def add_signals(self, signals: Signals, wrench: Stream) -> bool:
        """Buffer a batch.

        Args:
            signals: The batch. Its raw wrench is ignored.
            wrench: Its conditioned wrench, in the tool frame.

        Returns:
            Whether enough is buffered to call `drain_blocks`.
        """
        streams = (signals.joints, wrench, signals.command, signals.gripper, signals.speed_scaling)
        for buffer, stream in zip(self._buffers, (*streams, signals.base), strict=True):
            if len(stream.t):
                buffer.pending.append(stream)
        self._pending_batch_count += 1
        t = signals.joints.t
        if self.origin is None and len(t) and math.isfinite(t[0]):
            self.origin = float(t[0])
        return self._pending_batch_count >= MAX_PENDING_BATCHES or (
            len(t) > 0 and t[-1] >= self._next_drain_stamp
        )

    def drain_blocks(self, is_last: bool = False) -> Iterator[ResampledBlock]:
        """Yield the steps that no later sample can change, or all of them if `is_last`."""
        self._pending_batch_count = 0
        for buffer in self._buffers:
            buffer.merge_pending()
        t = self._joints.samples.t
        if not len(t) or self.origin is None:
            for buffer in self._buffers:
                buffer.discard_before(math.inf)
            return
        newest_stamp = self._joints.newest_stamp
        self._next_drain_stamp = newest_stamp + MIN_BLOCK_DURATION_S - 1e-4
        synchronized_stamp = min(buffer.newest_stamp for buffer in self._required)
        end_stamp = newest_stamp - STEP_PERIOD_S
        if not is_last:
            timeout_stamp = newest_stamp - SYNC_TIMEOUT_S
            end_stamp = min(end_stamp, max(synchronized_stamp - _HALF_PERIOD_S, timeout_stamp))

        for index in np.flatnonzero(t[1:] - t[:-1] > self._max_gap_s).tolist():
            gap_start, gap_end = t[index], t[index + 1]
            if gap_start > end_stamp:
                break
            self._gap_fault = self._gap_fault or f"no joint states for {gap_end - gap_start:.2f} s"
            yield from self._iter_blocks(self.origin, gap_start)
            resume_step = math.ceil((gap_end - self.origin) / STEP_PERIOD_S)
            self._next_step = max(self._next_step, resume_step)
        yield from self._iter_blocks(self.origin, end_stamp)
        if is_last and self._wrench.newest_stamp - newest_stamp > self._max_gap_s:
            self._gap_fault = self._gap_fault or "the joint states ended before the wrench did"
        for buffer in self._buffers:
            buffer.discard_before(self.origin + (self._next_step - 2) * STEP_PERIOD_S)

    @property
    def stream_fault(self) -> str:
        """Why the streams are invalid, or ""."""
        for buffer in (self._joints, self._wrench, self._gripper):
            if buffer.has_clock_step:
                return f"the clock of the {buffer.name} stream stepped back"
        if self._joints.has_nonfinite_sample:
            return "joint positions held NaN or infinity"
        return "no joint states arrived" if self.origin is None else self._gap_fault

    def _iter_blocks(self, origin: float, end_stamp: float) -> Iterator[ResampledBlock]:
        end_step = math.floor((end_stamp - origin) / STEP_PERIOD_S - 1e-4) + 1
        while self._next_step < end_step:
            yield self._resample_block(origin, min(end_step, self._next_step + MAX_BLOCK_STEPS))

    def _resample_block(self, origin: float, end_step: int) -> ResampledBlock:
        padded_times = np.arange(self._next_step - 1, end_step + 1) * STEP_PERIOD_S
        self._next_step = end_step
        padded_stamps = origin + padded_times
        stamps = padded_stamps[1:-1]
        if len(self._gripper.samples):
            gripper_signal = self._gripper.interpolate_values(stamps, MAX_GRIPPER_AGE_S)[:, 0]
        else:
            gripper_signal = np.full(len(stamps), np.nan)
        if len(self._scaling.samples):
            scaling = np.fmin(self._scaling.interpolate_values(stamps, math.inf)[:, 0], 1.0)
        else:
            scaling = np.ones(len(stamps))
        command = None
        if len(self._command.samples):
            command = self._command.interpolate_values(stamps, math.inf)
        wrench, peaks = self._bin_wrench(padded_stamps[:-1] + _HALF_PERIOD_S)
        joints = self._joints.interpolate_values(padded_stamps)
        is_in_gap = self._joints.is_in_gap(padded_stamps)
        is_sparse = is_in_gap[:-2] | is_in_gap[1:-1] | is_in_gap[2:]
        base = None
        if len(self._base.samples):
            base = self._base.interpolate_values(padded_stamps)
            self._base_origin = base[0] if self._base_origin is None else self._base_origin
            base = base - self._base_origin
        return ResampledBlock(
            padded_times[1:-1],
            joints,
            base,
            is_sparse,
            command,
            wrench,
            peaks,
            gripper_signal,
            scaling,
        )

    def _bin_wrench(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the mean and peak between `edges`. An empty bin's mean is the previous sample."""
        t, values = self._wrench.samples.t, self._wrench.samples.values
        offsets = t.searchsorted(edges)
        if not offsets[-1]:
            missing = np.full((len(edges) - 1, 6), np.nan)
            return missing, missing if self._compute_peaks else None
        counts = offsets[1:] - offsets[:-1]
        values, starts = values[: offsets[-1]], offsets[:-1]
        if counts.all():
            mean = np.add.reduceat(values, starts) / counts[:, None]
            peaks = np.maximum.reduceat(np.abs(values), starts) if self._compute_peaks else None
            return mean, peaks
        is_filled, previous = counts > 0, offsets[1:] - 1
        mean = values[previous]
        mean[(previous < 0) | (edges[1:] - t[previous] > 3 * STEP_PERIOD_S)] = np.nan
        peaks = np.full_like(mean, np.nan)
        if is_filled.any():
            mean[is_filled] = np.add.reduceat(values, starts[is_filled]) / counts[is_filled, None]
            peaks[is_filled] = np.maximum.reduceat(np.abs(values), starts[is_filled])
        return mean, peaks if self._compute_peaks else None
