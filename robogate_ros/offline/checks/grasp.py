"""Checks that the object stays grasped, from the gripper, the wrench and the object position.

Each check uses one of these signals, so any of the three can detect an early release. Up is +z.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import median_filter, minimum_filter1d, uniform_filter1d

from robogate_ros.domain.units import CM_PER_M
from robogate_ros.offline.checks.outliers import score_magnitude_outliers, score_outliers
from robogate_ros.offline.checks.result import BINARY_DEFECT_SCORE, CheckResult
from robogate_ros.offline.checks.task_statistics import REST_SPEED, find_majority_event_count
from robogate_ros.offline.signals.motion import EpisodeMotion

EMPTY_WIDTH_M = 0.003  # the finger separation below which the gripper is empty


def detect_early_releases(motions: Sequence[EpisodeMotion]) -> Iterator[CheckResult]:
    """Score `motions` for a gripper that opens at a higher speed or height than is typical."""
    speeds, speed_times = np.array([_find_fastest_opening(motion) for motion in motions]).T
    scores, times = score_outliers(speeds, min_sigma=0.04), speed_times
    if motions[0].layout.has_role("tool"):
        heights, height_times = np.array([_find_highest_opening(motion) for motion in motions]).T
        height_scores = score_outliers(heights, min_sigma=0.008)
        times = np.where(height_scores > scores, height_times, speed_times)
        scores = np.maximum(scores, height_scores)
    yield CheckResult(
        "early_release",
        scores,
        times,
        lambda index: f"gripper opens mid-carry at {times[index]:.1f} s",
    )


def detect_extra_grasps(motions: Sequence[EpisodeMotion]) -> Iterator[CheckResult]:
    """Score `motions` for more gripper closures than the majority has."""
    expected_event_count = find_majority_event_count(motions)
    if expected_event_count is None:
        return
    expected_count = (expected_event_count + 1) // 2
    has_extra_grasp = np.array([len(motion.closures) > expected_count for motion in motions])
    times = np.array(
        [
            motion.t[motion.closures[-1].close_frame] if motion.closures else 0.0
            for motion in motions
        ]
    )

    def describe_defect(index: int) -> str:
        return (
            f"gripper closes {len(motions[index].closures)} times, last at {times[index]:.1f} s, "
            f"where the others need {expected_count}"
        )

    yield CheckResult("extra_grasp", BINARY_DEFECT_SCORE * has_extra_grasp, times, describe_defect)


def detect_empty_grasps(motions: Sequence[EpisodeMotion]) -> Iterator[CheckResult]:
    """Score `motions` for fingers that close fully, if they typically stop on an object."""
    if not motions[0].layout.has_role("gripper"):
        return
    min_widths, times = np.array([_find_min_closed_width(motion) for motion in motions]).T
    if np.isfinite(min_widths).any() and np.nanmedian(min_widths) > 3 * EMPTY_WIDTH_M:
        yield CheckResult(
            "empty_grasp",
            BINARY_DEFECT_SCORE * (min_widths < EMPTY_WIDTH_M),
            times,
            lambda index: f"fingers meet with nothing between them at {times[index]:.1f} s",
        )


def detect_lost_loads(motions: Sequence[EpisodeMotion]) -> Iterator[CheckResult]:
    """Score `motions` for a drop in the wrist force while the arm is moving."""
    if not motions[0].layout.has_role("wrench"):
        return
    loads = [_compute_load(motion) for motion in motions]
    noise_levels = [np.quantile(load, 0.2) for load in loads]
    noise_level = float(np.median(noise_levels)) + 1e-9
    max_drops, times = np.empty((2, len(motions)))
    for index, (motion, load) in enumerate(zip(motions, loads, strict=True)):
        before, after = _shift_series(load, motion.count_frames(0.15))
        min_speed = minimum_filter1d(motion.normalized_speed, motion.count_frames(0.35) | 1)
        is_moving = min_speed > REST_SPEED / 2
        relative_drops = is_moving * (before - after) / (before + 4 * noise_level)
        max_drops[index] = relative_drops.max()
        times[index] = motion.t[_find_peak_centre(relative_drops)]
    yield CheckResult(
        "lost_load",
        score_outliers(max_drops, min_sigma=0.04),
        times,
        lambda index: f"the wrist loses its load mid-carry at {times[index]:.1f} s",
    )


def detect_object_falls(motions: Sequence[EpisodeMotion]) -> Iterator[CheckResult]:
    """Score `motions` for an object that descends further than the tool does."""
    layout = motions[0].layout
    if not (layout.has_role("object") and layout.has_role("tool")):
        return
    max_falls_m, times = np.empty((2, len(motions)))
    for index, motion in enumerate(motions):
        # Average over 0.5 s, since a camera's position estimate can be off by centimetres.
        half_window = motion.count_frames(0.25)
        heights = np.column_stack([motion.get_signal("object")[:, 2], motion.path[:, 2]])
        mean_heights = uniform_filter1d(heights, 2 * half_window + 1, axis=0)
        before, after = _shift_series(mean_heights, half_window + 1)
        object_descent, tool_descent = (before - after).T
        falls_m = object_descent - np.maximum(tool_descent, 0)
        max_falls_m[index], times[index] = falls_m.max(), motion.t[_find_peak_centre(falls_m)]
    yield CheckResult(
        "object_falls",
        score_magnitude_outliers(max_falls_m, min_sigma=0.006),
        times,
        lambda index: (
            f"the object falls about {CM_PER_M * max_falls_m[index]:.0f} cm at {times[index]:.1f} s"
        ),
    )


def _find_fastest_opening(motion: EpisodeMotion) -> tuple[float, float]:
    """Return the normalized arm speed (the minimum within 0.1 s) and the time of that opening."""
    radius, speed = motion.count_frames(0.1), motion.normalized_speed
    openings = [
        (speed[max(frame - radius, 0) : frame + radius + 1].min(), motion.t[frame])
        for frame in motion.event_frames[1::2]
    ]
    return max(openings, default=(0.0, 0.0))


def _find_highest_opening(motion: EpisodeMotion) -> tuple[float, float]:
    """Return the tool height in metres and the time of that opening."""
    openings = [(motion.path[frame, 2], motion.t[frame]) for frame in motion.event_frames[1::2]]
    return max(openings, default=(np.nan, 0.0))


def _find_min_closed_width(motion: EpisodeMotion) -> tuple[float, float]:
    """Return the minimum width (m) while closed, and the first time that it is nearly reached."""
    if not motion.closures:
        return np.nan, 0.0
    widths = motion.get_signal("gripper")
    closed_widths = np.full(len(widths), np.inf)
    for closure in motion.closures:
        frames = slice(closure.close_frame, closure.open_frame)
        closed_widths[frames] = widths[frames]
    min_width = closed_widths.min()
    return min_width, motion.t[np.argmax(closed_widths < min_width + EMPTY_WIDTH_M)]


def _compute_load(motion: EpisodeMotion) -> np.ndarray:
    """Return the norm of the force relative to its start. A median filter preserves its steps."""
    force = motion.get_signal("wrench")
    tared_force = force - force[: motion.count_frames(0.5)].mean(axis=0)
    window = motion.count_frames(0.35) | 1
    return median_filter(np.linalg.norm(tared_force, axis=1), window, mode="nearest")


def _shift_series(series: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the values `lag` frames before and `lag` frames after each frame."""
    frames = np.arange(len(series))
    return series.take(frames - lag, 0, mode="clip"), series.take(frames + lag, 0, mode="clip")


def _find_peak_centre(series: np.ndarray) -> int:
    """Return the median index of the values within 20% of the maximum."""
    peak_indices = np.flatnonzero(series >= series.max() - 0.2 * abs(series.max()))
    return peak_indices[len(peak_indices) // 2]
