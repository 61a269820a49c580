"""Grasps and grasp events: all that the rest of the scorer knows of a gripper."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from robogate_ros.scoring.signals.tool_state import ToolState

GraspEventKind = Literal[
    # The actuator. Optional: they delimit the stages and mask the forces of the actuation.
    "engaging",  # it started to close, or to draw a vacuum
    "disengaging",  # it started to open, or to vent
    "idle",  # it stopped
    # While nothing is held:
    "grasped",  # the gripper holds an object
    "missed",  # it engaged, and holds nothing
    "disturbed",  # it may have moved the object that it had released
    # While an object is held:
    "released",  # the gripper let go on purpose
    "lost",  # the object left the engaged gripper
    "retracted",  # the last "grasped" was a false detection
    "settled",  # the object's size was measured again
    "loosened",  # the object may be leaving, so the tool's motion in this step is not a lift
]
GraspEnding = Literal["missed", "lost", "released", "retracted"]


class GraspEvent(NamedTuple):
    """A change in what the gripper does or holds."""

    kind: GraspEventKind
    t: float  # s since the trial started. It may precede the step that detected it.
    object_size: float = math.nan  # m, for "grasped" and "settled", if the gripper measures it


@dataclass
class Grasp:
    """One attempt to hold an object. Each state is None until that point is reached."""

    start_state: ToolState
    object_size: float = math.nan  # m, as the gripper measured it
    lift_state: ToolState | None = None  # the object started to move
    carry_state: ToolState | None = None  # it was clear of its support
    end_state: ToolState | None = None
    ending: GraspEnding | None = None
    mass: float | None = None  # kg, estimated from the wrench
    min_detectable_mass: float = math.inf  # kg: a smaller `mass` may be noise or bias
    is_weighed: bool = (
        False  # `mass` is final, and no contact or payload setting can have hidden it
    )
    min_load_margin: float = math.inf
    peak_pivot_torque: float = 0.0  # N m, during the lift
    carry_torque: tuple[float, float] = (0.0, 0.0)  # N m about the base's x and y, filtered
    peak_speed: float = 0.0  # m/s
    disturbance_time: float | None = None  # s: of the "disturbed" event after the release

    @property
    def is_mass_detected(self) -> bool:
        """Whether the wrench shows that the grasp holds an object."""
        return (self.mass or 0.0) >= self.min_detectable_mass

    @property
    def has_certain_weight(self) -> bool:
        """Whether `mass` is so far over its resolution that no drifting bias explains it."""
        return (self.mass or 0.0) > 2 * self.min_detectable_mass
