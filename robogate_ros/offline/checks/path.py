"""Checks of the arm's path between gripper events: detours, stalls, deviations, early ends."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d

from robogate_ros.domain.units import CM_PER_M
from robogate_ros.offline.checks.outliers import (
    MAD_TO_SIGMA,
    MIN_INLIER_FRACTION,
    OUTLIER_SIGMAS,
    score_magnitude_outliers,
)
from robogate_ros.offline.checks.result import BINARY_DEFECT_SCORE, CheckResult
from robogate_ros.offline.checks.task_statistics import (
    REST_SPEED,
    compute_task_extent,
    find_majority_event_count,
    is_time_limited,
)
from robogate_ros.offline.signals.motion import EpisodeMotion

STALL_SPEED = 0.25  # the normalized speed below which a move has stalled
MIN_REGRESSION_EPISODES = 12
DETOUR_HALF_DURATIONS_S = (0.25, 0.45, 0.8, 1.5)


def detect_detours(motions: Sequence[EpisodeMotion]) -> Iterator[CheckResult]:
    """Score `motions` for an out-and-back excursion that contains no gripper event."""
    distances, times = np.array([_find_longest_excursion(motion) for motion in motions]).T

    def describe_defect(index: int) -> str:
        distance = _format_distance("of at least", distances[index], motions[index])
        return f"arm makes a detour{distance} at {times[index]:.1f} s"

    scores = score_magnitude_outliers(distances, min_sigma=0.012 * compute_task_extent(motions))
    yield CheckResult("detour", scores, times, describe_defect)


def detect_hesitations(motions: Sequence[EpisodeMotion]) -> Iterator[CheckResult]:
    """Score `motions` for a stall during a move. Needs a gripper, to tell stalls from grasps."""
    if not motions[0].layout.has_gripper:
        return
    durations_s, times = np.array([_find_longest_stall(motion) for motion in motions]).T
    yield CheckResult(
        "hesitation",
        score_magnitude_outliers(durations_s, min_sigma=0.12),
        times,
        lambda index: (
            f"arm hesitates in mid-move for {durations_s[index]:.1f} s at {times[index]:.1f} s"
        ),
    )


def detect_path_deviations(motions: Sequence[EpisodeMotion]) -> Iterator[CheckResult]:
    """Score each segment of `motions` against the majority's path between the same endpoints."""
    # Segments are comparable if they have the same index in episodes with equal segment counts.
    groups: dict[tuple[int, int], list[int]] = defaultdict(list)
    skips_last_segment = is_time_limited(motions)
    for index, motion in enumerate(motions):
        for segment_index in range(len(motion.segments) - skips_last_segment):
            groups[len(motion.segments), segment_index].append(index)
    scores, times, distances = np.zeros((3, len(motions)))
    min_sigma = 0.015 * compute_task_extent(motions)
    for (_, segment_index), indices in groups.items():
        if len(indices) < max(MIN_INLIER_FRACTION * len(motions), MIN_REGRESSION_EPISODES):
            continue
        segments = [motions[index].segments[segment_index] for index in indices]
        residuals = _compute_path_residuals(np.array([segment.points for segment in segments]))
        segment_scores = score_magnitude_outliers(residuals.max(1), min_sigma)
        for index, segment, residual, score in zip(
            indices, segments, residuals, segment_scores, strict=True
        ):
            if score > scores[index]:
                scores[index], distances[index] = score, residual.max()
                times[index] = segment.times[residual.argmax()]

    def describe_defect(index: int) -> str:
        distance = _format_distance("by", distances[index], motions[index])
        return f"arm strays from the usual route{distance} at {times[index]:.1f} s"

    yield CheckResult("odd_route", scores, times, describe_defect)


def detect_unfinished_episodes(motions: Sequence[EpisodeMotion]) -> Iterator[CheckResult]:
    """Score `motions` for missing gripper events or a short last segment, ignoring duration."""
    if is_time_limited(motions):
        return
    expected_count = find_majority_event_count(motions)
    if expected_count is None:
        return
    event_counts = np.array([len(motion.event_frames) for motion in motions])
    has_all_events = event_counts == expected_count
    last_lengths = np.array([motion.segments[-1].length for motion in motions])
    log_lengths = np.log(last_lengths + 0.03 * compute_task_extent(motions))
    shortfalls = np.median(log_lengths[has_all_events]) - log_lengths
    deviations = np.abs(shortfalls[has_all_events])
    sigma = max(MAD_TO_SIGMA * float(np.median(deviations)), 0.12)
    scores = np.maximum(shortfalls, 0) / (OUTLIER_SIGMAS * sigma) * has_all_events
    scores[event_counts < expected_count] = BINARY_DEFECT_SCORE
    times = np.array([motion.t[-1] for motion in motions])

    def describe_defect(index: int) -> str:
        prefix = f"ends at {times[index]:.1f} s, before"
        if has_all_events[index]:
            return f"{prefix} the arm has finished its last move"
        missing_event = "opens" if event_counts[index] % 2 else "closes"
        return f"{prefix} the gripper {missing_event} as it does in the others"

    yield CheckResult("unfinished", scores, times, describe_defect)


def _format_distance(prefix: str, distance: float, motion: EpisodeMotion) -> str:
    """Return "" unless the path is a tool position, the only kind known to be in metres."""
    return f" {prefix} {CM_PER_M * distance:.0f} cm" if motion.layout.has_role("tool") else ""


def _find_longest_excursion(motion: EpisodeMotion) -> tuple[float, float]:
    """Return the distance (path units) and time of the largest out-and-back excursion.

    For points a, b, c evenly spaced in time, the distance is min(|b - a|, |c - b|) - 1.5 |c - a|.
    """
    is_event = np.zeros(len(motion.t))
    if motion.layout.has_gripper:
        is_event[list(motion.event_frames)] = 1
    else:  # Without a gripper signal, a pause is the only evidence of a grasp.
        max_speed = maximum_filter1d(motion.normalized_speed, motion.count_frames(0.2))
        is_event[max_speed < REST_SPEED / 2] = 1
    event_counts = is_event.cumsum()
    longest = (0.0, 0.0)
    for lag in {motion.count_frames(duration_s) for duration_s in DETOUR_HALF_DURATIONS_S}:
        if len(motion.path) > 2 * lag:
            one_way, net = motion.compute_displacements(lag), motion.compute_displacements(2 * lag)
            has_no_event = event_counts[2 * lag :] == event_counts[: -2 * lag]
            shorter_way = np.minimum(one_way[lag:], one_way[:-lag])
            distances = has_no_event * (shorter_way - 1.5 * net)
            longest = max(longest, (distances.max(), motion.t[distances.argmax() + lag]))
    return longest


def _find_longest_stall(motion: EpisodeMotion) -> tuple[float, float]:
    """Return the duration (s) and time of the longest stall between a move's start and end."""
    longest, speed = (0.0, 0.0), motion.normalized_speed
    margin = motion.count_frames(0.3)  # the gripper often actuates while the arm is moving
    for event_frame, end_frame in pairwise([-margin, *motion.event_frames, len(motion.t) + margin]):
        start, stop = event_frame + margin, max(end_frame - margin, 0)
        moving_frames = start + np.flatnonzero(speed[start:stop] > REST_SPEED)
        if len(moving_frames) > 1:
            first, last = moving_frames[0], moving_frames[-1]
            unstalled_frames = first + np.flatnonzero(speed[first : last + 1] > STALL_SPEED)
            gaps = np.diff(unstalled_frames)
            stall_start, gap = unstalled_frames[gaps.argmax()], gaps.max()
            stall = ((gap - 1) * motion.frame_period_s, motion.t[stall_start + gap // 2])
            longest = max(longest, stall)
    return longest


def _compute_path_residuals(paths: np.ndarray) -> np.ndarray:
    """Regress each path's shape on its endpoints, by least trimmed squares with a ridge penalty.

    Args:
        paths: (episodes, points, k) positions.

    Returns:
        (episodes, points) distances from the predicted path, in the units of `paths`.
    """
    episode_count, point_count, _ = paths.shape
    fractions = np.linspace(0, 1, point_count)[:, None]
    chord_offsets = paths - paths[:, :1] * (1 - fractions) - paths[:, -1:] * fractions
    chord_offsets = chord_offsets.reshape(episode_count, -1)
    endpoints = np.hstack([paths[:, 0], paths[:, -1]])
    endpoint_scale = endpoints.std(axis=0).max() or 1.0
    endpoints = (endpoints - np.median(endpoints, axis=0)) / endpoint_scale
    # A large constant column makes the ridge penalty on the intercept negligible.
    design = np.column_stack([np.full(episode_count, 100.0), endpoints])
    residuals = chord_offsets - np.median(chord_offsets, axis=0)
    inlier_count = round(MIN_INLIER_FRACTION * episode_count)
    for _ in range(4):
        squared_errors = np.square(residuals).sum(axis=1)
        inliers = np.argsort(squared_errors)[:inlier_count]
        inlier_design = design[inliers]
        gram_matrix = inlier_design.T @ inlier_design + np.eye(design.shape[1])
        ridge_inverse = np.linalg.solve(gram_matrix, inlier_design.T)
        residuals = chord_offsets - design @ (ridge_inverse @ chord_offsets[inliers])
        # Leave-one-out residuals, so that the fitted episodes do not score lower than the rest.
        leverages = np.einsum("ek,ke->e", inlier_design, ridge_inverse)
        residuals[inliers] /= 1 - leverages[:, None]
    return np.linalg.norm(residuals.reshape(paths.shape), axis=2)
