"""The arm and the simulator's scene as primitives, so that no description package is needed."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from robogate_ros.domain.robot import Profile
from robogate_ros.report.markers.shapes import (
    Colour,
    MarkerShape,
    MarkerType,
    build_cylinder,
    to_vector,
)

MARKER_TYPES = {
    "box": MarkerType.CUBE,
    "cylinder": MarkerType.CYLINDER,
    "sphere": MarkerType.SPHERE,
}

_MIN_LINK_LENGTH_M = 1e-3
_LINK_COLOUR: Colour = (0.78, 0.8, 0.84, 1.0)
_JOINT_COLOUR: Colour = (0.42, 0.58, 0.74, 1.0)
_DEFAULT_SOLID_COLOUR: Colour = (0.45, 0.48, 0.54, 1.0)
_SOLID_COLOURS: dict[str, Colour] = {
    "table": (0.32, 0.35, 0.41, 1.0),
    "object": (1.0, 0.6, 0.2, 1.0),
    "goal": (0.95, 0.96, 0.98, 0.3),
    "obstacle": (0.62, 0.46, 0.4, 1.0),
}


class SceneSolid(Protocol):
    """A primitive with its full extents (m) and its pose (x, y, z, qx, qy, qz, qw)."""

    @property
    def name(self) -> str: ...
    @property
    def shape(self) -> str: ...
    @property
    def size(self) -> ArrayLike: ...
    @property
    def pose(self) -> ArrayLike: ...


def build_arm_shapes(profile: Profile, joints: ArrayLike) -> list[MarkerShape]:
    """Build a cylinder for each link, up to the flange, and one on each joint's axis.

    Args:
        profile: The robot, which gives the kinematics and the link radius.
        joints: Joint positions (rad). Nothing is drawn if any is not finite.
    """
    poses = profile.chain.link_poses(np.asarray(joints, dtype=float))
    if not np.isfinite(poses).all():
        return []
    flange_pose = poses[-1] @ profile.chain.flange
    joint_origins = poses[:, :3, 3]
    diameter = 1.4 * profile.link_radius
    link_shapes = [
        build_cylinder("arm", start, end, diameter, _LINK_COLOUR)
        for start, end in pairwise([np.zeros(3), *joint_origins, flange_pose[:3, 3]])
        if np.linalg.norm(end - start) > _MIN_LINK_LENGTH_M
    ]
    joint_shapes = [
        build_cylinder("arm", origin - offset, origin + offset, 1.25 * diameter, _JOINT_COLOUR)
        for origin, offset in zip(joint_origins, 0.65 * diameter * poses[:, :3, 2], strict=True)
    ]
    return link_shapes + joint_shapes


def build_scene_shapes(solids: Iterable[SceneSolid]) -> list[MarkerShape]:
    """Build one marker for each of `solids`, whose poses are in the base frame."""
    shapes = []
    for solid in solids:
        colour = _SOLID_COLOURS.get(solid.name.rstrip("0123456789_ "), _DEFAULT_SOLID_COLOUR)
        size, pose = to_vector(solid.size), to_vector(solid.pose)
        marker_type = MARKER_TYPES[solid.shape]
        shapes.append(MarkerShape("scene", marker_type, size, colour, pose[:3], pose[3:]))
    return shapes
