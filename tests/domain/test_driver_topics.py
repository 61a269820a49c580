"""The topics of other drivers and releases, in place of a profile's."""

import pytest

from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.robot.driver_topics import resolve_driver_topics

PANDA_STATE = "/franka_robot_state_broadcaster/robot_state"


@pytest.mark.parametrize(
    ("robot", "expected"),
    [
        ("fr3", {"gripper": "/fr3_gripper/joint_states"}),
        ("panda", {"gripper": "/fer_gripper/joint_states"}),
        (
            "panda",  # multipanda_ros2
            {
                "wrench": PANDA_STATE,
                "robot_state": PANDA_STATE,
                "gripper": "/panda_gripper/joint_states",
            },
        ),
        (
            "panda",  # franka_ros
            {
                "joints": "/franka_state_controller/joint_states",
                "wrench": "/franka_state_controller/F_ext",
                "robot_state": "/franka_state_controller/franka_states",
                "command": "/effort_joint_trajectory_controller/state",
            },
        ),
        ("ur5e", {"wrench": "/wrench", "safety_mode": "/ur_hardware_interface/safety_mode"}),
    ],
)
@pytest.mark.parametrize("namespace", ["", "/left"])
def test_absent_topic_is_replaced_by_the_drivers_own(robot, expected, namespace):
    profile = load_profile(robot, namespace=namespace)
    expected = {role: namespace + topic for role, topic in expected.items()}
    resolved = resolve_driver_topics(profile, dict.fromkeys(expected.values(), ""))
    assert dict(resolved.topics) == dict(profile.topics) | expected


@pytest.mark.parametrize(
    ("robot", "overrides", "topics"),
    [
        ("fr3", {}, ["/franka_gripper/joint_states", "/fr3_gripper/joint_states"]),
        ("fr3", {"gripper": "/hand"}, ["/fr3_gripper/joint_states"]),
        ("fr3", {}, ["/right/fr3_gripper/joint_states", "/joint_states"]),
        ("ur5e", {}, ["/wrench"]),
    ],
)
def test_present_renamed_or_unrelated_topics_change_nothing(robot, overrides, topics):
    profile = load_profile(robot, overrides)
    assert resolve_driver_topics(profile, dict.fromkeys(topics, "")) is profile
