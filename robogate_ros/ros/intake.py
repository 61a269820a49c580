"""Receives the driver's messages in serialized form, by draining each subscription's queue.

An executor costs four times as much CPU for a message as taking it directly. The subscriptions are
therefore excluded from the executor and drained through `handle.take_message`, whose arguments and
message info are the same in Humble, Jazzy, Kilted and Lyrical.
"""

import time
from collections.abc import Collection
from importlib import import_module
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.subscription import Subscription

from robogate_ros.domain.robot import Profile
from robogate_ros.domain.robot.driver_topics import resolve_driver_topics
from robogate_ros.recordings.decoding.raw import RawBatch
from robogate_ros.recordings.decoding.routes import TopicSubscription, select_topics
from robogate_ros.ros.runtime import SENSOR_QOS, TRANSIENT_LOCAL_QOS
from robogate_ros.ros.subscriptions import DisabledCallbackGroup
from robogate_ros.system.periodic_timer import PeriodicTimer

GRAPH_UPDATE_PERIOD_S = 0.5  # between checks for topics that have appeared or disappeared


class MessageIntake:
    """Subscribes to the topics of a profile as they appear in the graph.

    Where a driver publishes under another name than the profile's, that topic is read, and its
    batches have the profile's name.

    Args:
        node: Owns the subscriptions.
        profile: The robot, with resolved topic names.
    """

    def __init__(self, node: Node, profile: Profile) -> None:
        self._node, self._profile = node, profile
        self._callback_group = DisabledCallbackGroup()
        self._subscriptions: dict[TopicSubscription, Subscription] = {}
        # The payloads that have been taken but not drained, and their receive times in ns.
        self._buffers: dict[TopicSubscription, tuple[list[bytes], list[int]]] = {}
        self._peeked_counts: dict[TopicSubscription, int] = {}
        self._take_times_ns: dict[TopicSubscription, int] = {}  # when each queue was last emptied
        self._batch_topics: dict[TopicSubscription, list[str]] = {}
        self._graph_timer = PeriodicTimer(GRAPH_UPDATE_PERIOD_S)
        self._topic_types: dict[str, str] | None = None
        self._update_subscriptions()

    def drain_batches(self) -> list[RawBatch]:
        """Remove and return the messages received before this call, as one batch for each topic.

        All topics have the same cutoff time, so that a command does not trail the joint states
        that follow it.
        """
        batches, cutoff_ns = [], time.time_ns()
        for route in self._subscriptions:
            payloads, received_ns = self._take_messages(route, cutoff_ns)
            count, now_ns = len(received_ns), time.time_ns()
            # A receive time after `now_ns` means that the clock has stepped back.
            while count and cutoff_ns < received_ns[count - 1] <= now_ns:
                count -= 1
            self._buffers[route] = payloads[count:], received_ns[count:]
            if count:
                batches += [
                    RawBatch(
                        topic,
                        route.type_name,
                        payloads[:count],
                        received_ns[:count],
                        is_transient_local=route.is_transient_local,
                    )
                    for topic in self._batch_topics[route]
                ]
        self._peeked_counts.clear()
        if self._graph_timer.is_due():
            self._update_subscriptions()
        return batches

    def peek_payloads(self, roles: Collection[str]) -> list[bytes]:
        """Return the new messages on the topics with these `roles`, and leave them queued."""
        new_payloads, now_ns = [], time.time_ns()
        for route in self._subscriptions:
            if route.roles[0] in roles or route.roles[-1] in roles:
                payloads, _ = self._take_messages(route, now_ns)
                new_payloads += payloads[self._peeked_counts.get(route, 0) :]
                self._peeked_counts[route] = len(payloads)
        return new_payloads

    def _take_messages(
        self, route: TopicSubscription, cutoff_ns: int
    ) -> tuple[list[bytes], list[int]]:
        """Move the middleware's queue to the buffer of `route`, and return that buffer."""
        subscription = self._subscriptions[route]
        payloads, received_ns = self._buffers.setdefault(route, ([], []))
        message_type, infos = subscription.msg_type, []
        start_ns = time.time_ns()
        with subscription.handle:
            take_message = subscription.handle.take_message
            while message := take_message(message_type, True):
                payloads.append(message[0])
                infos.append(message[1])
        # rmw_cyclonedds reports 0 on Humble, and later the time at which the message is taken.
        if infos and not 0 < infos[0]["received_timestamp"] < start_ns:
            source_ns = [info["source_timestamp"] for info in infos]
            previous_ns = max([self._take_times_ns[route], *received_ns[-1:]])
            received_ns += estimate_receive_times(source_ns, previous_ns, cutoff_ns)
        else:
            received_ns += [info["received_timestamp"] for info in infos]
        self._take_times_ns[route] = cutoff_ns
        return payloads, received_ns

    def _update_subscriptions(self) -> None:
        topic_types = self._query_published_types()
        if topic_types == self._topic_types:
            return
        self._topic_types = topic_types
        resolved = resolve_driver_topics(self._profile, topic_types)
        retained = {
            route: self._subscriptions.pop(route, None)
            for route in select_topics(resolved, topic_types)
            if import_message_type(route.type_name)
        }
        for obsolete_subscription in self._subscriptions.values():
            self._node.destroy_subscription(obsolete_subscription)
        self._subscriptions = {
            route: subscription or self._create_subscription(route)
            for route, subscription in retained.items()
        }
        for route in retained:
            self._take_times_ns.setdefault(route, time.time_ns())
            topics = [
                topic
                for role, topic in self._profile.topics
                if getattr(resolved.topics, role) == route.topic
            ]
            self._batch_topics[route] = list(dict.fromkeys(topics or [route.topic]))

    def _query_published_types(self) -> dict[str, str]:
        """Omit topics that have only subscribers, of which an idle controller has several."""
        topic_types = {}
        for topic, type_names in self._node.get_topic_names_and_types():
            if len(type_names) > 1:
                publishers = self._node.get_publishers_info_by_topic(topic)
                type_names = [publisher.topic_type for publisher in publishers]
            if type_names and self._node.count_publishers(topic):
                topic_types[topic] = type_names[0]
        return topic_types

    def _create_subscription(self, route: TopicSubscription) -> Subscription:
        return self._node.create_subscription(
            import_message_type(route.type_name),
            route.topic,
            lambda _: None,
            TRANSIENT_LOCAL_QOS if route.is_transient_local else SENSOR_QOS,
            callback_group=self._callback_group,
            raw=True,
        )


def estimate_receive_times(source_ns: list[int], start_ns: int, end_ns: int) -> list[int]:
    """Return non-decreasing receive times for messages that the middleware did not time.

    Args:
        source_ns: The times at which they were published. The publisher's clock may be offset.
        start_ns: The earliest time at which they can have arrived, on this host's wall clock.
        end_ns: The latest such time.
    """
    times_ns = np.maximum.accumulate(source_ns)
    if not start_ns <= times_ns[-1] <= end_ns:
        times_ns += end_ns - times_ns[-1]
    return times_ns.clip(start_ns, end_ns).tolist()


def import_message_type(name: str) -> Any | None:
    """Return the class for a `name` such as "std_msgs/msg/Bool", or None if it is not installed."""
    module_name, _, class_name = name.replace("/", ".").rpartition(".")
    try:
        return getattr(import_module(module_name), class_name, None)
    except ImportError:
        return None
