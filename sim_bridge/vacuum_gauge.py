"""A vacuum gripper's `gripper_width`: a gauge, from `max_width` when vented to 0 at full vacuum."""

import numpy as np

from robogate_ros.domain.robot.gripper import GripperConfig

SWITCH_VACUUM = 0.4  # the fraction of the full vacuum above which the grasp signal is true


def compute_grasp_signal(config: GripperConfig, widths: np.ndarray | float) -> np.ndarray:
    """Return the level of the vacuum switch of `config`, for the gauge's `widths` in m."""
    return np.less(widths, (1 - SWITCH_VACUUM) * config.max_width)
