"""Kinematic features of one episode, computed from whichever signals its dataset has."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from robogate_ros.offline.signals.layout import SignalLayout
from robogate_ros.recordings.demonstrations.dataset import Demonstration

SMOOTHING_WINDOW_S = 0.25  # removes tremor from the path, and preserves a reaching motion
MIN_GRIPPER_STROKE_M = 0.008  # a gripper that moves less has not closed
CLOSED_THRESHOLD, OPEN_THRESHOLD = 0.6, 0.75  # fractions of the episode's gripper range
SEGMENT_POINT_COUNT = 24
_SEGMENT_FRACTIONS = np.linspace(0, 1, SEGMENT_POINT_COUNT)


@dataclass(frozen=True)
class GripperClosure:
    """An interval with the gripper closed. `open_frame` is None if the episode ends first."""

    close_frame: int
    open_frame: int | None


@dataclass(frozen=True)
class PathSegment:
    """The path between two gripper events, resampled uniformly by arc length.

    Attributes:
        points: (SEGMENT_POINT_COUNT, k) positions, in the units of `EpisodeMotion.path`.
        times: The time at each point, in seconds from the episode's start.
        length: The arc length, in the same units as `points`.
    """

    points: np.ndarray
    times: np.ndarray
    length: float


@dataclass(frozen=True)
class EpisodeMotion:
    """Lazily computed features of an episode of T frames, shared by the audit checks."""

    episode: Demonstration
    layout: SignalLayout

    @cached_property
    def t(self) -> np.ndarray:
        """(T,) seconds from the episode's start."""
        return self.episode.t - self.episode.t[0]

    @cached_property
    def frame_period_s(self) -> float:
        """The mean time between frames."""
        return float(self.t[-1] / (len(self.t) - 1)) if len(self.t) > 1 else 1.0

    def count_frames(self, duration_s: float) -> int:
        """Return the number of frames in `duration_s` seconds, at least 1."""
        return max(1, round(duration_s / self.frame_period_s))

    def get_signal(self, role: str) -> np.ndarray:
        """Return the signal `role`, in the shape and units of `SignalLayout.get_signal`."""
        return self.layout.get_signal(role, self.episode)

    @property
    def arm_commands(self) -> np.ndarray:
        """(T, k) absolute arm targets, in the dataset's action units."""
        return self.layout.compute_absolute_actions(self.episode)[:, self.layout.arm_columns]

    def stack_states(self) -> np.ndarray:
        """Return all measured signals as one (T, k) array, or the commands if there are none."""
        roles = filter(self.layout.has_role, ("tool", "joints", "gripper", "wrench", "object"))
        return np.column_stack([self.get_signal(role) for role in roles] or [self.arm_commands])

    @cached_property
    def path(self) -> np.ndarray:
        """(T, k) smoothed tool position in metres; or else the joints, or else the commands."""
        role = self.layout.find_available_role("tool", "joints")
        positions = self.get_signal(role) if role else self.arm_commands
        window = self.count_frames(SMOOTHING_WINDOW_S) | 1
        return uniform_filter1d(positions, window, axis=0, mode="nearest")

    @cached_property
    def arc_length(self) -> np.ndarray:
        """(T,) cumulative distance along `path`."""
        return np.concatenate([[0], self.compute_displacements(1).cumsum()])

    def compute_displacements(self, lag: int) -> np.ndarray:
        """Return the (T - lag,) distances between points of `path` that are `lag` frames apart."""
        differences = self.path[lag:] - self.path[:-lag]
        return np.sqrt(np.einsum("tk,tk->t", differences, differences))

    @cached_property
    def normalized_speed(self) -> np.ndarray:
        """(T,) speed as a fraction of the episode's maximum speed."""
        extrapolated_length = 2 * self.arc_length[-1] - self.arc_length[-2:][0]
        steps = np.diff(self.arc_length, append=extrapolated_length)
        return steps / (steps.max() or 1.0)

    @cached_property
    def closures(self) -> tuple[GripperClosure, ...]:
        """The gripper's closures, from its command if available, or else its measured width."""
        role = self.layout.find_available_role("gripper_action", "gripper")
        if role is None or np.ptp(width := self.get_signal(role)) < MIN_GRIPPER_STROKE_M:
            return ()
        opening = (width - width.min()) / np.ptp(width)
        # Hysteresis, so that noise around either threshold causes no event.
        frames = np.flatnonzero((opening < CLOSED_THRESHOLD) | (opening > OPEN_THRESHOLD))
        is_open = opening[frames] > OPEN_THRESHOLD
        transitions = frames[1:][is_open[1:] != is_open[:-1]][0 if is_open[0] else 1 :].tolist()
        return tuple(map(GripperClosure, transitions[::2], [*transitions[1::2], None]))

    @cached_property
    def event_frames(self) -> tuple[int, ...]:
        """The frames of the gripper events: closings at even indices, openings at odd ones."""
        return tuple(
            frame
            for closure in self.closures
            for frame in (closure.close_frame, closure.open_frame)
            if frame is not None
        )

    @cached_property
    def segments(self) -> tuple[PathSegment, ...]:
        """The path, split at the gripper events."""
        segments = []
        for start, end in pairwise([0, *self.event_frames, len(self.t) - 1]):
            arc_length = self.arc_length[start : end + 1]
            length = arc_length[-1] - arc_length[0]
            sample_lengths = arc_length[0] + _SEGMENT_FRACTIONS * length
            frames = np.interp(sample_lengths, arc_length, np.arange(start, end + 1))
            points, times = _interpolate_at(self.path, frames), _interpolate_at(self.t, frames)
            segments.append(PathSegment(points, times, length))
        return tuple(segments)


def resample_series(series: np.ndarray, sample_count: int) -> np.ndarray:
    """Linearly resample `series` along its first axis to `sample_count` evenly spaced samples."""
    return _interpolate_at(series, np.linspace(0, len(series) - 1, sample_count))


def _interpolate_at(series: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Linearly interpolate `series` at fractional frame indices."""
    indices = frames.astype(int)
    slopes = series[np.minimum(indices + 1, len(series) - 1)] - series[indices]
    return series[indices] + (slopes.T * (frames - indices)).T
