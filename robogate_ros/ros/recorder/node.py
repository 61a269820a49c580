"""The entry point of the recorder process, which moves messages from its topics to the spool."""

import os
import shutil
import sqlite3
import sys
import time
from collections.abc import Sequence
from contextlib import closing

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy
from rclpy.subscription import Subscription

from robogate_ros.domain.errors import BadInput
from robogate_ros.recordings.video.image_types import IMAGE_TYPES
from robogate_ros.recordings.video.spool import Spool, SpoolWriter
from robogate_ros.ros.intake import GRAPH_UPDATE_PERIOD_S, import_message_type
from robogate_ros.ros.runtime import SENSOR_QOS, open_node, resolve_name
from robogate_ros.ros.subscriptions import match_publisher_qos
from robogate_ros.system.periodic_timer import PeriodicTimer
from robogate_ros.system.termination import catch_termination_signals
from robogate_ros.system.worker import WorkerChannel

RECORDER_NODE = "robogate_recorder"
POLL_PERIOD_S = 0.02
RESTART_DELAY_S = 10.0  # after the spool could not be written
NICE_INCREMENT = 5  # The monitor, and the robot's driver, take precedence over the encoder.
# Bounds the memory. An encoder that falls further behind loses the oldest images.
LARGE_MESSAGE_QUEUE_DEPTH = 30
_LARGE_MESSAGE_TYPES = (*IMAGE_TYPES, "sensor_msgs/msg/PointCloud2")


def run_recorder(
    channel: WorkerChannel, spool: Spool, topics: Sequence[str], ros_args: Sequence[str]
) -> None:
    """Record until this process is terminated or its parent dies.

    Args:
        channel: The connection to the parent, which may call `resolve_topics`.
        spool: The spool, in a directory of its own. That is deleted if the parent dies.
        topics: The topics to record, before remapping.
        ros_args: The ROS command-line arguments.
    """
    os.nice(NICE_INCREMENT)
    with (
        catch_termination_signals() as shutdown_event,
        open_node(RECORDER_NODE, ros_args, keep_name=True) as node,
        closing(SpoolWriter(spool)) as writer,
    ):
        recorder = _Recorder(node, writer, topics)
        try:
            while not shutdown_event.is_set():
                if channel.wait_for_request(POLL_PERIOD_S):
                    channel.handle_request(recorder, (BadInput,))
                recorder.store_messages()
        except EOFError:
            shutil.rmtree(spool.path.parent, ignore_errors=True)
        except sqlite3.Error as error:  # A new process starts each camera with a keyframe.
            message = f"warning: cannot write {spool.path}: {error}; free some space, or set TMPDIR"
            print(message, file=sys.stderr)
            shutdown_event.wait(RESTART_DELAY_S)


class _Recorder:
    """Drains the subscriptions directly, as `MessageIntake` does. The node is never spun."""

    def __init__(self, node: Node, writer: SpoolWriter, topics: Sequence[str]) -> None:
        # Imported here, so that the parent does not need PyAV to import this module.
        from robogate_ros.recordings.video.topic_writer import TopicWriter

        self._node, self._topics = node, topics
        self._subscriptions: dict[str, Subscription] = {}
        self._graph_timer = PeriodicTimer(GRAPH_UPDATE_PERIOD_S)
        try:
            resolved_topics = self.resolve_topics()
        except BadInput:  # The parent's request raises it again, and the parent then exits.
            resolved_topics = []
        self._writers = {topic: TopicWriter(writer, topic) for topic in resolved_topics}

    def resolve_topics(self) -> list[str]:
        return [resolve_name(self._node, topic) for topic in self._topics]

    def store_messages(self) -> None:
        is_graph_due = self._graph_timer.is_due()
        for topic, writer in self._writers.items():
            if is_graph_due:
                self._update_subscription(topic)
            cutoff_ns = time.time_ns()
            if subscription := self._subscriptions.get(topic):
                with subscription.handle:
                    while message := subscription.handle.take_message(subscription.msg_type, True):
                        received_ns = message[1]["received_timestamp"] or time.time_ns()
                        writer.append_message(message[0], received_ns)
                        if received_ns > cutoff_ns:  # One fast topic must not starve the others.
                            break
            writer.commit_messages(cutoff_ns)

    def _update_subscription(self, topic: str) -> None:
        """Request the strongest QoS that all publishers offer, as rosbag2 does.

        A raw image spans many datagrams, so a best-effort subscription would lose whole images.
        """
        publishers = self._node.get_publishers_info_by_topic(topic)
        if not publishers:
            return
        writer, type_name = self._writers[topic], publishers[0].topic_type
        if (message_type := import_message_type(type_name)) is None:
            writer.error = (
                f"its type {type_name} is not installed: source the workspace that has it"
            )
            return
        is_large = type_name in _LARGE_MESSAGE_TYPES
        qos = match_publisher_qos(
            publishers, LARGE_MESSAGE_QUEUE_DEPTH if is_large else SENSOR_QOS.depth
        )
        is_latched = qos.durability == DurabilityPolicy.TRANSIENT_LOCAL
        writer.type_name, writer.latched_count = type_name, len(publishers) if is_latched else 0
        if subscription := self._subscriptions.get(topic):
            if (subscription.msg_type, subscription.qos_profile) == (message_type, qos):
                return
            self._node.destroy_subscription(subscription)
        self._subscriptions[topic] = self._node.create_subscription(
            message_type, topic, lambda _: None, qos, raw=True
        )
