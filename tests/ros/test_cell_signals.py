"""Boolean signals over DDS."""

import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import serialize_message
from std_msgs.msg import Bool
from visualization_msgs.msg import Marker, MarkerArray

from robogate_ros import Campaign
from robogate_ros.recordings.decoding.message_fields import FieldReader
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.ros.monitor.signal_intake import SignalIntake, build_definition
from tests.ros.harness import wait_until
from tests.ros.tolerant_profile import write_tolerant_profile


def test_live_runs_trials_from_the_plc_without_a_request(
    write_spec, start_script, start_robogate, probe, tmp_path
):
    spec = write_spec(
        robot=write_tolerant_profile(tmp_path),
        evidence="hardware",
        task={"name": "tending", "stages": ["load"], "failure_modes": ["not_seated"]},
        topics={"gripper": None, "command": None},
        cycle={"topic": "plc/pins", "field": "buttons[3]"},
        success_detector={"topic": "/plc/result", "field": "seated", "timeout": 0.1},
    )
    probe.required_processes += [
        start_script("plc_cell"),
        start_robogate("live", spec, "--out", tmp_path / "run"),
    ]
    results = set()

    def has_both_outcomes():
        if int(probe.state.get("trial_id") or 0) > 2:
            trials = Campaign.read(tmp_path / "run").trials
            results.update((t.outcome, t.failure_mode) for t in trials if t.source == "detector")
        return len(results) >= 2

    probe.wait_until(has_both_outcomes)
    assert results == {("success", None), ("failure", "not_seated")}


@pytest.mark.parametrize(("has_level", "expected_levels"), [(True, [1, 1, 0]), (False, [0])])
def test_latched_message_is_a_level_and_no_event(create_node, has_level, expected_levels):
    node, levels = create_node("listener"), []
    qos = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    publisher = node.create_publisher(Bool, "/plc/seated", qos)
    for level in (False, True):
        publisher.publish(Bool(data=level))
    intake = SignalIntake(node, {"/plc/seated": has_level})

    def count_levels():
        levels.extend(payload[4] for batch in intake.drain_batches() for payload in batch.payloads)
        return len(levels)

    wait_until(lambda: count_levels() >= 2 * has_level and publisher.get_subscription_count())
    publisher.publish(Bool(data=False))
    wait_until(lambda: count_levels() and not levels[-1])
    assert levels == expected_levels


def test_definition_of_a_class_decodes_its_messages():
    message = MarkerArray(markers=[Marker(ns="a"), Marker(frame_locked=True, text="seated")])
    batch = RawBatch(
        "/a", "visualization_msgs/msg/MarkerArray", [], [], False, build_definition(MarkerArray)
    )
    for field, expected in (("frame_locked", True), ("text", "seated")):
        reader = FieldReader(batch, ("markers", 1, field))
        assert reader.read_value(serialize_message(message)) == expected
