"""The `gripper` section of a profile, for vacuum grippers and for none."""

import math

import pytest

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.policy_files import FileScan
from robogate_ros.domain.robot import load_profile
from robogate_ros.domain.robot.content import read_profile_content


@pytest.fixture
def write_profile(tmp_path):
    def write_text(gripper, other_keys=""):
        (tmp_path / "cell.yaml").write_text(f"extends: ur5e\ngripper: {gripper}\n{other_keys}")
        return tmp_path / "cell.yaml"

    return write_text


def test_epick_is_held_only_at_its_two_object_statuses(write_profile):
    profile = load_profile(write_profile("robotiq_epick", "namespace: left"))
    signal = profile.gripper.grasp_signal
    assert signal.topic == profile.topics.gripper == "/left/object_detection_status"
    assert [signal.compute_level(status) for status in range(4)] == [False, True, True, False]
    assert profile.gripper.suction_force == pytest.approx(60e3 * math.pi * 0.012**2)
    assert profile.wrench.xyz == profile.gripper.tool.xyz


def test_digital_input_profile_takes_another_pin(write_profile):
    pin = '{extends: ur_digital_vacuum, grasp_signal: {field: "digital_in_states[3].state"}}'
    signal = load_profile(write_profile(pin)).gripper.grasp_signal
    assert signal.topic == "/io_and_status_controller/io_states"
    assert signal.field_path == ("digital_in_states", 3, "state")


def test_complete_signal_inherits_no_rule(write_profile):
    gripper = "{extends: robotiq_epick, grasp_signal: {topic: /vacuum, threshold: 40}}"
    signal = load_profile(write_profile(gripper)).gripper.grasp_signal
    assert (signal.field, signal.values, signal.threshold) == (None, None, 40)


@pytest.mark.parametrize(
    ("gripper", "expected_topic"),
    [
        ("none", None),
        ("{kind: none}", None),
        ("{kind: vacuum}", None),
        ("{kind: vacuum, grasp_signal: {topic: /held}}", "/held"),
    ],
)
def test_another_kind_inherits_the_tool_but_not_the_fingers(write_profile, gripper, expected_topic):
    profile = load_profile(write_profile(gripper))
    assert (profile.topics.gripper, profile.gripper.joint_names) == (expected_topic, ())
    assert profile.gripper.tool == load_profile("ur5e").gripper.tool


def test_topic_override_moves_the_grasp_signal(write_profile):
    signal = load_profile(write_profile("robotiq_epick"), {"gripper": "/s"}).gripper.grasp_signal
    assert (signal.topic, signal.values) == ("/s", (1, 2))
    with pytest.raises(BadInput, match="kind: none"):
        load_profile(write_profile("none"), {"gripper": "/s"})


def test_grasp_signal_is_frozen_without_its_topic(write_profile):
    def read_content(signal):
        path = write_profile(f"{{extends: robotiq_epick, grasp_signal: {signal}}}")
        return read_profile_content(str(path), FileScan())

    assert read_content("{topic: /a}") == read_content("{topic: /b}") != read_content("{values: 1}")


@pytest.mark.parametrize(
    ("gripper", "message"),
    [
        ("{extends: robotiq_epick, pressure: 60}", "60 kPa is 60000"),
        ("{extends: robotiq_epick, cup_diameter: 40}", "40 mm is 0.04"),
        ("{kind: vacuum, pressure: 60000}", "without cup_diameter"),
        ("{grasp_signal: {topic: /held}}", "needs `kind: vacuum`"),
        ("{kind: vacuum, joint_names: [finger]}", "needs `kind: parallel`"),
        ("{kind: suction}", "vacuum"),
        ("epick", "robotiq_epick"),
    ],
)
def test_invalid_gripper_is_refused_with_the_fix(write_profile, gripper, message):
    with pytest.raises(BadInput, match=message):
        load_profile(write_profile(gripper))
