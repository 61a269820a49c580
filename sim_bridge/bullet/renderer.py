"""Renders the simulator for its cameras and its window.

The renderer has a Bullet world of its own, so that neither a camera nor a mouse can move a body.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from robogate_ros.domain.errors import build_unknown_name_error
from robogate_ros.domain.robot import Profile
from sim_bridge import poses
from sim_bridge.bullet.client import BulletClient
from sim_bridge.bullet.layout import SceneItem, compute_working_distance

FIELDS_OF_VIEW = {"front": 60, "wrist": 80}  # degrees
COLOURS = {
    "table": (0.75, 0.7, 0.6, 1),
    "object": (0.85, 0.15, 0.1, 1),
    "goal": (0.1, 0.65, 0.25, 1),
    "obstacle": (0.3, 0.3, 0.35, 1),
    "clutter": (0.2, 0.35, 0.8, 1),
    "fixture": (0.55, 0.57, 0.6, 1),
    "arm": (0.8, 0.85, 0.9, 1),
}
HAND_COLOUR = (0.15, 0.15, 0.15, 1)


class SceneRenderer:
    """Draws the arm in `profile` and a scene, in a `window` or off screen."""

    def __init__(self, profile: Profile, window: bool) -> None:
        self._profile, self._bullet = profile, BulletClient(gui=window)
        self._workspace_centre = np.array([compute_working_distance(profile), 0.0, 0.1])
        self._bullet.resetDebugVisualizerCamera(
            1.7 * self._workspace_centre[0], 70, -25, self._workspace_centre
        )
        self._shape_keys: list[tuple] = []
        self._bodies: list[int] = []
        self._joints = profile.home

    def close(self) -> None:
        self._bullet.close()

    @property
    def is_open(self) -> bool:
        """False once a person has closed the window."""
        return bool(self._bullet.isConnected())

    def draw_scene(self, scene: Sequence[SceneItem], joints: np.ndarray) -> None:
        """Update the bodies to `scene`, and the arm to `joints` (rad)."""
        bullet, self._joints = self._bullet, joints
        items = [
            visual_item for item in scene for visual_item in self._build_visual_items(item)
        ] + self._build_link_items(joints)
        shape_keys = [(item.name, item.shape, *item.size.round(6)) for item in items]
        # With rendering enabled, each call waits for a frame.
        bullet.configureDebugVisualizer(bullet.COV_ENABLE_RENDERING, 0)
        if shape_keys != self._shape_keys:
            bullet.resetSimulation()
            self._shape_keys, self._bodies = (
                shape_keys,
                [self._add_visual_body(item) for item in items],
            )
        for body, item in zip(self._bodies, items, strict=True):
            bullet.resetBasePositionAndOrientation(body, item.pose[:3], item.pose[3:])
        bullet.configureDebugVisualizer(bullet.COV_ENABLE_RENDERING, 1)

    def render_images(self, cameras: Mapping[str, tuple[int, int]]) -> dict[str, np.ndarray]:
        """Render the last drawn scene as RGB. `cameras` maps each name to (height, width)."""
        return {name: self._render_image(name, *size) for name, size in cameras.items()}

    def _render_image(self, camera: str, height: int, width: int) -> np.ndarray:
        if camera not in FIELDS_OF_VIEW:
            raise build_unknown_name_error("camera", camera, FIELDS_OF_VIEW)
        bullet = self._bullet
        if camera == "front":
            eye = self._workspace_centre + self._workspace_centre[0] * np.array([1.5, 0.0, 0.9])
            view = bullet.computeViewMatrix(eye, self._workspace_centre, (0, 0, 1))
        else:
            tool_x, _, tool_z, tool = self._profile.chain.tool_poses(self._joints)[:3].T
            eye = tool + (self._profile.gripper.palm[0] / 2 + 0.03) * tool_x - 0.08 * tool_z
            view = bullet.computeViewMatrix(eye, tool + 0.08 * tool_z, tool_x)
        projection = bullet.computeProjectionMatrixFOV(
            FIELDS_OF_VIEW[camera], width / height, 0.01, 5
        )
        pixels = bullet.getCameraImage(
            width,
            height,
            view,
            projection,
            renderer=bullet.ER_TINY_RENDERER,
            flags=bullet.ER_NO_SEGMENTATION_MASK,
        )[2]
        return np.asarray(pixels, np.uint8).reshape(height, width, 4)[..., :3].copy()

    def _build_visual_items(self, item: SceneItem) -> list[SceneItem]:
        """The goal becomes a mat, and each fingertip gets a shank."""
        if item.name == "goal":
            mat_pose = poses.compose_poses(
                item.pose, [0, 0, -item.size[2] / 2, *poses.IDENTITY_QUATERNION]
            )
            return [replace(item, shape="box", size=np.array([0.06, 0.06, 0.002]), pose=mat_pose)]
        if item.name.endswith("finger"):
            length = self._profile.gripper.finger_length
            shank_pose = poses.compose_poses(
                item.pose, [0, 0, -length / 2, *poses.IDENTITY_QUATERNION]
            )
            return [
                item,
                replace(item, size=np.array([item.size[0], 0.008, length]), pose=shank_pose),
            ]
        return [item]

    def _build_link_items(self, joints: np.ndarray) -> list[SceneItem]:
        """A cylinder from the base to each joint in turn and to the flange, and a ball at each."""
        chain, thickness = self._profile.chain, 1.6 * self._profile.link_radius
        links = chain.link_poses(joints)
        joint_origins = [np.zeros(3), *links[:, :3, 3], (links[-1] @ chain.flange)[:3, 3]]
        items = []
        for start, end in pairwise(joint_origins):
            x, y, z = link_vector = end - start
            if (length := math.hypot(x, y, z)) > 1e-3:
                tilt = poses.build_axis_quaternion(1, math.atan2(math.hypot(x, y), z))
                orientation = poses.multiply_quaternions(
                    poses.build_axis_quaternion(2, math.atan2(y, x)), tilt
                )
                size = np.array([thickness, thickness, length])
                items.append(
                    SceneItem("arm", "cylinder", size, np.r_[start + link_vector / 2, orientation])
                )
                items.append(
                    SceneItem("arm", "sphere", np.full(3, thickness), np.r_[start, orientation])
                )
        return items

    def _add_visual_body(self, item: SceneItem) -> int:
        bullet = self._bullet
        geometry_types = {
            "box": bullet.GEOM_BOX,
            "cylinder": bullet.GEOM_CYLINDER,
            "sphere": bullet.GEOM_SPHERE,
        }
        shape = bullet.createVisualShape(
            geometry_types[item.shape],
            halfExtents=item.size / 2,
            radius=item.size[0] / 2,
            length=item.size[2],
            rgbaColor=COLOURS.get(item.name, HAND_COLOUR),
        )
        return bullet.createMultiBody(baseVisualShapeIndex=shape, useMaximalCoordinates=True)
