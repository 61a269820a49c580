"""The batch decoder against rosbags' and rclpy's own serialization."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robogate_ros.domain.robot import load_profile
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.wire import BatchDecoder
from tests.recordings.driver_messages import DriverMessageLog

UR = load_profile("ur5e")
STRINGS = st.text(st.characters(min_codepoint=1, codec="utf-8"), max_size=9)
ENCODINGS = st.sampled_from([("jazzy", True), ("jazzy", False), ("ros1", True)])
JOINT_STATES = st.lists(
    st.tuples(
        st.integers(0, 2**31 * 10**9 - 1),
        STRINGS,
        st.lists(st.tuples(STRINGS, st.floats()), min_size=1, max_size=4),
        st.lists(st.floats(), max_size=3),
    ),
    min_size=1,
    max_size=6,
)


def decode_messages(decoder, payloads, field):
    blocks, invalid_rows = decoder.decode_blocks(payloads)
    assert not invalid_rows
    messages = {}
    for block in blocks:
        rows = np.arange(len(payloads))[block.rows]
        for row, stamp, values in zip(
            rows, block.read_times_ns(), block.read_field(field), strict=True
        ):
            messages[row] = stamp, block.layout.frame, block.layout.names, values.tolist()
    return [messages[row] for row in range(len(payloads))]


@given(JOINT_STATES, ENCODINGS)
def test_decoder_reads_joint_states_with_mixed_layouts(states, encoding):
    message_log, expected = DriverMessageLog(UR, *encoding), []
    for stamp, frame, joints, velocity in states * 2:
        names, positions = zip(*joints, strict=True)
        message_log.add_joint_state(
            0, positions, names, stamp=stamp, frame=frame, velocity=velocity
        )
        expected.append((stamp, frame, names, list(positions)))
    decoder = BatchDecoder(layouts.LAYOUT_PARSERS[layouts.JOINT_STATE], message_log.ros1)
    for _ in range(2):  # the second pass uses the cached layouts
        actual = decode_messages(
            decoder, [message[3] for message in message_log.messages], "positions"
        )
        np.testing.assert_equal(actual, expected)


@given(STRINGS, st.lists(st.floats(allow_nan=False), min_size=6, max_size=6))
def test_decoder_reads_messages_serialized_by_rclpy(frame, values):
    from geometry_msgs.msg import WrenchStamped
    from rclpy.serialization import serialize_message
    from sensor_msgs.msg import JointState

    wrench, joints = WrenchStamped(), JointState(name=list("abcdef"), position=values)
    force, torque = wrench.wrench.force, wrench.wrench.torque
    force.x, force.y, force.z, torque.x, torque.y, torque.z = values
    for message, type_name, field in (
        (wrench, layouts.WRENCH_STAMPED, "values"),
        (joints, layouts.JOINT_STATE, "positions"),
    ):
        message.header.frame_id, message.header.stamp.sec = frame, 7
        payloads = [serialize_message(message) for _ in range(3)]
        for stamp, frame_id, _, actual in decode_messages(
            BatchDecoder(layouts.LAYOUT_PARSERS[type_name]), payloads, field
        ):
            assert (stamp, frame_id, actual) == (7 * 10**9, frame, values)


@pytest.mark.parametrize(
    ("distribution", "point"),
    [
        ("jazzy", "reference"),
        ("humble", "reference"),
        ("humble", "desired"),
        ("foxy", "desired"),
        ("ros1", "desired"),
    ],
)
def test_controller_state_is_read_for_every_distribution(distribution, point):
    message_log = DriverMessageLog(UR, distribution)
    message_log.add_joint_state(0)
    message_log.add_controller_state(1, UR.home[::-1], point, UR.joint_names[::-1])
    np.testing.assert_array_equal(message_log.assemble_signals().command.values, [UR.home])


@pytest.mark.parametrize(
    ("distribution", "point"), [("foxy", "actual"), ("humble", "feedback"), ("jazzy", "feedback")]
)
def test_controller_feedback_is_not_read_as_the_reference(distribution, point):
    message_log = DriverMessageLog(UR, distribution)
    message_log.add_joint_state(0)
    message_log.add_controller_state(1, UR.home, point)
    signals = message_log.assemble_signals()
    assert not len(signals.command)
    assert not signals.events


@given(st.sampled_from(sorted(layouts.LAYOUT_PARSERS)), st.binary(max_size=200), st.booleans())
def test_decoder_reads_or_reports_arbitrary_bytes(type_name, random_bytes, ros1):
    payloads = [
        random_bytes,
        b"\0\1\0\0" + random_bytes,
        b"\0\1\0\0" + bytes(len(random_bytes)),
        b"",
    ]
    blocks, invalid_rows = BatchDecoder(layouts.LAYOUT_PARSERS[type_name], ros1).decode_blocks(
        payloads
    )
    valid_rows = [row for block in blocks for row in np.arange(4)[block.rows]]
    assert sorted(valid_rows + invalid_rows) == [0, 1, 2, 3]
    for block in blocks:
        for name in block.layout.fields:
            assert len(block.read_field(name)) == len(block.data)
