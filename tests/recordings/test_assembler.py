"""Signal assembly under real drivers' faults, and the multiplexing of command topics."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicHermiteSpline

from robogate_ros.domain.robot import load_profile
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.assembler import SignalAssembler
from robogate_ros.recordings.decoding.routes import FORWARD_TOPIC, TWIST_TOPIC, select_topics
from tests.recordings.driver_messages import (
    EPOCH_NS,
    NS_PER_MS,
    DriverMessageLog,
    assert_signals_equal,
    get_event_texts,
)

UR, FR3 = load_profile("ur5e"), load_profile("fr3")
WRENCH = [1.0, 2.0, 3.0, 0.1, 0.2, 0.3]


@pytest.fixture
def ur_log():
    return DriverMessageLog(UR)


def test_assembler_maps_joints_by_name_in_every_message(ur_log):
    rng = np.random.default_rng(0)
    for time_ms in range(40):
        order = rng.permutation(6)
        ur_log.add_joint_state(time_ms, UR.home[order], [UR.joint_names[joint] for joint in order])
    np.testing.assert_array_equal(
        ur_log.assemble_signals().joints.values, np.tile(UR.home, (40, 1))
    )


def test_assembler_reads_arm_and_gripper_from_a_shared_topic(ur_log):
    ur_log.add_joint_state(0)
    ur_log.add_gripper_state(1, 0.085)
    ur_log.add_joint_state(2, [0.7929, *UR.home], UR.gripper.joint_names + UR.joint_names)
    signals = ur_log.assemble_signals()
    assert signals.joints.t.tolist() == [0, 0.002]
    np.testing.assert_allclose(signals.gripper.values, [[0.085], [0.0]], atol=1e-12)


def test_assembler_sums_franka_fingers_under_an_alternative_prefix():
    panda = DriverMessageLog(load_profile("panda"))
    panda.add_joint_state(0, name=[f"fer_joint{n}" for n in range(1, 8)])
    panda.add_joint_state(
        1, [0.01, 0.01], ["fer_finger_joint1", "fer_finger_joint2"], panda.topics.gripper
    )
    assert panda.assemble_signals().gripper.values.tolist() == [[0.02]]


def test_assembler_merges_partial_joint_states_until_a_joint_is_stale(ur_log):
    for time_ms in range(0, 400, 10):
        ur_log.add_joint_state(time_ms, UR.home[:3], UR.joint_names[:3])
        if time_ms < 100:
            ur_log.add_joint_state(time_ms + 1, UR.home[3:], UR.joint_names[3:])
    signals = ur_log.assemble_signals()
    assert (signals.joints.values == UR.home).all()
    assert signals.joints.t[-1] < 0.2
    assert get_event_texts(signals) == ["wrist_1_joint is stale on /joint_states"]


@pytest.mark.parametrize(
    ("profile", "default_positions"), [(UR, [0] * 6), (FR3, [0, 0, 0, -1.597, 0, 2.531, 0])]
)
def test_assembler_drops_and_reports_default_positions(profile, default_positions):
    message_log = DriverMessageLog(profile).add_idle_period(0, 100)
    expected = message_log.assemble_signals()
    names = profile.joint_names + profile.gripper.joint_names[:1]
    message_log.add_joint_state(51, [*default_positions, 0], names, stamp=5)
    signals = message_log.assemble_signals()
    np.testing.assert_array_equal(signals.joints.values, expected.joints.values)
    np.testing.assert_array_equal(signals.gripper.values, expected.gripper.values)
    assert ["second publisher" in text for text in get_event_texts(signals)] == [True]


def test_assembler_repeats_a_persistent_fault_once_per_second(ur_log):
    for time_ms in range(0, 2500, 100):
        ur_log.add_joint_state(time_ms, np.zeros(6))
    signals = ur_log.assemble_signals()
    assert not len(signals.joints)
    assert len(get_event_texts(signals)) == 3


def test_assembler_ignores_nan_velocity_and_reports_nan_position_or_force(ur_log):
    ur_log.add_joint_state(0, velocity=[np.nan] * 6, effort=[np.nan] * 6)
    ur_log.add_joint_state(1)
    assert not ur_log.assemble_signals().events
    ur_log.add_joint_state(2, [np.nan, *UR.home[1:]])
    ur_log.add_wrench(2, [np.nan, *WRENCH[1:]])
    signals = ur_log.assemble_signals()
    assert (len(signals.joints), len(signals.wrench), len(get_event_texts(signals))) == (2, 0, 2)


def test_assembler_keeps_irregular_stamps_and_drops_reordered_messages(ur_log):
    for time_ms, stamp in enumerate([0, 1, 4, 4, 3, 9]):
        ur_log.add_joint_state(time_ms, stamp=EPOCH_NS + stamp * NS_PER_MS)
    signals = ur_log.assemble_signals()
    assert signals.joints.t.tolist() == [0, 0.001, 0.004, 0.009]
    assert not signals.events


def test_assembler_reports_a_backward_step_of_the_wrench_clock(ur_log):
    ur_log.add_idle_period(0, 4)
    for time_ms, stamp in enumerate([2, -500, 6], 4):
        ur_log.add_wrench(time_ms, WRENCH, stamp=EPOCH_NS + stamp * NS_PER_MS)
    signals = ur_log.assemble_signals()
    assert signals.wrench.t.tolist() == [0, 0.002, 0.006]
    assert get_event_texts(signals) == [f"the clock of {UR.topics.wrench} stepped back"]


def test_assembler_drops_an_all_zero_franka_wrench():
    franka = DriverMessageLog(FR3)
    franka.add_joint_state(0)
    for time_ms, values in enumerate([WRENCH, [0] * 6, [0, 0, 1, 0, 0, 0]]):
        franka.add_wrench(time_ms, values)
    signals = franka.assemble_signals()
    assert signals.wrench.t.tolist() == [0, 0.002]
    assert not signals.events


def test_assembler_reports_a_frozen_wrench(ur_log):
    ur_log.add_idle_period(0, 600)
    for time_ms in range(600, 1800, 20):
        ur_log.add_joint_state(time_ms)
        ur_log.add_wrench(time_ms, WRENCH)
    assert get_event_texts(ur_log.assemble_signals()) == [
        f"the wrench on {UR.topics.wrench} is frozen"
    ]


@pytest.mark.parametrize(
    ("step_s", "direction"), [(-0.5, "back"), (-1.7e9, "back"), (3600, "forward")]
)
def test_assembler_keeps_time_monotonic_and_reports_a_clock_step(ur_log, step_s, direction):
    for time_ms in range(0, 200, 2):
        stamp = EPOCH_NS + time_ms * NS_PER_MS + (int(step_s * 1e9) if time_ms >= 100 else 0)
        ur_log.add_joint_state(time_ms, stamp=stamp)
        ur_log.add_wrench(time_ms, WRENCH, stamp=stamp)
    signals = ur_log.assemble_signals()
    np.testing.assert_allclose(signals.joints.t, np.arange(100) * 0.002)
    np.testing.assert_array_equal(signals.wrench.t, signals.joints.t)
    assert get_event_texts(signals) == [f"the clock of /joint_states stepped {direction}"]


def test_assembler_distinguishes_another_clock_from_missing_joint_states(ur_log):
    ur_log.add_joint_state(0)
    ur_log.add_wrench(5000, WRENCH)
    assert not ur_log.assemble_signals().events
    ur_log.add_joint_state(5001)
    ur_log.add_wrench(5002, WRENCH, stamp=12 * 10**9)
    assert get_event_texts(ur_log.assemble_signals()) == [
        f"{UR.topics.wrench} is on another clock than the joints"
    ]


def test_assembler_times_unstamped_messages_by_receipt(ur_log):
    for time_ms in range(0, 10, 2):
        ur_log.add_joint_state(time_ms, stamp=0)
        ur_log.add_wrench(time_ms + 1, WRENCH, stamp=0)
    ur_log.add_message(5, UR.topics.marks, layouts.STRING, data="insert")
    ur_log.add_message(7, UR.topics.marks, layouts.STRING, data="")
    ur_log.add_message(8, UR.topics.done, layouts.BOOL, data=False)
    ur_log.add_message(9, UR.topics.done, layouts.BOOL, data=True)
    signals = ur_log.assemble_signals()
    assert signals.wrench.t.tolist() == signals.joints.t.tolist() == [0, 0.002, 0.004, 0.006, 0.008]
    assert [(event.t, event.kind, event.text) for event in signals.events] == [
        (0.004, "mark_begin", "insert"),
        (0.006, "mark_end", "insert"),
        (0.008, "done", ""),
    ]


def test_assembler_reports_a_truncated_message_and_keeps_the_others(ur_log):
    ur_log.add_idle_period(0, 10)
    received_ns, topic, type_name, payload = ur_log.messages[0]
    ur_log.messages.append((received_ns + 3 * NS_PER_MS, topic, type_name, payload[:40]))
    signals = ur_log.assemble_signals()
    assert (len(signals.joints), get_event_texts(signals)) == (
        5,
        ["unreadable messages on /joint_states"],
    )


def test_assembler_classifies_ur_stops_and_keeps_them_after_reset_origin(ur_log):
    for time_ms, mode in enumerate([1, 2, 7, 1, 3, 3]):
        ur_log.add_message(time_ms, UR.topics.safety_mode, layouts.SAFETY_MODE, mode=mode)
    assembler = SignalAssembler(UR)
    signals = assembler.assemble_signals(ur_log.build_batches())
    assert (get_event_texts(signals), get_event_texts(signals, "stop")) == (
        ["emergency stop"],
        ["protective stop"],
    )
    assembler.reset_origin()
    assert assembler.stop_reason == "protective stop"
    ur_log.add_message(9, UR.topics.safety_mode, layouts.SAFETY_MODE, mode=1)
    assembler.assemble_signals(ur_log.build_batches(9))
    assert assembler.stop_reason is None


@pytest.mark.parametrize(
    ("mode", "errors", "expected"),
    [
        (2, {}, []),
        (4, {"e7": True}, ["stop"]),
        (4, {"e31": True}, ["fault"]),
        (4, {"e7": True, "e31": True}, ["stop"]),
        (5, {}, ["fault"]),
    ],
)
def test_assembler_classifies_a_franka_reflex_by_its_error_flags(mode, errors, expected):
    franka, topic = DriverMessageLog(FR3), FR3.topics.robot_state
    arm = {"name": FR3.joint_names, "position": FR3.home, "header": {"frame_id": "base"}}
    for time_ms, robot_mode in enumerate([2, mode, mode]):
        franka.add_message(
            time_ms,
            topic,
            layouts.FRANKA_STATE,
            f2=arm,
            robot_mode=robot_mode,
            current_errors=errors,
        )
    assert [event.kind for event in franka.assemble_signals().events] == expected


def test_trajectory_preempts_the_previous_one_from_the_current_reference(ur_log):
    for time_ms in range(0, 401, 10):
        ur_log.add_joint_state(time_ms, UR.home)
    ur_log.add_trajectory(1, [(1000, UR.home + 1)])
    ur_log.add_trajectory(201, [(100, UR.home[::-1])], names=UR.joint_names[::-1])
    ur_log.add_trajectory(251, [])
    command = ur_log.assemble_signals().command
    expected = np.interp(command.t, [0, 0.2, 0.3], [0, 0.2, 0])
    assert len(command) == 40
    np.testing.assert_allclose(command.values - UR.home, np.tile(expected, (6, 1)).T, atol=1e-9)


def test_trajectory_with_velocities_is_cubic_and_follows_speed_scaling(ur_log):
    for time_ms in range(0, 1001, 10):
        ur_log.add_joint_state(time_ms, UR.home)
    ur_log.add_message(0, UR.topics.speed_scaling, layouts.FLOAT, data=50.0)
    ur_log.add_trajectory(1, [(200, UR.home + 0.3, [2.0] * 6), (500, UR.home + 0.4, [0.0] * 6)])
    signals = ur_log.assemble_signals()
    spline = CubicHermiteSpline([0, 0.2, 0.5], [0, 0.3, 0.4], [0, 2, 0])
    assert signals.speed_scaling.values.tolist() == [[0.5]]
    np.testing.assert_allclose(signals.command.values[:, 0], spline(signals.command.t / 2))


def test_commands_follow_the_active_controller(ur_log):
    for time_ms in range(0, 2000, 10):
        ur_log.add_joint_state(time_ms)
        if time_ms < 500:
            ur_log.add_controller_state(time_ms, UR.home)
        if time_ms > 400:
            ur_log.add_message(time_ms + 1, FORWARD_TOPIC, layouts.FLOAT_ARRAY, data=UR.home + 1)
    ur_log.add_trajectory(1, [(100, UR.home + 2)])
    ur_log.add_message(5, TWIST_TOPIC, layouts.TWIST_STAMPED, twist={"angular": {"z": 0.5}})
    signals = ur_log.assemble_signals()
    offsets = signals.command.values[:, 0]
    assert set(offsets[signals.command.t < 0.5]) == {0}
    assert set(offsets[signals.command.t >= 0.5]) == {1}
    assert signals.twist.values.tolist() == [[0, 0, 0, 0, 0, 0.5]]


def test_select_topics_finds_command_topics_in_the_arm_namespace():
    topic_types = {
        "/joint_trajectory_controller/controller_state": layouts.CONTROLLER_STATE,
        "/other/joint_trajectory_controller/controller_state": layouts.CONTROLLER_STATE,
        FORWARD_TOPIC: layouts.FLOAT_ARRAY,
        UR.topics.wrench: layouts.STRING,
    }
    subscriptions = select_topics(UR, topic_types)
    assert [
        subscription.topic for subscription in subscriptions if "command" in subscription.roles
    ] == list(topic_types)[::2]
    assert UR.topics.wrench not in [subscription.topic for subscription in subscriptions]
    assert subscriptions[-1].roles == ("joints", "gripper")


@pytest.fixture(scope="module")
def faulty_log():
    message_log = DriverMessageLog(UR)
    for time_ms in range(0, 300, 4):
        stamp = EPOCH_NS + time_ms * NS_PER_MS - (time_ms > 200) * 10**9
        message_log.add_joint_state(time_ms, np.zeros(6) if time_ms == 100 else None, stamp=stamp)
        message_log.add_wrench(
            time_ms + 1, np.add(WRENCH, np.nan if time_ms == 60 else time_ms), stamp=stamp
        )
        message_log.add_gripper_state(time_ms + 2, time_ms / 4000, stamp=stamp)
        if time_ms % 40 == 0:
            message_log.add_trajectory(time_ms + 1, [(50, UR.home + time_ms), (90, UR.home)])
            message_log.add_message(
                time_ms + 3, UR.topics.speed_scaling, layouts.FLOAT, data=100.0 - time_ms / 4
            )
            message_log.add_message(
                time_ms + 3, UR.topics.marks, layouts.STRING, data=f"mark {time_ms}"
            )
    return message_log


@settings(max_examples=25)
@example([1])  # a boundary just before the first trajectory
@given(st.lists(st.integers(0, 300), max_size=60))
def test_signals_are_independent_of_batch_boundaries(faulty_log, split_times_ms):
    assert_signals_equal(faulty_log.assemble_signals(split_times_ms), faulty_log.assemble_signals())


def test_assembler_pairs_names_and_positions_by_index_and_names_a_missing_arm_joint():
    fingers, message_log = FR3.gripper.joint_names, DriverMessageLog(FR3)
    message_log.add_joint_state(0, FR3.home, FR3.joint_names + fingers)
    assert message_log.assemble_signals().joints.values.tolist() == [FR3.home.tolist()]
    message_log.add_joint_state(1, FR3.home, fingers + FR3.joint_names)
    assert "has 9 names and 7 positions" in get_event_texts(message_log.assemble_signals())[0]


def test_select_topics_omits_the_deprecated_state_beside_its_successor():
    state = UR.topics.command.replace("controller_state", "state")
    for advertised in ([state], [state, UR.topics.command]):
        subscriptions = select_topics(UR, dict.fromkeys(advertised, layouts.CONTROLLER_STATE))
        topics = [route.topic for route in subscriptions if route.roles == ("command",)]
        assert topics == advertised[-1:]
