"""The names under which other drivers, or other releases of one, publish a profile's signals."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from robogate_ros.domain.robot import Profile

_FRANKA_STATE = "franka_robot_state_broadcaster/robot_state"
_FRANKA_ROS1_STATE = "franka_state_controller/franka_states"
_FRANKA_ROS1_WRENCH = "franka_state_controller/F_ext"
FRANKA_ROS1_JOINTS = "franka_state_controller/joint_states"
# By the name in a built-in profile, in descending priority. `{arm}` is the joints' prefix.
_ALTERNATIVES = {
    "franka/joint_states": (FRANKA_ROS1_JOINTS,),
    "franka_robot_state_broadcaster/external_wrench_in_stiffness_frame": (
        _FRANKA_ROS1_WRENCH,
        _FRANKA_STATE,  # multipanda_ros2 and franka_arm_ros2 have no wrench topic
        _FRANKA_ROS1_STATE,
    ),
    _FRANKA_STATE: (_FRANKA_ROS1_STATE,),
    "franka_gripper/joint_states": ("{arm}gripper/joint_states",),  # before franka_ros2 2.0.0
    **dict.fromkeys(
        ("fr3_arm_controller/controller_state", "panda_arm_controller/controller_state"),
        (
            "position_joint_trajectory_controller/state",
            "effort_joint_trajectory_controller/state",
        ),
    ),
    "force_torque_sensor_broadcaster/wrench": ("wrench",),
    "scaled_joint_trajectory_controller/controller_state": (
        "scaled_pos_joint_traj_controller/state",
    ),
    "io_and_status_controller/safety_mode": ("ur_hardware_interface/safety_mode",),
    "io_and_status_controller/robot_program_running": (
        "ur_hardware_interface/robot_program_running",
    ),
}
# Any sensor may publish `wrench`. It is the UR's only beside these nodes of its ROS 1 driver.
_UR_ROS1_NAMESPACES = ("/ur_hardware_interface/", "/scaled_pos_joint_traj_controller/")


def resolve_driver_topics(profile: Profile, topic_types: Mapping[str, str]) -> Profile:
    """Return `profile`, with each standard topic that is absent replaced by one that is present.

    A topic that the user has renamed is never replaced.

    Args:
        profile: The robot, with absolute topic names.
        topic_types: The message type of each topic that has a publisher, or messages in a bag.
    """
    replacements = {
        role: alternative
        for role, topic in profile.topics
        if topic and topic not in topic_types
        if (alternative := next(_iter_alternatives(profile, topic, topic_types), None))
    }
    if not replacements:
        return profile
    wrench = profile.wrench
    if replacements.get("wrench", "").endswith((_FRANKA_ROS1_WRENCH, _FRANKA_ROS1_STATE)):
        wrench = wrench.model_copy(update={"frame": f"{profile.joint_prefix}K"})
    return replace(profile, topics=profile.topics.model_copy(update=replacements), wrench=wrench)


def _iter_alternatives(
    profile: Profile, topic: str, topic_types: Mapping[str, str]
) -> Iterator[str]:
    for standard_name, names in _ALTERNATIVES.items():
        if not topic.endswith(f"/{standard_name}"):
            continue
        for name in names:
            if name == "wrench" and not any(
                namespace in other for namespace in _UR_ROS1_NAMESPACES for other in topic_types
            ):
                continue
            for prefix in (profile.joint_prefix, *profile.other_prefixes):
                alternative = topic.removesuffix(standard_name) + name.format(arm=prefix)
                if alternative in topic_types:
                    yield alternative
