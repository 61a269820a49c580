"""Rails, gantries and turntables before the arm's base."""

import numpy as np
import pytest

from robogate_ros.domain.errors import Refused
from robogate_ros.domain.robot import load_profile
from robogate_ros.monitoring.decoder import CellDecoder
from robogate_ros.monitoring.events import TrialContext
from robogate_ros.recordings.decoding import layouts
from robogate_ros.scoring.scorer import Scorer
from tests.domain.mounted_arm import UR, build_mount_joint, build_urdf
from tests.monitoring.idle_arm import SPEC
from tests.monitoring.replayed_cell import ReplayedMonitorProcess
from tests.recordings.driver_messages import (
    DriverMessageLog,
    assert_signals_equal,
    get_event_texts,
)

# The bridge runs along the world's y, and the ceiling-mounted base along the world's x.
GANTRY = (
    build_mount_joint("prismatic", axis="0 1 0", name="bridge", links=("world", "beam")),
    build_mount_joint("prismatic", (np.pi, 0, 0), name="carriage", links=("beam", "base_link")),
)


def build_axis_log(profile, mount_joints, compute_positions, duration_ms=1200):
    """Each axis has a message of its own, at 25 Hz."""
    message_log = DriverMessageLog(profile)
    if mount_joints:
        message_log.add_message(
            0, profile.topics.description, layouts.STRING, data=build_urdf(*mount_joints)
        )
    for time_ms in range(0, duration_ms, 40):
        message_log.add_joint_state(time_ms, UR.home)
        for index, (name, position) in enumerate(compute_positions(time_ms / 1000).items()):
            topic = profile.topics.linear_axes
            message_log.add_joint_state(time_ms + index + 1, [position], [name], topic)
    return message_log


@pytest.mark.parametrize("topics", [{}, {"linear_axes": "/gantry/joint_states"}])
def test_gantry_gives_the_translation_of_the_base_for_any_batching(topics):
    message_log = build_axis_log(
        load_profile("ur5e", topics), GANTRY, lambda t: {"bridge": 0.5 * t, "carriage": 2.0}
    )
    signals = message_log.assemble_signals()
    np.testing.assert_allclose(signals.base.values[-1], [2.0, 0.58, 0], atol=1e-9)
    assert signals.base.t[0] == 0.002 and not signals.events, "it starts once both are known"
    assert_signals_equal(message_log.assemble_signals([1.5, 41.5, 700]), signals)


@pytest.mark.parametrize(
    ("overrides", "mount_joints", "expected_offset"),
    [
        ({}, [build_mount_joint("prismatic", axis="0 -1 0")], -0.2),
        ({"linear_axes": [{"name": "mount", "direction": [0, -3, 0]}]}, [], -0.2),
        ({"base_frame": "world"}, [build_mount_joint("prismatic", axis="0 -1 0")], -0.9),
    ],
)
def test_scorer_adds_the_travel_of_a_rail_in_the_base_frame(
    overrides, mount_joints, expected_offset
):
    profile = load_profile("ur5e", {"wrench": None, "command": None, "gripper": None}, **overrides)
    message_log = build_axis_log(
        profile, mount_joints, lambda t: {"mount": np.interp(t, [0.2, 0.7], [0.7, 0.9])}
    )
    decoder = CellDecoder(profile)
    signals = decoder.decode_batches(message_log.build_batches())
    scorer = Scorer(SPEC, decoder.profile, {})
    scorer.feed(signals)
    expected = UR.chain.tool_poses(UR.home)[:3, 3] + [0, expected_offset, 0]
    np.testing.assert_allclose(scorer.live.pose[:3, 3], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("joint", "compute_positions", "expected_text"),
    [
        (build_mount_joint("prismatic"), lambda t: {}, "mount carries the arm, but has no"),
        (build_mount_joint("revolute", axis="0 0 1"), lambda t: {"mount": t}, "mount turns the"),
        (build_mount_joint("revolute", axis="0 0 1"), lambda t: {"mount": 1.0}, None),
        (build_mount_joint("revolute"), lambda t: {"mount": 1.0}, "mount is a revolute joint"),
    ],
)
def test_axis_that_cannot_be_followed_is_a_fault(joint, compute_positions, expected_text):
    decoder = CellDecoder(UR)
    signals = decoder.decode_batches(build_axis_log(UR, [joint], compute_positions).build_batches())
    fault = decoder.assembler.geometry.mounting_fault
    assert set(get_event_texts(signals)) == ({fault} if expected_text else set())
    assert fault.startswith(expected_text) if expected_text else not fault


def test_no_live_trial_starts_on_a_rail_without_a_position(tmp_path):
    message_log = build_axis_log(UR, [build_mount_joint("prismatic")], lambda t: {})
    process = ReplayedMonitorProcess(SPEC, message_log, tmp_path, drain_period_s=0.04)
    process.run_until(1.12)
    with pytest.raises(Refused, match="mount carries the arm"):
        process.service.start_trial(TrialContext(1, {}))
