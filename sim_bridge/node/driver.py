"""Publishes the cell's signals on the driver's topics, with its types, rates and QoS."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool
from trajectory_msgs.msg import JointTrajectory

from robogate_ros.domain import ros_names
from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.signals import Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.domain.units import PERCENT_PER_UNIT
from robogate_ros.recordings.decoding import layouts
from robogate_ros.recordings.decoding.routes import get_command_topics
from robogate_ros.ros.intake import import_message_type
from robogate_ros.ros.runtime import RELIABLE_QOS, TRANSIENT_LOCAL_QOS
from sim_bridge.node import templates
from sim_bridge.node.cell_signals import CellSignalPublisher
from sim_bridge.node.message_template import MessageTemplate
from sim_bridge.node.real_driver_check import require_no_real_driver

NORMAL_MODE, PROTECTIVE_STOP_MODE = 1, 3  # of ur_dashboard_msgs/SafetyMode
TRAJECTORY_DECIMATION = 5  # a policy's trajectories have fewer points than controller cycles


@dataclass(frozen=True)
class _SignalOutput:
    publisher: Publisher
    template: MessageTemplate
    extract_values: Callable[[Stream], np.ndarray]


class DriverPublisher:
    """The publishers of a simulated robot driver.

    Attributes:
        latest_stamp_ns: Stamp of the latest joint sample that was published.
        cell_signals: Publishes the grasp signal, the PLC's signals and the stage marks.
    """

    def __init__(self, node: Node, profile: Profile, spec: Spec, external_policy: bool) -> None:
        """Create the publishers.

        Args:
            node: Owns the publishers.
            profile: The robot, with its topics, rates and QoS.
            spec: Names the task, and the topics of the cell's own signals.
            external_policy: Whether another node is the policy, and so publishes the commands
                and `done` itself.
        """
        self._node, self._profile = node, profile
        self._publishers: dict[str, Publisher] = {}  # by topic
        self._signal_outputs: dict[str, _SignalOutput] = {}  # by role
        self._previous_joints = Stream(np.zeros(1), profile.home[None])
        self._trajectory_publisher: Publisher | None = None
        self._trajectory_subscriber_count = 0
        self.latest_stamp_ns = 0
        self._add_signal_outputs(external_policy)
        topics = profile.topics
        self._done_publisher = self._safety_publisher = None
        if topics.done and not external_policy:
            self._done_publisher = node.create_publisher(Bool, topics.done, RELIABLE_QOS)
        if topics.program_running:
            publisher = node.create_publisher(Bool, topics.program_running, TRANSIENT_LOCAL_QOS)
            publisher.publish(Bool(data=True))
        self._safety_mode_type: Any = import_message_type(layouts.SAFETY_MODE)
        if topics.safety_mode and self._safety_mode_type:
            self._safety_publisher = node.create_publisher(
                self._safety_mode_type, topics.safety_mode, TRANSIENT_LOCAL_QOS
            )
        self.cell_signals = CellSignalPublisher(node, profile, spec)
        self._safety_mode: int | None = None
        self.release_protective_stop()

    @property
    def message_rate(self) -> float:
        """Messages per second, over all topics."""
        rates = self._profile.rates
        driver_rates = (
            rates.get(role, rates.get("joints", 500.0)) for role in self._signal_outputs
        )
        return sum(driver_rates) + self.cell_signals.message_rate

    def is_monitor_subscribed(self) -> bool:
        """Return whether the stream monitor has subscribed to every volatile topic."""
        publishers = [self._done_publisher, self._trajectory_publisher, *self._publishers.values()]
        publishers += self.cell_signals.publishers
        return all(
            any(
                endpoint.node_name == ros_names.MONITOR_NODE
                for endpoint in self._node.get_subscriptions_info_by_topic(publisher.topic_name)
            )
            for publisher in publishers
            if publisher is not None
        )

    def release_protective_stop(self) -> None:
        """Return to the normal safety mode, as an operator would at the pendant."""
        self._set_safety_mode(NORMAL_MODE)

    def publish_signals(
        self, signals: Signals, compute_stamps: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        """Publish one block, in the order of its stamps.

        Args:
            signals: The block's samples and events.
            compute_stamps: Converts the times of `signals`, in s, to stamps in ns.
        """
        if self._trajectory_publisher is not None and len(signals.command):
            self._publish_trajectory(
                self._trajectory_publisher,
                compute_stamps(signals.command.t),
                signals.command.values,
            )
        queue: list[tuple[int, Callable, object]] = []
        if timed_messages := self.cell_signals.list_messages(signals):
            times, cell_senders, messages = zip(*timed_messages, strict=True)
            queue += zip(
                compute_stamps(np.array(times)).tolist(), cell_senders, messages, strict=True
            )
        for event in signals.events:
            stamp_ns = int(compute_stamps(np.array([event.t]))[0])
            if event.kind == "done" and self._done_publisher is not None:
                queue.append((stamp_ns, self._done_publisher.publish, Bool(data=True)))
            elif event.kind == "stop":
                queue.append((stamp_ns, self._set_safety_mode, PROTECTIVE_STOP_MODE))
        for role, output in self._signal_outputs.items():
            if len(stream := getattr(signals, role)):
                stamps_ns = compute_stamps(stream.t)
                payloads = output.template.encode_messages(stamps_ns, output.extract_values(stream))
                senders = [output.publisher.publish] * len(payloads)
                queue += zip(stamps_ns.tolist(), senders, payloads, strict=True)
                if role == "joints":
                    self.latest_stamp_ns = int(stamps_ns[-1])
        queue.sort(key=lambda entry: entry[0])
        for _, send, message in queue:
            send(message)

    def _add_signal_outputs(self, external_policy: bool) -> None:
        profile = self._profile
        topics, gripper = profile.topics, profile.gripper
        self._add_output("wrench", topics.wrench, templates.build_wrench_template(profile))
        if gripper.joint_names:
            self._add_output(
                "gripper",
                topics.gripper,
                templates.build_joint_state_template(gripper.joint_names, moving=False),
                lambda stream: gripper.compute_joint_positions(stream.values[:, 0]),
            )
        elif gripper.kind == "parallel":
            self._add_output("gripper", topics.gripper, templates.build_float_template())
        self._add_output(
            "speed_scaling",
            topics.speed_scaling,
            templates.build_float_template(),
            lambda stream: PERCENT_PER_UNIT * stream.values,
        )
        self._add_command_output(external_policy)
        # Last, so that a subscriber that has a joint sample also has all that is stamped before it.
        template = templates.build_joint_state_template(profile.joint_names, moving=True)
        self._add_output("joints", topics.joints, template, self._append_velocities)

    def _add_output(
        self,
        role: str,
        topic: str | None,
        template: MessageTemplate,
        extract_values: Callable[[Stream], np.ndarray] = lambda stream: stream.values,
    ) -> None:
        if topic is None:
            return
        message_class = template.message_class
        if topic not in self._publishers:
            reliability = ReliabilityPolicy.RELIABLE
            if role in self._profile.best_effort:
                reliability = ReliabilityPolicy.BEST_EFFORT
            qos = QoSProfile(depth=100, reliability=reliability)
            self._publishers[topic] = self._node.create_publisher(message_class, topic, qos)
        elif self._publishers[topic].msg_type is not message_class:
            raise BadInput(
                f"{topic} is given for signals of two types: {role} needs "
                f"{message_class.__name__}, and another signal does not. Check `topics`"
            )
        self._signal_outputs[role] = _SignalOutput(
            self._publishers[topic], template, extract_values
        )

    def _add_command_output(self, external_policy: bool) -> None:
        """Publish the controller's state if its type is installed, or else its input trajectory."""
        topics = get_command_topics(self._profile)
        state_type = import_message_type(layouts.CONTROLLER_STATE)
        if topics and topics[0].endswith("/controller_state") and state_type is not None:
            template = templates.build_controller_state_template(self._profile, state_type)
            self._add_output("command", topics[0], template)
        elif not external_policy and (topic := get_trajectory_topic(self._profile)):
            self._trajectory_publisher = self._node.create_publisher(
                JointTrajectory, topic, RELIABLE_QOS
            )

    def _publish_trajectory(
        self, publisher: Publisher, stamps_ns: np.ndarray, positions: np.ndarray
    ) -> None:
        subscriber_count = publisher.get_subscription_count()
        # A real controller that has just appeared must not receive a single trajectory.
        if subscriber_count > self._trajectory_subscriber_count:
            require_no_real_driver(self._node, self._profile)
        self._trajectory_subscriber_count = subscriber_count
        indices = np.arange(len(positions) - 1, -1, -TRAJECTORY_DECIMATION)[::-1]
        publisher.publish(
            templates.build_trajectory_message(
                self._profile, stamps_ns[indices], positions[indices]
            )
        )

    def _append_velocities(self, joints: Stream) -> np.ndarray:
        samples = Stream.concatenate([self._previous_joints, joints])
        self._previous_joints = Stream(joints.t[-1:], joints.values[-1:])
        time_steps = np.maximum(np.diff(samples.t), 1e-6)[:, None]
        limits = self._profile.speed_limits
        velocities = np.clip(np.diff(samples.values, axis=0) / time_steps, -limits, limits)
        return np.hstack([joints.values, velocities])

    def _set_safety_mode(self, mode: int) -> None:
        if self._safety_publisher is not None and mode != self._safety_mode:
            self._safety_publisher.publish(self._safety_mode_type(mode=mode))
        self._safety_mode = mode


def get_trajectory_topic(profile: Profile) -> str | None:
    """Return the topic on which the controller of `profile` receives trajectories, if any."""
    topics = get_command_topics(profile)
    matches = (topic for topic in topics if topic.endswith("/joint_trajectory"))
    return next(matches, topics[0] if topics else None)
