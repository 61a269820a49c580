"""The `gripper` section of a profile, in metres, radians, kilograms, newtons and seconds."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from robogate_ros.domain.boolean_signal import BooleanSignal
from robogate_ros.domain.documents import ConfigSection, NonNegative, Positive
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot.placement import FramePlacement, Vector

ATMOSPHERIC_PRESSURE_PA = 101_325.0
MIN_PRESSURE_PA = 1000.0  # A smaller number is in kPa, bar or percent.
MAX_CUP_DIAMETER_M = 1.0
_VACUUM_KEYS = ("grasp_signal", "cup_diameter", "cup_positions", "pressure", "friction")
# Without fingers, `max_width` is only the gripper command that means "release".
_FINGERLESS_DEFAULTS = {"tool": {}, "mass": 0.0, "max_width": 0.085, "force_range": (0.0, 1000.0)}


class GripperConfig(ConfigSection):
    """A gripper. In the tool frame, fingers and cups point along z, and fingers close along y."""

    name: str = "custom"
    kind: Literal["parallel", "vacuum", "none"] = "parallel"
    tool: FramePlacement  # the centre of the pads, or of the cups' lips, in the flange frame
    mass: NonNegative
    com: Vector = (0.0, 0.0, 0.0)  # centre of mass, in the flange frame
    max_width: Positive
    force_range: tuple[NonNegative, Positive]  # per finger
    speed: Positive = 0.1  # rate of change of the full width
    pad: tuple[Positive, Positive] = (0.02, 0.02)  # size along the tool's x and z
    palm: tuple[Positive, Positive, Positive] = (0.07, 0.09, 0.08)  # box size along the tool's axes
    finger_length: Positive = 0.05  # from the palm to the tool point
    joint_names: tuple[str, ...] = ()
    joint_prefix: str | None = ""  # None selects the arm's prefix
    open_position: float = 0.0  # of each joint
    closed_position: float = 1.0
    grasp_signal: BooleanSignal | None = None  # true while a vacuum gripper holds an object
    cup_diameter: Positive | None = None
    cup_positions: Annotated[
        tuple[tuple[float, float], ...], Field(min_length=1, max_length=256)
    ] = ((0.0, 0.0),)  # along the tool's x and y
    pressure: Positive | None = None  # Pa below ambient
    friction: Positive = 0.5  # between a cup and the object

    @model_validator(mode="before")
    @classmethod
    def _fill_fingerless_defaults(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and data.get("kind") in ("vacuum", "none"):
            return {**_FINGERLESS_DEFAULTS, **data}
        return data

    @model_validator(mode="after")
    def _validate_kind(self) -> "GripperConfig":
        if self.kind != "parallel" and self.joint_names:
            raise ValueError(f"joint_names needs `kind: parallel`, got `kind: {self.kind}`")
        for key in _VACUUM_KEYS:
            if self.kind != "vacuum" and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key} needs `kind: vacuum`, got `kind: {self.kind}`")
        return self

    @model_validator(mode="after")
    def _validate_cups(self) -> "GripperConfig":
        if self.pressure and not MIN_PRESSURE_PA <= self.pressure <= ATMOSPHERIC_PRESSURE_PA:
            raise ValueError(
                f"pressure should be in Pa below ambient, from {MIN_PRESSURE_PA:.0f} to "
                f"{ATMOSPHERIC_PRESSURE_PA:.0f} (60 kPa is 60000), got {self.pressure:g}"
            )
        if self.cup_diameter and self.cup_diameter >= MAX_CUP_DIAMETER_M:
            raise ValueError(
                f"cup_diameter should be in metres, below {MAX_CUP_DIAMETER_M:g} (40 mm is 0.04), "
                f"got {self.cup_diameter:g}"
            )
        if self.pressure and not self.cup_diameter:
            raise ValueError("pressure is set without cup_diameter; the load margin needs both")
        return self

    @model_validator(mode="after")
    def _validate_travel(self) -> "GripperConfig":
        if self.open_position == self.closed_position:
            raise ValueError(
                f"open_position and closed_position must differ, got {self.open_position} for both"
            )
        return self

    @property
    def suction_force(self) -> float | None:
        """The pressure times the area of all cups in N, or None if either is undeclared."""
        if not self.pressure or not self.cup_diameter:
            return None
        return self.pressure * len(self.cup_positions) * math.pi * self.cup_diameter**2 / 4

    @property
    def topic_overrides(self) -> dict[str, str | None]:
        """The entries of a profile's `topics` that this section replaces."""
        if self.kind == "parallel":
            return {}
        return {"gripper": self.grasp_signal.topic if self.grasp_signal else None}

    def bind_topic(self, topic: str | None) -> "GripperConfig":
        """Return this gripper with its grasp signal on `topic`, the resolved `topics.gripper`.

        Raises:
            BadInput: There is a `topic`, but no gripper.
        """
        if self.kind == "none" and topic:
            raise BadInput(
                f"topics.gripper is {topic}, but the profile's gripper has `kind: none`; "
                "remove the topic, or declare the gripper"
            )
        if self.kind != "vacuum":
            return self
        rule = dict(self.grasp_signal or ())
        signal = BooleanSignal.model_validate({**rule, "topic": topic}) if topic else None
        return self.model_copy(update={"grasp_signal": signal})

    def compute_width(self, positions: ArrayLike) -> np.ndarray:
        """Return the full width (...) in metres for the joint `positions` (..., joints)."""
        positions = np.asarray(positions, dtype=float)
        travel = positions.sum(axis=-1) / positions.shape[-1] - self.closed_position
        return travel * (self.max_width / (self.open_position - self.closed_position))

    def compute_joint_positions(self, width: ArrayLike) -> np.ndarray:
        """Return the joint positions (..., joints) for the full `width` (...) in metres."""
        fraction = np.asarray(width, dtype=float)[..., None] / self.max_width
        position = self.closed_position + fraction * (self.open_position - self.closed_position)
        return np.repeat(position, len(self.joint_names), axis=-1)
