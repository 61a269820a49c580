"""Checks that the simulator's scene can hold every goal that a spec declares."""

from collections.abc import Iterator
from typing import Any

from robogate_ros.domain.condition_spec import ChoiceCondition, RangeCondition
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.goal_section import iter_goal_condition_names
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.spec import Spec
from robogate_ros.scoring.goal import select_goal
from sim_bridge.bullet.layout import FIXTURE_FLOOR_HEIGHT, build_table
from sim_bridge.bullet.parameters import SceneParameters


def validate_goal(spec: Spec, profile: Profile) -> None:
    """Raise `BadInput` if a goal of `spec` is off the table of `profile`, or needs a shelf."""
    if spec.monitor.goal is None:
        return
    table = build_table(profile)
    lows, highs = (table.pose[:3] + sign * table.size / 2 for sign in (-1, 1))
    largest = {"size": max(_list_extremes(spec, "size"))} if "size" in spec.conditions else {}
    parameters = SceneParameters.from_conditions(spec.task, largest, profile)
    object_top = parameters.height + FIXTURE_FLOOR_HEIGHT * parameters.has_fixture
    for conditions in _iter_extreme_conditions(spec):
        if (goal := select_goal(spec, conditions)) is None:
            continue  # an empty region, which the spec's other constraints may exclude
        for axis, value, low, high in zip("xy", goal.position, lows, highs, strict=False):
            if not low < value < high:
                raise BadInput(
                    f"monitor.goal has {axis} = {value:g} m, but the simulator's table reaches "
                    f"from {low:.2f} to {high:.2f} m; move the goal onto it"
                )
        z, half_height = goal.position[2], goal.half_size[2] if goal.half_size else 0.0
        can_drop = goal.half_size and not parameters.has_fixture
        is_too_high = z - half_height > object_top + goal.tolerance and not can_drop
        if is_too_high or z + half_height < -goal.tolerance:
            raise BadInput(
                f"monitor.goal has z = {z:g} m, but the simulator sets the object down between "
                f"0 and {object_top:g} m; change z, or give a region over which to drop it"
            )


def _iter_extreme_conditions(spec: Spec) -> Iterator[dict[str, Any]]:
    """Each coordinate increases with its conditions, so its extremes are at theirs."""
    names = set(iter_goal_condition_names(spec.monitor.goal))
    for select_extreme in (min, max):
        yield {name: select_extreme(_list_extremes(spec, name)) for name in names}


def _list_extremes(spec: Spec, name: str) -> list[Any]:
    condition = spec.conditions[name]
    if isinstance(condition, RangeCondition):
        return list(condition.range)
    return list(condition.choices) if isinstance(condition, ChoiceCondition) else [condition]
