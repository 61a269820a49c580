"""The spec's `monitor.goal`: a point or a region, whose coordinates may follow conditions."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Tag, model_validator

from robogate_ros.domain.documents import ConfigSection
from robogate_ros.domain.errors import BadInput


def _parse_number(value: Any) -> Any:
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


# In m in the base frame, or the name of a condition.
Coordinate = Annotated[
    Annotated[float, Tag("<number>")] | Annotated[str, Tag("<name>")],
    Discriminator(lambda value: "<name>" if isinstance(value, str) else "<number>"),
    BeforeValidator(_parse_number),
]


class GoalRegion(ConfigSection):
    """The box in which the tool point may release the object: [low, high] along each axis."""

    x: tuple[Coordinate, Coordinate]
    y: tuple[Coordinate, Coordinate]
    z: tuple[Coordinate, Coordinate]

    @model_validator(mode="after")
    def _validate_order(self) -> "GoalRegion":
        for axis, (low, high) in self:
            if low == high or (isinstance(low, float) and isinstance(high, float) and low > high):
                raise BadInput(f"{axis} should be [low, high] with low < high, got {[low, high]}")
        return self


DeclaredGoal = Annotated[
    Annotated[tuple[Coordinate, Coordinate, Coordinate], Tag("<point>")]
    | Annotated[GoalRegion, Tag("<region>")],
    Discriminator(lambda goal: "<region>" if isinstance(goal, Mapping | GoalRegion) else "<point>"),
]


def list_coordinates(goal: DeclaredGoal) -> tuple[float | str, ...]:
    """Return x, y and z of the point `goal`, or the low and high bound of each for a region."""
    return (*goal.x, *goal.y, *goal.z) if isinstance(goal, GoalRegion) else goal


def iter_goal_condition_names(goal: DeclaredGoal | None) -> Iterator[str]:
    """Yield the name of each condition that a coordinate of `goal` follows."""
    return (
        (value for value in list_coordinates(goal) if isinstance(value, str)) if goal else iter(())
    )
