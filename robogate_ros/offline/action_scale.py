"""Scale pose actions to metres, so that rotation and gripper columns do not dominate the error."""

import numpy as np

from robogate_ros.offline.signals.layout import SignalLayout
from robogate_ros.offline.signals.layout_inference import (
    COLUMN_PREFIX_PATTERN,
    MAX_POSITION,
    find_action_columns,
    sample_episodes,
)
from robogate_ros.recordings.demonstrations.dataset import ACTION_FIELD, Dataset

LEVER_ARM_M = 0.05  # a rotation counts as the arc length at the edge of a grasped object


def compute_action_scale(dataset: Dataset, layout: SignalLayout) -> np.ndarray | None:
    """Compute the metres per unit of each action column.

    Args:
        dataset: The dataset, whose action column names identify positions and rotations.
        layout: Its signal layout.

    Returns:
        (D,) factors, or None unless the actions are one tool's absolute poses in metres.
    """
    position_columns = find_action_columns(dataset, f"{COLUMN_PREFIX_PATTERN}[xyz]")
    angle_columns = [
        *layout.angle_columns,
        *find_action_columns(dataset, f"{COLUMN_PREFIX_PATTERN}[rw][xyz]"),
    ]
    if layout.has_delta_actions or len(position_columns) != 3:
        return None
    if {*position_columns, *angle_columns, *layout.quaternion_columns} != set(layout.arm_columns):
        return None
    positions = (episode.actions[:, position_columns] for episode in sample_episodes(dataset))
    if any(np.abs(position).max() > MAX_POSITION for position in positions):
        return None
    factors = np.ones(dataset.field_widths[ACTION_FIELD])
    if len(layout.arm_columns) < len(factors):
        factors *= abs(layout.gripper_scales["gripper_action"].metres_per_unit)
    factors[list(position_columns)] = 1
    factors[angle_columns] = LEVER_ARM_M
    # A small rotation changes a quaternion by half its angle.
    factors[list(layout.quaternion_columns)] = 2 * LEVER_ARM_M
    return factors
