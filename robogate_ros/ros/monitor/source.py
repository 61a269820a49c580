"""The `MessageSource` of a live cell: its ROS topics."""

import time
from collections.abc import Mapping
from dataclasses import replace

from builtin_interfaces.msg import Time
from rclpy.node import Node

from robogate_ros.domain import ros_names
from robogate_ros.domain.boolean_signal import BooleanSignal
from robogate_ros.domain.robot import Profile
from robogate_ros.domain.robot.sections import TopicsConfig
from robogate_ros.domain.spec import Spec
from robogate_ros.recordings.decoding.levels import (
    SIGNAL_KEYS,
    collect_boolean_signals,
    is_event_signal,
)
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.recordings.preflight.findings import PreflightFinding
from robogate_ros.ros.graph import check_graph
from robogate_ros.ros.intake import MessageIntake
from robogate_ros.ros.messages import to_time_message
from robogate_ros.ros.monitor.signal_intake import SignalIntake
from robogate_ros.ros.runtime import DISCOVERY_TIMEOUT_S, TRANSIENT_LOCAL_QOS, resolve_name


class TopicSource(MessageIntake):
    """A message intake that also paces the simulator and inspects the graph.

    Args:
        node: Owns the subscriptions.
        profile: The robot. The node's namespace and remappings are applied to its topic names.
        spec: Names the further Boolean signals, to which they are applied too.
    """

    discovery_timeout_s = DISCOVERY_TIMEOUT_S

    def __init__(self, node: Node, profile: Profile, spec: Spec) -> None:
        topics = {role: topic and resolve_name(node, topic) for role, topic in profile.topics}
        self.profile = replace(profile, topics=TopicsConfig(**topics))
        super().__init__(node, self.profile)
        self.boolean_signals: Mapping[str, BooleanSignal] = {
            name: signal.model_copy(update={"topic": resolve_name(node, signal.topic)})
            for name, signal in collect_boolean_signals(profile, spec).items()
        }
        topics.pop("gripper" if "gripper" in self.boolean_signals else "", None)
        signal_topics: dict[str, bool] = {}
        for signal in self.boolean_signals.values():
            if signal.topic not in topics.values():  # A cup's joint may be on the arm's topic.
                has_level = not is_event_signal(signal)
                signal_topics[signal.topic] = signal_topics.get(signal.topic, True) and has_level
        self._signal_intake = SignalIntake(node, signal_topics)
        self._consumed_publisher = node.create_publisher(
            Time, ros_names.CONSUMED, TRANSIENT_LOCAL_QOS
        )

    def drain_batches(self) -> list[RawBatch]:
        """Remove and return the messages received so far, as one batch for each topic."""
        start_ns, batches = time.time_ns(), super().drain_batches()
        # A signal takes its time from the joint states around it, so both end at the same receipt.
        cutoff_ns = max([start_ns, *(batch.received_ns[-1] for batch in batches)])
        return batches + self._signal_intake.drain_batches(cutoff_ns)

    def acknowledge_stamp(self, stamp_ns: int) -> bool:
        """Publish `stamp_ns` on `consumed` if that has a subscriber, and return whether it has."""
        if has_subscriber := self._consumed_publisher.get_subscription_count() > 0:
            self._consumed_publisher.publish(to_time_message(stamp_ns))
        return has_subscriber

    def check_graph(self, profile: Profile) -> list[PreflightFinding]:
        """Return the findings on the publishers and subscribers of the topics in `profile`."""
        findings = check_graph(self._node, profile)
        for name, signal in self.boolean_signals.items():
            key = SIGNAL_KEYS[name]
            if error := self._signal_intake.errors.get(signal.topic):
                fix = "install that package, and source its workspace"
                findings.append(PreflightFinding("fault", key, error, fix))
            elif name != "gripper" and not self._node.count_publishers(signal.topic):
                text, fix = (
                    f"{signal.topic} has no publisher",
                    f"start it, or correct `{key}.topic`",
                )
                findings.append(PreflightFinding("warning", key, text, fix))
        return findings
