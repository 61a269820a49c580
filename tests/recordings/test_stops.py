"""A Franka's reflex, as each driver shows it."""

import numpy as np
import pytest

from robogate_ros.domain.robot import load_profile
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.assembler import SignalAssembler
from tests.recordings.driver_messages import DriverMessageLog, assert_signals_equal
from tests.recordings.franka_messages import (
    CARTESIAN_REFLEX,
    COMMUNICATION,
    IDLE,
    JOINT_REFLEX,
    MOVE,
    REFLEX,
    USER_STOPPED,
    FrankaMessageLog,
    get_panda_typestore,
)

FR3 = load_profile("fr3")


@pytest.mark.parametrize(
    ("errors_before", "mode_after", "errors_after", "expected_kinds"),
    [
        ({}, IDLE, JOINT_REFLEX, ["stop"]),
        ({}, MOVE, CARTESIAN_REFLEX, ["stop"]),
        ({}, REFLEX, JOINT_REFLEX, ["stop"]),
        ({}, IDLE, JOINT_REFLEX | COMMUNICATION, ["stop"]),
        (COMMUNICATION, IDLE, JOINT_REFLEX, ["stop"]),
        (JOINT_REFLEX, IDLE, JOINT_REFLEX, ["stop"]),  # a second reflex of the same kind
        ({}, IDLE, COMMUNICATION, ["fault"]),
        (JOINT_REFLEX, IDLE, COMMUNICATION, ["fault"]),
        (JOINT_REFLEX, MOVE, JOINT_REFLEX, []),  # lost messages, and an earlier reflex's flags
        (JOINT_REFLEX, IDLE, {}, []),
        ({}, IDLE, {}, []),
    ],
)
def test_silence_is_classified_by_the_errors_after_it_and_timed_by_its_start(
    errors_before, mode_after, errors_after, expected_kinds
):
    message_log = FrankaMessageLog(FR3).add_period(0, 200, MOVE, errors_before)
    message_log.add_period(5000, 5300, mode_after, errors_after, state_delay_ms=150)
    signals = message_log.assemble_signals()
    assert [event.kind for event in signals.events] == expected_kinds
    assert all(event.t == pytest.approx(0.19) for event in signals.events)
    assert_signals_equal(message_log.assemble_signals([100, 300, 5020, 5040, 5060]), signals)


def test_reflex_is_reported_once_and_holds_the_arm_only_until_its_recovery():
    message_log = FrankaMessageLog(FR3).add_period(0, 100, MOVE)
    message_log.add_period(100, 200, REFLEX, errors=JOINT_REFLEX)
    message_log.add_period(200, 300, IDLE).add_period(300, 400, MOVE, JOINT_REFLEX)
    assembler = SignalAssembler(FR3)
    assert len(assembler.assemble_signals(message_log.build_batches(0, 200)).events) == 1
    assert assembler.stop_reason == "reflex"
    assert not assembler.assemble_signals(message_log.build_batches(200)).events
    assert assembler.stop_reason is None


def test_controller_switch_and_user_stop_do_not_repeat_an_earlier_reflex():
    message_log = FrankaMessageLog(FR3).add_period(0, 100, MOVE, JOINT_REFLEX)
    message_log.add_period(150, 250, IDLE, JOINT_REFLEX).add_period(250, 350, MOVE, JOINT_REFLEX)
    message_log.add_period(3000, 3100, USER_STOPPED, JOINT_REFLEX)
    events = message_log.assemble_signals().events
    assert [(event.kind, event.text) for event in events] == [("fault", "user stop")]


@pytest.mark.parametrize(
    ("distribution", "float_count", "error_count"),
    [("humble", 211, 41), ("ros1", 211, 41), ("ros1", 208, 36)],
)
def test_panda_state_gives_both_the_wrench_and_the_reflex(distribution, float_count, error_count):
    profile = load_profile("panda", {"wrench": "state", "robot_state": "state"})
    message_log = DriverMessageLog(profile, distribution)
    message_log.typestore = get_panda_typestore(message_log.ros1, float_count, error_count)
    wrenches = np.arange(1.0, 13).reshape(2, 6)
    for time_ms, wrench, mode in zip((0, 10), wrenches, (MOVE, REFLEX), strict=True):
        message_log.add_joint_state(time_ms)
        errors = COMMUNICATION if mode == REFLEX else {}
        fields = {"wrench": wrench, "robot_mode": mode, "current_errors": errors}
        message_log.add_message(time_ms, "/state", layouts.PANDA_STATE, **fields)
    signals = message_log.assemble_signals()
    np.testing.assert_array_equal(signals.wrench.values, wrenches)
    assert [event.text.split(":")[0] for event in signals.events] == ["communication reflex"]
