"""How far the retreating gripper pushed an object that it had released."""

import math
from collections.abc import Sequence

import numpy as np

from robogate_ros.domain.units import GRAVITY
from robogate_ros.scoring.signals.tool_state import FORCE, POSITION, ToolState

MIN_SLIDING_FRICTION = 0.2  # between an object and its support
MAX_IDLE_DISTANCE = 0.005  # m from the release, within which open fingers touch nothing


def estimate_push(
    states: Sequence[ToolState], object_size: float, object_mass: float, min_force: float
) -> tuple[float, float]:
    """Return the object's horizontal displacement (x, y), in m in the base frame.

    A finger that slides an object moves with it, against its Coulomb friction. The displacement
    is therefore the tool's, summed over the steps in which such a force resisted it.

    Args:
        states: The steps from the release on.
        object_size: Its width in m. A tool that has risen by more is clear of it.
        object_mass: Its mass, kg.
        min_force: The smallest force that the sensor resolves, N.
    """
    table = np.array([state for state in states if math.isfinite(state.fx)])
    if len(table) < 2:
        return 0.0, 0.0
    positions, forces = table[:, POSITION], table[:, FORCE][:, :2]
    is_beside_object = np.logical_and.accumulate(positions[:, 2] < positions[0, 2] + object_size)
    distances = np.linalg.norm(positions - positions[0], axis=1)
    is_at_release = np.logical_and.accumulate(distances < MAX_IDLE_DISTANCE)
    forces = forces - np.median(forces[is_at_release | ~is_beside_object], axis=0)  # the bias
    steps, is_beside_object = np.diff(positions[:, :2], axis=0), is_beside_object[1:]
    threshold = max(min_force, MIN_SLIDING_FRICTION * object_mass * GRAVITY)
    resisting_work = -(forces[1:] * steps).sum(axis=1)
    is_pushing = is_beside_object & (resisting_work > threshold * np.linalg.norm(steps, axis=1))
    x, y = steps[is_pushing].sum(axis=0).tolist()
    return x, y
