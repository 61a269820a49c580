"""A robot profile: the description of an arm that the simulator, the scorer and RViz share."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from robogate_ros.domain.documents import read_text, validate_document
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot.files import read_profile
from robogate_ros.domain.robot.gripper import GripperConfig
from robogate_ros.domain.robot.kinematics import KinematicChain, build_transform
from robogate_ros.domain.robot.mounting import ExternalAxis, Mounting
from robogate_ros.domain.robot.sections import (
    ProfileDocument,
    TopicsConfig,
    TwistUnits,
    WrenchSensorConfig,
)
from robogate_ros.domain.robot.urdf import MAX_URDF_BYTES, UrdfModel
from robogate_ros.domain.units import GRAVITY


@dataclass(frozen=True, eq=False)
class Profile:
    """An arm, its gripper, its wrench sensor and its driver. All names include their prefixes."""

    name: str
    family: str
    base_frame: str
    flange_frame: str
    joint_prefix: str
    other_prefixes: tuple[str, ...]  # under which some drivers publish the same joints
    joint_names: tuple[str, ...]
    chain: KinematicChain
    position_limits: np.ndarray  # (dof, 2) rad
    speed_limits: np.ndarray  # (dof,) rad/s
    torque_limits: np.ndarray  # (dof,) N m
    link_masses: np.ndarray  # (dof,) kg
    link_radius: float  # m, for rendering and collision shapes
    home: np.ndarray  # (dof,) rad
    max_payload: float | None  # kg, including the gripper
    gripper: GripperConfig
    wrench: WrenchSensorConfig
    topics: TopicsConfig
    rates: Mapping[str, float]  # Hz, by role
    best_effort: tuple[str, ...]  # the roles that the driver publishes with best-effort QoS
    twist_units: TwistUnits  # of the twists that the cell's MoveIt Servo receives
    mounting: Mounting  # which `chain` includes
    declared_mounting: Mounting  # the part that a robot description does not replace

    @property
    def is_fixed_upright(self) -> bool:
        """Whether the base is level, and on no rail or other external axis."""
        return not self.mounting.axes and np.array_equal(self.chain.mounting, np.eye(3))

    @property
    def is_base_frame_moving(self) -> bool:
        """Whether the base frame travels with the arm, and is not fixed before a rail."""
        return all(axis.carries_base_frame for axis in self.mounting.axes or ())

    def transform_wrench_to_tool(self, published: np.ndarray, tool_poses: np.ndarray) -> np.ndarray:
        """Express sensor readings as the environment's wrench on the tool, in the tool frame.

        Only the sign and the frame change. Bias and payload are not subtracted.

        Args:
            published: (N, 6) force in N and torque in N m, as the driver publishes them.
            tool_poses: (N, 4, 4) poses of the tool frame in the level frame.
        """
        if self.wrench.axes == "base":
            base_to_sensor = self._compute_sensor_rotations(tool_poses).swapaxes(-1, -2)
            published = _rotate_wrenches(base_to_sensor, published)
        return published @ self._sensor_to_tool.T

    def transform_wrench_to_sensor(
        self, tool_wrenches: np.ndarray, tool_poses: np.ndarray
    ) -> np.ndarray:
        """Invert `transform_wrench_to_tool`, giving wrenches as the driver publishes them.

        Args:
            tool_wrenches: (N, 6) force in N and torque in N m on the tool, in the tool frame.
            tool_poses: (N, 4, 4) poses of the tool frame in the level frame.
        """
        published = tool_wrenches @ self._tool_to_sensor.T
        if self.wrench.axes == "base":
            return _rotate_wrenches(self._compute_sensor_rotations(tool_poses), published)
        return published

    def compute_unloaded_wrench(self, tool_poses: np.ndarray) -> np.ndarray:
        """Return the static reading with an empty gripper, excluding the bias.

        Args:
            tool_poses: (N, 4, 4) poses of the tool frame in the level frame.

        Returns:
            (N, 6) force in N and torque in N m, in the tool frame.
        """
        mass, moment = self.wrench.payload, np.array(self.wrench.payload_moment)
        if not self.wrench.compensated and not self.wrench.calibrated:
            centre = np.linalg.solve(self.chain.tool, [*self.gripper.com, 1.0])[:3]
            mass, moment = mass + self.gripper.mass, moment + self.gripper.mass * centre
        gravity = -GRAVITY * tool_poses[..., 2, :3]
        return np.concatenate([mass * gravity, gravity @ _build_skew_matrix(moment).T], axis=-1)

    @property
    def bias_at_tool(self) -> np.ndarray:
        """(6,) calibrated bias in the tool frame. It rotates with the sensor."""
        return self._sensor_to_tool @ self.wrench.bias

    @cached_property
    def _sensor_pose_in_tool(self) -> np.ndarray:
        return np.linalg.solve(self.chain.tool, self.wrench.pose)

    @cached_property
    def _sensor_to_tool(self) -> np.ndarray:
        """f' = R f and t' = R t + p x R f, for the sensor at (R, p) in the tool frame."""
        rotation, position = self._sensor_pose_in_tool[:3, :3], self._sensor_pose_in_tool[:3, 3]
        adjoint = np.block(
            [[rotation, np.zeros((3, 3))], [_build_skew_matrix(position) @ rotation, rotation]]
        )
        return self.wrench.sign * adjoint

    @cached_property
    def _tool_to_sensor(self) -> np.ndarray:
        return np.linalg.inv(self._sensor_to_tool)

    def _compute_sensor_rotations(self, tool_poses: np.ndarray) -> np.ndarray:
        return self.chain.mounting.T @ tool_poses[..., :3, :3] @ self._sensor_pose_in_tool[:3, :3]


def load_profile(
    name_or_path: str | Path, topics: Mapping[str, str | None] | None = None, **overrides: object
) -> Profile:
    """Load a built-in profile or a user's profile file.

    Args:
        name_or_path: One of `BUILTIN_PROFILES`, or the path of a YAML file.
        topics: Topic names by role, which override those of the profile.
        **overrides: Top-level keys that replace those of the profile.

    Raises:
        BadInput: The profile, its URDF or a topic name is invalid.
    """
    source = str(name_or_path)
    document = validate_document(ProfileDocument, read_profile(source) | overrides, source)
    prefix, gripper = document.joint_prefix, document.gripper
    base_frame, flange_frame, wrench_frame = (
        frame.replace("{prefix}", prefix)
        for frame in (document.base_frame, document.flange_frame, document.wrench.frame)
    )
    joints, flange = list(document.joints), document.flange
    mounting = declared_mounting = _build_declared_mounting(document)
    if document.urdf:
        urdf = UrdfModel(read_text(Path(document.urdf), MAX_URDF_BYTES), document.urdf)
        _, joints, flange = urdf.extract_arm(base_frame, flange_frame)
        described = urdf.extract_mounting(base_frame, flange_frame)
        mounting = declared_mounting.fill_unknown(described, base_frame)
        # The file may describe the arm alone, so only a tilt or an axis in it is a declaration.
        is_tilted = not np.array_equal(mounting.compute_level_rotation(), np.eye(3))
        declared_mounting = Mounting(
            mounting.up if is_tilted else declared_mounting.up,
            mounting.axes or declared_mounting.axes,
        )
    origins = np.array([joint.pose for joint in joints])
    home = np.array(document.home or [np.clip(0.0, *joint.range) for joint in joints])
    if len(home) != len(joints):
        raise BadInput(f"{source}: home has {len(home)} values, for {len(joints)} joints")
    finger_prefix = prefix if gripper.joint_prefix is None else gripper.joint_prefix
    finger_names = tuple(finger_prefix + name for name in gripper.joint_names)
    relative_topics = validate_document(
        TopicsConfig,
        {**dict(document.topics), **gripper.topic_overrides, **dict(topics or {})},
        "topics",
    )
    gripper = gripper.bind_topic(_resolve_topic(relative_topics.gripper, document.namespace))
    return Profile(
        name=document.name,
        family=document.family,
        base_frame=base_frame,
        flange_frame=flange_frame,
        joint_prefix=prefix,
        other_prefixes=document.other_prefixes,
        joint_names=tuple(joint.name if document.urdf else prefix + joint.name for joint in joints),
        chain=mounting.level_chain(KinematicChain(origins, flange.pose, gripper.tool.pose)),
        position_limits=np.array([joint.range for joint in joints]),
        speed_limits=np.array([joint.speed for joint in joints]),
        torque_limits=np.array([joint.torque for joint in joints]),
        link_masses=np.array([joint.mass for joint in joints]),
        link_radius=document.link_radius,
        home=home,
        max_payload=document.max_payload,
        gripper=gripper.model_copy(update={"joint_names": finger_names}),
        wrench=document.wrench.model_copy(update={"frame": wrench_frame}),
        topics=TopicsConfig(
            **{role: _resolve_topic(topic, document.namespace) for role, topic in relative_topics}
        ),
        rates={str(role): rate for role, rate in document.rates.items()},
        best_effort=document.best_effort,
        twist_units=document.twist_units
        or ("speed_units" if document.family == "ur" else "unitless"),
        mounting=mounting,
        declared_mounting=declared_mounting,
    )


def _build_declared_mounting(document: ProfileDocument) -> Mounting:
    up = build_transform(rpy=document.mounting.rpy)[2, :3] if document.mounting else None
    if document.linear_axes is None:
        return Mounting(up)
    axes = (
        ExternalAxis(axis.name, "prismatic", np.divide(axis.direction, math.hypot(*axis.direction)))
        for axis in document.linear_axes
    )
    return Mounting(up, tuple(axes))


def _resolve_topic(topic: str | None, namespace: str) -> str | None:
    """As in ROS, a name without a leading slash is relative to `namespace`."""
    if not topic:
        return None
    if not topic.startswith("/"):
        topic = "/".join(["", *filter(None, [namespace.strip("/"), topic])])
    if not re.fullmatch(r"(/[A-Za-z_]\w*)+", topic, re.ASCII):
        raise BadInput(f"{topic!r} is not a ROS topic name; use letters, digits, _ and /")
    return topic


def _build_skew_matrix(vector: np.ndarray) -> np.ndarray:
    x, y, z = vector
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def _rotate_wrenches(rotations: np.ndarray, wrenches: np.ndarray) -> np.ndarray:
    vectors = wrenches.reshape(*wrenches.shape[:-1], 2, 3)
    return (vectors @ rotations.swapaxes(-1, -2)).reshape(wrenches.shape)
