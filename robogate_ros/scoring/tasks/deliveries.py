"""Counts the objects that a trial moved, where a policy may set one down and grasp it again."""

import math
from collections.abc import Iterable

from robogate_ros.scoring.goal import Goal
from robogate_ros.scoring.grippers.grasp import Grasp

DEFAULT_OBJECT_SIZE = 0.03  # m, if it is neither measured nor declared


def get_object_size(grasp: Grasp, declared_size: float | None) -> float:
    """Return the width in m that `grasp` measured, or else `declared_size` or a default."""
    if math.isfinite(grasp.object_size):
        return grasp.object_size
    return declared_size or DEFAULT_OBJECT_SIZE


def list_final_grasps(grasps: Iterable[Grasp], goal: Goal | None) -> list[Grasp]:
    """Return the last lifting grasp of each object, in order.

    Args:
        grasps: A trial's grasps, in order. One that begins where an earlier one ended has the same
            object, since a new object could not lie there.
        goal: In its region an object may roll, so a grasp anywhere in it takes one out again.
    """
    final_grasps: list[Grasp] = []
    for grasp in grasps:
        if not grasp.lift_state:
            continue
        for earlier_grasp in reversed(final_grasps):
            if _is_same_object(earlier_grasp, grasp, goal):
                final_grasps = [other for other in final_grasps if other is not earlier_grasp]
                break
        final_grasps.append(grasp)
    return final_grasps


def _is_same_object(earlier_grasp: Grasp, grasp: Grasp, goal: Goal | None) -> bool:
    states = earlier_grasp.end_state or earlier_grasp.start_state, grasp.start_state
    if goal and goal.is_near(states[0].position) and not goal.is_near(states[1].position):
        return False
    if goal and goal.half_size and not any(map(goal.compute_horizontal_error, states)):
        return True
    distance = math.dist(states[0].position[:2], states[1].position[:2])
    return distance < max(get_object_size(earlier_grasp, None), DEFAULT_OBJECT_SIZE)
