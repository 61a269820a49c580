"""The intake, which drains raw messages, against an ordinary subscription."""

import time
from types import SimpleNamespace

import pytest
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from robogate_ros.domain.robot import load_profile
from robogate_ros.ros.intake import MessageIntake, estimate_receive_times
from robogate_ros.ros.runtime import SENSOR_QOS


def test_intake_receives_every_message_although_the_executor_spins(create_node, probe):
    intake, executor_messages = MessageIntake(probe.node, load_profile("ur5e")), []
    probe.node.create_subscription(
        JointState, "/joint_states", executor_messages.append, SENSOR_QOS
    )
    publisher = create_node("driver").create_publisher(JointState, "/joint_states", 10)
    probe.wait_until(lambda: publisher.get_subscription_count() == 2)
    probe.wait_until(
        lambda: publisher.publish(JointState()) or (executor_messages and intake.drain_batches())
    )
    expected = [
        JointState(name=["a"] * size, position=[1.0 * size] * size) for size in range(1, 50)
    ]
    for message in expected:
        publisher.publish(message)
    probe.wait_until(lambda: executor_messages[-1] == expected[-1])
    drained_messages = []

    def has_drained_last_message():
        drained_messages.extend(
            deserialize_message(payload, JointState)
            for batch in intake.drain_batches()
            for payload in batch.payloads
        )
        return drained_messages[-1:] == expected[-1:]

    probe.wait_until(has_drained_last_message)
    assert drained_messages[-len(expected) :] == expected


class TakeTimeHandle:
    """A subscription's handle that, as rmw_cyclonedds does, times a message when it is taken."""

    def __init__(self, handle):
        self._handle = handle

    def __enter__(self):
        return self._handle.__enter__()

    def __exit__(self, *exception):
        return self._handle.__exit__(*exception)

    def take_message(self, message_type, is_raw):
        message = self._handle.take_message(message_type, is_raw)
        return message and (message[0], message[1] | {"received_timestamp": time.time_ns()})


def test_message_that_is_timed_when_taken_is_not_held_for_the_next_drain(create_node, probe):
    """The hand's topic is that of franka_ros2 before 2.0.0."""
    profile, witnessed = load_profile("fr3"), []
    intake, topic = MessageIntake(probe.node, profile), "/fr3_gripper/joint_states"
    publisher = create_node("driver").create_publisher(JointState, topic, 10)
    probe.wait_until(lambda: publisher.publish(JointState()) or intake.drain_batches())
    probe.node.create_subscription(JointState, topic, witnessed.append, SENSOR_QOS)
    probe.wait_until(lambda: publisher.publish(JointState()) or witnessed)
    intake.drain_batches()
    for route, subscription in intake._subscriptions.items():
        intake._subscriptions[route] = SimpleNamespace(
            handle=TakeTimeHandle(subscription.handle), msg_type=subscription.msg_type
        )
    published_ns = time.time_ns()
    publisher.publish(JointState(name=["last"]))
    probe.wait_until(lambda: witnessed[-1].name)
    drained_ns = time.time_ns()
    (batch,) = intake.drain_batches()
    assert batch.topic == profile.topics.gripper
    assert published_ns < batch.received_ns[-1] < drained_ns


@pytest.mark.parametrize("clock_offset_ns", [-(10**12), 0, 10**12])
def test_estimated_receive_times_keep_their_spacing_for_any_clock_offset(clock_offset_ns):
    source_ns = [clock_offset_ns + time_ns for time_ns in (1010, 1030, 1025, 1090)]
    first_ns, *_ = times_ns = estimate_receive_times(source_ns, 1000, 1100)
    assert [time_ns - first_ns for time_ns in times_ns] == [0, 20, 20, 80]
    assert first_ns == (1020 if clock_offset_ns else 1010)
