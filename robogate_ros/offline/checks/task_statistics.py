"""Properties of a task that the checks estimate from all of its episodes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from robogate_ros.offline.checks.outliers import MIN_INLIER_FRACTION
from robogate_ros.offline.signals.motion import EpisodeMotion

REST_SPEED = 0.3  # the normalized speed below which the arm is at rest


def find_majority_event_count(motions: Sequence[EpisodeMotion]) -> int | None:
    """Return the number of gripper events that over half of `motions` have, or None."""
    counts = Counter(len(motion.event_frames) for motion in motions)
    event_count, episode_count = counts.most_common(1)[0]
    return event_count if 2 * episode_count > len(motions) else None


def is_time_limited(motions: Sequence[EpisodeMotion]) -> bool:
    """Return whether a time limit ended `motions`: equal lengths, and few of them finished."""
    if any(len(motion.t) != len(motions[0].t) for motion in motions):
        return False
    min_segment_length = 0.05 * compute_task_extent(motions)
    is_finished = [
        len(motion.event_frames) % 2 == 0
        and motion.segments[-1].length > min_segment_length
        and motion.normalized_speed[-motion.count_frames(0.15) :].max() < REST_SPEED
        for motion in motions
    ]
    return bool(np.mean(is_finished) < MIN_INLIER_FRACTION)


def compute_task_extent(motions: Sequence[EpisodeMotion]) -> float:
    """Return the median bounding-box diagonal of the paths of `motions`, in path units."""
    diagonals = [np.linalg.norm(np.ptp(motion.path, axis=0)) for motion in motions]
    return float(np.median(diagonals)) or 1.0
