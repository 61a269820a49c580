"""The messages that a driver publishes, with its joint names and frames."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Vector3, Wrench, WrenchStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.units import NS_PER_S
from robogate_ros.ros.messages import to_time_message
from sim_bridge.node.message_template import MessageTemplate


def build_joint_state_template(names: Sequence[str], *, moving: bool) -> MessageTemplate:
    """Return a `JointState` template. Fields that a driver does not measure are NaN.

    Args:
        names: Joint names.
        moving: Whether the values hold velocities after the positions.
    """
    joint_count = len(names)
    unmeasured = [math.nan] * joint_count

    def build_message(values: list[float]) -> JointState:
        position, velocity = values[:joint_count], values[joint_count:] or unmeasured
        return JointState(name=names, position=position, velocity=velocity, effort=unmeasured)

    return MessageTemplate(build_message, 2 * joint_count if moving else joint_count)


def build_wrench_template(profile: Profile) -> MessageTemplate:
    """Return a template for force (N) and torque (N m), in the sensor frame of `profile`."""

    def build_message(values: list[float]) -> WrenchStamped:
        force, torque = (Vector3(x=x, y=y, z=z) for x, y, z in (values[:3], values[3:]))
        header = Header(frame_id=profile.wrench.frame)
        return WrenchStamped(header=header, wrench=Wrench(force=force, torque=torque))

    return MessageTemplate(build_message, 6)


def build_trajectory_message(
    profile: Profile, stamps_ns: np.ndarray, positions: np.ndarray
) -> JointTrajectory:
    """Return a block of commands as one trajectory, which starts at the first stamp.

    Args:
        profile: The robot.
        stamps_ns: (N,) times of the commands.
        positions: (N, dof) joint angles in rad.
    """
    start_ns = int(stamps_ns[0])
    points = []
    for stamp_ns, position in zip(stamps_ns.tolist(), positions.tolist(), strict=True):
        sec, nanosec = divmod(stamp_ns - start_ns, NS_PER_S)
        offset = Duration(sec=sec, nanosec=nanosec)
        points.append(JointTrajectoryPoint(positions=position, time_from_start=offset))
    header = Header(stamp=to_time_message(start_ns))
    return JointTrajectory(header=header, joint_names=profile.joint_names, points=points)


def build_controller_state_template(profile: Profile, message_class: Any) -> MessageTemplate:
    """Return a template of `message_class` for the reference joint angles of `profile`."""

    def build_message(values: list[float]) -> Any:
        reference = JointTrajectoryPoint(positions=values)
        return message_class(joint_names=profile.joint_names, reference=reference)

    return MessageTemplate(build_message, profile.chain.dof)


def build_float_template() -> MessageTemplate:
    """Return a `Float64` template."""
    return MessageTemplate(lambda values: Float64(data=values[0]), 1)
