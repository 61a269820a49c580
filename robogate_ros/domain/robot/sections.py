"""The sections of a profile file, in metres, radians, kilograms, newtons and seconds."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from robogate_ros.domain.documents import ConfigSection, NonNegative, Positive
from robogate_ros.domain.robot.gripper import GripperConfig
from robogate_ros.domain.robot.kinematics import build_transform
from robogate_ros.domain.robot.placement import FramePlacement, Vector

Sign = Annotated[
    Literal[1, -1], BeforeValidator(lambda value: int(value) if value in ("1", "-1") else value)
]
TwistUnits = Literal["unitless", "speed_units"]  # MoveIt Servo's `command_in_type`
WrenchConvention = Literal["tcp", "flange", "inverted"]
Prefix = Annotated[str, BeforeValidator(lambda text: "" if text is None else text)]


class RevoluteJoint(FramePlacement):
    """A joint that rotates about its own z axis, and its child link."""

    name: str
    range: tuple[float, float]  # rad
    speed: Positive  # rad/s
    torque: Positive  # N m
    mass: Positive = 1.0  # kg, of the child link

    @model_validator(mode="after")
    def _validate_range(self) -> "RevoluteJoint":
        if self.range[0] >= self.range[1]:
            raise ValueError(f"range should be [low, high], got {list(self.range)}")
        return self


class MountingConfig(ConfigSection):
    """The orientation of the base frame in any frame whose z axis points up."""

    rpy: Vector


class LinearAxisConfig(ConfigSection):
    """A prismatic joint of a rail or gantry that carries the arm."""

    name: str = Field(min_length=1)
    direction: Vector  # of positive travel, in the base frame

    @model_validator(mode="after")
    def _validate_direction(self) -> "LinearAxisConfig":
        if not any(self.direction):
            raise ValueError("direction should be a vector such as [1, 0, 0], got zero")
        return self


class WrenchSensorConfig(FramePlacement):
    """The conventions of a wrench topic. `xyz` and `rpy` locate the sensor in the flange frame."""

    frame: str = ""  # the frame_id that the driver writes
    axes: Literal["sensor", "base"] = "sensor"  # the frame in which the values are expressed
    sign: Sign = 1  # 1: environment on tool; -1: tool on environment
    # Where a UR's driver reports, given the pendant's TCP in `xyz` and `rpy`. None is undeclared.
    convention: WrenchConvention | None = None
    zero_is_missing: bool = False
    compensated: bool = True  # the driver subtracts the gripper's own weight
    # Standard deviations, as (force, torque): of one sample, of the offset at the start of a
    # trial, and of that offset's change per second.
    noise: tuple[NonNegative, NonNegative] = (0.5, 0.02)
    typical_bias: tuple[NonNegative, NonNegative] = (2.0, 0.1)
    drift: tuple[NonNegative, NonNegative] = (0.01, 0.0005)
    # `robogate doctor --weigh` measures the remaining keys with a known mass.
    calibrated: bool = False
    bias: Annotated[tuple[float, ...], Field(min_length=6, max_length=6)] = (0.0,) * 6
    payload: float = 0.0  # uncompensated mass in the readings with an empty gripper
    payload_moment: Vector = (0.0, 0.0, 0.0)  # that mass times its centre, in the tool frame

    @property
    def pose(self) -> np.ndarray:
        """The 4x4 pose, in the flange frame, of the frame in which the values are published.

        With T the transform of `xyz` and `rpy`, it is T for "tcp", T's rotation at the flange's
        origin for "flange", and the inverse of T for "inverted".
        """
        if self.convention == "flange":
            return build_transform(rpy=self.rpy)
        return np.linalg.inv(super().pose) if self.convention == "inverted" else super().pose


class TopicsConfig(ConfigSection):
    """The topic of each role, or None if the cell does not publish it."""

    joints: str = Field("joint_states", min_length=1)
    wrench: str | None = None
    command: str | None = None
    gripper: str | None = None
    linear_axes: str | None = None  # None selects the joints' topic
    speed_scaling: str | None = None
    safety_mode: str | None = None
    program_running: str | None = None
    robot_state: str | None = None
    description: str | None = "robot_description"
    done: str | None = "/robogate/done"
    marks: str | None = "/robogate/mark"

    def group_roles_by_topic(self) -> dict[str, tuple[str, ...]]:
        """Map each topic to its roles. An arm and its gripper may publish on one topic."""
        roles_by_topic: dict[str, tuple[str, ...]] = {}
        for role, topic in self:
            if topic:
                roles_by_topic[topic] = (*roles_by_topic.get(topic, ()), role)
        return roles_by_topic


class ProfileDocument(ConfigSection):
    """A complete profile file, after `extends` has been resolved."""

    name: str
    family: Literal["ur", "franka", "other"] = "other"
    namespace: Prefix = ""
    joint_prefix: Prefix = ""
    other_prefixes: tuple[str, ...] = ()
    base_frame: str = "base_link"
    mounting: MountingConfig | None = None  # None selects the URDF's, or else upright
    # None selects the URDF's.
    linear_axes: Annotated[tuple[LinearAxisConfig, ...], Field(max_length=8)] | None = None
    flange_frame: str = "tool0"
    joints: Annotated[tuple[RevoluteJoint, ...], Field(max_length=32)] = ()
    flange: FramePlacement = Field(default_factory=FramePlacement)
    urdf: str | None = None  # replaces `joints` and `flange`
    home: tuple[float, ...] | None = None
    max_payload: Positive | None = None
    link_radius: Positive = 0.05
    gripper: GripperConfig
    wrench: WrenchSensorConfig = Field(default_factory=WrenchSensorConfig)
    topics: TopicsConfig = Field(default_factory=TopicsConfig)
    rates: dict[Literal["joints", "wrench", "command", "gripper", "speed_scaling"], Positive] = (
        Field(default_factory=dict)
    )
    best_effort: tuple[str, ...] = ()
    twist_units: TwistUnits | None = None  # None selects the default of the family's driver

    @model_validator(mode="after")
    def _require_arm(self) -> "ProfileDocument":
        if not self.joints and not self.urdf:
            raise ValueError("the profile defines no arm; set `extends`, `urdf` or `joints`")
        return self
