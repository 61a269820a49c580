"""Critical Interval MSE on a live arm, where no demonstration of the same episode exists.

The commanded path in an interval is taken relative to the position at the interval's event, which
removes the object's position, and resampled uniformly in arc length, which removes the timing.
"""

from collections.abc import Sequence

import numpy as np

from robogate_ros.domain.time_warping import compute_dtw_error
from robogate_ros.scoring.signals.tool_state import COMMAND, ToolState

PATH_INTERVAL_KINDS = ("grasp", "lift", "release")
PATH_POINT_COUNT = 8
DTW_BAND = 1


def get_path_score_name(kind: str) -> str:
    """Return the name of the CI-MSE of intervals of `kind`, distinct from any force score's."""
    return kind if kind in PATH_INTERVAL_KINDS else f"path: {kind}"


def extract_path(states: Sequence[ToolState], event_time: float) -> np.ndarray:
    """Return the normalized path (PATH_POINT_COUNT, 3), in m along the base's axes.

    Args:
        states: The steps of an interval, in order.
        event_time: The time of its event, s.
    """
    path = np.array([state[COMMAND] for state in states])
    path -= path[sum(state.t < event_time for state in states[:-1])]
    arc_lengths = np.zeros(len(path))
    squared_steps = np.square(path[1:] - path[:-1])
    step_lengths = np.sqrt(squared_steps.sum(axis=1))
    np.cumsum(step_lengths, out=arc_lengths[1:])
    targets = np.arange(PATH_POINT_COUNT) * (arc_lengths[-1] / (PATH_POINT_COUNT - 1))
    return np.array([np.interp(targets, arc_lengths, axis) for axis in path.T]).T


def compute_path_error(path: np.ndarray, nominal_paths: np.ndarray) -> float:
    """Return the MSE in m^2 of `path` to the nearest of `nominal_paths` (K, PATH_POINT_COUNT, 3).

    The nearest, because good episodes may follow several different paths.
    """
    paths = np.broadcast_to(path, nominal_paths.shape)
    return float(compute_dtw_error(paths, nominal_paths, DTW_BAND).min())
