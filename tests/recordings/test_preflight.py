"""The preflight checks, on message batches and through `robogate doctor --bag`."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pybullet_data
import pytest
from mcap.writer import Writer

from robogate_ros.domain.robot import load_profile
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.preflight.signal_checks import check_signals
from tests.recordings.bag_files import write_mcap
from tests.recordings.driver_messages import EPOCH_NS, NS_PER_MS, DriverMessageLog

UR, FR3 = load_profile("ur5e"), load_profile("fr3")
PUSH_AT_200_MM = np.array([20, 0, 0, 0, 4, 0])  # N and N m


def build_cell_log(profile=UR, step=2, joints=None, wrench=None, skip=()):
    """Log at least 0.5 s. `joints` and `wrench` return the fields to override in each message."""
    message_log, rng = DriverMessageLog(profile), np.random.default_rng(0)
    for time_ms in range(0, 500 * max(step // 10, 1), step):
        if time_ms not in skip:
            message_log.add_joint_state(time_ms, **(joints(time_ms) if joints else {}))
            message_log.add_gripper_state(time_ms, 0.05)
            noise = rng.normal(0, 0.2, 6)
            message_log.add_wrench(
                time_ms, **{"values": noise, **(wrench(time_ms, noise) if wrench else {})}
            )
    return message_log


def find_problems(message_log, profile=None):
    findings = check_signals(profile or message_log.profile, message_log.build_batches())
    assert all(finding.fix for finding in findings if finding.level != "ok")
    return [
        finding for finding in findings if finding.level != "ok" and finding.check != "calibration"
    ]


def test_preflight_reports_no_problem_for_a_healthy_cell():
    assert not find_problems(build_cell_log())
    assert not find_problems(build_cell_log(FR3, step=1))


@pytest.mark.parametrize(
    ("changes", "level", "check", "substring"),
    [
        ({"step": 33}, "fault", "rates", "30 Hz"),
        ({"step": 3}, "warning", "rates", "333 Hz"),
        ({"skip": range(200, 320)}, "fault", "gaps", "122 ms, at 0.20 s"),
        ({"skip": range(200, 240)}, "warning", "gaps", "42 ms"),
        (
            {"joints": lambda time_ms: {"name": ["left_" + name for name in UR.joint_names]}},
            "fault",
            "names",
            'joint_prefix: "left_"',
        ),
        (
            {"joints": lambda time_ms: {"position": UR.home}},
            "warning",
            "values",
            "values are measured",
        ),
        (
            {"joints": lambda time_ms: {"position": UR.home * 57 + time_ms}},
            "fault",
            "values",
            "radians",
        ),
        ({"joints": lambda time_ms: {"position": np.zeros(6)}}, "fault", "publishers", "all-zero"),
        ({"joints": lambda time_ms: {"stamp": EPOCH_NS}}, "fault", "rates", "stamps advance"),
        (
            {"wrench": lambda time_ms, _: {"stamp": time_ms * NS_PER_MS + 1}},
            "fault",
            "clocks",
            "another clock",
        ),
        (
            {"wrench": lambda time_ms, _: {"stamp": EPOCH_NS + (time_ms - 300) * NS_PER_MS}},
            "warning",
            "clocks",
            "300 ms behind",
        ),
        ({"wrench": lambda time_ms, _: {"stamp": 0}}, "warning", "clocks", "no stamps"),
        ({"wrench": lambda time_ms, _: {"frame": "ft"}}, "warning", "wrench", "labelled ft"),
        (
            {"wrench": lambda time_ms, _: {"frame": "tool0"}},
            "fault",
            "convention",
            "labelled tool0",
        ),
        (
            {"joints": lambda time_ms: {"name": [*UR.joint_names, "finger"]}},
            "warning",
            "names",
            "7 names and 6 positions",
        ),
        (
            {
                "joints": lambda time_ms: {
                    "stamp": EPOCH_NS + time_ms // 16 * 16 * NS_PER_MS + time_ms
                }
            },
            "warning",
            "clocks",
            "bursts 16 ms apart",
        ),
        (
            {
                "joints": lambda time_ms: {
                    "name": [side + name for side in ("a_", "b_") for name in UR.joint_names],
                    "position": np.tile(UR.home, 2),
                }
            },
            "fault",
            "names",
            '`joint_prefix: "a_"` or `joint_prefix: "b_"`',
        ),
        (
            {
                "wrench": lambda time_ms, noise: {
                    "values": noise + (time_ms > 250) * PUSH_AT_200_MM
                },
                "step": 20,
            },
            "warning",
            "wrench",
            "mm beyond the tool point",
        ),
        ({"wrench": lambda time_ms, _: {"values": np.ones(6)}}, "fault", "wrench", "no sensor"),
        ({"wrench": lambda time_ms, noise: {"values": 20 * noise}}, "warning", "noise", "noise 4."),
        ({"wrench": lambda time_ms, noise: {"values": noise + 10}}, "warning", "bias", "17.3 N"),
        (
            {"profile": FR3, "step": 1, "wrench": lambda time_ms, _: {"values": np.zeros(6)}},
            "fault",
            "wrench",
            "singularity",
        ),
    ],
)
def test_preflight_reports_each_fault_with_its_fix(changes, level, check, substring):
    actual = [
        finding
        for finding in find_problems(build_cell_log(**changes))
        if substring in finding.text + finding.fix
    ]
    assert {(finding.level, finding.check) for finding in actual} == {(level, check)}


def test_preflight_reports_a_wrench_that_stops_permanently():
    message_log = build_cell_log()
    for time_ms in range(500, 1200, 2):
        message_log.add_joint_state(time_ms)
    (actual,) = find_problems(message_log)
    assert (actual.level, actual.text) == (
        "fault",
        "wrench: nothing after 0.50 s, for the last 0.7 s",
    )


def test_doctor_treats_a_declared_topic_without_messages_as_missing(robogate, tmp_path):
    with (tmp_path / "killed.mcap").open("wb") as file:
        writer, channels = Writer(file, use_chunking=False), {}
        writer.start("ros2")
        for received_ns, topic, type_name, payload in build_cell_log().get_sorted_messages():
            if topic not in channels:
                schema = writer.register_schema(type_name, "ros2msg", b"")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            if topic != UR.topics.wrench:
                writer.add_message(channels[topic], received_ns, payload, received_ns)
    result = robogate("doctor", "--bag", tmp_path / "killed.mcap")
    assert (result.exit_code, "no wrench on" in result.stdout) == (3, True)


def test_preflight_reports_a_mismatched_gripper():
    gripper = UR.gripper.model_copy(update={"closed_position": 0.04})
    assert "width reads" in find_problems(build_cell_log(), replace(UR, gripper=gripper))[0].text
    gripper = UR.gripper.model_copy(update={"joint_names": ("finger_joint",)})
    assert "finger_joint" in find_problems(build_cell_log(), replace(UR, gripper=gripper))[0].text


@pytest.mark.parametrize(
    ("roll", "height", "expected"), [(0, 0.334, "ok"), (0, 0.5, "warning"), (1, 0.333, "ok")]
)
def test_preflight_compares_robot_description_with_the_profile(roll, height, expected):
    text = Path(pybullet_data.getDataPath(), "franka_panda/panda.urdf").read_text()
    mount = f"""<link name="world"/><joint name="mount" type="fixed"><origin rpy="{roll} 0 0"/>
        <parent link="world"/><child link="panda_link0"/></joint></robot>"""
    message_log = build_cell_log(load_profile("panda"), step=1)
    text = text.replace("</robot>", mount).replace("0 0 0.333", f"0 0 {height}")
    message_log.add_message(0, "/robot_description", layouts.STRING, data=text)
    findings = check_signals(message_log.profile, message_log.build_batches())
    assert next(finding.level for finding in findings if finding.check == "description") == expected


def test_doctor_detects_the_robot_only_without_a_spec(robogate, tmp_path):
    left = load_profile("fr3", namespace="NS_1", joint_prefix="left_fr3_")
    bag = build_cell_log(left, step=1).write_bag(tmp_path / "bag")
    assert robogate("doctor", "--bag", bag).exit_code == 0
    (tmp_path / "spec.yaml").write_text("robot: fr3\nconditions: {mass: {range: [0.1, 1]}}")
    result = robogate("doctor", tmp_path / "spec.yaml", "--bag", bag, "--json")
    assert result.exit_code == 3
    faults = [
        finding for finding in json.loads(result.stdout)["findings"] if finding["level"] == "fault"
    ]
    assert [finding["fix"] for finding in faults] == ["set `namespace: /NS_1` in your profile"] * 2
    assert "looks like a Franka" in robogate("doctor", "--bag", bag, "--robot", "ur5e").stdout


def test_doctor_reports_a_topic_of_the_wrong_type(robogate, tmp_path):
    message_log = build_cell_log()
    message_log.add_message(0, "/ft", layouts.FLOAT, data=1.0)
    result = robogate(
        "doctor", "--bag", message_log.write_bag(tmp_path / "bag"), "--topic", "wrench=/ft"
    )
    assert result.exit_code == 3
    assert "/ft is a std_msgs/msg/Float64" in result.stdout


@pytest.mark.parametrize(
    ("open_width", "closed_width", "weight", "expected"),
    [
        (0.085, 0.012, 0, "closed_position: 0.681"),
        (0.04, 0.0, 0, "may not be homed"),
        (0.085, 0.0, 6, "reads closed while the wrist carries"),
        (0.085, 0.012, 6, None),
        (0.085, 0.04, 0, None),
        (0.085, 0.0, 0, None),
    ],
)
def test_preflight_compares_the_width_with_the_weight(open_width, closed_width, weight, expected):
    message_log, rng = DriverMessageLog(UR), np.random.default_rng(0)
    for time_ms in range(0, 2000, 20):
        is_closed = time_ms > 800
        message_log.add_joint_state(time_ms, UR.home + np.eye(6)[0] * time_ms / 2000)
        message_log.add_gripper_state(time_ms, closed_width if is_closed else open_width)
        message_log.add_wrench(time_ms, rng.normal(0, 0.1, 6) + np.eye(6)[2] * weight * is_closed)
    actual = [
        f"{row.text} {row.fix}" for row in find_problems(message_log) if row.check == "gripper"
    ]
    assert [expected in text for text in actual] == ([True] if expected else [])


def test_doctor_says_that_a_bag_is_empty(robogate, tmp_path):
    bag = write_mcap(tmp_path / "empty.mcap", [])
    result = robogate("doctor", "--bag", bag, "--json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert (result.exit_code, "the bag is empty" in finding["text"]) == (3, True)
    assert "the bag is empty" in robogate("score", bag).stderr
    other_topic = write_mcap(tmp_path / "other.mcap", [(1, "/chatter", layouts.STRING, b"text")])
    assert "is empty" not in robogate("doctor", "--bag", other_topic).stdout


def test_ros1_controller_name_is_not_taken_for_a_namespace(robogate, tmp_path):
    topics = {
        "joints": "/franka_state_controller/joint_states",
        "wrench": "/franka_state_controller/F_ext",
        "gripper": "/hand/joint_states",
    }
    bag = build_cell_log(load_profile("panda", topics), step=1).write_bag(tmp_path / "bag")
    result = robogate("doctor", "--bag", bag, "--json")
    texts = [finding["text"] for finding in json.loads(result.stdout)["findings"]]
    assert result.exit_code == 0
    assert all(
        any(text.startswith(f"{role}: {topic}") for text in texts) for role, topic in topics.items()
    )
