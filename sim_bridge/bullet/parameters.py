"""The conditions that the PyBullet simulator supports, with their nominal values and ranges."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from robogate_ros.domain.errors import BadInput, build_unknown_name_error
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.robot.gripper import ATMOSPHERIC_PRESSURE_PA, GripperConfig

FIXTURE_TASKS = ("insert", "tending")
TASKS = ("pick_place", *FIXTURE_TASKS)
FLAT_SHAPES = ("box", "cylinder")
SHAPES = {"pick_place": (*FLAT_SHAPES, "sphere")} | dict.fromkeys(FIXTURE_TASKS, FLAT_SHAPES)
PLACEMENTS = ("center", "left", "right", "near", "far", "edge", "rotated", "random")
INSERT_PARAMETERS = ("clearance", "misalignment", "tilt")
PEG_LENGTH = 0.06
CUP_CLEARANCE = 0.01  # m from the lips to the edge of an object of the nominal size
INTEGER_PARAMETERS = ("obstacles", "clutter")
PARAMETER_RANGES = {
    "friction": (0.0, 10.0),
    "mass": (0.005, 50.0),
    "com_offset": (0.0, 0.5),
    "size": (0.008, 0.2),
    "ik_noise": (0.0, 0.2),
    "obstacles": (0, 20),
    "speed": (0.1, 10.0),
    "grip_force": (0.1, 1000.0),
    "approach_noise": (0.0, 0.2),
    "clutter": (0, 12),
    "push": (0.0, 500.0),
    "object_x": (-0.5, 0.5),
    "object_y": (-0.5, 0.5),
    "clearance": (0.0002, 0.05),
    "misalignment": (-0.1, 0.1),
    "tilt": (-20.0, 20.0),
}


@dataclass(frozen=True)
class SceneParameters:
    """The physical parameters of one trial."""

    task: str = "pick_place"
    friction: float = 0.8  # between pad and object
    mass: float = 0.2  # kg
    com_offset: float = 0.0  # fraction of the size, along the object's x
    size: float = 0.04  # m, across the fingers
    ik_noise: float = 0.0  # m, standard deviation along x and y of the arm's positioning error
    obstacles: int = 0
    shape: str = "box"
    placement: str = "center"  # a name, optionally with the yaw in degrees: "left_45"
    speed: float = 1.0  # how much faster chunks are executed after the grasp
    grip_force: float = 20.0  # N on each finger, or the suction force of all cups
    approach_noise: float = 0.0  # m, standard deviation along x and y of the perceived object
    clutter: int = 0
    push: float = 0.0  # N, sideways on the carried object
    object_x: float = 0.0  # m from the placement
    object_y: float = 0.0
    clearance: float = 0.002  # m, the hole's width less the peg's
    misalignment: float = 0.0  # m between the perceived hole and the true one
    tilt: float = 0.0  # degrees between the hole's axis and the vertical

    @classmethod
    def from_conditions(
        cls, task: str, conditions: Mapping[str, Any], profile: Profile | None = None
    ) -> "SceneParameters":
        """Validate `conditions`, and ignore the names that `task` does not support.

        `profile`, if given, bounds the grip force, and sets the nominal values for suction cups.
        """
        values = {
            name: conditions[name] for name in get_supported_conditions(task) if name in conditions
        }
        gripper = profile.gripper if profile else None
        defaults = compute_cup_defaults(gripper) if gripper and gripper.kind == "vacuum" else {}
        numbers = {
            name: _parse_number(name, values[name]) for name in values if name in PARAMETER_RANGES
        }
        parameters = cls(task, **(defaults | values | numbers))
        if parameters.shape not in SHAPES[task]:
            raise build_unknown_name_error(f"shape for {task}", parameters.shape, SHAPES[task])
        parameters.parse_placement()
        if profile:
            _validate_grip(parameters, profile)
        return parameters

    @property
    def has_fixture(self) -> bool:
        """Whether the object's goal is a hole."""
        return self.task in FIXTURE_TASKS

    @property
    def height(self) -> float:
        """The object's height, in m."""
        return PEG_LENGTH if self.has_fixture else self.size

    def parse_placement(self) -> tuple[str, float]:
        """The placement's name, and the object's yaw in rad."""
        placement, _, degrees = str(self.placement).partition("_")
        if placement not in PLACEMENTS or not (degrees or "0").removeprefix("-").isdecimal():
            raise build_unknown_name_error(
                "placement", self.placement, [*PLACEMENTS, "or one with a yaw, as left_45"]
            )
        return placement, math.radians(float(degrees or 0))


def get_supported_conditions(task: str) -> tuple[str, ...]:
    """Return the conditions that have a physical effect in `task`."""
    if task not in TASKS:
        raise build_unknown_name_error("simulator task", task, TASKS)
    names = (field.name for field in fields(SceneParameters) if field.name != "task")
    return tuple(name for name in names if task in FIXTURE_TASKS or name not in INSERT_PARAMETERS)


def compute_cup_defaults(gripper: GripperConfig) -> dict[str, Any]:
    """Return the nominal values that depend on a vacuum `gripper`.

    Raises:
        BadInput: It does not declare its cups' diameter and pressure.
    """
    if gripper.cup_diameter is None or gripper.suction_force is None:
        raise BadInput(
            "the simulator needs gripper.cup_diameter and gripper.pressure to simulate a vacuum "
            "gripper; add them to the profile"
        )
    reach = max(math.hypot(x, y) for x, y in gripper.cup_positions) + gripper.cup_diameter / 2
    size = max(SceneParameters.size, 2 * (reach + CUP_CLEARANCE))
    return {"friction": gripper.friction, "grip_force": gripper.suction_force, "size": size}


def _validate_grip(parameters: SceneParameters, profile: Profile) -> None:
    gripper = profile.gripper
    max_force = gripper.force_range[1]
    if gripper.suction_force and gripper.pressure:
        max_force = gripper.suction_force * ATMOSPHERIC_PRESSURE_PA / gripper.pressure
        if parameters.shape not in FLAT_SHAPES:
            raise build_unknown_name_error("shape for a suction cup", parameters.shape, FLAT_SHAPES)
    if parameters.grip_force > max_force:
        raise BadInput(
            f"grip_force is {parameters.grip_force:g} N, but the gripper of {profile.name} "
            f"gives at most {max_force:.4g} N"
        )


def _parse_number(name: str, value: object) -> Any:
    minimum, maximum = PARAMETER_RANGES[name]
    if not isinstance(value, Real) or not minimum <= float(value) <= maximum:
        raise BadInput(
            f"the simulator needs {name} between {minimum:g} and {maximum:g}, not {value!r}"
        )
    if name not in INTEGER_PARAMETERS:
        return float(value)
    if not float(value).is_integer():
        raise BadInput(f"{name} is a count, not {value!r}: add `integer: true` to its range")
    return int(float(value))
