"""The object's initial position on the simulator's table, for markers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from robogate_ros.domain.robot import Profile
from sim_bridge.bullet.layout import sample_layout
from sim_bridge.bullet.parameters import SceneParameters


def compute_object_position(
    profile: Profile, task: str, conditions: Mapping[str, Any]
) -> tuple[float, float] | None:
    """Compute where `conditions` put the object, for `task` and the arm in `profile`.

    Returns:
        x and y in the base frame (m), or None if the position depends on the trial's seed.
    """
    parameters = SceneParameters.from_conditions(task, conditions, profile)
    if parameters.parse_placement()[0] == "random":
        return None
    x, y = sample_layout(profile, parameters, np.random.default_rng(0)).target.pose[:2].tolist()
    return x, y
