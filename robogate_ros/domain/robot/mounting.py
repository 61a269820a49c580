"""How an arm is mounted: the tilt of its base, and the external axes that carry it.

The level frame has the base frame's origin, and its z axis points against gravity. It is the base
frame turned by the smallest rotation that achieves this, so the two coincide for an upright arm.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from transforms3d.axangles import axangle2mat

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot.kinematics import KinematicChain

MAX_UPRIGHT_TILT_RAD = math.radians(0.1)  # A smaller tilt is rounding in the URDF.
MAX_TILT_MISMATCH_RAD = math.radians(2.0)  # between the profile and the URDF
_UP = np.array([0.0, 0.0, 1.0])


class UnsupportedMounting(BadInput):
    """The direction of gravity or the position of the base is unknown, so no trial is valid."""


@dataclass(frozen=True, eq=False)
class ExternalAxis:
    """A joint between the cell and the arm's first joint."""

    name: str
    kind: str  # its URDF joint type
    direction: np.ndarray  # (3,) unit vector in the base frame, with all external axes at zero
    carries_base_frame: bool = True  # False if it lies between the base frame and the arm


@dataclass(frozen=True, eq=False)
class Mounting:
    """The base frame's relation to the cell."""

    up: np.ndarray | None = None  # (3,) unit vector against gravity in the base frame, if known
    axes: tuple[ExternalAxis, ...] | None = None  # None if unknown

    def fill_unknown(self, described: "Mounting", base_frame: str) -> "Mounting":
        """Return this mounting, with the values of `described` where it has none.

        Args:
            described: The mounting in a URDF, whose root link is taken to be level.
            base_frame: The base frame's name, for error messages.

        Raises:
            UnsupportedMounting: Both give a tilt and they differ, or an axis can tilt the base.
        """
        up = described.up if self.up is None else self.up
        assert up is not None and described.up is not None
        mismatch_rad = compute_angle(up, described.up)
        is_described = compute_angle(described.up, _UP) > MAX_TILT_MISMATCH_RAD
        if is_described and mismatch_rad > MAX_TILT_MISMATCH_RAD:
            raise UnsupportedMounting(
                f"the profile's `mounting` and the URDF differ by {math.degrees(mismatch_rad):.0f} "
                f"degrees in the tilt of {base_frame}; correct one, or remove `mounting`"
            )
        axes = described.axes if self.axes is None else self.axes
        for axis in axes or ():
            is_turntable = axis.kind in ("revolute", "continuous") and (
                abs(axis.direction @ up) > math.cos(MAX_TILT_MISMATCH_RAD)
            )
            if axis.kind != "prismatic" and not is_turntable:
                raise UnsupportedMounting(
                    f"{axis.name} is a {axis.kind} joint that can tilt or move {base_frame}, and "
                    "only prismatic ones are followed; if it never moves, put `linear_axes: []` "
                    "and the base's `mounting` in your profile"
                )
        return Mounting(up, axes)

    def compute_level_rotation(self) -> np.ndarray:
        """Return the (3, 3) rotation from the base frame to the level frame."""
        if self.up is None or (tilt_rad := compute_angle(self.up, _UP)) < MAX_UPRIGHT_TILT_RAD:
            return np.eye(3)
        is_inverted = math.pi - tilt_rad < MAX_UPRIGHT_TILT_RAD  # Any horizontal axis would do.
        return axangle2mat([1.0, 0.0, 0.0] if is_inverted else np.cross(self.up, _UP), tilt_rad)

    def level_chain(self, chain: KinematicChain) -> KinematicChain:
        """Return `chain`, whose poses are in the base frame, with its poses in the level frame."""
        rotation, origins = self.compute_level_rotation(), chain.origins.copy()
        origins[0, :3] = rotation @ origins[0, :3]
        return replace(chain, origins=origins, mounting=rotation)


def compute_angle(first: Sequence[float] | np.ndarray, second: np.ndarray) -> float:
    """Return the angle in rad between the vectors `first` and `second`."""
    return math.atan2(np.linalg.norm(np.cross(first, second)), np.dot(first, second))
