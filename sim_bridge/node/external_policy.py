"""Lets another ROS node be the policy, and command the simulator as it would the real driver."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, TwistStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool, Float64MultiArray, Header
from trajectory_msgs.msg import JointTrajectory

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.units import NS_PER_S
from robogate_ros.recordings.decoding.routes import FORWARD_TOPIC, TWIST_TOPIC, get_command_topics
from robogate_ros.ros.messages import to_nanoseconds, to_time_message
from robogate_ros.system.periodic_timer import PeriodicTimer
from sim_bridge.cell import Cell
from sim_bridge.policy import PolicyFault

GRIPPER_TOPIC = "/gripper_controller/commands"
OBJECT_TOPIC, GOAL_TOPIC = "robogate/standin/object", "robogate/standin/goal"
PERCEPTION_PERIOD_S = 0.02
# MoveIt Servo's defaults: the m/s and rad/s of a unitless 1, and how long a twist stays in effect.
TWIST_SCALE = np.array([0.4, 0.4, 0.4, 0.8, 0.8, 0.8])
TWIST_TIMEOUT_S = 0.1
# A best-effort subscription is compatible with every publisher.
_COMMAND_QOS = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)


class ExternalPolicyBridge:
    """Forwards a policy node's commands to the cell, and publishes the perceived poses.

    Attributes:
        is_active: Whether a trial is running. Commands are ignored otherwise.
        command_count: Number of commands received in this trial.
        fault: Why the trial's first invalid command is invalid, or "". It ends the trial.
    """

    def __init__(
        self, node: Node, profile: Profile, cell: Cell, get_stamp_ns: Callable[[], int]
    ) -> None:
        """Subscribe to the command topics.

        Args:
            node: Owns the subscriptions and publishers.
            profile: The robot, with its command topics.
            cell: Receives the commands.
            get_stamp_ns: Returns the current time on the clock of the driver's stamps.
        """
        self._node, self._profile, self._cell = node, profile, cell
        self._get_stamp_ns = get_stamp_ns
        self.is_active = False
        self.command_count = 0
        self.fault = ""
        self._twist, self._twist_end_time = np.zeros(6), 0.0
        self._servo_joints: np.ndarray | None = None  # the integral of the twists, while servoing
        command_topics = get_command_topics(profile)
        forward_topic, twist_topic = (
            next((topic for topic in command_topics if topic.endswith(suffix)), suffix)
            for suffix in (FORWARD_TOPIC, TWIST_TOPIC)
        )
        subscribe = self._subscribe_to_commands
        self._arm_topics = [
            *(
                subscribe(JointTrajectory, topic, self.follow_trajectory)
                for topic in list_trajectory_topics(profile)
            ),
            subscribe(Float64MultiArray, forward_topic, self._handle_positions),
            subscribe(TwistStamped, twist_topic, self._handle_twist),
        ]
        subscribe(Float64MultiArray, GRIPPER_TOPIC, lambda message: self.move_gripper(message.data))
        subscribe(Bool, profile.topics.done, self._handle_done)
        self._object_publisher = node.create_publisher(PoseStamped, OBJECT_TOPIC, 1)
        self._goal_publisher = node.create_publisher(PoseStamped, GOAL_TOPIC, 1)
        self._perception_timer = PeriodicTimer(PERCEPTION_PERIOD_S)

    def has_publisher(self) -> bool:
        """Return whether any node publishes on one of the arm's command topics."""
        return any(self._node.count_publishers(topic) for topic in self._arm_topics if topic)

    def start_trial(self) -> None:
        """Accept commands, and clear the previous trial's state."""
        self.is_active, self.command_count, self.fault, self._servo_joints = True, 0, "", None

    def prepare_block(self, duration_s: float) -> None:
        """Integrate the twist over the next `duration_s` seconds, and publish the poses if due."""
        if self._servo_joints is not None and self._cell.time < self._twist_end_time:
            jacobian = self._profile.chain.compute_jacobian(self._servo_joints)
            joint_velocities = np.linalg.lstsq(jacobian, self._twist, rcond=1e-3)[0]
            # As Servo does, slow all joints by one factor until none exceeds its limit.
            joint_velocities /= max(1.0, *(abs(joint_velocities) / self._profile.speed_limits))
            self._servo_joints = self._servo_joints + joint_velocities * duration_s
            self._cell.command_joints(self._servo_joints[None], [duration_s])
        if self._perception_timer.is_due():
            observation = self._cell.observe()
            self._object_publisher.publish(self._build_pose_message(observation.object_pose))
            self._goal_publisher.publish(self._build_pose_message(observation.goal_pose))

    def execute_command(self, handler: Callable[[Any], Any], message: Any) -> Any:
        """Return `handler(message)`, or None outside a trial or if it raises `PolicyFault`."""
        if not self.is_active:
            return None
        self.command_count += 1
        try:
            return handler(message)
        except PolicyFault as fault:
            self.fault = self.fault or str(fault)
            return None

    def follow_trajectory(self, trajectory: JointTrajectory) -> float:
        """Make the arm follow `trajectory`, and return its end on the cell's clock, in s."""
        joint_names, points = list(self._profile.joint_names), trajectory.points
        if sorted(trajectory.joint_names) != sorted(joint_names) or not points:
            raise PolicyFault(
                f"wrong shape: a trajectory needs points and the joints {', '.join(joint_names)}"
            )
        positions = np.array(
            [_validate_vector(point.positions, len(joint_names), "a point") for point in points]
        )
        times = np.array([to_nanoseconds(point.time_from_start) for point in points]) / NS_PER_S
        if (np.diff(times) <= 0).any():
            raise PolicyFault("a trajectory's times do not rise")
        if start_ns := to_nanoseconds(trajectory.header.stamp):
            times += (start_ns - self._get_stamp_ns()) / NS_PER_S
        is_remaining = np.append(times[:-1] > 0, True)  # the last point applies even if overdue
        columns = [trajectory.joint_names.index(name) for name in joint_names]
        self._servo_joints = None
        self._cell.command_joints(
            positions[is_remaining][:, columns], times[is_remaining].clip(1e-3)
        )
        return self._cell.time + max(times[-1], 0.0)

    def move_gripper(self, positions: Sequence[float]) -> float:
        """Command the finger joint to the first of `positions`, and return that width in m."""
        gripper = self._profile.gripper
        position = _validate_vector(positions[:1], 1, "a gripper command")
        # A vacuum gripper's command is 1 to grip and 0 to release.
        is_parallel = gripper.kind == "parallel"
        width = (
            gripper.compute_width(position)
            if is_parallel
            else gripper.max_width * (1 - position[0])
        )
        width = float(np.clip(width, 0.0, gripper.max_width))
        self._cell.command_gripper(width)
        return width

    def _handle_done(self, message: Bool) -> None:
        if message.data:
            self._cell.declare_done()

    def _handle_positions(self, message: Float64MultiArray) -> None:
        self._servo_joints = None
        positions = _validate_vector(message.data, self._profile.chain.dof, "a command")
        self._cell.command_joints(positions)

    def _handle_twist(self, message: TwistStamped) -> None:
        vectors = message.twist.linear, message.twist.angular
        components = [getattr(vector, axis) for vector in vectors for axis in "xyz"]
        twist = _validate_vector(components, 6, "a twist")
        if self._profile.twist_units == "unitless":
            twist = twist.clip(-1, 1) * TWIST_SCALE
        if self._servo_joints is None:
            self._servo_joints = np.array(self._cell.joints)
        if message.header.frame_id not in ("", self._profile.base_frame):
            tool_rotation = self._profile.chain.tool_poses(self._servo_joints)[:3, :3]
            twist = (twist.reshape(2, 3) @ tool_rotation.T).ravel()
        self._twist, self._twist_end_time = twist, self._cell.time + TWIST_TIMEOUT_S

    def _subscribe_to_commands(
        self, message_class: Any, topic: str | None, handler: Callable[[Any], Any]
    ) -> str | None:
        """Pass the messages of `topic` to `handler`, and return the topic's resolved name."""
        if topic is None:
            return None
        return self._node.create_subscription(
            message_class,
            topic,
            lambda message: self.execute_command(handler, message),
            _COMMAND_QOS,
        ).topic_name

    def _build_pose_message(self, pose: np.ndarray) -> PoseStamped:
        x, y, z, qx, qy, qz, qw = pose.tolist()
        stamp = to_time_message(self._get_stamp_ns())
        return PoseStamped(
            header=Header(stamp=stamp, frame_id=self._profile.base_frame),
            pose=Pose(
                position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw)
            ),
        )


def list_trajectory_topics(profile: Profile) -> list[str]:
    """Return the trajectory topic of the controller of `profile`, under each name that it has."""
    topics = get_command_topics(profile)
    return [topic for topic in topics if topic.endswith("/joint_trajectory")] or topics[:1]


def _validate_vector(values: Sequence[float], length: int, description: str) -> np.ndarray:
    if len(values) != length:
        raise PolicyFault(f"wrong shape: {description} has {len(values)} values, not {length}")
    if not np.isfinite(values).all():
        raise PolicyFault(f"{description} holds NaN or infinity")
    return np.array(values, dtype=float)
